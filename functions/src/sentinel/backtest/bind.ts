import { bindContract, scopeOf } from '../../executor/contract.ts';
import { partyKey } from '../../platform/digest.ts';
import { applyPolicy } from '../../policy/rules.ts';
import type { Action, Contract } from '../../protocol/action.ts';
import { own } from '../../protocol/json.ts';
import { type Manifest, undoCalls } from '../../protocol/manifest.ts';
import type { Setup } from '../../registry/setup.ts';
import type { Decided, Fact } from '../facts.ts';

export interface Refusal {
  tool: string;
  reason: string;
}

/** A run, as Sentinel would have been given it under the configuration being tried. */
export interface Replay {
  id: string;
  agents: Set<string>;
  facts: Fact[];
  refused: Refusal[];
}

type Call = Pick<Action, 'id' | 'runId' | 'agent' | 'tool' | 'createdAt' | 'onBehalfOf'> &
  Pick<Contract, 'args' | 'before'>;

/** What the manifests and the policy make of one call. Grants and budgets are left aside. */
export function bindCall({ config, tools, connectors }: Setup, call: Call): Decided | Refusal {
  const { id, agent, tool, createdAt, args, before } = call;
  const whole = tools.get(tool);
  if (!whole) return { tool, reason: 'It has no manifest.' };
  const scope = scopeOf(call, call);
  // A recording seldom has the pre-state that an undo needs, and Sentinel asks only whether there is one.
  const bound = bindContract(withoutDetail(whole), scope);
  if ('code' in bound) return { tool, reason: bound.reason };

  const { manifest, parties, payee, amount } = bound;
  const { tier, connector = '' } = manifest;
  const preset = own(config.agents, agent)?.preset ?? config.policy.preset;
  const sandbox = connectors.get(connector)?.sandbox ?? false;
  const ruling = applyPolicy({ ...config.policy, preset }, { agent, tool, tier, sandbox, scope });
  if (ruling.verdict === 'deny') return { tool, reason: ruling.reason };

  const waits = tier === 'T2' || tier === 'T3' || Boolean(ruling.holdSeconds ?? manifest.holdSeconds);
  const undoable = undoCalls(manifest).length > 0;
  const keys = { partyKeys: parties.map(partyKey), payeeKey: payee && partyKey(payee) };
  return {
    kind: 'decided',
    deed: { id, agent, tool, tier, createdAt, shadow: false, undoable, amount, ...keys },
    held: ruling.verdict === 'hold' || (ruling.verdict === 'allow' && waits),
    contract: { args, before, parties, payee },
  };
}

function withoutDetail(manifest: Manifest): Manifest {
  const bare = <T extends Pick<Manifest, 'undo' | 'effect'>>({ effect: _effect, ...part }: T): T =>
    (undoCalls(part).length > 0
      ? { ...part, undo: undoCalls(part).map(({ tool }) => ({ tool })) }
      : part) as T;
  return { ...bare(manifest), cases: manifest.cases?.map(bare) };
}
