import { attributesOf } from '../ledger/actions.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { annotate, span } from '../platform/telemetry.ts';
import type { Action, Contract } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { Run } from '../protocol/records.ts';
import { modeOf } from '../registry/agents.ts';
import { type Caller, callerOf, confirm, credentialReads } from '../registry/authenticate.ts';
import { type FleetSetup, loadSetup } from '../registry/configs.ts';
import { type Decision, refuseAtGate, refuseIfPaused, refuseTouched, type View, weigh } from './decide.ts';
import {
  actionIdOf,
  type Gathered,
  gather,
  needsGathering,
  type Prepared,
  type Proposal,
  prepare,
  refuseOversized,
} from './proposal.ts';
import { noteRan, reportUnasked, wasWithheld } from './ran.ts';
import { readsOf, touchedIn, viewIn } from './touched.ts';
import { argsDigestOf, contractOf, writeDecision } from './write-decision.ts';

export interface Proposed {
  setup: FleetSetup;
  action: Action;
  run: Run;
  /** For a call that was decided before: its agent or the fleet is paused now. */
  paused?: boolean;
  /** Present where the decision was made just now. */
  contract?: Contract;
}

type Step = Proposed | { newDigest: string | null } | 'gather';

/**
 * Decides a call and records the decision, or finds that it was decided before. Without a pre-state to read,
 * that is one read and one commit. `now` is for writing history.
 */
export function propose(caller: Caller, proposal: Proposal, now?: number): Promise<Proposed> {
  return span('decide', { attributes: { fleet: caller.fleet } }, async () => {
    const proposed = await decideAndRecord(caller, proposal, now);
    annotate(attributesOf(proposed.action));
    return proposed;
  });
}

async function decideAndRecord(first: Caller, proposal: Proposal, now?: number): Promise<Proposed> {
  refuseOversized(proposal);
  const { fleet } = first;
  const createdAt = now ?? Date.now();
  let caller = first;
  let gathered: Gathered | undefined;
  for (;;) {
    const { setup } = caller;
    gathered ??= needsGathering(setup, proposal.tool) ? undefined : {};
    const prepared = gathered && prepare(setup, proposal, gathered, createdAt);
    const step = await change<Step>(
      { fleet, runId: proposal.runId },
      {
        now,
        reads: [
          ...credentialReads(caller),
          ref(fleet, 'actions', proposal.id),
          ref(fleet, 'agents', proposal.agent),
          ...causeIds(fleet, proposal).flatMap((ids) => ids.map((id) => ref(fleet, 'actions', id))),
          ...(prepared && 'keys' in prepared ? readsOf(fleet, prepared.keys) : []),
        ],
        apply: (draft) => decideIn(draft, caller, proposal, { gathered, prepared, createdAt }),
      },
    );
    if (step === 'gather') {
      gathered = await gather(setup, proposal, createdAt);
    } else if ('newDigest' in step) {
      caller = callerOf(caller, await loadSetup(fleet, step.newDigest));
      gathered = undefined;
    } else {
      return step;
    }
  }
}

function decideIn(
  draft: Draft,
  caller: Caller,
  proposal: Proposal,
  { gathered, prepared, createdAt }: { gathered?: Gathered; prepared?: Prepared; createdAt: number },
): Step {
  const { setup, fleet } = caller;
  const home = confirm(draft, caller);
  if (home.configDigest !== setup.digest) return { newDigest: home.configDigest };
  const earlier = draft.get(ref(fleet, 'actions', proposal.id));
  if (earlier && earlier.argsDigest !== argsDigestOf(proposal)) {
    throw new PalinodeError(
      'call_conflict',
      'This callId was already used in this run, for another tool, other arguments or the other of intercept and execute.',
    );
  }
  const view = viewIn(draft, setup, home, proposal.agent);
  if (earlier && !(proposal.ran && wasWithheld(earlier))) {
    const action = proposal.ran ? noteRan(draft, earlier, caller.id) : earlier;
    return { setup, action, run: draft.run, paused: refuseIfPaused(view) !== undefined };
  }
  if (!proposal.ran) draft.refuseIfFull();

  const causes = causesIn(draft, proposal);
  const refusal = refuseAtGate(proposal, view);
  const decision = refusal ?? (prepared && decideBound(draft, proposal, prepared, view, causes));
  if (!decision) return 'gather';
  const shadow = isShadow(proposal, decision, view);
  if (shadow && !prepared) return 'gather';

  const contract = contractOf(setup, proposal, gathered ?? {}, prepared);
  const action = writeDecision(draft, caller, proposal, {
    decision,
    contract,
    prepared,
    causes,
    shadow,
    createdAt,
    earlier,
  });
  const unasked = proposal.ran && (!isOnTrial(proposal, view) || refuseIfPaused(view));
  return { setup, action: unasked ? reportUnasked(draft, action) : action, run: draft.run, contract };
}

/** The repair agent has no calls of its own, so it is never on trial. */
function isOnTrial({ agent }: Proposal, view: View): boolean {
  return modeOf(agent, view) === 'shadow' && agent !== view.setup.config.repair?.agent;
}

/**
 * Shadow mode tries Palinode's judgement out. It overrides no pause, and lends Palinode's credentials to no call
 * that the operator's own rules and budgets stop. A call that has been made can only be watched.
 */
function isShadow(proposal: Proposal, { verdict }: Decision, view: View): boolean {
  if (proposal.ran) return true;
  if (!isOnTrial(proposal, view) || refuseIfPaused(view)) return false;
  return proposal.via === 'intercept' || verdict === 'allow' || verdict === 'hold';
}

export function decideBound(
  draft: Draft,
  proposal: Proposal,
  prepared: Prepared,
  view: View,
  causes: Action[],
): Decision {
  if ('refusal' in prepared) return prepared.refusal;
  const { bound, keys, scope } = prepared;
  return (
    refuseTouched(touchedIn(draft, proposal.id, keys, bound, causes)) ?? weigh(proposal, bound, scope, view)
  );
}

/** A cause is named by its action id, or by this agent's call id in this run. */
function causeIds(fleet: string, { causedBy = [], runId, agent }: Proposal): string[][] {
  return causedBy.map((name) => [
    ...(/^[0-9a-f]{24}$/.test(name) ? [name] : []),
    actionIdOf(fleet, runId, agent, name),
  ]);
}

function causesIn(draft: Draft, proposal: Proposal): Action[] {
  const causes = causeIds(draft.fleet, proposal).map((ids, i) => {
    const cause = draft.getAll(ids.map((id) => ref(draft.fleet, 'actions', id))).find(Boolean);
    if (!cause)
      throw new PalinodeError('invalid_request', `causedBy.${i}: there is no such action in this fleet`);
    return cause;
  });
  return [...new Map(causes.map((cause) => [cause.id, cause])).values()];
}
