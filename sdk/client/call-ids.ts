import type { Json } from '../../functions/src/protocol/json.ts';
import { digestOf, labelFor } from './plain.ts';

/** Where in its conversation a model made a call. Some models give the same ids in every turn. */
export interface Turn {
  /** The same object for the calls of one turn, and another when the turn is replayed. */
  owner: object;
  /** The same when the turn is replayed, in any process, and different for other turns. */
  mark: Json;
  /** An earlier turn of the conversation had a call with this id. */
  reused: boolean;
}

/** The ids under which one run's calls go to Palinode. `what` is a digest of a call's tool and arguments. */
export class CallIds {
  /** For each id of the model's, the call that goes under it unchanged. */
  readonly #holders = new Map<string, string>();
  readonly #made = new WeakMap<object, Map<string, number>>();
  /** The ids of pending calls, by `what`; and later ids that took one of them over. */
  readonly #pending = new Map<string, string>();
  readonly #resumed = new Map<string, string>();

  /**
   * The ids to try for a model's call: its own, unless another call is known to have that, and then one that
   * only a replay of this call gets.
   */
  candidates(callId: string, what: string, { owner, mark, reused }: Turn): string[] {
    const made = this.#made.get(owner) ?? new Map<string, number>();
    const key = digestOf(callId, what, mark);
    const nth = made.get(key) ?? 0;
    this.#made.set(owner, made.set(key, nth + 1));
    const own = labelFor(`${callId}~${digestOf(key, nth).slice(0, 12)}`);
    if (reused || (this.#holders.get(callId) ?? own) !== own) return [own];
    this.#holders.set(callId, own);
    return [callId, own];
  }

  /**
   * A model cannot repeat a call's id. So a call with the tool and arguments of one that was handed back
   * as pending takes that one's id, and with it the approval.
   */
  resume(id: string, what: string): string {
    const key = `${what} ${id}`;
    const earlier = this.#resumed.get(key) ?? this.#pending.get(what);
    if (earlier === undefined) return id;
    if (this.#pending.get(what) === earlier) this.#pending.delete(what);
    this.#resumed.set(key, earlier);
    return earlier;
  }

  leavePending(id: string, what: string): void {
    this.#pending.set(what, id);
  }
}
