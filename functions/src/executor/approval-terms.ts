// One check of an approval, for an action and for its undo alike.
import { canonical } from '../platform/digest.ts';
import { ruleScope } from '../policy/rule-scope.ts';
import { applyPolicy, REGRET, type Ruling } from '../policy/rules.ts';
import type { Action, Contract } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { type Json, own } from '../protocol/json.ts';
import { isGranted, type Manifest, undoCalls } from '../protocol/manifest.ts';
import { type FleetSetup, loadSetup } from '../registry/configs.ts';
import type { Setup } from '../registry/setup.ts';
import type { Loaded } from './check.ts';
import { scopeOf } from './contract.ts';
import { connectorDigest } from './intent.ts';

/** Why the action's latest approval does not hold, if so. */
export function approvalFault(
  { approval }: Action,
  { stale, now }: { stale: boolean; now: number },
): 'expired' | 'stale' | undefined {
  if (!approval) return undefined;
  if (now >= approval.expiresAt) return 'expired';
  return stale ? 'stale' : undefined;
}

/** Whether the configuration has changed, in a way that bears on the call, since its latest approval was asked for. */
export async function isStale(setup: FleetSetup, loaded: Loaded): Promise<boolean> {
  const { approval, configDigest } = loaded.action;
  const askedUnder = approval?.configDigest ?? configDigest;
  if (!approval || askedUnder === setup.digest) return false;
  const earlier = await earlierSetup(setup, askedUnder);
  const termsIn = approval.code.startsWith('undo_') ? undoTerms : callTerms;
  if (!earlier || setup.config.policy.approvalSeconds < earlier.config.policy.approvalSeconds) return true;
  return canonical(termsIn(earlier, loaded)) !== canonical(termsIn(setup, loaded));
}

/** Nothing, where the ledger was loaded from an export without it. */
export async function earlierSetup(setup: FleetSetup, digest: string): Promise<Setup | undefined> {
  if (digest === setup.digest) return setup;
  try {
    return await loadSetup(setup.fleet, digest || null, { inForce: false });
  } catch (error) {
    if (error instanceof PalinodeError && error.code === 'misconfigured') return undefined;
    throw error;
  }
}

/** What a configuration's policy says of a recorded call, or, as Regret, of its undo. */
export function rulingOn(setup: Setup, { action, contract, result }: Loaded, agent: string): Ruling {
  const { policy, agents } = setup.config;
  const settings = own(agents, action.agent);
  const sandbox = setup.connectors.get(action.connector ?? '')?.sandbox ?? false;
  const facts = { ...action, sandbox, parties: contract.parties, owner: settings?.owner };
  const scope = ruleScope(scopeOf(action, contract, result), facts);
  const preset = settings?.preset ?? policy.preset;
  return applyPolicy(
    { rules: policy.rules, preset },
    { agent, tool: action.tool, tier: action.tier, sandbox, scope },
  );
}

function callTerms(setup: Setup, loaded: Loaded): unknown {
  const { tool, tier, agent, amount } = loaded.action;
  const settings = own(setup.config.agents, agent);
  // The arguments are held against the schema again as the call leaves.
  const { description: _prose, schema: _schema, ...manifest } = setup.tools.get(tool) ?? ({} as Manifest);
  return {
    manifest,
    connectors: connectorsOf(setup, loaded.contract),
    ruling: substance(rulingOn(setup, loaded, agent)),
    owner: settings?.owner,
    granted: isGranted(settings?.tools ?? [], tool),
    budget:
      tier === 'T3' &&
      (amount ? Number(own(settings?.budgetPerHour, amount.currency) ?? 0) : settings?.callsPerHour),
  };
}

function undoTerms(setup: Setup, loaded: Loaded): unknown {
  return {
    connectors: connectorsOf(setup, loaded.contract),
    ruling: substance(rulingOn(setup, loaded, REGRET)),
  };
}

function substance({ verdict, ticket, holdSeconds = 0 }: Ruling): Json {
  return { verdict, ticket, holdSeconds };
}

function connectorsOf(setup: Setup, { manifest }: Contract): string[] {
  const calls = manifest ? [manifest, ...undoCalls(manifest)] : [];
  const names = calls.flatMap(({ connector, observe }) => [connector ?? [], observe?.connector ?? []].flat());
  return names.map((name) => connectorDigest(setup, name));
}
