import pLimit from 'p-limit';
import { change } from '../ledger/change.ts';
import { dealingsWith, type RunKey, ref } from '../ledger/documents.ts';
import { derivedId } from '../platform/digest.ts';
import { document, isContention, pages } from '../platform/firestore.ts';
import { span } from '../platform/telemetry.ts';
import type { Action } from '../protocol/action.ts';
import { DAY } from '../protocol/limits.ts';
import type { Flag } from '../protocol/sentinel.ts';
import { currentSetup } from '../registry/configs.ts';
import type { Recalled } from './facts.ts';
import { stateOf, type Watch, watchRef } from './store.ts';
import { watchRun } from './watch.ts';

const RUNS_AT_ONCE = 16;

/** `recalls/{id}`: this run has been told of this party's flag. */
interface Told {
  flaggedAt: number;
  seq: number;
}

/**
 * Tells each run that dealt with a flagged party, and scores it. Until all of them have been, the flag
 * stays due, so a recall that is lost or cut short is finished by the sweeper.
 */
export function recall(fleet: string, partyKey: string, now?: number): Promise<void> {
  return span('recall', { attributes: { fleet } }, () => tellAll(fleet, partyKey, now));
}

async function tellAll(fleet: string, partyKey: string, now: number | undefined): Promise<void> {
  const flagRef = ref(fleet, 'intel', partyKey);
  const [snapshot, { config }] = await Promise.all([flagRef.get(), currentSetup(fleet)]);
  const flag = snapshot.data();
  if (!flag || flag.dueAt === null) return;

  const since = flag.createdAt - config.sentinel.flagReachDays * DAY;
  const limit = pLimit(RUNS_AT_ONCE);
  const failures: unknown[] = [];
  for await (const actions of dealingsSince(fleet, partyKey, since)) {
    // One run that cannot be written to does not keep the news from the others.
    await limit.map(
      Map.groupBy(actions, ({ runId }) => runId),
      ([runId, found]) => tell({ fleet, runId }, flag, found, now).catch((error) => failures.push(error)),
    );
  }
  if (failures.length > 0) throw failures[0];

  try {
    await flagRef.update({ dueAt: null }, { lastUpdateTime: snapshot.updateTime });
  } catch (error) {
    // It has been recalled by someone else, lifted, or flagged again and so is due again.
    if (!isContention(error)) throw error;
  }
}

/** As a party or as a payee, newest first, a page at a time. Both are indexed, so this costs what it finds. */
async function* dealingsSince(fleet: string, key: string, since: number): AsyncGenerator<Action[]> {
  for (const query of dealingsWith(fleet, key)) {
    for await (const page of pages(query.where('createdAt', '>=', since).orderBy('createdAt', 'desc'))) {
      yield page.map((one) => one.data()).filter(({ state, tier }) => state !== 'denied' && tier !== 'read');
    }
  }
}

async function tell(run: RunKey, flag: Flag, found: Action[], now: number | undefined): Promise<void> {
  const toldRef = document<Told>(run.fleet, 'recalls', derivedId('recall', run.runId, flag.key));
  const distinct = new Map(
    found.map(({ id, agent, tool, shadow }) => [
      JSON.stringify([agent, tool, shadow]),
      { id, agent, tool, shadow },
    ]),
  );
  const data: Recalled = { partyKey: flag.key, actions: [...distinct.values()] };
  await change(run, {
    now,
    reads: [toldRef],
    apply(draft) {
      const told = draft.get(toldRef);
      if (told && !isNews(flag, told, draft.get(watchRef(run)))) return;
      const seq = draft.append({ kind: 'party_flagged', by: 'recall', data });
      draft.put(toldRef, { flaggedAt: flag.createdAt, seq });
    },
  });
  await watchRun(run, now);
}

/** A later flag is news to a run that has dropped the earlier one: it was released, or lifted before it was scored. */
function isNews(flag: Flag, told: Told, watch: Watch | undefined): boolean {
  if (told.flaggedAt >= flag.createdAt || (watch?.cursor ?? 0) < told.seq) return false;
  return !stateOf(watch).signals.some(
    ({ name, partyKeys }) => name === 'flagged' && partyKeys.includes(flag.key),
  );
}
