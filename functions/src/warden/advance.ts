import { approvalFault } from '../executor/approval-terms.ts';
import { checkEffect } from '../executor/check.ts';
import { loadAction, readAction } from '../executor/load.ts';
import type { Performed } from '../executor/perform.ts';
import { recheckEffect } from '../executor/recheck.ts';
import { settleUnknown } from '../executor/unknown.ts';
import { actionIn, putOff } from '../ledger/actions.ts';
import { cancel } from '../ledger/approvals.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import type { Action } from '../protocol/action.ts';
import { HOUR, SECOND } from '../protocol/limits.ts';
import { isWaiting } from '../protocol/states.ts';
import { COLLECT_WITHIN, isOverdue, waitOf } from '../protocol/waits.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { isDue, releaseInOrder, releaseScored } from './holds.ts';
import type { Proposal } from './proposal.ts';

/**
 * Does whatever is overdue for an action on its way to its effect. The timer, the sweeper and an agent that
 * repeats its call all come here, and any number of them may at once.
 */
export async function advance(setup: FleetSetup, action: Action, repeat?: Proposal): Promise<Performed> {
  const { fleet } = setup;
  const overdue = isOverdue(action, Date.now());
  const awaited = waitOf(action).for;
  if (awaited === 'approval' || awaited === 'release') return letLeave(setup, action, overdue, repeat);
  if (overdue && awaited === 'check')
    return { action: await checkEffect(setup, await loadAction(fleet, action)) };
  if (overdue && awaited === 'recheck')
    return { action: await recheckEffect(setup, await loadAction(fleet, action)) };
  if (!overdue || awaited !== 'outcome') return { action };

  const settled = await settleUnknown(
    setup,
    action,
    (await loadAction(fleet, action)).contract,
    repeat?.args,
  );
  if (action.queued) await releaseInOrder(setup, { fleet, runId: action.runId });
  return { action: settled };
}

async function letLeave(
  setup: FleetSetup,
  action: Action,
  overdue: boolean,
  repeat?: Proposal,
): Promise<Performed> {
  const { fleet } = setup;
  const { id, runId, queued } = action;
  const due = isDue(action, Date.now());
  let performed: Performed | undefined;
  if (due) {
    performed = queued
      ? (await releaseInOrder(setup, { fleet, runId }, { repeat, due: action })).get(id)
      : await releaseScored(setup, action, repeat);
  }
  if (performed && !isWaiting(performed.action.state)) return performed;
  if (!overdue) return performed ?? { action: due ? await readAction(fleet, id) : action };
  const waited = await expireOrPostpone(fleet, action);
  if (queued && waited.state === 'cancelled') await releaseInOrder(setup, { fleet, runId });
  return { action: waited };
}

/** For an action that is overdue and still has not left. */
function expireOrPostpone(fleet: string, { id, runId }: Action): Promise<Action> {
  const by = 'warden';
  return change(
    { fleet, runId },
    {
      reads: [ref(fleet, 'actions', id)],
      apply(draft) {
        const action = actionIn(draft, id);
        const { now } = draft;
        const { approval, releaseAt = now } = action;
        if (!isWaiting(action.state) || !isOverdue(action, now)) return action;
        if (approvalFault(action, { stale: false, now })) {
          return cancel(draft, action, { by, code: 'approval_expired', reason: 'Its approval ran out.' });
        }
        if (!approval && action.via === 'intercept' && now >= releaseAt + COLLECT_WITHIN) {
          return cancel(draft, action, {
            by,
            code: 'not_collected',
            reason: 'Its agent never came back for it.',
          });
        }
        if (now >= releaseAt + 8 * COLLECT_WITHIN) {
          return cancel(draft, action, {
            by,
            code: 'held_too_long',
            reason: 'It could not leave for over a week.',
          });
        }
        const wait = Math.min(HOUR, Math.max(2 * SECOND, now - releaseAt));
        return putOff(draft, action, by, now + wait);
      },
    },
  );
}
