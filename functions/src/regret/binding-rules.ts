// Which rules bind an undo. A change of configuration that only moves things about frees it from none.
import { earlierSetup, rulingOn } from '../executor/approval-terms.ts';
import { readSoon } from '../platform/firestore.ts';
import { REGRET, type Ruling } from '../policy/rules.ts';
import type { Action } from '../protocol/action.ts';
import { own } from '../protocol/json.ts';
import { appliedRef, type FleetSetup } from '../registry/configs.ts';
import type { Setup } from '../registry/setup.ts';
import type { Undoable } from './evidence.ts';

/**
 * The rules in force speak of the fleet as it is now. Where the action's tool, agent or connector has since been
 * renamed or moved, they say nothing of it, so the last rules that did still count. Nobody can edit those any
 * more, so one that would deny asks a person instead.
 */
export async function bindingRuling(setup: FleetSetup, undoable: Undoable): Promise<Ruling> {
  const now = rulingOn(setup, undoable, REGRET);
  const earlier = now.verdict === 'allow' ? await lastInPlace(setup, undoable.action) : undefined;
  const then = earlier && rulingOn(earlier, undoable, REGRET);
  if (!then || then.verdict === 'allow') return now;
  return {
    ...then,
    verdict: 'approval',
    reason: `The rule "${then.rule}" bound this undo before its tool, agent or connector was moved.`,
  };
}

/** Nothing, where the action is still in its place. */
async function lastInPlace(setup: FleetSetup, action: Action): Promise<Setup | undefined> {
  const madeUnder = await earlierSetup(setup, action.configDigest);
  const place = madeUnder && placeIn(madeUnder, action);
  if (place === undefined || place === placeIn(setup, action)) return undefined;
  const { applied = [] } = (await readSoon(appliedRef(setup.fleet))) ?? {};
  for (const { digest } of applied.filter(({ until }) => until >= action.createdAt).toReversed()) {
    const earlier = await earlierSetup(setup, digest);
    if (earlier && placeIn(earlier, action) === place) return earlier;
  }
  return madeUnder;
}

/** All that a rule can know an action by, and that a configuration can change. */
function placeIn({ tools, connectors, config }: Setup, { tool, agent, connector = '' }: Action): string {
  const manifest = tools.get(tool);
  return JSON.stringify([
    manifest?.tier,
    manifest?.connector,
    own(config.agents, agent)?.owner,
    connectors.get(connector)?.sandbox,
  ]);
}
