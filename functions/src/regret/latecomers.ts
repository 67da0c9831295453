import { actionIn } from '../ledger/actions.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import { openIncident } from '../ledger/incidents.ts';
import { derivedId } from '../platform/digest.ts';
import { REGRET } from '../policy/rules.ts';
import type { Action } from '../protocol/action.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { hadNoEffect, isWaiting } from '../protocol/states.ts';
import { eachNaming } from './leads.ts';
import { takesWhole } from './scope.ts';
import { freezesWhole } from './stop.ts';

/**
 * A plan does not grow, and the Warden refuses only a call that names a cause whose undo has begun. Whatever
 * came to follow from the plan in between, by name or by an id, is put before a person.
 */
export async function reportLatecomers(
  fleet: string,
  reversal: Reversal,
  planned: readonly Action[],
): Promise<void> {
  const byId = new Map(planned.map((action) => [action.id, action]));
  const { scope } = reversal;
  const open = planned.filter(({ runId }) => !takesWhole(scope, runId));
  const producers = new Map(open.flatMap((one) => one.produces.map((id) => [`${one.runId}/${id}`, one])));
  const causeOf = ({ runId, causedBy, uses, order, createdAt }: Action): Action | undefined =>
    [...causedBy.map((id) => byId.get(id)), ...uses.map((id) => producers.get(`${runId}/${id}`))].find(
      (cause) =>
        cause &&
        (causedBy.includes(cause.id) || cause.order < order) &&
        createdAt <= (cause.undo?.finishedAt ?? reversal.finishedAt ?? createdAt),
    );
  const visit = (action: Action): Promise<void> | undefined => {
    const cause = byId.has(action.id) ? undefined : causeOf(action);
    return cause && isLeft(action, cause, reversal) ? report(fleet, action, cause, reversal) : undefined;
  };
  const lists = {
    // What follows anew from a frozen run is in another, and asking by run takes fewer queries.
    causeRuns: planned.flatMap(({ runId }) => (freezesWhole(scope, runId) ? runId : [])),
    causedBy: planned.flatMap(({ id, runId }) => (freezesWhole(scope, runId) ? [] : id)),
    uses: open.flatMap(({ produces }) => produces),
  };
  for (const list of ['causeRuns', 'causedBy', 'uses'] as const)
    await eachNaming(fleet, list, lists[list], visit);
}

function isLeft(
  { state, tier, shadow, wantedBy, causedBy }: Action,
  cause: Action,
  { automatic }: Reversal,
): boolean {
  if (tier === 'read' || hadNoEffect(state) || wantedBy || (shadow && automatic)) return false;
  const refusedAsItLeaves =
    isWaiting(state) && causedBy.includes(cause.id) && cause.wantedBy && !cause.shadow;
  return !refusedAsItLeaves;
}

function report(fleet: string, { id, runId }: Action, cause: Action, reversal: Reversal): Promise<void> {
  const incidentId = derivedId('left_behind', id);
  return change(
    { fleet, runId },
    {
      reads: [ref(fleet, 'actions', id), ref(fleet, 'incidents', incidentId)],
      apply(draft) {
        const action = actionIn(draft, id);
        if (!isLeft(action, cause, reversal)) return;
        const summary = `Action ${id}, ${action.tool} by ${action.agent}, follows from ${cause.tool} and is not in the plan of reversal ${reversal.id}. Undo it, or let it stand.`;
        // An action points to one incident, and one that has not ended may need that for its outcome.
        const free = action.state === 'executed' && !action.incidentId;
        openIncident(draft, {
          id: incidentId,
          kind: 'left_behind',
          summary,
          by: REGRET,
          action: free ? action : undefined,
        });
      },
    },
  );
}
