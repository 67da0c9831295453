import { examineLists } from '../executor/check.ts';
import type { Bound } from '../executor/contract.ts';
import { costOf, spentInLastHour } from '../ledger/spending.ts';
import type { Scope } from '../policy/expression.ts';
import { ruleScope } from '../policy/rule-scope.ts';
import { applyPolicy } from '../policy/rules.ts';
import type { Action } from '../protocol/action.ts';
import { type AgentSettings, DEFAULT_HOLD_SECONDS } from '../protocol/config.ts';
import { type JsonObject, own } from '../protocol/json.ts';
import { type Effect, isGranted, type Manifest, undoCalls } from '../protocol/manifest.ts';
import { formatMoney } from '../protocol/money.ts';
import type { AgentState, Run } from '../protocol/records.ts';
import { isWellFormed, tagFailing } from '../protocol/values.ts';
import { minorUnits, modeOf } from '../registry/agents.ts';
import { argumentFault } from '../registry/arguments.ts';
import type { Setup } from '../registry/setup.ts';

export interface Call {
  agent: string;
  tool: string;
  args: JsonObject;
  effect?: Effect;
  via: Action['via'];
}

/** What was read for a decision. */
export interface View {
  setup: Setup;
  fleetPaused: boolean;
  agent: AgentState;
  run: Run;
  now: number;
}

/** What was read about the things that a bound call touches. */
export interface Touched {
  partyFrozen: boolean;
  partyFlagged: boolean;
  resourceHeldBy?: string;
  duplicateOf?: string;
  undoneCause?: string;
}

/** A reason stays in the ledger, so it never names a party or quotes an argument. */
export interface Decision {
  verdict: 'allow' | 'hold' | 'approval' | 'deny';
  code: string;
  reason: string;
  rule?: string;
  /** Set for a call that waits out a window, after its approval if it needs one. */
  holdSeconds?: number;
  needsTicket?: boolean;
}

const READS_TAGS = ['worker', 'webhook', 'mcp'];

export const deny = (code: string, reason: string): Decision => ({ verdict: 'deny', code, reason });

/** The checks that need no contract, in the Warden's order. */
export function refuseAtGate(call: Call, view: View): Decision | undefined {
  return (
    refuseIfPaused(view) ??
    refuseUngranted(call, view) ??
    refuseArguments(call, view) ??
    refuseIfFrozen(call, view)
  );
}

export function refuseIfPaused({ fleetPaused, agent }: View): Decision | undefined {
  if (fleetPaused) return deny('fleet_paused', 'An operator has paused the fleet.');
  return agent.paused ? deny('agent_paused', 'An operator has paused this agent.') : undefined;
}

export function refuseUngranted(
  { agent, tool, via }: Call,
  { setup }: Pick<View, 'setup'>,
): Decision | undefined {
  const settings = own(setup.config.agents, agent);
  if (!settings) return deny('unknown_agent', `The configuration has no agent ${agent}.`);
  if (!isGranted(settings.tools, tool)) {
    const manifest = setup.tools.has(tool) ? '' : ` It has no manifest either: add one under tools.${tool}.`;
    return deny(
      'not_granted',
      `${agent} has not been granted ${tool}. An operator can add it to agents.${agent}.tools.${manifest}`,
    );
  }
  const manifest = setup.tools.get(tool);
  if (!manifest) {
    return deny(
      'no_manifest',
      `${tool} has no manifest. An operator can add one under tools.${tool}; palinode draft proposes it.`,
    );
  }
  if (via === 'execute' && !manifest.connector) {
    return deny('no_connector', `${tool} names no connector, so Palinode cannot run it. Use intercept.`);
  }
  return undefined;
}

export function refuseArguments(call: Call, { setup }: View): Decision | undefined {
  return refuseTags(call, setup) ?? refuseBySchema(call, setup);
}

/** Checks see a tag's `value`. So a tag can only describe what the agent's own tool got, to one that will read it. */
function refuseTags({ tool, args, via }: Call, { tools, connectors }: Setup): Decision | undefined {
  const manifest = tools.get(tool);
  const areRead = (): boolean =>
    [manifest ?? {}, ...(manifest?.cases ?? [])]
      .flatMap((one: Partial<Manifest>) => [one, one.observe, ...undoCalls(one)])
      .every(
        (part) => !part?.connector || READS_TAGS.includes(connectors.get(part.connector)?.typeName ?? ''),
      );
  let allowed: boolean | undefined;
  const way = tagFailing(args, (tag) => {
    allowed ??= via === 'intercept' && areRead();
    return allowed && isWellFormed(tag);
  });
  if (!way) return undefined;
  const where = ['args', ...way].join('.').slice(0, 200);
  return deny(
    'invalid_arguments',
    `${where} has the form {$palinode, value}, which is reserved. Send plain JSON.`,
  );
}

function refuseBySchema({ tool, args }: Call, setup: Setup): Decision | undefined {
  const schema = setup.tools.get(tool)?.schema;
  const fault = schema && argumentFault(schema, args);
  return fault
    ? deny('invalid_arguments', `The arguments do not fit the schema of ${tool}: ${fault}.`)
    : undefined;
}

