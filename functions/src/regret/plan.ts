import type { Action } from '../protocol/action.ts';
import type { Edge } from '../protocol/reversal.ts';
import { hadNoEffect } from '../protocol/states.ts';
import { edgesOf, inOrder, type Node } from './graph.ts';

interface PlanStep<T> {
  action: T;
  /** The steps that come first, and why. All of them are earlier in the plan. */
  after: { id: string; kind: Edge['kind'] | 'sequence' }[];
}

export const BLOCKED = 'Waiting for a later step that depends on it, and needs a person.';

/** How far a step got. `pending` is a long wait, for a receipt, a person or a refund that is settling. */
export type StepResult = 'settled' | 'waiting' | 'pending' | 'failed';

/**
 * Reverse dependency order. Steps that name a resource are free of each other unless an edge joins them.
 * One that names none, or is `ordered`, might touch anything, so everything keeps its order around it.
 */
export function planOf<T extends Node & Pick<Action, 'undoable' | 'ordered'>>(
  actions: Iterable<T>,
): PlanStep<T>[] {
  const latestFirst = inOrder(actions).reverse();
  const dependents = Map.groupBy(edgesOf(latestFirst), ({ from }) => from);
  const planned = new Set<string>();
  let barrier: string[] = [];
  let sinceBarrier: string[] = [];
  return latestFirst.map((action) => {
    // A cause that left its hold after its consequence is simply undone first.
    const edges = (dependents.get(action.id) ?? []).filter(({ to }) => planned.has(to));
    const after: PlanStep<T>['after'] = edges.map(({ to, kind }) => ({ id: to, kind }));
    planned.add(action.id);
    if (!action.undoable || hadNoEffect(action.state)) return { action, after };
    const isFree = action.resourceKey && !action.ordered;
    const ahead = isFree ? barrier : [...barrier, ...sinceBarrier];
    if (isFree) sinceBarrier.push(action.id);
    else [barrier, sinceBarrier] = [[action.id], []];
    return { action, after: [...after, ...ahead.map((id) => ({ id, kind: 'sequence' as const }))] };
  });
}

/** What keeps a step from starting, if anything. A failed step blocks only what it depends on. */
export function blockedBy(
  earlier: readonly { kind: PlanStep<unknown>['after'][number]['kind']; result: StepResult }[],
): StepResult | undefined {
  const blocking = earlier.filter(({ kind, result }) => {
    if (result === 'failed') return kind === 'declared' || kind === 'id';
    return result === 'waiting' || (result === 'pending' && kind !== 'sequence');
  });
  return (['failed', 'pending', 'waiting'] as const).find((result) =>
    blocking.some((one) => one.result === result),
  );
}
