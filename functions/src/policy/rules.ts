import type { Config, Rule } from '../protocol/config.ts';
import { isGranted } from '../protocol/manifest.ts';
import type { Tier } from '../protocol/words.ts';
import { ExpressionError, isTrue, type Scope } from './expression.ts';
import { conditionOf } from './template.ts';

/** The principal that makes compensations. Only rules that name it bind it. */
export const REGRET = 'regret';

export interface Proposal {
  agent: string;
  tool: string;
  tier: Tier;
  sandbox: boolean;
  scope: Scope;
}

export interface Ruling {
  verdict: Rule['verdict'];
  code: string;
  rule: string;
  reason: string;
  /** The longest window that any matching rule sets. */
  holdSeconds?: number;
  /** Any matching rule wants one. */
  ticket: boolean;
}

const STRICTNESS: readonly Rule['verdict'][] = ['allow', 'hold', 'approval', 'deny'];
const CODES = { allow: 'allowed', hold: 'held', approval: 'approval_required', deny: 'policy_denied' };
const WORDS = { allow: 'allows this', hold: 'holds this', approval: 'wants approval', deny: 'denies this' };

/** The strictest matching rule wins, the preset's among them, and one that cannot be evaluated denies. */
export function applyPolicy(policy: Pick<Config['policy'], 'preset' | 'rules'>, proposal: Proposal): Ruling {
  const matching: Rule[] = [];
  for (const rule of policy.rules) {
    try {
      if (matches(rule, proposal)) matching.push(rule);
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      const reason = `The rule "${rule.name}" denies this, because ${error.message}.`;
      return { verdict: 'deny', code: 'rule_failed', rule: rule.name, reason, ticket: false };
    }
  }
  matching.push(presetRule(proposal.agent === REGRET ? 'autonomous' : policy.preset, proposal));
  const { name, verdict, reason } = matching.reduce((strictest, rule) =>
    STRICTNESS.indexOf(rule.verdict) > STRICTNESS.indexOf(strictest.verdict) ? rule : strictest,
  );
  const windows = matching.flatMap(({ holdSeconds }) => holdSeconds ?? []);
  return {
    verdict,
    code: CODES[verdict],
    rule: name,
    reason: reason ?? `The rule "${name}" ${WORDS[verdict]}.`,
    holdSeconds: windows.length > 0 ? Math.max(...windows) : undefined,
    ticket: matching.some(({ ticket }) => ticket),
  };
}

/** The names and patterns in the rules that can stop or delay this agent. */
export function toolsRuled(rules: readonly Rule[], agent: string): string[] {
  const binding = rules.filter(
    ({ agents, verdict }) => verdict !== 'allow' && (agents?.includes(agent) ?? true),
  );
  return [...new Set(binding.flatMap(({ tools = [] }) => tools))];
}

function matches({ agents, tools, when }: Rule, { agent, tool, scope }: Proposal): boolean {
  if (agents ? !agents.includes(agent) : agent === REGRET) return false;
  if (tools && !isGranted(tools, tool)) return false;
  return when === undefined || isTrue(conditionOf(when), scope);
}

function presetRule(preset: Config['policy']['preset'], { tier, sandbox }: Proposal): Rule {
  const name = `preset:${preset}`;
  if (preset === 'autonomous' || tier === 'read' || (tier === 'T0' && sandbox))
    return { name, verdict: 'allow' };
  if (tier === 'T3')
    return { name, verdict: 'deny', reason: 'The supervised preset denies what cannot be undone.' };
  const ticket = tier === 'T2';
  const reason = `The supervised preset wants approval${ticket ? ' and a ticket' : ''} for a ${tier} call.`;
  return { name, verdict: 'approval', ticket, reason };
}
