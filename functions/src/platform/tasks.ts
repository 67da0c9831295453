import { DAY } from '../protocol/limits.ts';
import { derivedId } from './digest.ts';
import { isLocal, REGION } from './environment.ts';
import { describeError, log } from './log.ts';

/** Ids in the collection that a task names. Those of one list are taken in turn, and the lists side by side. */
export type Batch = string[][];

/** Cloud Tasks schedules at most 30 days ahead. A task that arrives early sets the next. */
const LONGEST_WAIT = 29 * DAY;

/**
 * Asks for `timer` to be called for a document when it falls due. This only makes things prompt: the
 * document's own `dueAt` is what the sweeper goes by.
 */
export async function wakeAt(path: string, dueAt: number, batch?: Batch): Promise<void> {
  const now = Date.now();
  if (isLocal() && !process.env.CLOUD_TASKS_EMULATOR_HOST) return;
  // The Tasks emulator would deliver it at once. The launcher's clock watches `dueAt` instead.
  if (process.env.FUNCTIONS_EMULATOR && dueAt > now) return;
  const [{ getFunctions }, { adminApp }] = await Promise.all([
    import('firebase-admin/functions'),
    import('./admin.ts'),
  ]);
  const at = Math.min(dueAt, now + LONGEST_WAIT);
  try {
    await getFunctions(adminApp())
      .taskQueue(`locations/${REGION}/functions/timer`)
      .enqueue({ path, batch }, { id: derivedId(path, at, batch ?? null), scheduleTime: new Date(at) });
  } catch (error) {
    if ((error as { code?: string }).code !== 'functions/task-already-exists') throw error;
  }
}

/** For work that must not wait for a queue that is down. */
export function goOnWithoutTask(error: unknown): void {
  log('WARNING', 'A task could not be set', describeError(error));
}
