import type { Query } from '@google-cloud/firestore';
import pLimit from 'p-limit';
import { all, ref } from '../ledger/documents.ts';
import { replayRun } from '../ledger/verify.ts';
import { chunks, queryAll, readAll } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { SHARDS } from '../protocol/addresses.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { Edge, Scope } from '../protocol/reversal.ts';
import { hadNoEffect } from '../protocol/states.ts';
import { edgesOf, withDescendants } from './graph.ts';

export interface Gathered {
  /** As their verified entries tell them. */
  actions: Action[];
  edges: Edge[];
  /** How many actions each run that was read had. */
  counts: Map<string, number>;
  /** Runs that were frozen whole before they were read, and so cannot have grown. */
  frozenRuns: Set<string>;
  /** Runs whose ledger does not verify, and why. None of their actions is included. */
  broken: Map<string, string>;
}

type Found = Pick<Action, 'id' | 'runId'>;

/** Indexes only say where to look. What is in scope is decided from signed entries. */
export async function gatherScope(
  fleet: string,
  scope: Scope,
  include: readonly string[] = [],
): Promise<Gathered> {
  const ledger = new Replayed(fleet);
  const [seeds, included] = await Promise.all([
    seedRuns(fleet, scope),
    readAll(include.map((id) => ref(fleet, 'actions', id))),
  ]);
  const declared: (Found & Pick<Action, 'causedBy'>)[] = [];
  let runIds = [...new Set([...seeds, ...included.flatMap((action) => action?.runId ?? [])])];
  for (;;) {
    const [elsewhere] = await Promise.all([declaredElsewhere(fleet, runIds), ledger.add(runIds)]);
    declared.push(...elsewhere);
    const edges = edgesOf(ledger.actions.values());
    const roots = [...ledger.actions.values()].filter(
      (action) => isSeed(scope, action) || include.includes(action.id),
    );
    const ids = withDescendants(
      roots.map(({ id }) => id),
      ledger.actions,
      edges,
    );
    const further = declared.filter(
      ({ runId, causedBy }) => !ledger.has(runId) && causedBy.some((id) => ids.has(id)),
    );
    runIds = [...new Set(further.map(({ runId }) => runId))];
    if (runIds.length > 0) continue;
    const actions = [...ids].flatMap((id) => ledger.actions.get(id) ?? []);
    const inside = edges.filter(({ from, to }) => ids.has(from) && ids.has(to));
    return { ...ledger.runs, actions, edges: inside };
  }
}

/** For a plan that is already fixed. */
export async function gatherPlanned(fleet: string, planned: readonly Found[]): Promise<Gathered> {
  const ledger = new Replayed(fleet);
  await ledger.add([...new Set(planned.map(({ runId }) => runId))]);
  const actions = planned.flatMap(({ id }) => ledger.actions.get(id) ?? []);
  return { ...ledger.runs, actions, edges: [] };
}

export function refuseBroken(gathered: Gathered): Gathered {
  const [first] = gathered.broken;
  if (!first) return gathered;
  throw new PalinodeError('record_altered', `The ledger of run ${first[0]} does not verify. ${first[1]}`);
}

/** Actions outside the scope that used an id produced inside it. An operator may include them. */
export async function relatedTo(fleet: string, actions: readonly Action[]): Promise<Action[]> {
  const inScope = new Set(actions.map(({ id }) => id));
  const producedAt = new Map(
    actions.flatMap(({ produces, order }) => produces.map((id) => [id, order] as const)),
  );
  const users = await queryEach([...producedAt.keys()], (ids) =>
    all(fleet, 'actions').where('uses', 'array-contains-any', ids),
  );
  const later = users.filter(
    ({ id, uses, order, state, tier }) =>
      !inScope.has(id) &&
      tier !== 'read' &&
      !hadNoEffect(state) &&
      uses.some((used) => (producedAt.get(used) ?? order) < order),
  );
  return [...new Map(later.map((action) => [action.id, action])).values()];
}

class Replayed {
  readonly actions = new Map<string, Action>();
  readonly runs: Omit<Gathered, 'actions' | 'edges'> = {
    counts: new Map(),
    frozenRuns: new Set(),
    broken: new Map(),
  };
  readonly #fleet: string;

  constructor(fleet: string) {
    this.#fleet = fleet;
  }

  has(runId: string): boolean {
    return this.runs.counts.has(runId) || this.runs.broken.has(runId);
  }

  async add(runIds: string[]): Promise<void> {
    await pLimit(16).map(runIds, async (runId) => {
      const { actions, verification, head } = await replayRun({ fleet: this.#fleet, runId });
      if (!verification?.intact)
        return void this.runs.broken.set(runId, verification?.reason ?? 'The run is missing.');
      this.runs.counts.set(runId, actions.size);
      if (head?.frozen) this.runs.frozenRuns.add(runId);
      for (const [id, action] of actions) this.actions.set(id, action);
    });
  }
}

function isSeed(scope: Scope, { id, runId, agent, partyKeys, payeeKey, createdAt }: Action): boolean {
  const dealtWith = (key: string): boolean => partyKeys.includes(key) || payeeKey === key;
  switch (scope.kind) {
    case 'run':
      return runId === scope.runId && (scope.partyKeys?.some(dealtWith) ?? true);
    case 'action':
      return id === scope.actionId;
    case 'party':
      return dealtWith(scope.partyKey) && createdAt >= scope.since;
    case 'agent':
      return agent === scope.agent && createdAt >= scope.since;
  }
}

async function seedRuns(fleet: string, scope: Scope): Promise<string[]> {
  if (scope.kind === 'run') return [scope.runId];
  if (scope.kind === 'action')
    return (await readAll([ref(fleet, 'actions', scope.actionId)])).flatMap((one) => one?.runId ?? []);
  const actions = all(fleet, 'actions');
  const queries =
    scope.kind === 'party'
      ? [
          actions.where('partyKeys', 'array-contains', scope.partyKey),
          actions.where('payeeKey', '==', scope.partyKey),
        ]
      : [actions.where('agent', '==', scope.agent).where('shard', 'in', SHARDS)];
  const recent = queries.map((query) =>
    query.where('createdAt', '>=', scope.since).orderBy('createdAt', 'desc'),
  );
  const found = await Promise.all(recent.map((query) => queryAll(query.select('runId', 'createdAt'))));
  return found.flat().map(({ runId }) => runId);
}

function declaredElsewhere(fleet: string, runIds: string[]): Promise<Action[]> {
  return queryEach(runIds, (some) => all(fleet, 'actions').where('causeRuns', 'array-contains-any', some));
}

/** A query takes at most 30 alternatives. */
async function queryEach<T>(values: string[], query: (some: string[]) => Query<T>): Promise<T[]> {
  return (await pLimit(16).map(chunks(values, 30), (some) => queryAll(query(some)))).flat();
}
