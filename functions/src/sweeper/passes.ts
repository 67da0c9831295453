// Two passes follow the runs that change, each behind a cursor: one has them scored, the other signs their heads.
import { type DocumentSnapshot, Timestamp } from '@google-cloud/firestore';
import { signCheckpoints } from '../ledger/checkpoints.ts';
import { document, isContention, type Ref } from '../platform/firestore.ts';
import { goOnWithoutTask, wakeAt } from '../platform/tasks.ts';
import type { Head } from '../protocol/entry.ts';
import { SECOND } from '../protocol/limits.ts';
import { type Cursor, changedAfter } from './changed.ts';
import { storeSlices } from './slices.ts';

export const PASSES = 'passes';
type Pass = 'scoring' | 'signing';

/** A commit's server time is taken a little before it lands, so the next sweep looks back this far. */
const OVERLAP = 2 * SECOND;

const VISITS: Record<Pass, (fleet: string, heads: Head[], isBacklog: boolean) => Promise<void>> = {
  async scoring(fleet, heads, isBacklog) {
    const now = Date.now();
    const runIds = heads.map(({ runId }) => runId);
    const slices = await storeSlices(fleet, runIds, now);
    // The sweep itself scores a single page.
    if (isBacklog) await Promise.all(slices.map((path) => wakeAt(path, now).catch(goOnWithoutTask)));
  },
  signing: (fleet, heads) => signCheckpoints(fleet, heads, Date.now()),
};

export function isPass(id: string | undefined): id is Pass {
  return id === 'scoring' || id === 'signing';
}

export function cursorRef(fleet: string, pass: Pass): Ref<Cursor> {
  return document(fleet, PASSES, pass);
}

/**
 * Takes at least one page, and hands what it has no time for to a task. The cursor moves only once a page's work
 * is stored, so a task that is lost or killed leaves it for the next sweep. Of two that overlap, one gives way.
 */
export async function runPass(
  fleet: string,
  pass: Pass,
  { stopAt, isTask = false, from }: { stopAt: number; isTask?: boolean; from?: DocumentSnapshot },
): Promise<{ runs: number; complete: boolean }> {
  const stored = from ?? (await cursorRef(fleet, pass).get());
  let cursor = stored.data() as Cursor | undefined;
  let version = stored.updateTime;
  let settled: Cursor | undefined;
  let runs = 0;
  do {
    const { docs, readTime, isLast } = await changedAfter(fleet, cursor);
    const last = docs.at(-1);
    if (!last) return { runs, complete: true };
    const heads = docs.map((run) => ({ runId: run.get('id'), seq: run.get('seq'), hash: run.get('hash') }));
    await VISITS[pass](fleet, heads, isTask || !isLast || runs > 0);
    runs += docs.length;
    cursor = { changedAt: last.get('changedAt'), id: last.id };
    // Once a page has reached the overlap, a late commit may lie behind every later page too.
    const edge = Timestamp.fromMillis(readTime.toMillis() - OVERLAP);
    if (cursor.changedAt.valueOf() > edge.valueOf()) settled ??= { changedAt: edge, id: '0' };
    version = await moveCursor(cursorRef(fleet, pass), settled ?? cursor, version);
    if (isLast || !version) return { runs, complete: isLast };
  } while (Date.now() <= stopAt);
  await wakeAt(stored.ref.path, Date.now()).catch(goOnWithoutTask);
  return { runs, complete: false };
}

/** Undefined if someone else has moved it. */
async function moveCursor(
  stored: Ref<Cursor>,
  cursor: Cursor,
  lastUpdateTime: Timestamp | undefined,
): Promise<Timestamp | undefined> {
  try {
    const moved = lastUpdateTime ? stored.update({ ...cursor }, { lastUpdateTime }) : stored.create(cursor);
    return (await moved).writeTime;
  } catch (error) {
    if (isContention(error)) return undefined;
    throw error;
  }
}
