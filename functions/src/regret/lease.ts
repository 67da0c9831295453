import pLimit from 'p-limit';
import { type Change, change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import { chunks, firestore, isContention, snapshots } from '../platform/firestore.ts';
import type { Run } from '../protocol/records.ts';
import { statusOf } from '../protocol/run-status.ts';

/** Someone else has the run now. Whoever meets this stops, and writes nothing more. */
export class LeaseLost extends Error {
  override readonly name = 'LeaseLost';
}

const RUNS_AT_ONCE = 200;
const WRITES_AT_ONCE = 32;
const MOST_TRIES = 20;

/** Regret's hold on some runs. Each taking raises a run's fencing number, and every write checks it. */
export class Lease {
  readonly #fleet: string;
  readonly #reversalId: string;
  readonly #length: number;
  readonly #fences = new Map<string, number>();

  constructor(fleet: string, reversalId: string, lengthMs: number) {
    this.#fleet = fleet;
    this.#reversalId = reversalId;
    this.#length = lengthMs;
  }

  /** Takes all of these runs or none, so overlapping scopes never wait on each other in a ring. */
  async take(runIds: readonly string[]): Promise<boolean> {
    for (const some of chunks(runIds.toSorted(), RUNS_AT_ONCE)) {
      const taken = await this.#takeSome(some);
      if (!taken) {
        await this.release();
        return false;
      }
      for (const { id, fence } of taken) this.#fences.set(id, fence);
    }
    return true;
  }

  /**
   * The transaction only writes, on condition that the runs are as they were read. One that read them too
   * would lock them, and a worker that died just then would keep everyone out until the lock timed out.
   */
  async #takeSome(runIds: string[]): Promise<Pick<Run, 'id' | 'fence'>[] | undefined> {
    const reversalId = this.#reversalId;
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const found = await snapshots(runIds.map((id) => ref(this.#fleet, 'runs', id)));
      const now = Date.now();
      const runs = found
        .filter(({ exists }) => exists)
        .map((snapshot) => ({ snapshot, ...(snapshot.data() as Run) }));
      if (runs.some(({ lease }) => lease && lease.until > now && lease.reversalId !== reversalId)) break;
      const lease = { reversalId, until: now + this.#length };
      try {
        return await firestore().runTransaction(
          async (transaction) =>
            runs.map(({ snapshot, ...run }) => {
              const { id, fence } = run;
              transaction.update(
                snapshot.ref,
                { lease, reversalId, status: statusOf({ ...run, lease }), fence: fence + 1 },
                { lastUpdateTime: snapshot.updateTime },
              );
              return { id, fence: fence + 1 };
            }),
          { maxAttempts: 1 },
        );
      } catch (error) {
        if (!isContention(error)) throw error;
      }
    }
    return undefined;
  }

  /** A change to a leased run, refused if the lease has passed to someone else. */
  write<T>(runId: string, { apply, ...rest }: Change<T>): Promise<T> {
    return change(
      { fleet: this.#fleet, runId },
      {
        ...rest,
        apply: (draft) => {
          if (draft.run.fence !== this.#fences.get(runId)) throw new LeaseLost();
          return apply(draft);
        },
      },
    );
  }

  async renew(): Promise<void> {
    await pLimit(WRITES_AT_ONCE).map(this.#fences.keys(), (runId) =>
      this.write(runId, {
        apply: (draft) =>
          draft.run.lease &&
          draft.changeRun({ lease: { reversalId: this.#reversalId, until: draft.now + this.#length } }),
      }),
    );
  }

  /** `last` is written together with each release. */
  async release(last?: Change<void>['apply']): Promise<void> {
    await pLimit(WRITES_AT_ONCE).map(this.#fences.keys(), (runId) =>
      this.write(runId, {
        apply(draft) {
          draft.changeRun({ lease: null });
          last?.(draft);
        },
      }).catch((error) => (error instanceof LeaseLost ? undefined : Promise.reject(error))),
    );
    this.#fences.clear();
  }
}
