// Which other actions have written the resource that a step is about to restore.
import type { Query } from '@google-cloud/firestore';
import { LRUCache } from 'lru-cache';
import { all, ref } from '../ledger/documents.ts';
import { replayRun } from '../ledger/verify.ts';
import { pages, readSoon } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { hadNoEffect, isUndone, isWaiting, type State } from '../protocol/states.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { authorityFor } from './authority.ts';
import { readUndoable, type Undoable, whyItStays } from './evidence.ts';
import { eachNaming } from './leads.ts';
import { overlap, spanOf, type Writer, writerOf } from './writers.ts';

const STANDING: State[] = [
  'running',
  'unknown',
  'executed',
  'reversing',
  'conflict',
  'undo_failed',
  'unrecoverable',
];
const UNDONE: State[] = ['reversed', 'compensated'];
const EVER: State[] = [...STANDING, ...UNDONE];
/** Past these, a step is judged without the rest. That can make a conflict, or a second write, and never a loss. */
const MOST_LATER = 100;
const MOST_EARLIER = 200;
/** The search for earlier writers that matter ends after this many that do not. */
const PAGE = 10;

/** A write that a read shows was decided before it. An order is that time, or this much later in a busy run. */
const ORDER_DRIFT = 250;

type Signed = Pick<Action, 'state' | 'lastSeq' | 'contract' | 'observation'>;

/** For one turn at a reversal, or one dry run. */
export class History {
  readonly #setup: FleetSetup;
  readonly #planned: ReadonlySet<string>;
  readonly #signed = new LRUCache<string, Promise<Map<string, Signed>>>({ max: 8 });

  constructor(setup: FleetSetup, planned: Iterable<Action>) {
    this.#setup = setup;
    this.#planned = new Set(Array.from(planned, ({ id }) => id));
  }

  /** The actions that may bear on this one. One with no pre-state has none until `thorough` finds who used it. */
  async around(action: Action, { contract }: Undoable, thorough = false): Promise<Action[]> {
    const { fleet } = this.#setup;
    const { id, resourceKey, previousWriter, produces, order } = action;
    const isProduct = contract.before === undefined;
    if (isProduct && !thorough) return [];
    const users: Action[] = [];
    const note = (user: Action): unknown =>
      user.order > order && STANDING.includes(user.state) && user.tier !== 'read' && users.push(user);
    const last =
      resourceKey && !isProduct
        ? (await readSoon(ref(fleet, 'resources', resourceKey)))?.lastWriter
        : undefined;
    const [later, earlier, beside] = await Promise.all([
      resourceKey && last?.actionId !== id ? this.#later(action) : [],
      resourceKey && previousWriter ? this.#earlier(action) : [],
      resourceKey && !isProduct && last?.actionId !== id ? this.#undoneBeside(action) : [],
      isProduct && eachNaming(fleet, 'uses', produces, note, () => users.length >= MOST_LATER),
    ]);
    return [...new Map([...later, ...earlier, ...beside, ...users].map((one) => [one.id, one])).values()];
  }

