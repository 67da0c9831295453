import { approvalFault, isStale } from '../executor/approval-terms.ts';
import { differences } from '../executor/footprint.ts';
import { loadAction } from '../executor/load.ts';
import { type Performed, perform } from '../executor/perform.ts';
import { actionIn, record } from '../ledger/actions.ts';
import { cancel, stopForApproval } from '../ledger/approvals.ts';
import { change } from '../ledger/change.ts';
import { fleetRef, ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { costOf, slotAt } from '../ledger/spending.ts';
import { randomId } from '../platform/digest.ts';
import type { Action, Contract } from '../protocol/action.ts';
import { own, sameJson } from '../protocol/json.ts';
import { HOUR } from '../protocol/limits.ts';
import { undoCalls } from '../protocol/manifest.ts';
import type { Fleet } from '../protocol/records.ts';
import type { FleetSetup } from '../registry/configs.ts';
import {
  applyRules,
  type Decision,
  deny,
  overBudget,
  refuseArguments,
  refuseIfFrozen,
  refuseIfPaused,
  refusePreconditions,
  refuseTouched,
  refuseUngranted,
  type View,
} from './decide.ts';
import { type Prepared, type Proposal, prepare, readPreState } from './proposal.ts';
import { readsOf, takePlace, touchedIn, viewIn } from './touched.ts';
import { contractOf, dropToProposeOnly, questionOf, starting } from './write-decision.ts';

const by = 'warden';

/** What Sentinel scored, the budget reserved and an approver saw. */
const TERMS = [
  'tier',
  'amount',
  'partyKeys',
  'payeeKey',
  'resourceKey',
  'uniqueKey',
  'connector',
  'undoable',
] as const;

/**
 * Checks everything again for a held action that Sentinel has scored and whose turn has come, and lets it leave.
 * `repeat` is the agent's own repeat of the call, which alone can collect a capability or bring redacted values.
 */
export async function release(setup: FleetSetup, held: Action, repeat?: Proposal): Promise<Performed> {
  const { fleet } = setup;
  const { id, runId } = held;
  const loaded = await loadAction(fleet, held);
  const earlier = loaded.contract;
  if (!repeat && (held.via === 'intercept' || earlier.redacted)) return { action: held };
  const invocation = held.via === 'intercept' && repeat ? repeat.invocation : randomId();
  const { args, before } = repeat ?? earlier;
  const proposal: Proposal = {
    ...held,
    args,
    before,
    effect: earlier.effect,
    invocation,
    machine: repeat?.machine,
  };
  const [gathered, stale] = await Promise.all([
    readPreState(setup, proposal, held.createdAt),
    isStale(setup, loaded),
  ]);
  const prepared = prepare(setup, proposal, gathered, held.createdAt);
  const contract = contractOf(setup, proposal, gathered, prepared);

  const action = await change(
    { fleet, runId },
    {
      reads: [
        fleetRef(fleet),
        ref(fleet, 'agents', held.agent),
        ...[id, ...held.causedBy].map((one) => ref(fleet, 'actions', one)),
        ...readsOf(fleet, held),
      ],
      apply(draft) {
        const now = actionIn(draft, id);
        const home = draft.get(fleetRef(fleet)) as Fleet;
        const view = viewIn(draft, setup, home, now.agent);
        const ready =
          now.state === 'held' &&
          now.approval?.round === held.approval?.round &&
          home.configDigest === setup.digest;
        if (!ready || refuseIfPaused(view)) return now;
        // A resource that cannot be read just now is no reason to cancel: the action stays held.
        if (gathered.refusal?.code === 'pre_state_unavailable' && !refuseIfFrozen(now, view)) return now;
        const again = { proposal, prepared, view, earlier, contract, stale, digest: setup.digest };
        return leaveOrStop(draft, now, recheck(draft, now, again), again);
      },
    },
  );
  const ours =
    action.state === 'running' && action.via === 'execute' && action.intent?.invocation === invocation;
  return ours ? perform(setup, action, contract, args) : { action };
}

interface Again {
  proposal: Proposal;
  prepared: Prepared;
  view: View;
  earlier: Contract;
  contract: Contract;
  stale: boolean;
  digest: string | null;
}

function recheck(draft: Draft, action: Action, again: Again): Decision | undefined {
  const { proposal, prepared, view } = again;
  const refusal =
    refuseIfFrozen(proposal, view) ??
    refuseStaleApproval(action, again) ??
    refuseUngranted(proposal, view) ??
    refuseArguments(proposal, view);
  if (refusal) return refusal;
  if ('refusal' in prepared) return prepared.refusal;
  const { bound, keys, scope } = prepared;
  const { manifest, amount } = bound;
  const terms = { ...manifest, ...keys, amount, undoable: undoCalls(manifest).length > 0 };
  // A tool that names no resource was held with no key for it by the first release.
  const held = { ...action, resourceKey: action.resourceKey ?? (bound.read && keys.resourceKey) };
  if (TERMS.some((term) => !sameJson(terms[term], held[term]))) {
    return deny(
      'terms_changed',
      'Its tier, amount, counterparty, resource or undo changed while it was held.',
    );
  }
  const causes = action.causedBy.flatMap((cause) => draft.get(ref(draft.fleet, 'actions', cause)) ?? []);
  const ruled =
    refuseTouched(touchedIn(draft, action.id, keys, bound, causes)) ??
    refusePreconditions(proposal, bound, scope) ??
    applyRules(proposal, bound, scope, view);
  if (ruled.verdict === 'deny' || (ruled.verdict === 'approval' && !action.approval)) return ruled;
  return recheckBudget(action, again) ?? stopIfBehindStopped(action, view);
}

function refuseStaleApproval(
  action: Action,
  { view, earlier, contract, stale }: Again,
): Decision | undefined {
  if (!action.approval) return undefined;
  const fault = approvalFault(action, { stale, now: view.now });
  if (fault === 'expired') return deny('approval_expired', 'Its approval ran out before it could leave.');
  if (fault) return deny('approval_stale', 'The configuration has changed since approval was asked for.');
  const observe = earlier.manifest?.observe;
  if (differences(earlier.before, contract.before, observe).length === 0) return undefined;
  return deny('approval_stale', 'The resource has changed since approval was asked for.');
}

/** A live reservation under the same budget stands. A person who was told of the budget can waive it. */
function recheckBudget(action: Action, { view, digest }: Again): Decision | undefined {
  const settings = own(view.setup.config.agents, action.agent);
  const waived = action.approval?.code === 'budget_exceeded' || action.approval?.code === 'propose_only';
  const reserved = action.reservedAt != null && action.reservedAt > view.now - HOUR;
  if (action.tier !== 'T3' || !settings || waived || (reserved && action.configDigest === digest))
    return undefined;
  return overBudget(settings, action, view, reserved ? costOf(action).size : 0);
}

function stopIfBehindStopped(
  { tier, seq, approval }: Action,
  { run: { stopped } }: View,
): Decision | undefined {
  if (
    tier !== 'T2' ||
    !stopped ||
    seq < stopped.from ||
    seq > stopped.to ||
    approval?.code === 'follows_stopped'
  )
    return undefined;
  const reason =
    'It was held behind an irreversible action that did not go through, and may say that it did.';
  return { verdict: 'approval', code: 'follows_stopped', reason };
}

function leaveOrStop(draft: Draft, action: Action, decision: Decision | undefined, again: Again): Action {
  const { proposal, prepared, view, earlier, contract, digest } = again;
  if (decision?.verdict === 'deny') return cancel(draft, action, { by, ...decision });
  const keep =
    JSON.stringify(contract) === JSON.stringify(earlier)
      ? undefined
      : ({ content: contract, as: 'contract' } as const);
  const configDigest = digest ?? '';
  if (decision) {
    const stopped = stopForApproval(draft, action, questionOf(decision, view.setup), {
      by,
      keep,
      set: { configDigest },
    });
    if (decision.code === 'budget_exceeded') dropToProposeOnly(draft, stopped, view.setup);
    return stopped;
  }
  const { resourceKey } = 'keys' in prepared ? prepared.keys : action;
  return record(draft, action, {
    kind: 'released',
    by,
    keep,
    set: {
      ...starting(view.setup, proposal, contract, draft.now),
      resourceKey,
      ordered: resourceKey === action.resourceKey ? undefined : true,
      ...takePlace(
        draft,
        { id: action.id, resourceKey },
        { causes: [], writes: contract.before !== undefined },
      ),
      code: 'allowed',
      reason: action.approval
        ? 'Approved, and checked again.'
        : 'Its hold has passed, and Sentinel has scored it.',
      configDigest,
      machine: proposal.machine,
      reservedAt: action.tier === 'T3' ? slotAt(draft.now) : undefined,
    },
  });
}
