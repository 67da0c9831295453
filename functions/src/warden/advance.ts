import { checkEffect, isLate } from '../executor/check.ts';
import { loadAction, readAction } from '../executor/load.ts';
import type { Performed } from '../executor/perform.ts';
import { settleUnknown } from '../executor/unknown.ts';
import { actionIn, record } from '../ledger/actions.ts';
import { cancel } from '../ledger/approvals.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import type { Action } from '../protocol/action.ts';
import { HOUR, SECOND } from '../protocol/limits.ts';
import { isInFlight, isWaiting } from '../protocol/states.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { isDue, releaseInOrder, releaseScored } from './holds.ts';
import type { Proposal } from './proposal.ts';
import { COLLECT_WITHIN } from './write-decision.ts';

/**
 * Does whatever is overdue for an action on its way to its effect. The timer, the sweeper and an agent that
 * repeats its call all come here, and any number of them may at once.
 */
export async function advance(setup: FleetSetup, action: Action, repeat?: Proposal): Promise<Performed> {
  const { fleet } = setup;
  const run = { fleet, runId: action.runId };
  const now = Date.now();
  const overdue = action.dueAt !== null && action.dueAt <= now;

  if (isWaiting(action.state)) {
    const { id, queued } = action;
    let performed: Performed | undefined;
    if (isDue(action, now)) {
      performed = queued
        ? (await releaseInOrder(setup, run, { repeat, due: action })).get(id)
        : await releaseScored(setup, action, repeat);
    }
    if (performed && !isWaiting(performed.action.state)) return performed;
    if (!overdue) return performed ?? { action: isDue(action, now) ? await readAction(fleet, id) : action };
    const waited = await expireOrPostpone(fleet, action);
    if (queued && waited.state === 'cancelled') await releaseInOrder(setup, run);
    return { action: waited };
  }
  if (!overdue || !(isInFlight(action.state) || action.state === 'failed' || action.checkUntil))
    return { action };

  const loaded = await loadAction(fleet, action);
  if (action.checkUntil)
    return { action: await checkEffect(setup, loaded, { late: isLate(action, loaded.contract, now) }) };
  const settled = await settleUnknown(setup, action, loaded.contract, repeat?.args);
  if (action.queued) await releaseInOrder(setup, run);
  return { action: settled };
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
        const { approval, releaseAt = now, dueAt } = action;
        if (!isWaiting(action.state) || dueAt === null || dueAt > now) return action;
        if (approval && now >= approval.expiresAt) {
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
        return record(draft, action, { kind: 'postponed', by, set: { dueAt: now + wait } });
      },
    },
  );
}
