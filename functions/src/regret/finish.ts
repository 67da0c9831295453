import { fleetRef, ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { openIncident } from '../ledger/incidents.ts';
import { notify } from '../ledger/notices.ts';
import { derivedId } from '../platform/digest.ts';
import { REGRET } from '../policy/rules.ts';
import type { Action } from '../protocol/action.ts';
import { HOUR, MINUTE, SECOND } from '../protocol/limits.ts';
import { addExposure, type Exposure, formatExposure } from '../protocol/money.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { State } from '../protocol/states.ts';
import { FLEET_RUN } from '../protocol/words.ts';
import type { Walked } from './steps.ts';
import { changeReversal, isStep } from './store.ts';
import type { Work } from './work.ts';

/** How one turn at a reversal ended. */
export interface Ending extends Pick<Reversal, 'status' | 'note'> {
  pausedBy?: Reversal['pausedBy'];
  exposure?: Exposure;
  /** There is more to do at once. */
  unfinished?: boolean;
  /** Another reversal has one of its runs. */
  soon?: boolean;
  interrupted?: boolean;
  /** Its scope is past a limit, and only a person can divide it. */
  refused?: boolean;
  /** Some step is waiting for something that will come by itself. */
  waiting?: boolean;
}

export function pausedBy(cause: 'fleet' | 'brakes', note = 'The fleet is paused.'): Ending {
  return { status: 'paused', pausedBy: cause, note };
}

export function totalExposure(actions: readonly Pick<Action, 'amount' | 'exposure'>[]): Exposure {
  return actions.reduce<Exposure>(
    (sum, { amount, exposure }) => (amount ? addExposure(sum, amount.currency, exposure) : sum),
    {},
  );
}

export function endingOf(
  { actions, results, unfinished }: Walked,
  broken: ReadonlyMap<string, string>,
): Ending {
  // In a fixed order, since a note that differs is announced again.
  const counts = State.options
    .map((state) => [state, actions.filter((one) => isStep(one) && one.state === state)] as const)
    .filter(([, some]) => some.length > 0);
  const tally =
    counts.map(([state, some]) => `${some.length} ${state.replace('_', ' ')}`).join(', ') ||
    'Nothing to undo';
  const altered =
    broken.size > 0
      ? ` The ledger of ${[...broken.keys()].slice(0, 5).join(', ')} does not verify, so it was left alone.`
      : '';
  const waiting = results.some((result) => result === 'waiting' || result === 'pending');
  const failed = broken.size > 0 || results.includes('failed');
  const busy = unfinished || results.includes('waiting') || (waiting && !failed);
  const status = busy ? 'running' : failed ? 'needs_attention' : 'done';
  return {
    status,
    note: `${tally}.${altered}`,
    exposure: totalExposure(actions),
    unfinished,
    waiting,
  };
}

/** Gives up the runs, then the reversal, with when it is next due. */
export async function finish(
  { setup, reversal, invocation, lease }: Work,
  ending: Ending,
): Promise<Reversal> {
  const { status, note } = ending;
  const over = status === 'done' || status === 'needs_attention';
  await lease.release((draft) => {
    if (over && note !== reversal.note)
      draft.append({ kind: 'reversal_ended', by: REGRET, data: { reversalId: reversal.id, status, note } });
  });
  return changeReversal(
    setup.fleet,
    reversal.id,
    (stored, draft) => {
      if (stored.worker?.invocation !== invocation) return undefined;
      const { exposure = stored.exposure } = ending;
      // An operator resumed it while this turn was deciding to pause.
      if (status === 'paused' && !stored.automatic) return { worker: null, dueAt: draft.now };
      if (ending.pausedBy === 'fleet') {
        // A resume wakes only what is already paused. It writes this run too, so one of the two sees the other.
        draft.changeRun({ updatedAt: draft.now });
        if (!draft.get(fleetRef(setup.fleet))?.paused) return { worker: null, dueAt: draft.now };
      }
      if (status !== 'running' && note !== stored.note)
        announce(draft, { ...stored, status, note, exposure });
      reportIfStuck(draft, stored, ending);
      const dueAt = status === 'paused' ? null : nextTurn(stored, ending, draft.now);
      return {
        status,
        note,
        exposure,
        pausedBy: ending.pausedBy ?? null,
        worker: null,
        finishedAt: over ? draft.now : null,
        dueAt,
      };
    },
    [ref(setup.fleet, 'runs', FLEET_RUN)],
  );
}

export function reportIfStuck(
  draft: Draft,
  { id, createdAt }: Reversal,
  { interrupted, refused, note }: Partial<Ending>,
): void {
  if (!refused && !(interrupted && draft.now > createdAt + HOUR)) return;
  const what = refused ? `was refused. ${note}` : "keeps being interrupted. The function's log says why.";
  openIncident(draft, {
    id: derivedId('stuck', id),
    kind: 'stuck',
    summary: `Reversal ${id} ${what}`,
    by: REGRET,
  });
}

/** A waiting step has a timer of its own. This is for when that step belongs to another reversal. */
function nextTurn(
  { again, createdAt }: Reversal,
  { unfinished, soon, interrupted, waiting }: Ending,
  now: number,
): number | null {
  if (!soon && !interrupted && (again || unfinished)) return now;
  const backOff = (least: number, most: number): number =>
    Math.ceil(now + Math.min(most, Math.max(least, (now - createdAt) / 4)) * (1 + Math.random() / 2));
  if (soon) return backOff(200, 10 * SECOND);
  if (interrupted) return backOff(SECOND, 5 * MINUTE);
  return waiting ? backOff(5 * SECOND, 6 * HOUR) : null;
}

export function announce(draft: Draft, { id, status, note, reason, exposure }: Reversal): void {
  const how = { done: 'is done', paused: 'is paused' }[status as string] ?? 'needs attention';
  draft.append({ kind: 'reversal_ended', by: REGRET, data: { reversalId: id, status, note } });
  const text = `A reversal ${how}. ${reason} ${note} Exposure: ${formatExposure(exposure)}.`;
  notify(draft, { kind: 'reversal', text, link: `reversals/${id}` });
}
