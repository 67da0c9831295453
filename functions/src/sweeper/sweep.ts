import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { dropExpiredJobs } from '../connectors/worker/jobs.ts';
import { isTicked } from '../ledger/timers.ts';
import { document, firestore, pages, type Ref, snapshots } from '../platform/firestore.ts';
import { describeError, log } from '../platform/log.ts';
import { goOnWithoutTask } from '../platform/tasks.ts';
import { span } from '../platform/telemetry.ts';
import { MINUTE } from '../protocol/limits.ts';
import type { RouteReply } from '../protocol/routes.ts';
import { dueBy, FINISHERS } from './due.ts';
import { cursorRef, runPass } from './passes.ts';
import { tickAgain } from './ticks.ts';

interface Sweep {
  fleet: string;
  stopAt: number;
  tally: RouteReply<'sweep'>;
  /** It has found nothing changed, and nothing due. */
  isIdle: boolean;
}

const PAGE = 200;
const AT_ONCE = 16;

export function sweepStateRef(fleet: string): Ref<{ sweptAt: number }> {
  return document(fleet, 'state', 'sweep');
}

/** One fleet that is slow or failing does not keep the others waiting. */
export async function sweepAll(timeMs: number = 25 * MINUTE): Promise<void> {
  const stopAt = Date.now() + timeMs;
  const failures: unknown[] = [];
  for await (const page of pages(firestore().collection('fleets').select())) {
    await pLimit(4).map(page, ({ id }) =>
      span('sweep', { attributes: { fleet: id } }, () =>
        sweep(id, Math.min(stopAt, Date.now() + 10 * MINUTE)),
      ).catch((error) => {
        log('ERROR', 'A sweep failed', { fleet: id, ...describeError(error) });
        failures.push(error);
      }),
    );
  }
  if (failures.length > 0) throw new Error(`The sweep of ${failures.length} fleets failed.`);
}

/**
 * Finishes all that a trigger or a timer missed, then signs a checkpoint. It reads only what is due or has
 * changed, and shares a backlog with tasks. What nobody has time for stays due, and sweeps may overlap.
 */
export async function sweep(fleet: string, stopAt: number): Promise<Sweep['tally']> {
  const [scored, signed] = await snapshots([cursorRef(fleet, 'scoring'), cursorRef(fleet, 'signing')]);
  const scoring = await runPass(fleet, 'scoring', { stopAt: halfwayTo(stopAt), from: scored });

  const tally = { ...scoring, due: 0, failed: 0 };
  const work = { fleet, stopAt, tally, isIdle: scoring.runs === 0 };
  for (const name of Object.keys(FINISHERS)) await finishDue(work, name);
  await attempt(work, 'jobs', () => dropExpiredJobs(fleet, Date.now()));

  // With the same cursor, the second pass would ask what the first has just been told.
  const isCaughtUp = work.isIdle && isDeepStrictEqual(scored?.data(), signed?.data());
  const isSigned = isCaughtUp || (await runPass(fleet, 'signing', { stopAt })).complete;
  await sweepStateRef(fleet).set({ sweptAt: Date.now() });
  return { ...tally, complete: tally.complete && isSigned && tally.failed === 0 };
}

/** A step starts nothing new once half of the time left is gone, so that a backlog starves no later step. */
function halfwayTo(stopAt: number): number {
  return (Date.now() + stopAt) / 2;
}

async function finishDue(work: Sweep, name: string): Promise<void> {
  const { fleet, stopAt, tally } = work;
  const until = halfwayTo(stopAt);
  // A slice is many runs at once already, and those are counted as runs.
  const isSlice = name === 'slices';
  let shared = false;
  for (const due of dueBy(fleet, name, Date.now())) {
    for await (const page of pages(due, PAGE)) {
      work.isIdle = false;
      if (page.length === PAGE && isTicked(name) && !shared) {
        shared = true;
        await tickAgain(fleet, name, until).catch(goOnWithoutTask);
      }
      const started = await pLimit(isSlice ? 1 : AT_ONCE).map(page, async (found) => {
        if (Date.now() > until) return false;
        if (!isSlice) tally.due++;
        const turnMs = Math.min(4 * MINUTE, stopAt - Date.now());
        await attempt(work, found.ref.path, () =>
          FINISHERS[name]?.(fleet, found.id, found.data() as never, turnMs),
        );
        return true;
      });
      if (!started.includes(false)) continue;
      tally.complete = false;
      return;
    }
  }
}

async function attempt({ fleet, tally }: Sweep, what: string, finish: () => unknown): Promise<void> {
  try {
    await finish();
  } catch (error) {
    log('ERROR', 'The sweep could not finish something', { fleet, what, ...describeError(error) });
    tally.failed++;
  }
}
