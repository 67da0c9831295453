import { change } from '../ledger/change.ts';
import { all, type RunKey } from '../ledger/documents.ts';
import { isFrozenFor } from '../ledger/reversals.ts';
import { pages } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { Run } from '../protocol/records.ts';
import { isInFlight, isWaiting } from '../protocol/states.ts';
import { isAlarmed } from './state.ts';
import { stateOf, watchRef } from './store.ts';

/** Closes an alarm as true. Unlike a release, it teaches history nothing, and what is frozen stays so. */
export async function closeRun(run: RunKey, { by, reason }: { by: string; reason?: string }): Promise<Run> {
  const open: Pick<Action, 'id' | 'tool' | 'partyKeys'>[] = [];
  for await (const page of pages(all(run.fleet, 'actions').where('runId', '==', run.runId))) {
    const actions = page.map((found) => found.data()).filter(isOpen);
    open.push(...actions.map(({ id, tool, partyKeys }) => ({ id, tool, partyKeys })));
  }
  return change(run, {
    reads: [watchRef(run)],
    apply(draft) {
      const { seq, frozen, frozenParties, closed } = draft.run;
      if (seq === 0) throw new PalinodeError('not_found', `There is no run ${run.runId}.`);
      const state = stateOf(draft.get(watchRef(run)));
      if (frozen === null && frozenParties.length + state.alarms.length === 0)
        throw new PalinodeError('wrong_state', 'The run has no alarm and is not frozen.');
      const left = open.find(
        (action) => isFrozenFor(draft.run, action) || isAlarmed(state, action.partyKeys),
      );
      if (left) {
        const message = `Action ${left.id}, ${left.tool}, is neither undone nor settled. Undo the run first, or release it.`;
        throw new PalinodeError('wrong_state', message);
      }
      if (closed) return draft.run;
      draft.append({ kind: 'alarm_closed', by, payload: reason ? draft.keep({ reason }) : undefined });
      draft.changeRun({ closed: true });
      return draft.run;
    },
  });
}

function isOpen({ tier, state, undoable }: Action): boolean {
  if (tier === 'read') return false;
  if (state === 'executed') return undoable;
  return isWaiting(state) || isInFlight(state) || ['reversing', 'conflict', 'undo_failed'].includes(state);
}
