import { usedIds } from '../executor/ids.ts';
import { intend, routeOf } from '../executor/intent.ts';
import { record } from '../ledger/actions.ts';
import { awaiting, openApproval, type Question, withdrawApproval } from '../ledger/approvals.ts';
import { recordContext } from '../ledger/context.ts';
import { ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { notify } from '../ledger/notices.ts';
import { NEW_AGENT, slotAt } from '../ledger/spending.ts';
import { canonical, laneOf, shardOf } from '../platform/digest.ts';
import { keyedDigest } from '../platform/keyring.ts';
import { redact, secretsIn } from '../policy/redaction.ts';
import type { Action, Contract } from '../protocol/action.ts';
import type { Context } from '../protocol/gate.ts';
import { deeperThan, type Json, sameJson } from '../protocol/json.ts';
import { MINUTE, SECOND } from '../protocol/limits.ts';
import { undoCalls } from '../protocol/manifest.ts';
import { modeOf } from '../registry/agents.ts';
import type { Caller } from '../registry/authenticate.ts';
import type { Setup } from '../registry/setup.ts';
import type { Decision } from './decide.ts';
import type { Gathered, Prepared, Proposal } from './proposal.ts';
import { holderOf, takePlace } from './touched.ts';

/** A call that the agent runs itself may take longer than one that Palinode sends. */
const INTERCEPT_DEADLINE = 5 * MINUTE;

const STATES = { allow: 'running', hold: 'held', approval: 'awaiting_approval', deny: 'denied' } as const;

export function argsDigestOf({ via, tool, args }: Proposal): string {
  return keyedDigest(canonical([via, tool, args]));
}

/** The contract as it is stored: without the redacted values, wherever they appear. */
export function contractOf(
  setup: Setup,
  proposal: Proposal,
  { before }: Gathered,
  prepared?: Prepared,
): Contract {
  const bound = prepared && 'bound' in prepared ? prepared.bound : undefined;
  const fields = setup.tools.get(proposal.tool)?.redact;
  const secrets = secretsIn([proposal.args, before ?? null], fields);
  const args = redact(proposal.args, fields, secrets);
  const scrubbed = <T>(value: T): T => redact(value as Json, [], secrets) as T;
  return {
    args,
    before: redact(before, fields, secrets),
    manifest: bound?.manifest,
    redact: bound ? undefined : fields,
    effect: scrubbed(proposal.effect),
    parties: scrubbed(bound?.parties ?? []),
    payee: scrubbed(bound?.payee),
    resource: scrubbed(bound?.resource),
    redacted: fields && !sameJson(args, proposal.args) ? true : undefined,
  };
}

/** The fields of an action whose call may now be made, by this invocation alone. */
export function starting(
  setup: Setup,
  { id, via, tool, invocation }: Proposal,
  contract: Contract,
  now: number,
): Pick<Action, 'state' | 'startedAt' | 'intent'> {
  const call = { connector: setup.tools.get(tool)?.connector, tool: contract.manifest?.calls ?? tool };
  const route = routeOf(setup, call, contract, via === 'intercept' ? INTERCEPT_DEADLINE : undefined);
  return { state: 'running', startedAt: now, intent: intend(route, { key: id, invocation, now }) };
}

export function questionOf({ code, reason, rule, needsTicket }: Decision, { config }: Setup): Question {
  return { code, reason, rule, needsTicket, seconds: config.policy.approvalSeconds };
}

export interface Decided {
  decision: Decision;
  contract: Contract;
  prepared?: Prepared;
  causes: Action[];
  shadow: boolean;
  createdAt: number;
  /** A decision to withhold the same call, which its agent did not wait for. */
  earlier?: Action;
}

/** Writes the decision, its undo and all that it spends, in one commit. */
export function writeDecision(
  draft: Draft,
  { id: by, setup }: Caller,
  proposal: Proposal,
  decided: Decided,
): Action {
  const { decision, contract, prepared, causes, shadow, createdAt, earlier } = decided;
  const { id, runId, callId, agent, tool, via, onBehalfOf, machine } = proposal;
  const { bound, keys } = prepared && 'bound' in prepared ? prepared : {};
  const tier = bound?.manifest.tier ?? setup.tools.get(tool)?.tier ?? 'T3';
  const state = shadow ? 'running' : STATES[decision.verdict];
  const { now } = draft;
  const holdSeconds = state === 'held' || state === 'awaiting_approval' ? decision.holdSeconds : undefined;
  const releaseAt = now + (holdSeconds ?? 0) * SECOND;
  const question = questionOf(decision, setup);
  const unreserved =
    shadow && via === 'intercept'
      ? modeOf(agent, { agent: draft.get(ref(draft.fleet, 'agents', agent)), setup }) === 'shadow'
      : state === 'denied' || decision.code === 'budget_exceeded' || decision.code === 'propose_only';

  if (proposal.context) recordContext(draft, scrubContext(setup, proposal, proposal.context), { by, agent });
  const { agents, actionCount } = draft.run;
  draft.changeRun({
    actionCount: actionCount + (earlier ? 0 : 1),
    agents: agents.includes(agent) ? agents : [...agents, agent],
  });
  const action = record(draft, earlier, {
    kind: 'decided',
    by,
    keep: { content: contract, as: 'contract' },
    set: {
      ...{ id, runId, callId, agent, onBehalfOf, tool, tier, via, shadow, state, createdAt },
      ...{ code: decision.code, reason: decision.reason, rule: decision.rule },
      ...(earlier && withdrawApproval(draft, earlier, 'cancelled')),
      connector: setup.tools.get(tool)?.connector,
      machine,
      ran: proposal.ran || undefined,
      undoable: bound !== undefined && undoCalls(bound.manifest).length > 0,
      check: 'unchecked',
      seq: draft.run.seq + 1,
      shard: shardOf(id),
      lane: laneOf(id),
      trace: draft.trace,
      argsDigest: argsDigestOf(proposal),
      configDigest: setup.digest ?? '',
      amount: bound?.amount,
      ordered: bound?.read ? true : bound?.manifest.ordered,
      exposure: 0,
      reservedAt: tier === 'T3' && !unreserved ? slotAt(now) : undefined,
      partyKeys: [],
      ...keys,
      causedBy: causes.map((cause) => cause.id),
      causeRuns: [...new Set(causes.map((cause) => cause.runId))].filter((other) => other !== runId),
      produces: [],
      uses: state === 'denied' ? [] : usedIds(contract.args, setup.tools.get(tool)?.resource?.[0]),
      ...takePlace(
        draft,
        { id, ...keys },
        { causes, writes: state === 'running' && contract.before !== undefined },
      ),
      queued: earlier?.queued ?? holdSeconds !== undefined,
      ...(state === 'running' && starting(setup, proposal, contract, now)),
      ...(state === 'held' && { releaseAt }),
      ...(state === 'awaiting_approval' && { releaseAt, ...awaiting({ id }, question, now) }),
    },
  });
  if (state === 'awaiting_approval') openApproval(draft, action, question, 'action');
  const uniqueKey = state === 'denied' ? undefined : keys?.uniqueKey;
  // A shadow call runs though its key is held. Were it to take the key, its failure would set it free.
  if (uniqueKey && !(shadow && holderOf(draft, id, uniqueKey, bound?.manifest.unique?.withinDays)))
    draft.put(ref(draft.fleet, 'uniques', uniqueKey), { actionId: id, at: now });
  if (decision.code === 'budget_exceeded') dropToProposeOnly(draft, action, setup);
  return action;
}

/** An agent in shadow mode stays there, since any other mode would block its own calls. */
export function dropToProposeOnly(draft: Draft, { id, agent }: Action, setup: Setup): void {
  const document = ref(draft.fleet, 'agents', agent);
  const state = draft.get(document) ?? NEW_AGENT;
  if (modeOf(agent, { agent: state, setup }) === 'shadow') return;
  draft.put(document, { ...state, mode: 'propose_only' });
  const text = `${agent} has reached its budget, and can only propose until an operator restores it.`;
  notify(draft, { kind: 'budget', text, link: `agents/${agent}`, actionId: id });
}

/** Leaves out what the manifests of this call and of the reads redact. */
export function scrubContext(
  { tools }: Setup,
  call: Partial<Pick<Proposal, 'tool' | 'args'>>,
  { task, reads = [] }: Context,
): Context {
  const fieldsOf = (tool = ''): string[] | undefined => tools.get(tool)?.redact;
  const shallow = (value: Json | undefined): Json | undefined =>
    deeperThan(value) ? '[nested too deeply to keep]' : value;
  const kept = reads.map(({ tool, args, result }) => ({
    tool,
    args: shallow(args),
    result: shallow(result),
  }));
  const secrets = [
    ...secretsIn(call.args, fieldsOf(call.tool)),
    ...kept.flatMap(({ tool, args = null, result = null }) => secretsIn([args, result], fieldsOf(tool))),
  ];
  return {
    task: redact(task, [], secrets),
    reads: kept.map(({ tool, args, result }) => ({
      tool,
      args: redact(args, fieldsOf(tool), secrets),
      result: redact(result, fieldsOf(tool), secrets),
    })),
  };
}
