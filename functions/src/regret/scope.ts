import { ref } from '../ledger/documents.ts';
import { replayRun } from '../ledger/verify.ts';
import { readAll } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Run } from '../protocol/records.ts';
import type { Edge, Scope } from '../protocol/reversal.ts';
import { flaggableKeys } from '../sentinel/facts.ts';
import { edgesOf, withDescendants } from './graph.ts';
import { eachNaming, seedRuns } from './leads.ts';
import { inPool } from './pool.ts';
import { newReplay, noteVerdict, type Replay, RUNS_AT_ONCE } from './replay.ts';
import { Candidates, refuseIfOver, Sieve } from './sieve.ts';

export interface Gathered extends Replay {
  edges: Edge[];
  /** How many actions each run that was read had. */
  counts: Map<string, number>;
  /** Runs that were frozen whole before they were read, and so cannot have grown. */
  frozenRuns: Set<string>;
}

/** The actions of a scope and all that follow from them, from signed entries. Throws `too_large` past a limit. */
export async function gatherScope(
  fleet: string,
  scope: Scope,
  include: readonly string[] = [],
): Promise<Gathered> {
  const [seeds, included] = await Promise.all([
    seedRuns(fleet, scope),
    readAll(include.map((id) => ref(fleet, 'actions', id))),
  ]);
  const named = new Set(include);
  const isRoot = (action: Action): boolean => named.has(action.id) || isSeed(scope, action);
  const search = new Search(fleet, scope, isRoot);
  let runIds = new Set([...seeds, ...included.flatMap((action) => action?.runId ?? [])]);
  for (let known = new Set<string>(); ; ) {
    await search.read(runIds);
    const read = search.actions();
    const edges = edgesOf(read.values());
    const roots = [...read.values()].filter(isRoot).map(({ id }) => id);
    const ids = withDescendants(roots, read, edges);
    const actions = [...ids].flatMap((id) => read.get(id) ?? []);
    runIds = await search.follow(actions.filter(({ id }) => !known.has(id)));
    known = ids;
    if (runIds.size > 0) continue;
    return { ...search.found, actions, edges: edges.filter(({ from, to }) => ids.has(from) && ids.has(to)) };
  }
}

export function refuseBroken(gathered: Gathered): Gathered {
  const [first] = gathered.broken;
  if (!first) return gathered;
  throw new PalinodeError('record_altered', `The ledger of run ${first[0]} does not verify. ${first[1]}`);
}

/** Whether the scope takes every action of this run. */
export function takesWhole(scope: Scope, runId: string): boolean {
  if (scope.kind !== 'run' || scope.runId !== runId) return false;
  return [scope.partyKeys, scope.since, scope.until].every((part) => part === undefined);
}

function isSeed(scope: Scope, action: Action): boolean {
  const { id, runId, agent, createdAt } = action;
  if (scope.kind === 'action') return id === scope.actionId;
  if (createdAt < (scope.since ?? 0) || createdAt >= (scope.until ?? Number.POSITIVE_INFINITY)) return false;
  const dealtWith = (key: string): boolean => flaggableKeys(action).includes(key);
  if (scope.kind === 'run') return runId === scope.runId && (scope.partyKeys?.some(dealtWith) ?? true);
  return scope.kind === 'party' ? dealtWith(scope.partyKey) : agent === scope.agent;
}

/** The runs that one scope has led to so far. */
class Search {
  readonly found: Omit<Gathered, 'edges'> = { ...newReplay(), counts: new Map(), frozenRuns: new Set() };
  readonly #fleet: string;
  readonly #scope: Scope;
  readonly #isRoot: (action: Action) => boolean;
  readonly #candidates = new Candidates();
  readonly #sieves = new Map<string, Sieve>();
  /** Actions that name a cause in scope and in another run. */
  readonly #followers = new Set<string>();
  #entries = 0;
  /** Short runs are kept whole while this lasts, which spares them a second reading. */
  #room = LIMITS.actionsPerReversal / 10;

  constructor(fleet: string, scope: Scope, isRoot: (action: Action) => boolean) {
    this.#fleet = fleet;
    this.#scope = scope;
    this.#isRoot = (action) => this.#followers.has(action.id) || isRoot(action);
  }

  actions(): Map<string, Action> {
    const intact = [...this.#sieves].filter(([runId]) => !this.found.broken.has(runId));
    return new Map(intact.flatMap(([, { actions }]) => [...actions]));
  }

  async read(runIds: ReadonlySet<string>): Promise<void> {
    refuseIfOver(new Set([...this.#sieves.keys(), ...runIds]).size, 'runs');
    await inPool([...runIds], RUNS_AT_ONCE, (runId) => this.#sift(runId));
  }

  /** Takes actions that have come into scope, and returns the runs that must be read for what follows from them. */
  async follow(actions: readonly Action[]): Promise<Set<string>> {
    const unread = new Set<string>();
    for (const action of actions) {
      if (!this.#candidates.has(action.id) && this.#sieves.get(action.runId)?.partial)
        unread.add(action.runId);
      this.#candidates.add(action);
    }
    const causes = new Set(actions.map(({ id }) => id));
    const causeRuns = actions.map(({ runId }) => runId);
    await eachNaming(this.#fleet, 'causeRuns', causeRuns, ({ id, runId, causedBy }) => {
      if (!causedBy.some((cause) => causes.has(cause))) return;
      if (this.#candidates.has(id) || this.#followers.has(id)) return;
      refuseIfOver(this.#followers.add(id).size, 'actions');
      if (this.#sieves.get(runId)?.partial ?? true) unread.add(runId);
    });
    return unread;
  }

  async #sift(runId: string): Promise<void> {
    const { found } = this;
    const sieve = this.#sieves.get(runId) ?? new Sieve(this.#isRoot, this.#candidates);
    this.#sieves.set(runId, sieve);
    let keepAll: boolean | undefined;
    do {
      // A later reading ends where the first did, so a run that keeps growing cannot keep it going.
      const first = found.marks.get(runId);
      sieve.restart();
      const verdict = await replayRun({ fleet: this.#fleet, runId }, (entry, head) => {
        keepAll ??= this.#admit(runId, head);
        if (entry.seq <= (first?.seq ?? entry.seq)) sieve.take(entry, keepAll);
      });
      if (first && verdict.mark) continue;
      if (!noteVerdict(found, runId, verdict)) return;
      found.counts.set(runId, sieve.count);
      if (verdict.head?.frozen) found.frozenRuns.add(runId);
    } while (sieve.again);
  }

  /** Refuses by a run's head, before much of it is read. Returns whether there is room to keep all of it. */
  #admit(runId: string, { actionCount, seq }: Run): boolean {
    if (!this.found.marks.has(runId)) this.#entries += seq;
    refuseIfOver(this.#entries, 'entries');
    if (takesWhole(this.#scope, runId)) refuseIfOver(actionCount, 'actions');
    if (actionCount > this.#room) return false;
    this.#room -= actionCount;
    return true;
  }
}