  /** Those of these actions that bear on `action`, as writers. */
  async writers(action: Action, others: readonly Action[]): Promise<Writer[]> {
    const oldest = Math.min(
      action.order,
      ...others.filter((other) => matters(other, action)).map(({ order }) => order),
    );
    const bearing = others.filter(
      ({ order, state }) => order >= oldest && !hadNoEffect(state) && !isWaiting(state),
    );
    return (await Promise.all(bearing.map((other) => this.#writer(other, action)))).flat();
  }

  #writersOf(action: Action, states: State[]): Query<Action> {
    return all(this.#setup.fleet, 'actions')
      .where('resourceKey', '==', action.resourceKey)
      .where('state', 'in', states);
  }

  async #later(action: Action): Promise<Action[]> {
    const query = this.#writersOf(action, STANDING)
      .where('order', '>', action.order)
      .orderBy('order', 'desc');
    return (await query.limit(MOST_LATER).get()).docs.map((found) => found.data());
  }

  /** What a later action wrote can show in this one's reads, and is not this one's work once it has been undone. */
  async #undoneBeside(action: Action): Promise<Action[]> {
    const span = spanOf(action);
    const query = this.#writersOf(action, UNDONE)
      .where('order', '>', action.order)
      .where('order', '<=', Math.max(span.to, action.order) + ORDER_DRIFT)
      .orderBy('order', 'desc');
    const found = (await query.limit(MOST_LATER).get()).docs.map((one) => one.data());
    return found.filter((other) => overlap(spanOf(other), span));
  }

  async #earlier(action: Action): Promise<Action[]> {
    const query = this.#writersOf(action, EVER).where('order', '<', action.order).orderBy('order', 'desc');
    const found: Action[] = [];
    for await (const page of pages(query, PAGE)) {
      const some = page.map((one) => one.data());
      found.push(...some);
      if (found.length >= MOST_EARLIER || !some.some((other) => matters(other, action))) break;
    }
    return found;
  }

  async #writer(other: Action, action: Action): Promise<Writer[]> {
    // An altered record is reported when its own run is verified or undone.
    const undoable = await readUndoable(this.#setup.fleet, other).catch((error) => {
      if (error instanceof PalinodeError && error.code === 'record_altered') return undefined;
      throw error;
    });
    return undoable ? [writerOf(undoable, await this.#standingOf(undoable, action))] : [];
  }

  /** A step passes over an earlier action's value only where that action's own undo would be allowed to. */
  async #standingOf(undoable: Undoable, action: Action): Promise<Writer['standing']> {
    const other = undoable.action;
    const isEarlier = other.order < action.order;
    if (isUndone(other.state)) return !isEarlier || (await this.#isSigned(other)) ? 'gone' : 'stuck';
    const isPlanned = other.state === 'executed' && this.#planned.has(other.id);
    if (other.state !== 'conflict' && !isPlanned) return other.undo ? 'stuck' : 'stands';
    if (!isEarlier || whyItStays(other, undoable, Date.now())) return isPlanned ? 'stands' : 'stuck';
    if ((await authorityFor(this.#setup, undoable)).kind !== 'granted') return 'stands';
    if (isPlanned) return 'planned';
    return (await this.#isSigned(other)) ? 'going' : 'stuck';
  }

  /** Its earlier values may be written, so they must be those of its signed entries. */
  async #isSigned({ id, runId, lastSeq, contract, observation }: Action): Promise<boolean> {
    const replay = (): Promise<Map<string, Signed>> => {
      const signed = this.#replay(runId);
      this.#signed.set(runId, signed);
      return signed;
    };
    let signed = (await (this.#signed.get(runId) ?? replay())).get(id);
    if (!signed?.state || !isMeantToGo(signed.state))
      signed = (signed?.lastSeq ?? 0) < lastSeq ? (await replay()).get(id) : signed;
    return (
      signed !== undefined &&
      isMeantToGo(signed.state) &&
      signed.contract.digest === contract.digest &&
      signed.observation?.digest === observation?.digest
    );
  }

  async #replay(runId: string): Promise<Map<string, Signed>> {
    const actions = new Map<string, Signed>();
    const { mark } = await replayRun({ fleet: this.#setup.fleet, runId }, ({ actionId, set }) => {
      if (!actionId || !set) return;
      const { state, lastSeq, contract, observation } = { ...actions.get(actionId), ...set } as Action;
      actions.set(actionId, { state, lastSeq, contract, observation });
    });
    return mark ? actions : new Map();
  }
}

const isMeantToGo = (state: State): boolean =>
  state === 'conflict' || state === 'reversing' || isUndone(state);

/** An earlier action matters if it ran beside this one, or if this one read a value that was meant to go. */
function matters(other: Action, action: Action): boolean {
  const span = spanOf(action);
  const wentLater = isUndone(other.state) && (other.undo?.finishedAt ?? 0) >= span.from;
  return other.state === 'conflict' || wentLater || overlap(spanOf(other), span);
}
