import pLimit from 'p-limit';
import { record } from '../ledger/actions.ts';
import { cancel } from '../ledger/approvals.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import { freeze } from '../ledger/reversals.ts';
import { chunks } from '../platform/firestore.ts';
import { REGRET } from '../policy/rules.ts';
import type { Action } from '../protocol/action.ts';
import type { Reversal, Scope } from '../protocol/reversal.ts';
import { REVERSED_BEFORE_SENT } from '../protocol/run-status.ts';
import { isInFlight, isWaiting } from '../protocol/states.ts';
import type { Gathered } from './scope.ts';

/** What a scope freezes in a run: all of it, some parties, or nothing. */
function frozenBy(scope: Scope, runId: string): { partyKeys?: string[] } | undefined {
  if (scope.kind === 'party') return { partyKeys: [scope.partyKey] };
  if (scope.kind === 'run') return scope.runId === runId ? { partyKeys: scope.partyKeys } : undefined;
  return scope.kind === 'agent' ? {} : undefined;
}

/** Whether nothing can start in this run once the scope's plan is fixed. */
export function freezesWhole(scope: Scope, runId: string): boolean {
  const frozen = frozenBy(scope, runId);
  return frozen !== undefined && !frozen.partyKeys;
}

/** Even a failed action may yet turn out to have happened, by a late receipt or a late trace. */
const mayStillLand = ({ state }: Action): boolean => isInFlight(state) || state === 'failed';

/**
 * Freezes, cancels what is held, and marks what is in flight, so that its receipt wakes this reversal.
 * Returns the actions as they now stand, or nothing if the scope moved meanwhile and must be read again.
 */
export async function stopRuns(
  fleet: string,
  { id, scope, reason, automatic }: Reversal,
  { actions, counts, frozenRuns }: Gathered,
): Promise<Action[] | undefined> {
  const now = new Map(actions.map((action) => [action.id, action]));
  let moved = false;
  await pLimit(16).map(
    Map.groupBy(actions, ({ runId }) => runId),
    async ([runId, own]) => {
      const run = { fleet, runId };
      const frozen = frozenRuns.has(runId) ? undefined : frozenBy(scope, runId);
      const froze =
        frozen &&
        change(run, {
          apply(draft) {
            const { seq, actionCount } = draft.run;
            freeze(draft, { by: REGRET, reason, ...frozen });
            return draft.run.seq > seq && actionCount !== counts.get(runId);
          },
        });
      const open = own.filter((action) => isWaiting(action.state) || mayStillLand(action));
      const stopped = chunks(open, 100).map((some) =>
        change(run, {
          reads: some.map((action) => ref(fleet, 'actions', action.id)),
          apply: (draft) =>
            some.map((action) => {
              const { lastSeq = 0 } = draft.get(ref(fleet, 'actions', action.id)) ?? {};
              if (lastSeq > action.lastSeq) return undefined;
              if (isWaiting(action.state))
                return cancel(draft, action, {
                  by: REGRET,
                  code: REVERSED_BEFORE_SENT,
                  reason: `Cancelled before it was sent. ${reason}`,
                });
              // The brakes may yet pause an automatic reversal, so it takes no action from another.
              const wanted = action.wantedBy === id || (automatic && action.wantedBy);
              if (wanted || action.tier === 'read') return action;
              // A failure that nothing has put in doubt needs no look.
              const set = {
                wantedBy: id,
                putOff: action.state === 'failed' ? { until: action.dueAt } : undefined,
              };
              return record(draft, action, { kind: 'undo_wanted', by: REGRET, set });
            }),
        }),
      );
      const [grew, ...changed] = await Promise.all([froze, ...stopped]);
      for (const action of changed.flat()) {
        if (action) now.set(action.id, action);
        else moved = true;
      }
      moved ||= Boolean(grew);
    },
  );
  return moved ? undefined : [...now.values()];
}
