import { approvalFault, isStale } from '../executor/approval-terms.ts';
import { loadAction, readAction } from '../executor/load.ts';
import { actionIn, record } from '../ledger/actions.ts';
import { cancel, withdrawApproval } from '../ledger/approvals.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { read, readSoon } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { normaliseParty } from '../protocol/party.ts';
import type { Approval } from '../protocol/records.ts';
import type { RouteInput } from '../protocol/routes.ts';
import { personIn } from '../protocol/words.ts';
import type { Caller } from '../registry/authenticate.ts';
import { watchRun } from '../sentinel/watch.ts';
import { advance } from './advance.ts';
import { releaseInOrder } from './holds.ts';

type Answer = RouteInput<'decideApproval'>;
type Decided = { approval: Approval; action: Action };

const STALE = 'The configuration has changed since approval was asked for';

export async function readApproval(fleet: string, id: string): Promise<Approval> {
  const approval = await read(ref(fleet, 'approvals', id));
  if (!approval) throw new PalinodeError('not_found', 'There is no such approval in this fleet.');
  return approval;
}

/** The first release did not note who had asked for an undo. Its reversal says. */
export async function withAsker(fleet: string, approval: Approval, { wantedBy }: Action): Promise<Approval> {
  if (approval.of !== 'undo' || approval.requestedBy || !wantedBy) return approval;
  const requestedBy = (await readSoon(ref(fleet, 'reversals', wantedBy)))?.by;
  const barred = approval.code === 'undo_approval_required' ? personIn(requestedBy) : undefined;
  return { ...approval, requestedBy, askedBy: barred ? [...approval.askedBy, barred] : approval.askedBy };
}

/** Records a person's answer, and lets the action go as far as it now can. */
export async function decideApproval(caller: Caller, id: string, answer: Answer): Promise<Decided> {
  const { fleet, setup } = caller;
  const stored = await readApproval(fleet, id);
  const run = { fleet, runId: stored.runId };
  const [waiting] = await Promise.all([readAction(fleet, stored.actionId), watchRun(run)]);
  // A change that comes after this is met again as the call leaves.
  const [{ askedBy, requestedBy }, stale] = await Promise.all([
    withAsker(fleet, stored, waiting),
    loadAction(fleet, waiting).then((loaded) => isStale(setup, loaded)),
  ]);
  const document = ref(fleet, 'approvals', id);
  const decided = await change(run, {
    reads: [document, ref(fleet, 'actions', waiting.id)],
    apply(draft) {
      const asked = { ...(draft.get(document) as Approval), askedBy, requestedBy };
      refuseAnswer(asked, caller, answer, draft.now);
      const lapsed = approvalFault(actionIn(draft, asked.actionId), { stale, now: draft.now });
      return lapsed && answer.decision === 'approve'
        ? lapse(draft, asked)
        : decideIn(draft, asked, caller, answer);
    },
  });
  const { approval, action } = decided;
  if (approval.of === 'action' && action.state === 'held')
    return { approval, action: (await advance(setup, action)).action };
  if (approval.of === 'action') await releaseInOrder(setup, run);
  if (approval.status !== 'cancelled') return decided;
  throw new PalinodeError(
    'wrong_state',
    approval.of === 'undo' ? `${STALE}, so it is being asked for afresh.` : action.reason,
  );
}

function lapse(draft: Draft, asked: Approval): Decided {
  const waiting = actionIn(draft, asked.actionId);
  const by = 'warden';
  const action =
    asked.of === 'undo'
      ? record(draft, waiting, {
          kind: 'undo_waiting',
          by,
          set: withdrawApproval(draft, waiting, 'cancelled'),
        })
      : cancel(draft, waiting, {
          by,
          code: 'approval_stale',
          reason: `${STALE}, so the action is cancelled.`,
        });
  return { approval: { ...asked, status: 'cancelled' }, action };
}

function decideIn(draft: Draft, asked: Approval, { id: by }: Caller, answer: Answer): Decided {
  const waiting = actionIn(draft, asked.actionId);
  const status = answer.decision === 'approve' ? 'approved' : 'denied';
  const approval: Approval = { ...asked, status, decidedBy: by, ticket: answer.ticket };
  draft.put(ref(draft.fleet, 'approvals', asked.id), approval);
  const held = {
    state: 'held',
    code: 'approved',
    reason: 'Approved. It leaves once its hold has passed.',
  } as const;
  const action = record(draft, waiting, {
    kind: 'approval_decided',
    by,
    data: { approvalId: asked.id, status, ticket: answer.ticket ?? null, argsDigest: waiting.argsDigest },
    keep: answer.note ? { content: { note: answer.note } } : undefined,
    set: {
      approval: waiting.approval && { ...waiting.approval, status },
      ...(asked.of === 'action' && status === 'approved' && held),
    },
  });
  if (asked.of === 'undo' || status === 'approved') return { approval, action };
  return {
    approval,
    action: cancel(draft, action, { by, code: 'approval_denied', reason: 'An approver denied it.' }),
  };
}

function refuseAnswer(asked: Approval, { name }: Caller, { decision, ticket }: Answer, now: number): void {
  if (asked.status !== 'pending')
    throw new PalinodeError('wrong_state', `This approval is already ${asked.status}.`);
  if (now >= asked.expiresAt) throw new PalinodeError('wrong_state', 'This approval has expired.');
  if (decision === 'deny') return;
  if (asked.askedBy.some((asker) => normaliseParty(asker) === normaliseParty(name))) {
    throw new PalinodeError(
      'self_approval',
      'Nobody approves what they asked for, or what was asked on their behalf.',
    );
  }
  if (asked.needsTicket && !ticket?.trim())
    throw new PalinodeError('ticket_required', 'Policy wants a ticket with this approval.');
}
