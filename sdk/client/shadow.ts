import pLimit from 'p-limit';
import { ApiError } from '../api.ts';
import type { Backlog } from './backlog.ts';
import type { RegistryCache } from './registry.ts';

const BRIEF_MS = 2000;
/** A failure that comes sooner, such as a refused connection, costs too little to stop asking for. */
const AT_ONCE_MS = 250;
/** A burst waits its turn here, where a call that gives up leaves no request behind. */
const MOST_ASKING = 32;
/** With more records than this unsent, a call does not wait for them to go. */
const SHORT_BACKLOG = 20;

/** Whether one client is in shadow mode, and how long it then waits for Palinode. */
export class Shadow {
  readonly backlog: Backlog;
  readonly #registry: RegistryCache;
  readonly #assumed: boolean;
  readonly #inTurn = pLimit(MOST_ASKING);
  #silent = false;

  /** `assumed` holds until the registry has been read. */
  constructor(registry: RegistryCache, backlog: Backlog, assumed: boolean) {
    this.backlog = backlog;
    this.#registry = registry;
    this.#assumed = assumed;
  }

  /** A call may run without an answer: the last that Palinode said was shadow mode, and no pause. */
  get applies(): boolean {
    const { last, doubted } = this.#registry;
    return !doubted && (last ? last.shadow && !last.paused : this.#assumed);
  }

  /** Palinode has answered some request, so it is worth waiting for again. */
  heard(): void {
    this.#silent = false;
  }

  /** Gives nothing where no answer comes in time. Throws an answer that is an error, unless that may pass. */
  async briefly<R>(request: (signal: AbortSignal) => Promise<R>): Promise<R | undefined> {
    if (this.#silent) return undefined;
    const began = Date.now();
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), BRIEF_MS);
    try {
      return await new Promise<R>((resolve, reject) => {
        late.signal.addEventListener('abort', reject);
        request(late.signal).then(resolve, reject);
      });
    } catch (error) {
      if (!late.signal.aborted && !(error instanceof ApiError && error.passing)) throw error;
      this.#silent = Date.now() - began > AT_ONCE_MS;
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Reads the registry, if that can be done briefly. */
  async refresh(): Promise<void> {
    // A wrong key is reported by the call that meets it.
    await this.briefly(() => this.#registry.load({ retries: 0 })).catch(() => undefined);
  }

  /**
   * Asks about a call, briefly. It may not overtake the records of earlier calls, so while those are unsent
   * it is the registry that tells of a pause or a change of mode.
   */
  ask<R>(request: (signal: AbortSignal) => Promise<R>): Promise<R | undefined> {
    const { backlog } = this;
    return this.briefly((signal) =>
      this.#inTurn(async () => {
        signal.throwIfAborted();
        if (backlog.size > 0) {
          await this.#registry.load({ retries: 0 });
          if (backlog.size <= SHORT_BACKLOG) await backlog.drain();
          signal.throwIfAborted();
        }
        return backlog.size > 0 ? undefined : request(signal);
      }),
    );
  }
}
