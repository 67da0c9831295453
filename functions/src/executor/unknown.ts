import { actionIn, record } from '../ledger/actions.ts';
import { change } from '../ledger/change.ts';
import { fleetRef, ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { openIncident } from '../ledger/incidents.ts';
import { isFrozenFor } from '../ledger/reversals.ts';
import { randomId } from '../platform/digest.ts';
import { type Action, type Contract, isOnlyWatched } from '../protocol/action.ts';
import type { JsonObject } from '../protocol/json.ts';
import { DAY, HOUR, SECOND } from '../protocol/limits.ts';
import { leavesTrace } from '../registry/check-manifest.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { checkEffect } from './check.ts';
import { scopeOf } from './contract.ts';
import { type Look, look } from './observe.ts';
import { recordOutcome, windowOf } from './outcome.ts';
import { perform } from './perform.ts';
import { DEFAULT_DEADLINE, deduplicatesMs } from './send.ts';

/** How long an agent has to report a call that is to be undone, before its trace is looked for. */
export const RECEIPT_GRACE = 5 * SECOND;

const MOST_SENDS = 3;
const by = 'executor';

export function deadlineOf(
  { manifest }: Pick<Contract, 'manifest'>,
  fallback: number = DEFAULT_DEADLINE,
): number {
  return manifest?.deadlineSeconds ? manifest.deadlineSeconds * SECOND : fallback;
}

/**
 * Takes an action whose outcome is not known one step towards being settled: by its trace, by sending it again
 * to a receiver that deduplicates, or by a person. A final state that merely matches settles nothing, as
 * someone else may have caused it. `args` is needed only where some were redacted.
 */
export async function settleUnknown(
  setup: FleetSetup,
  action: Action,
  contract: Contract,
  args?: JsonObject,
): Promise<Action> {
  const { fleet } = setup;
  const { id, runId } = action;
  const traceable = contract.manifest && leavesTrace(contract.manifest) ? contract.manifest : undefined;
  const lookedAt = Date.now();
  const trace = traceable && (await look(setup, traceable, scopeOf(action, contract)));
  const sendable = args ?? (contract.redacted ? undefined : contract.args);
  const invocation = randomId();

  const next = await change(
    { fleet, runId },
    {
      reads: [fleetRef(fleet), ref(fleet, 'actions', id), ref(fleet, 'agents', action.agent)],
      apply(draft) {
        const now = actionIn(draft, id);
        if (now.lastSeq !== action.lastSeq) return now;
        if (now.state === 'running' && trace?.observed == null && draft.now < (now.deadline ?? 0))
          return record(draft, now, {
            kind: 'postponed',
            by,
            set: { dueAt: nextLook(now, trace, draft.now) },
          });
        const overdue = { state: 'unknown', source: 'deadline', by } as const;
        const unknown =
          now.state === 'running' ? recordOutcome(draft, now, contract, overdue, undefined) : now;
        if (trace?.observed != null) {
          const found = { state: 'executed', source: 'trace', by, result: trace.observed } as const;
          return recordOutcome(draft, unknown, contract, found, undefined);
        }
        if (now.state === 'failed') {
          const dueAt = trace?.error ? lookAgainAt(now, draft.now) : null;
          return record(draft, now, { kind: 'postponed', by, set: { dueAt } });
        }
        if (!sendable || !mayResend(draft, setup, unknown, contract))
          return waitOrGiveUp(draft, unknown, contract, trace, lookedAt);
        const deadline = draft.now + deadlineOf(contract);
        const sends = (unknown.sends ?? 1) + 1;
        return record(draft, unknown, {
          kind: 'released',
          by,
          set: { invocation, sends, deadline, dueAt: deadline },
        });
      },
    },
  );
  // Something else was written meanwhile that left it due, and this was its only timer.
  if (next.lastSeq !== action.lastSeq && next.state === action.state && next.dueAt === action.dueAt)
    return settleUnknown(setup, next, contract, args);
  if (next.invocation === invocation && sendable)
    return (await perform(setup, next, contract, sendable)).action;
  return checkEffect(setup, { action: next, contract, result: trace?.observed });
}

/** For a call that is wanted back before its deadline. Until then only a trace can settle it. */
function nextLook({ deadline = 0, startedAt = 0 }: Action, trace: Look | undefined, now: number): number {
  const pause = Math.max(RECEIPT_GRACE, Math.ceil((now - startedAt) / 2));
  return trace ? Math.min(deadline, now + pause) : deadline;
}

function mayResend(draft: Draft, setup: FleetSetup, action: Action, contract: Contract): boolean {
  const { fleet } = setup;
  const remembered = deduplicatesMs(setup, action.connector, contract.manifest?.calls ?? action.tool);
  return (
    action.via === 'execute' &&
    (action.sends ?? 1) < MOST_SENDS &&
    draft.now + deadlineOf(contract) < (action.startedAt ?? 0) + remembered &&
    // Under another configuration the connector may lead elsewhere, where the key means nothing.
    action.configDigest === draft.get(fleetRef(fleet))?.configDigest &&
    !action.wantedBy &&
    !isFrozenFor(draft.run, action) &&
    !draft.get(fleetRef(fleet))?.paused &&
    !draft.get(ref(fleet, 'agents', action.agent))?.paused
  );
}

function waitOrGiveUp(
  draft: Draft,
  action: Action,
  contract: Contract,
  trace: Look | undefined,
  lookedAt: number,
): Action {
  const { now } = draft;
  const age = now - (action.startedAt ?? now);
  const quietAt = (action.deadline ?? now) + windowOf(contract);
  const postpone = (dueAt: number | null): Action =>
    record(draft, actionIn(draft, action.id), { kind: 'postponed', by, set: { dueAt } });

  // The request may still be on its way.
  if (trace && lookedAt < quietAt) return postpone(Math.min(quietAt, now + Math.max(SECOND, age)));
  if (trace?.observed === null) {
    const reason = 'The call left no trace by its deadline, so it had no effect.';
    recordOutcome(
      draft,
      action,
      contract,
      { state: 'failed', source: 'trace', by, code: 'no_trace', reason },
      undefined,
    );
    return postpone(now + HOUR);
  }
  if (!action.incidentId && !isOnlyWatched(action)) {
    const summary = `Nobody knows whether ${action.tool} by ${action.agent} had its effect. Look, and resolve the action.`;
    openIncident(draft, { kind: 'unknown_outcome', summary, by, action, detail: action.outcome });
  }
  return postpone(trace ? lookAgainAt(action, now) : null);
}

/** A trace that cannot be read is looked for ever more rarely, for a day. */
function lookAgainAt({ startedAt }: Action, now: number): number | null {
  const age = now - (startedAt ?? now);
  return age < DAY ? now + Math.min(HOUR, Math.max(SECOND, age)) : null;
}