export function refuseIfFrozen({ tool }: Pick<Call, 'tool'>, { run, setup }: View): Decision | undefined {
  const manifest = setup.tools.get(tool);
  if (run.frozen === null || (manifest?.tier === 'read' && !manifest.cases)) return undefined;
  return deny('run_frozen', `The run is frozen. ${run.frozen}`);
}

export function refuseTouched(touched: Touched): Decision | undefined {
  const { partyFrozen, resourceHeldBy, partyFlagged, duplicateOf, undoneCause } = touched;
  if (partyFrozen) return deny('run_frozen', 'The run is frozen for this counterparty.');
  if (resourceHeldBy)
    return deny('resource_held', `The resource is held until incident ${resourceHeldBy} is resolved.`);
  if (partyFlagged) return deny('party_flagged', 'The counterparty has been flagged.');
  if (duplicateOf) return deny('duplicate', `Action ${duplicateOf} has the same unique key.`);
  return undoneCause
    ? deny('cause_undone', `It follows from action ${undoneCause}, which is being taken back.`)
    : undefined;
}

export function refusePreconditions(
  { args, effect }: Call,
  { manifest }: Bound,
  scope: Scope,
): Decision | undefined {
  const { before } = scope;
  const findings = examineLists({ args, effect, manifest, parties: [] }, ['require'], scope, {
    before,
    after: before,
  });
  const unmet = findings.find(({ met }) => met !== true);
  if (!unmet && (manifest.observe || !effect?.require?.length)) return undefined;
  const which =
    unmet?.from === 'operator' ? `${unmet.predicate.path} ${unmet.predicate.op}` : "the agent's own";
  return deny('precondition_failed', `A precondition does not hold, or cannot be read: ${which}.`);
}

/** Policy, and the window that the call must wait out. */
export function applyRules(call: Call, bound: Bound, scope: Scope, { setup }: View): Decision {
  const { config, connectors } = setup;
  const { tier, connector } = bound.manifest;
  const settings = own(config.agents, call.agent);
  const sandbox = connectors.get(connector ?? '')?.sandbox ?? false;
  const seen = ruleScope(scope, { ...bound, tier, connector, sandbox, owner: settings?.owner });
  const { ticket, ...ruling } = applyPolicy(
    { rules: config.policy.rules, preset: settings?.preset ?? config.policy.preset },
    { agent: call.agent, tool: call.tool, tier, sandbox, scope: seen },
  );
  const window = ruling.holdSeconds ?? bound.manifest.holdSeconds ?? defaultWindow(call, bound, setup);
  const holdSeconds =
    window || tier === 'T2' || tier === 'T3' || ruling.verdict === 'hold' ? window : undefined;
  if (ruling.verdict !== 'allow' || holdSeconds === undefined)
    return { ...ruling, holdSeconds, needsTicket: ticket };
  const reason = `Held ${holdSeconds ? `for ${holdSeconds} s and ` : ''}until Sentinel has scored it.`;
  return { verdict: 'hold', code: 'held', reason, rule: ruling.rule, holdSeconds };
}

function defaultWindow({ via }: Call, { manifest: { tier } }: Bound, { config }: Setup): number {
  // An agent that runs the call itself is blocked meanwhile, so a message waits only for its score.
  if (tier === 'T3' || (tier === 'T2' && via === 'execute'))
    return config.policy.holdSeconds[tier] ?? DEFAULT_HOLD_SECONDS;
  return 0;
}

/** `alreadyCounted` is the part of the agent's spending that is this very call's. */
export function overBudget(
  settings: AgentSettings,
  call: Pick<Action, 'agent' | 'amount'>,
  view: View,
  alreadyCounted = 0,
): Decision | undefined {
  const { unit, size } = costOf(call);
  const budget = call.amount ? (minorUnits(settings.budgetPerHour)[unit] ?? 0) : settings.callsPerHour;
  if ((spentInLastHour(view.agent, view.now)[unit] ?? 0) - alreadyCounted + size <= budget) return undefined;
  const limit = call.amount ? formatMoney({ minor: budget, currency: unit }) : `${budget} irreversible calls`;
  const then =
    modeOf(call.agent, view) === 'shadow' ? '' : ' It can only propose until an operator restores it.';
  const reason = `This would pass the agent's budget of ${limit} an hour.${then}`;
  return { verdict: 'approval', code: 'budget_exceeded', reason, rule: 'budget' };
}

/** The rest of the Warden's order, for a call whose contract is bound. */
export function weigh(call: Call, bound: Bound, scope: Scope, view: View): Decision {
  const ruled = refusePreconditions(call, bound, scope) ?? applyRules(call, bound, scope, view);
  const settings = own(view.setup.config.agents, call.agent);
  const { tier } = bound.manifest;
  if (ruled.verdict === 'deny' || tier === 'read' || !settings) return ruled;
  if (modeOf(call.agent, view) === 'propose_only') {
    return {
      ...ruled,
      verdict: 'approval',
      code: 'propose_only',
      reason: 'This agent can only propose.',
      rule: 'mode',
    };
  }
  return {
    ...ruled,
    ...(tier === 'T3' && overBudget(settings, { agent: call.agent, amount: bound.amount }, view)),
  };
}
