import type { Action } from '../protocol/action.ts';
import type { Entry } from '../protocol/entry.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isWaiting } from '../protocol/states.ts';

const KEYS_PER_ACTION = 20;

export function pastLimit(limit: string): PalinodeError {
  const advice = 'Nothing was undone. Undo it in parts, the latest first, with since and until.';
  return new PalinodeError('too_large', `The scope is over the limit of ${limit}. ${advice}`);
}

export function refuseIfOver(count: number, what: 'actions' | 'runs' | 'entries'): void {
  const most = LIMITS[`${what}PerReversal`];
  if (count > most) throw pastLimit(`${most} ${what} in one reversal`);
}

/** The actions that may be in a scope, in all its runs. It refuses to hold more than one reversal can. */
export class Candidates {
  readonly #weights = new Map<string, number>();
  #total = 0;

  has(id: string): boolean {
    return this.#weights.has(id);
  }

  add({ id, partyKeys, causedBy, uses, produces }: Action): void {
    const keys = partyKeys.length + causedBy.length + uses.length + produces.length;
    const weight = 1 + Math.floor(keys / KEYS_PER_ACTION);
    this.#total += weight - (this.#weights.get(id) ?? 0);
    this.#weights.set(id, weight);
    refuseIfOver(this.#total, 'actions');
  }
}

/**
 * Folds one run's entries, and keeps only the actions that can bear on a scope: its roots, what may follow
 * from them, and whatever else produced one of their ids, since an id leads only to its latest producer.
 * An id can come to light after an action that used it has been let go. The run is then read again.
 */
export class Sieve {
  readonly actions = new Map<string, Action>();
  /** Of all the run's actions. */
  count = 0;
  /** It has let some action go. */
  partial = false;
  /** Something that it let go may matter after all. */
  again = false;
  readonly #isRoot: (action: Action) => boolean;
  readonly #candidates: Candidates;
  /** The ids that candidates produced, each with the order of the first to do so. */
  readonly #produced = new Map<string, number>();
  readonly #rivals = new Set<string>();

  constructor(isRoot: (action: Action) => boolean, candidates: Candidates) {
    this.#isRoot = isRoot;
    this.#candidates = candidates;
  }

  /** Begins a reading, and remembers what earlier ones found. */
  restart(): void {
    this.actions.clear();
    [this.count, this.partial, this.again] = [0, false, false];
  }

  /** With `keepAll` it lets nothing go, and so needs no second reading. */
  take({ kind, actionId, set }: Pick<Entry, 'kind' | 'actionId' | 'set'>, keepAll = false): void {
    if (!actionId || !set) return;
    const earlier = this.actions.get(actionId);
    if (kind === 'decided') this.count++;
    else if (!earlier) {
      if (set.produces?.some((id) => this.#produced.has(id))) this.#noteRival(actionId);
      return;
    }
    const action = { ...earlier, ...set } as Action;
    const follows = this.#candidates.has(actionId) || (!earlier && this.#mayFollow(action));
    if (follows) this.#follow(action);
    if (follows || earlier || keepAll || this.#rivals.has(actionId)) this.actions.set(actionId, action);
    else this.partial = true;
  }

  #mayFollow(action: Action): boolean {
    // One that waits gets its place in the order only as it leaves.
    const order = isWaiting(action.state) ? Number.MAX_SAFE_INTEGER : action.order;
    return (
      this.#isRoot(action) ||
      action.causedBy.some((id) => this.#candidates.has(id)) ||
      action.uses.some((id) => (this.#produced.get(id) ?? Number.POSITIVE_INFINITY) <= order)
    );
  }

  #follow(action: Action): void {
    this.#candidates.add(action);
    for (const id of action.produces) {
      if ((this.#produced.get(id) ?? Number.POSITIVE_INFINITY) <= action.order) continue;
      this.#produced.set(id, action.order);
      this.again ||= this.partial;
    }
  }

  #noteRival(id: string): void {
    refuseIfOver(this.#rivals.add(id).size, 'actions');
    this.again = true;
  }
}
