import { actionIn, changeAction, putOff, record } from '../ledger/actions.ts';
import { fleetRef, ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { openIncident } from '../ledger/incidents.ts';
import { isFrozenFor } from '../ledger/reversals.ts';
import { randomId } from '../platform/digest.ts';
import { type Action, type Contract, intentOf, isOnlyWatched } from '../protocol/action.ts';
import type { Json, JsonObject } from '../protocol/json.ts';
import { DAY, HOUR, SECOND } from '../protocol/limits.ts';
import { RECEIPT_GRACE } from '../protocol/waits.ts';
import { leavesTrace } from '../registry/check-manifest.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { checkEffect } from './check.ts';
import { scopeOf } from './contract.ts';
import { hasMoved, intend, MOST_SENDS, mayResend, type Route, routeOf } from './intent.ts';
import { look, traceIn } from './observe.ts';
import { recordOutcome, windowOf } from './outcome.ts';
import { perform } from './perform.ts';
import { canBeRead, effectShown, holdsWhatWasAsked } from './weigh.ts';

const by = 'executor';

/** What a read says of a call. `matches`: the resource looks as if it had run, which someone else may have caused. */
interface Sought {
  found: 'trace' | 'nothing' | 'matches' | 'unread';
  /** The read is keyed on the action, so it finds this very call. */
  traces: boolean;
  trace?: Json;
  at: number;
}

/**
 * Takes an action whose outcome is not known one step towards being settled: by a read, by sending it again
 * to a receiver that deduplicates, or by a person. `args` is needed only where some were redacted.
 */
export async function settleUnknown(
  setup: FleetSetup,
  action: Action,
  contract: Contract,
  args?: JsonObject,
): Promise<Action> {
  const { fleet } = setup;
  const route = routeOf(
    setup,
    { connector: action.connector, tool: contract.manifest?.calls ?? action.tool },
    contract,
  );
  const sought = await seek(setup, action, contract, route);
  const sendable = args ?? (contract.redacted ? undefined : contract.args);
  const invocation = randomId();

  const step = (draft: Draft, now: Action): Action => {
    if (now.lastSeq !== action.lastSeq) return now;
    const intent = intentOf(now);
    if (now.state === 'running' && sought?.found !== 'trace' && draft.now < intent.deadline)
      return putOff(draft, now, by, nextLook(now, sought, draft.now));
    const overdue = { state: 'unknown', source: 'deadline', by } as const;
    const unknown = now.state === 'running' ? recordOutcome(draft, now, contract, overdue, undefined) : now;
    if (sought?.found === 'trace')
      return recordOutcome(
        draft,
        unknown,
        contract,
        { state: 'executed', source: 'trace', by, result: sought.trace },
        undefined,
      );
    if (now.state === 'failed') return secondLook(draft, now, contract, sought);
    if (
      !sendable ||
      !isStillWanted(draft, unknown) ||
      intent.sends >= MOST_SENDS ||
      !mayResend(intent, route, draft)
    )
      return waitOrGiveUp(draft, unknown, contract, sought);
    const again = intend(route, { key: intent.key, invocation, now: draft.now }, intent);
    return record(draft, unknown, {
      kind: 'released',
      by,
      set: { intent: again, putOff: { until: again.deadline } },
    });
  };
  const next = await changeAction(fleet, action, step, [fleetRef(fleet), ref(fleet, 'agents', action.agent)]);
  // Something else was written meanwhile that left it due, and this was its only timer.
  if (next.lastSeq !== action.lastSeq && next.state === action.state && next.dueAt === action.dueAt)
    return settleUnknown(setup, next, contract, args);
  if (next.intent?.invocation === invocation && sendable)
    return (await perform(setup, next, contract, sendable)).action;
  return checkEffect(setup, { action: next, contract, result: sought?.trace });
}

/** Nothing, where no read could tell. */
async function seek(
  setup: FleetSetup,
  action: Action,
  contract: Contract,
  route: Route,
): Promise<Sought | undefined> {
  const { manifest } = contract;
  if (!manifest || !canBeRead(contract)) return undefined;
  const about = { at: Date.now(), traces: leavesTrace(manifest) };
  const seen = await look(setup, manifest, scopeOf(action, contract));
  const trace = about.traces ? traceIn(seen) : undefined;
  if (trace !== undefined) return { ...about, found: 'trace', trace };
  if (hasMoved(intentOf(action), route.connector)) return undefined;
  if (seen.observed === undefined) return { ...about, found: 'unread' };
  // Undos may have written the resource since, so only the very values of a failed call bring it back.
  if (!about.traces && action.state === 'failed' && !holdsWhatWasAsked({ action, contract }, seen.observed))
    return undefined;
  const shown = about.traces ? false : effectShown({ action, contract }, seen);
  return shown === undefined ? undefined : { ...about, found: shown ? 'matches' : 'nothing' };
}

/** For a call that is wanted back before its deadline. Until then only a trace can settle it. */
function nextLook(action: Action, sought: Sought | undefined, now: number): number {
  const { firstAt, deadline } = intentOf(action);
  const pause = Math.max(RECEIPT_GRACE, Math.ceil((now - firstAt) / 2));
  return sought?.traces ? Math.min(deadline, now + pause) : deadline;
}

function isStillWanted(draft: Draft, action: Action): boolean {
  const { fleet } = draft;
  const paused = draft.get(fleetRef(fleet))?.paused || draft.get(ref(fleet, 'agents', action.agent))?.paused;
  return action.via === 'execute' && !action.wantedBy && !isFrozenFor(draft.run, action) && !paused;
}

/** For a call that was taken to have failed. */
function secondLook(draft: Draft, action: Action, contract: Contract, sought: Sought | undefined): Action {
  const lastWriter = (): string | undefined =>
    draft.get(ref(draft.fleet, 'resources', action.resourceKey ?? ''))?.lastWriter?.actionId;
  // An agent mostly corrects a call that has failed, and the change is then the next call's.
  if (
    sought?.found !== 'matches' ||
    !action.confirmed ||
    !action.putOff?.until ||
    (action.resourceKey && lastWriter() !== action.id)
  )
    return putOff(
      draft,
      action,
      by,
      sought?.traces && sought.found === 'unread' ? lookAgainAt(action, draft.now) : null,
    );
  const reason = 'It seemed to have failed, but the resource now looks as if it had run.';
  return recordOutcome(draft, action, contract, { state: 'unknown', source: 'read', by, reason }, undefined);
}

function waitOrGiveUp(draft: Draft, action: Action, contract: Contract, sought: Sought | undefined): Action {
  const { now } = draft;
  const { firstAt, deadline } = intentOf(action);
  const age = Math.max(SECOND, now - firstAt);
  const lateBy = (contract.manifest?.effect?.landsWithinSeconds ?? 0) * SECOND;
  // An agent's receipt says that its call has ended, whatever time it had left.
  const ended = action.via === 'intercept' ? Math.min(deadline, action.freshUntil ?? deadline) : deadline;
  const quietAt = ended + windowOf(contract);
  const postpone = (until: number | null): Action => putOff(draft, actionIn(draft, action.id), by, until);

  // The request may still be on its way.
  if (sought && sought.found !== 'matches' && sought.at < quietAt)
    return postpone(Math.min(quietAt, now + age));
  if (sought?.found === 'nothing' && sought.at >= firstAt + lateBy) {
    const reason = `${sought.traces ? 'The call left no trace' : 'The resource was still as before'} by its deadline, so it had no effect.`;
    const source = sought.traces ? 'trace' : 'read';
    recordOutcome(
      draft,
      action,
      contract,
      { state: 'failed', source, by, code: 'no_trace', reason },
      undefined,
    );
    // In an hour a trace is still this call's, but a change to the resource could be anyone's.
    return postpone(sought.traces ? now + HOUR : null);
  }
  if (!action.incidentId && !isOnlyWatched(action) && action.tier !== 'read') {
    const summary = `Nobody knows whether ${action.tool} by ${action.agent} had its effect. Look, and resolve the action.`;
    openIncident(draft, { kind: 'unknown_outcome', summary, by, action, detail: action.outcome });
  }
  if (sought?.found === 'nothing') return postpone(Math.min(firstAt + lateBy, now + Math.min(6 * HOUR, age)));
  return postpone(sought?.found === 'unread' ? lookAgainAt(action, now) : null);
}

/** What cannot be read is looked for ever more rarely, for a day. */
function lookAgainAt({ startedAt }: Action, now: number): number | null {
  const age = now - (startedAt ?? now);
  return age < DAY ? now + Math.min(HOUR, Math.max(SECOND, age)) : null;
}
