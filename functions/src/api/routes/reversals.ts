import { readAction } from '../../executor/load.ts';
import { change } from '../../ledger/change.ts';
import { all, ref } from '../../ledger/documents.ts';
import { readExposure } from '../../ledger/exposure.ts';
import { freeze, requestReversal } from '../../ledger/reversals.ts';
import { partyKey, randomId } from '../../platform/digest.ts';
import { read, readAll } from '../../platform/firestore.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import { DAY, MINUTE } from '../../protocol/limits.ts';
import type { Scope, UndoRequest } from '../../protocol/reversal.ts';
import { FLEET_RUN } from '../../protocol/words.ts';
import { dryRun } from '../../regret/dry-run.ts';
import { stepOf } from '../../regret/progress.ts';
import { changeReversal, readPlan } from '../../regret/store.ts';
import { sweep } from '../../sweeper/sweep.ts';
import type { Handlers } from '../handlers.ts';
import { pageOf } from '../paging.ts';
import { readRun } from './runs.ts';

export const reversalRoutes = {
  async undo({ caller: { id: by, setup }, fleet, input }) {
    const { include = [], planDigest } = input;
    const [{ scope, runId }] = await Promise.all([
      scopeOf(fleet, input),
      ...include.map((id) => readAction(fleet, id)),
    ]);
    const previewed = input.dryRun || planDigest !== undefined;
    const { plan, members = null } = previewed ? await dryRun(setup, scope, include) : {};
    if (plan && input.dryRun) return plan;
    if (plan && plan.planDigest !== planDigest) {
      throw new PalinodeError(
        'plan_changed',
        'The plan is no longer the one that the dry run showed. Nothing was undone.',
      );
    }
    const id = randomId();
    const reason = input.reason || 'An operator asked for it.';
    await change(
      { fleet, runId },
      {
        reads: [ref(fleet, 'reversals', id)],
        apply(draft) {
          if (scope.kind === 'run') freeze(draft, { by, reason });
          requestReversal(draft, { id, scope, include, automatic: false, by, reason, boundTo: members });
        },
      },
    );
    return { reversalId: id };
  },

  async listReversals({ fleet, input }) {
    const reversals = all(fleet, 'reversals');
    const { items, next } = await pageOf(
      input.status ? reversals.where('status', '==', input.status) : reversals,
      input,
    );
    return { reversals: items, next };
  },

  async getReversal({ fleet, id, input: { after = '0', limit } }) {
    if (!/^\d{1,9}$/.test(after))
      throw new PalinodeError('invalid_request', 'after: must be the next of an earlier page');
    const reversal = await read(ref(fleet, 'reversals', id));
    if (!reversal) throw new PalinodeError('not_found', 'There is no such reversal in this fleet.');
    const count = reversal.stepCount ?? 0;
    const to = Math.min(count, Number(after) + limit);
    const planned = await readPlan(fleet, reversal, Number(after), to);
    const actions = await readAll(planned.map((step) => ref(fleet, 'actions', step.id)));
    return {
      ...reversal,
      steps: actions.flatMap((action) => (action ? stepOf(action) : [])),
      next: to < count ? String(to) : null,
    };
  },

  resumeReversal({ caller, fleet, id }) {
    return changeReversal(fleet, id, ({ status, stepCount, worker, resumedBy = [] }, draft) => {
      if (status === 'done' || (status === 'needs_attention' && stepCount === null)) {
        throw new PalinodeError('wrong_state', 'This reversal has nothing left to do. Ask for a new undo.');
      }
      draft.append({ kind: 'fleet_act', by: caller.id, data: { act: 'reversal_resumed', reversalId: id } });
      const waived = {
        automatic: false,
        cleared: true,
        retryAt: draft.now,
        pausedBy: null,
        resumedBy: [...new Set([...resumedBy, caller.id])],
      };
      return worker ? { ...waived, again: true } : { ...waived, status: 'queued', dueAt: draft.now };
    });
  },

  async exposure({ fleet, input: { until = Date.now(), since = until - 7 * DAY } }) {
    return { hours: await readExposure(fleet, since, until) };
  },

  sweep: ({ fleet }) => sweep(fleet, Date.now() + 4 * MINUTE),
} satisfies Handlers;

/** With the run that records the request: the reserved one, where the scope spans runs. */
async function scopeOf(
  fleet: string,
  { runId, actionId, party, agent, since, until }: UndoRequest,
): Promise<{ scope: Scope; runId: string }> {
  const period = { ...(since !== undefined && { since }), ...(until !== undefined && { until }) };
  if (runId) return { scope: { kind: 'run', runId, ...period }, runId: (await readRun(fleet, runId)).id };
  if (actionId)
    return { scope: { kind: 'action', actionId }, runId: (await readAction(fleet, actionId)).runId };
  const scope: Scope = party
    ? { kind: 'party', partyKey: partyKey(party), since: 0, ...period }
    : { kind: 'agent', agent: agent ?? '', since: 0, ...period };
  return { scope, runId: FLEET_RUN };
}
