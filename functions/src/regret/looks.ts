import type { Look } from '../executor/observe.ts';
import { itemsIn } from '../executor/reply.ts';
import type { Json } from '../protocol/json.ts';
import type { Observe } from '../protocol/manifest.ts';
import { type PlannedCall, writesBack, writesPreState } from './calls.ts';
import { canReadBack } from './coverage.ts';
import type { Undoable } from './evidence.ts';
import { isGuarded } from './guard.ts';
import type { Seen } from './situation.ts';

export type Reader = (observe: Observe) => Promise<Look>;

/** All that one call of an undo is judged by, or the read that failed. `sent`: it may already have landed. */
export async function lookAround(
  read: Reader,
  planned: PlannedCall,
  undoable: Undoable,
  sent: boolean,
): Promise<Seen | { failed: Look }> {
  const { call, connector, first, last } = planned;
  const { contract, manifest, after } = undoable;
  const hasPredicates = [call.expect, call.require, call.pending].some((list) => list?.length);
  const guards = !sent && first && (isGuarded(planned, undoable) || contract.before !== undefined);
  // With no read of the tool's own, the call's is all that could show a later edit.
  const standsIn = guards && !manifest.observe && writesBack(planned, undoable);
  const needed =
    (writesPreState(planned) && contract.before !== undefined) ||
    (!call.observe && (hasPredicates || canReadBack(planned, undoable))) ||
    (guards && (contract.before !== undefined || after !== undefined));
  const wanted = needed || guards || (sent && last && !call.observe);
  const [resource, own, ...listings] = await Promise.all([
    wanted && manifest.observe ? read({ connector: manifest.connector, ...manifest.observe }) : undefined,
    call.observe && (hasPredicates || standsIn) ? read({ connector, ...call.observe }) : undefined,
    ...(sent ? [] : (call.dependants ?? [])).map((observe) => read({ connector, ...observe })),
  ]);
  const failed = [needed ? resource : undefined, own, ...listings].find(
    (one) => one && one.observed === undefined,
  );
  if (failed) return { failed };
  const lists = listings.map((one) => itemsIn(one?.observed ?? null));
  if (lists.includes(undefined))
    return { failed: { error: 'A listing of its dependants holds no list.', refused: true } };
  return {
    resource: standsIn ? own?.observed : resource?.observed,
    own: own?.observed,
    unsure: resource?.unsure || own?.unsure,
    dependants: (lists as Json[][]).flat(),
  };
}
