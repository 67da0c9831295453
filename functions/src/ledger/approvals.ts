import { shardOf } from '../platform/digest.ts';
import type { Action } from '../protocol/action.ts';
import { formatMoney } from '../protocol/money.ts';
import type { Approval } from '../protocol/records.ts';
import { type ActionEntry, record } from './actions.ts';
import { ref } from './documents.ts';
import type { Draft } from './draft.ts';
import { notify } from './notices.ts';

export interface Question {
  code: string;
  /** Stays in the ledger, so it names no party and quotes no argument. */
  reason: string;
  rule?: string;
  needsTicket?: boolean;
  /** How long it stays open: the configuration's `policy.approvalSeconds`. */
  seconds: number;
  /** The configuration that it is asked under, if not the action's own. */
  configDigest?: string;
  /** For an undo: who asked for it. */
  requestedBy?: string;
  /** Who may not decide it, beside the agent. By default, the person on whose behalf that acted. */
  askedBy?: string[];
}

/** The fields of an action that waits for its next approval. Pair with `openApproval`. */
export function awaiting(
  action: Pick<Action, 'id' | 'approval'>,
  question: Question,
  now: number,
): Pick<Action, 'approval'> {
  const round = (action.approval?.round ?? 0) + 1;
  const id = round === 1 ? action.id : `${action.id}-${round}`;
  const expiresAt = now + question.seconds * 1000;
  const { code, configDigest } = question;
  return {
    approval: { id, round, code, expiresAt, status: 'pending', ...(configDigest && { configDigest }) },
  };
}

/** Stops an action that has not left, until a person decides. */
export function stopForApproval(
  draft: Draft,
  action: Action,
  question: Question,
  entry: Pick<ActionEntry, 'by' | 'data' | 'keep' | 'set'>,
): Action {
  const { code, reason, rule } = question;
  const stopped = record(draft, action, {
    ...entry,
    kind: 'approval_requested',
    set: {
      ...entry.set,
      ...awaiting(action, question, draft.now),
      state: 'awaiting_approval',
      code,
      reason,
      rule,
    },
  });
  openApproval(draft, stopped, question, 'action');
  return stopped;
}

export function openApproval(draft: Draft, action: Action, question: Question, of: Approval['of']): void {
  const { id: actionId, runId, agent, tool, tier, amount, onBehalfOf, approval } = action;
  if (!approval) throw new TypeError('The action is not waiting for an approval.');
  draft.create(ref(draft.fleet, 'approvals', approval.id), {
    id: approval.id,
    of,
    status: 'pending',
    actionId,
    runId,
    agent,
    tool,
    tier,
    amount,
    code: question.code,
    reason: question.reason,
    needsTicket: question.needsTicket ?? false,
    askedBy: [agent, ...(question.askedBy ?? (onBehalfOf ? [onBehalfOf] : []))],
    requestedBy: question.requestedBy,
    createdAt: draft.now,
    expiresAt: approval.expiresAt,
    shard: shardOf(approval.id),
  });
  const what = `${of === 'undo' ? 'Undoing ' : ''}${tool}${amount ? ` of ${formatMoney(amount)}` : ''}`;
  const asker = question.requestedBy ? ` It was asked for by ${question.requestedBy}.` : '';
  const text = `${what} by ${agent} needs approval. ${question.reason}${asker}`;
  notify(draft, { kind: 'approval', text, link: `approvals/${approval.id}`, actionId, tool, amount });
}

/**
 * Takes a pending approval off the queue, because there is nothing left to decide. Returns the field of an
 * action for which it answers no longer.
 */
export function withdrawApproval(
  draft: Draft,
  { approval }: Action,
  status: 'expired' | 'cancelled',
): Pick<Action, 'approval'> {
  if (!approval) return {};
  const document = ref(draft.fleet, 'approvals', approval.id);
  const open = approval.status === 'pending' ? draft.get(document) : undefined;
  if (open?.status === 'pending') draft.put(document, { ...open, status });
  return { approval: { ...approval, status: 'cancelled' } };
}

/** An undo's approval, where the action's latest is one. */
export function undoApprovalOf({ approval }: Action): Action['approval'] {
  return approval?.code.startsWith('undo_') && approval.status !== 'cancelled' ? approval : undefined;
}

/** For an action that is held or awaiting approval: it never happened. */
export function cancel(
  draft: Draft,
  action: Action,
  why: { by: string; code: string; reason: string },
): Action {
  const { by, code, reason } = why;
  withdrawApproval(draft, action, code === 'approval_expired' ? 'expired' : 'cancelled');
  return record(draft, action, {
    kind: 'cancelled',
    by,
    set: { state: 'cancelled', code, reason },
  });
}
