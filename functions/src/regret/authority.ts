import { record } from '../ledger/actions.ts';
import { awaiting, openApproval, type Question } from '../ledger/approvals.ts';
import type { Draft } from '../ledger/draft.ts';
import { ruleScope } from '../policy/rule-scope.ts';
import { applyPolicy, REGRET } from '../policy/rules.ts';
import type { Action, UndoProgress } from '../protocol/action.ts';
import type { Setup } from '../registry/setup.ts';
import type { Undoable } from './assess.ts';

type Authority =
  | { kind: 'granted' }
  | { kind: 'ask'; question: Question }
  | { kind: 'asked' }
  | { kind: 'refused'; state: 'undo_failed' | 'unrecoverable'; note: string };

/**
 * A compensation's authority is the recorded contract. Only a rule that names `regret` stands in its way,
 * or money that would move on nothing but an agent's word.
 */
export function authorityFor(
  action: Action,
  { scope, contract }: Undoable,
  setup: Setup,
  now: number,
): Authority {
  const { policy } = setup.config;
  const { tool, tier, approval } = action;
  const sandbox = setup.connectors.get(action.connector ?? '')?.sandbox ?? false;
  const seen = ruleScope(scope, {
    ...action,
    sandbox,
    parties: contract.parties,
    owner: setup.config.agents[action.agent]?.owner,
  });
  const ruling = applyPolicy(policy, { agent: REGRET, tool, tier, sandbox, scope: seen });
  if (ruling.verdict === 'deny') return { kind: 'refused', state: 'undo_failed', note: ruling.reason };
  if (ruling.verdict !== 'approval' && (!action.amount || action.confirmed)) return { kind: 'granted' };

  const asked = approval?.code.startsWith('undo_') ? approval : undefined;
  if (asked?.status === 'approved' && (now < asked.expiresAt || action.state === 'reversing'))
    return { kind: 'granted' };
  if (asked?.status === 'denied')
    return { kind: 'refused', state: 'unrecoverable', note: 'An approver declined the undo.' };
  if (asked && now < asked.expiresAt) return { kind: 'asked' };
  if (asked && action.state === 'executed')
    return { kind: 'refused', state: 'undo_failed', note: 'Nobody approved the undo in time.' };
  const why =
    ruling.verdict === 'approval'
      ? { code: 'undo_approval_required', reason: ruling.reason, needsTicket: ruling.ticket }
      : {
          code: 'undo_unconfirmed',
          reason: "It would move money, and Palinode has only the agent's word for the result.",
        };
  return { kind: 'ask', question: { ...why, seconds: policy.approvalSeconds } };
}

export function askToUndo(draft: Draft, action: Action, question: Question, undo: UndoProgress): Action {
  const waiting = record(draft, action, {
    kind: 'approval_requested',
    by: REGRET,
    set: {
      ...awaiting(action, question, draft.now),
      wantedBy: undo.reversalId,
      undo: { ...undo, note: 'Waiting for approval.' },
    },
  });
  openApproval(draft, waiting, question, 'undo');
  return waiting;
}
