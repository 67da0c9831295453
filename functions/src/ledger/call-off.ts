import type { Action } from '../protocol/action.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { isInFlight } from '../protocol/states.ts';
import { record } from './actions.ts';
import { undoApprovalOf, withdrawApproval } from './approvals.ts';
import { change } from './change.ts';
import { type RunKey, ref } from './documents.ts';
import type { Draft } from './draft.ts';
import { putReversal } from './reversals.ts';

export const notBegun = ({ state }: Action): boolean =>
  state === 'executed' || state === 'failed' || isInFlight(state);

/** Lets go of the steps that the reversal has not begun. Returns all that it wanted. */
export function unmark(
  draft: Draft,
  { id }: Reversal,
  actions: (Action | undefined)[],
  by: string,
): Action[] {
  const wanted = actions.filter((action): action is Action => action?.wantedBy === id);
  for (const action of wanted.filter(notBegun)) {
    const approval = undoApprovalOf(action) && withdrawApproval(draft, action, 'cancelled');
    record(draft, action, { kind: 'run_released', by, set: { wantedBy: null, ...approval } });
  }
  return wanted;
}

/** What followed from a run in others stays too, once its reversals have been called off. */
export async function unmarkElsewhere(
  { fleet, runId: home }: RunKey,
  reversalIds: readonly string[],
  marked: readonly Action[],
  by: string,
): Promise<void> {
  for (const [runId, own] of Map.groupBy(marked, (action) => action.runId)) {
    if (runId === home) continue;
    const apply = (draft: Draft): void => {
      const actions = draft.getAll(own.map(({ id }) => ref(fleet, 'actions', id)));
      for (const reversal of draft.getAll(reversalIds.map((id) => ref(fleet, 'reversals', id))))
        if (reversal?.calledOff) unmark(draft, reversal, actions, by);
    };
    await change({ fleet, runId }, { apply });
  }
}

/** A step that was under way when the reversal paused is still finished, since its call may have landed. */
export function callOff(
  draft: Draft,
  reversal: Reversal,
  actions: (Action | undefined)[],
  by: string,
  note = `Called off by ${by}.`,
): void {
  const wanted = unmark(draft, reversal, actions, by);
  putReversal(draft, reversal, {
    status: 'done',
    calledOff: true,
    note,
    pausedBy: null,
    dueAt: wanted.some(({ state }) => state === 'reversing') ? draft.now : null,
    finishedAt: draft.now,
  });
}
