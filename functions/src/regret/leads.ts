// Indexes only say where to look. What is undone is decided from signed entries.
import pLimit from 'p-limit';
import { acrossShards, all, dealingsWith, ref } from '../ledger/documents.ts';
import { chunks, pages, read } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import type { Scope } from '../protocol/reversal.ts';
import { hadNoEffect } from '../protocol/states.ts';
import { inOrder } from './graph.ts';
import { refuseIfOver } from './sieve.ts';

const MOST_RELATED = 500;
const PAGE = 200;
/** A seed is read as two fields. */
const SEED_PAGE = 2600;

/** The runs in which a scope starts. One that is plainly too large is refused before any entry is read. */
export async function seedRuns(fleet: string, scope: Scope): Promise<string[]> {
  if (scope.kind === 'run') return [scope.runId];
  if (scope.kind === 'action') {
    const action = await read(ref(fleet, 'actions', scope.actionId));
    return action ? [action.runId] : [];
  }
  const queries =
    scope.kind === 'party'
      ? dealingsWith(fleet, scope.partyKey)
      : [acrossShards(all(fleet, 'actions')).where('agent', '==', scope.agent)];
  const [ids, runIds] = [new Set<string>(), new Set<string>()];
  for (const query of queries) {
    const since = query.where('createdAt', '>=', scope.since);
    const within = scope.until === undefined ? since : since.where('createdAt', '<', scope.until);
    for await (const page of pages(
      within.orderBy('createdAt', 'desc').select('runId', 'createdAt'),
      SEED_PAGE,
    )) {
      for (const found of page) {
        refuseIfOver(ids.add(found.id).size, 'actions');
        refuseIfOver(runIds.add(found.get('runId')).size, 'runs');
      }
    }
  }
  return [...runIds];
}

/** Visits each action whose list holds one of these values. One that holds several may come twice. */
export async function eachNaming(
  fleet: string,
  list: 'causedBy' | 'causeRuns' | 'uses' | 'overtakenBy',
  values: Iterable<string>,
  visit: (action: Action) => unknown,
  enough: () => boolean = () => false,
): Promise<void> {
  // A query takes at most 30 alternatives.
  await pLimit(8).map(chunks([...new Set(values)], 30), async (some) => {
    if (enough()) return;
    const query = all(fleet, 'actions').where(list, 'array-contains-any', some);
    for await (const page of pages(query, PAGE)) {
      await Promise.all(page.map((found) => visit(found.data())));
      if (enough()) return;
    }
  });
}

/** Actions outside the scope that used an id produced inside it. An operator may include them. */
export async function relatedTo(fleet: string, actions: readonly Action[]): Promise<Action[]> {
  const inScope = new Set(actions.map(({ id }) => id));
  const producedAt = new Map(
    actions.flatMap(({ produces, order }) => produces.map((id) => [id, order] as const)),
  );
  const related = new Map<string, Action>();
  const enough = (): boolean => related.size >= MOST_RELATED;
  const note = (action: Action): void => {
    const { id, uses, order, state, tier } = action;
    if (enough() || inScope.has(id) || tier === 'read' || hadNoEffect(state)) return;
    if (uses.some((used) => (producedAt.get(used) ?? order) < order)) related.set(id, action);
  };
  await eachNaming(fleet, 'uses', producedAt.keys(), note, enough);
  return inOrder(related.values());
}
