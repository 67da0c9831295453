import { ERASED, readAction } from '../executor/load.ts';
import { recordOutcome } from '../executor/outcome.ts';
import { actionIn, record } from '../ledger/actions.ts';
import { undoApprovalOf, withdrawApproval } from '../ledger/approvals.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { closeIncidentOf } from '../ledger/incidents.ts';
import { payloadIn } from '../ledger/payloads.ts';
import type { Action, Contract } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { RouteInput } from '../protocol/routes.ts';
import { endUndo } from './progress.ts';

type Resolution = RouteInput<'resolveAction'>;

/** A person settles what Palinode could not: an unknown outcome, a conflict or a failed undo. */
export async function resolveAction(
  fleet: string,
  id: string,
  resolution: Resolution,
  by: string,
): Promise<Action> {
  const { runId, contract: payload } = await readAction(fleet, id);
  const { outcome, note } = resolution;
  return change(
    { fleet, runId },
    {
      reads: [ref(fleet, 'actions', id), ref(fleet, 'payloads', payload.id)],
      apply(draft) {
        const found = actionIn(draft, id);
        const contract = payloadIn<Contract>(draft, found.contract) ?? ERASED;
        const fits =
          outcome === 'executed' || outcome === 'failed' ? ['unknown'] : ['conflict', 'undo_failed'];
        if (!fits.includes(found.state)) {
          throw new PalinodeError(
            'wrong_state',
            `The action is ${found.state}, and ${outcome} settles one that is ${fits.join(' or ')}.`,
          );
        }
        const action = record(draft, found, {
          kind: 'resolved',
          by,
          data: { outcome },
          keep: note ? { content: { note } } : undefined,
        });
        return settle(draft, action, contract, resolution, by);
      },
    },
  );
}

function settle(
  draft: Draft,
  action: Action,
  contract: Contract,
  { outcome, result }: Resolution,
  by: string,
): Action {
  const { undo } = action;
  if (outcome === 'executed' || outcome === 'failed' || !undo) {
    const state = outcome === 'failed' ? 'failed' : 'executed';
    return recordOutcome(draft, action, contract, { state, source: 'person', by, result }, undefined);
  }
  if (outcome === 'retry') {
    // The person vouches that no earlier send landed, so the next goes under a new key.
    const afresh = {
      ...undo,
      intent: null,
      acceptedAt: null,
      round: undo.round + 1,
      since: draft.now,
      finishedAt: null,
      note: 'To be tried again.',
      retriedBy: by,
    };
    const spent = undoApprovalOf(action) && withdrawApproval(draft, action, 'cancelled');
    closeIncidentOf(draft, action, ['conflict', 'undo_failed'], by);
    return record(draft, action, {
      kind: 'undo_wanted',
      by,
      set: { state: 'reversing', undo: afresh, ...spent },
    });
  }
  const state = outcome !== 'undone' ? 'unrecoverable' : action.tier === 'T0' ? 'reversed' : 'compensated';
  const note = outcome === 'undone' ? 'A person took it back by hand.' : 'A person decided that it stays.';
  return endUndo(draft, action, {
    state,
    undo: { ...undo, note, check: 'unchecked' },
    parties: contract.parties,
    by,
  });
}
