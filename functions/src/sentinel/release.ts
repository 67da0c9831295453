import { callOff, notBegun, unmark, unmarkElsewhere } from '../ledger/call-off.ts';
import { change } from '../ledger/change.ts';
import { all, type RunKey, ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { putReversal } from '../ledger/reversals.ts';
import { queryAll } from '../platform/firestore.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { Run } from '../protocol/records.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { History, habitId } from './history.ts';
import { excuse } from './learning.ts';
import type { RunState } from './state.ts';
import { habitRef, putWatch, stageHistory, stateOf, watchRef } from './store.ts';
import { catchUp } from './watch.ts';

/** Calls an alarm false. What has been undone already stays undone. */
export async function releaseRun(
  run: RunKey,
  { by, reason }: { by: string; reason?: string },
  now?: number,
): Promise<Run> {
  // What the operator was shown may not be stored yet, and storing it must not start a reversal.
  await catchUp(run, { now, alarms: false });
  const asked = await queryAll(all(run.fleet, 'reversals').where('scope.runId', '==', run.runId));
  const marked = await Promise.all(
    asked.map(({ id }) => queryAll(all(run.fleet, 'actions').where('wantedBy', '==', id))),
  );
  const open = marked.flat().filter((action) => notBegun(action) || action.state === 'reversing');
  const reversals = asked.map(({ id }) => ref(run.fleet, 'reversals', id));
  const wanted = open
    .filter(({ runId }) => runId === run.runId)
    .map(({ id }) => ref(run.fleet, 'actions', id));
  const released = await change(run, {
    now,
    reads: [watchRef(run), ...wanted],
    apply(draft) {
      if (draft.run.seq === 0) throw new PalinodeError('not_found', `There is no run ${run.runId}.`);
      const watch = draft.get(watchRef(run));
      const state = stateOf(watch);
      const { frozen, frozenParties } = draft.run;
      const calledOff = waitingReversals(draft, [...asked.map(({ id }) => id), ...(watch?.reversals ?? [])]);
      const nothing = frozen === null && frozenParties.length + state.signals.length + calledOff.length === 0;
      if (nothing) return draft.run;

      draft.append({
        kind: 'run_released',
        by,
        data: { calledOff: calledOff.map(({ id }) => id) },
        payload: reason ? draft.keep({ reason }) : undefined,
      });
      for (const reversal of calledOff) callOff(draft, reversal, draft.getAll(wanted), by);
      // One that has ended starts again when a conflict is settled or a receipt comes.
      for (const ended of draft.getAll(reversals)) {
        if (!ended || ended.calledOff) continue;
        unmark(draft, ended, draft.getAll(wanted), by);
        putReversal(draft, ended, { calledOff: true });
      }
      draft.changeRun({ frozen: null, frozenParties: [], lease: null, closed: false });
      const history = habitsIn(draft, state);
      excuse({ runId: run.runId, state, history }, draft.now);
      stageHistory(draft, history);
      putWatch(draft, { state: JSON.stringify(state), reviews: [], reversals: [] });
      return draft.run;
    },
  });
  await unmarkElsewhere(
    run,
    asked.map(({ id }) => id),
    open,
    by,
  );
  return released;
}

/** Those of this run that are queued or paused. It refuses while any that touches the run is at work. */
function waitingReversals(draft: Draft, requested: string[]): Reversal[] {
  const { reversalId, lease } = draft.run;
  const ids = new Set([...requested, reversalId ?? [], lease?.reversalId ?? []].flat());
  const open = draft
    .getAll([...ids].map((id) => ref(draft.fleet, 'reversals', id)))
    .flatMap((reversal) =>
      reversal && reversal.status !== 'done' && reversal.status !== 'needs_attention' ? [reversal] : [],
    );
  for (const { id, status, scope } of open) {
    if (status === 'running') {
      throw new PalinodeError('wrong_state', `Reversal ${id} is running. Release the run when it has ended.`);
    }
    if (scope.kind !== 'run') {
      throw new PalinodeError('wrong_state', `Reversal ${id} is ${status}, and is not of this run alone.`);
    }
  }
  return open;
}

function habitsIn(draft: Draft, { taught, signals }: RunState): History {
  const odd = signals.flatMap(({ action }) => (action ? [habitId(action.agent, action.tool)] : []));
  const ids = [...new Set([...odd, ...taught.map(({ habit }) => habit)])];
  const pages = draft.getAll(ids.map((id) => habitRef(draft.fleet, id)));
  const history = new History();
  for (const [at, id] of ids.entries()) history.habits.pages.set(id, pages[at]?.items ?? {});
  return history;
}
