import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { isTicked, TICKS } from '../ledger/timers.ts';
import { document, readSoon } from '../platform/firestore.ts';
import { log } from '../platform/log.ts';
import { type Batch, wakeAt } from '../platform/tasks.ts';
import { measureLag, span } from '../platform/telemetry.ts';
import { own } from '../protocol/json.ts';
import { MINUTE } from '../protocol/limits.ts';
import { FINISHERS, type Timed } from './due.ts';
import { isPass, PASSES, runPass } from './passes.ts';
import { onTick } from './ticks.ts';

/** Clocks differ a little. A task that is only this early waits. */
const EARLY_MS = 250;
/** A batch starts nothing after this, so that what it has started can end within the function's time. */
const TURN = 2 * MINUTE;

/** For all of an instance's batches. Once released, an action's deadline runs while it waits for its connector. */
const atOnce = pLimit(64);

/** Does whatever has fallen due at `path`. The documents say whether anything has, so a stray task does nothing. */
export async function onTimer(path: unknown, batch?: Batch): Promise<void> {
  const [, fleet = '', name = '', id] = /^fleets\/([^/]+)\/([^/]+)(?:\/([^/]+))?$/.exec(String(path)) ?? [];
  const [, ticked = '', at] = /^(\w+)-(\d{1,15})$/.exec(id ?? '') ?? [];
  if (name === TICKS && isTicked(ticked)) return onTick(fleet, ticked, Number(at));
  if (name === PASSES && isPass(id))
    return void (await runPass(fleet, id, { stopAt: Date.now() + TURN, isTask: true }));
  if (id !== undefined && own(FINISHERS, name)) return finishIfDue(fleet, name, id);
  if (batch && isTicked(name)) return finishBatch(fleet, name, batch);
  log('WARNING', 'The timer was given a path that it does not know');
}

/** One that fails keeps no other back. The task is then tried again, and finds the rest done. */
async function finishBatch(fleet: string, name: string, batch: Batch): Promise<void> {
  const stopAt = Date.now() + TURN;
  const failures: unknown[] = [];
  await atOnce.map(batch, async (queue) => {
    for (const id of queue) {
      const left = stopAt - Date.now();
      const work =
        left > 0 ? finishIfDue(fleet, name, id, left) : wakeAt(document(fleet, name, id).path, Date.now());
      await work.catch((error) => failures.push(error));
    }
  });
  if (failures.length > 0) throw failures[0];
}

async function finishIfDue(fleet: string, name: string, id: string, turnMs?: number): Promise<void> {
  const due = document<Timed>(fleet, name, id);
  const found = await readSoon(due);
  if (!found || found.dueAt === null) return;
  const early = found.dueAt - Date.now();
  if (early > EARLY_MS) return wakeAt(due.path, found.dueAt);
  if (early > 0) return sleep(early + 1).then(() => finishIfDue(fleet, name, id, turnMs));
  await span('timer', { follows: found.trace, attributes: { fleet, collection: name } }, async () => {
    measureLag('timer', fleet, Date.now() + early);
    await FINISHERS[name]?.(fleet, id, found as never, turnMs);
  });
}
