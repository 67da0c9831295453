import type { Context, Read } from '../../functions/src/protocol/gate.ts';
import { jsonBytes } from '../../functions/src/protocol/json.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { ApiError } from '../api.ts';
import type { Link } from './link.ts';

const BATCH = { reads: 1000, bytes: 0.8 * LIMITS.readsBytes };
const MOST_BYTES = 16 * BATCH.bytes;
const IDLE_MS = 30_000;

/** Runs that nobody ends still send their last reads: when they fall idle, or as the process exits. */
const waiting = new Set<Unsent>();
process.on('beforeExit', () => {
  for (const unsent of waiting) unsent.sendLater();
});

/** A run's task and reads, kept until Palinode has them. */
export class Unsent {
  readonly #link: Link;
  readonly #runId: string;
  #reads: { read: Read; bytes: number; n: number }[] = [];
  #bytes = 0;
  #task: { text: string; sent: boolean } | undefined;
  /** Gives what the request threw, if it did. */
  #sending: Promise<unknown> | undefined;
  #idle: NodeJS.Timeout | undefined;
  /** How many reads there have been. */
  count = 0;

  constructor(link: Link, runId: string) {
    this.#link = link;
    this.#runId = runId;
  }

  setTask(task: string | undefined): void {
    const text = task?.slice(0, LIMITS.keptBytes);
    if (text && text !== this.#task?.text) this.#task = { text, sent: false };
  }

  add(read: Read): void {
    const bytes = jsonBytes(read);
    this.#reads.push({ read, bytes, n: ++this.count });
    this.#bytes += bytes;
    if (this.#bytes > MOST_BYTES) {
      const dropped = this.#forget(this.#batch(Infinity).at(-1)?.n ?? 0);
      this.#link.report(
        new Error(`${dropped} reads of run ${this.#runId} could not be sent, and were dropped.`),
      );
    }
    waiting.add(this);
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => this.sendLater(), IDLE_MS).unref();
    const filling = this.#reads.length >= BATCH.reads / 2 || this.#bytes >= BATCH.bytes / 2;
    if (filling && !this.#sending) this.sendLater();
  }

  /**
   * Makes a request that takes along what is unsent, up to the read numbered `upTo`. Requests that
   * start meanwhile wait for it, so that no action is judged before what led to it. If it finds Palinode
   * out of reach they fail with it, and do not each wait out a timeout in turn.
   */
  async carry<R>(
    request: (context: Context | undefined) => Promise<R>,
    { upTo = this.count, recorded = () => true }: { upTo?: number; recorded?: (reply: R) => boolean } = {},
  ): Promise<R> {
    for (;;) {
      while (this.#sending) {
        const fault = await this.#sending;
        if (fault instanceof ApiError && (fault.status === 0 || fault.status > 500)) throw fault;
      }
      const batch = this.#batch(upTo);
      const task = this.#task?.sent ? undefined : this.#task;
      if (batch.length === 0 && !task) return request(undefined);
      const context = { task: task?.text, reads: batch.map(({ read }) => read) };
      const sent = (): void => {
        if (task) task.sent = true;
        this.#forget(batch.at(-1)?.n ?? 0);
      };
      if ((this.#reads[batch.length]?.n ?? Infinity) <= upTo) {
        await this.#alone(this.#post(context).then(sent));
        continue;
      }
      return this.#alone(
        request(context).then((reply) => {
          if (recorded(reply)) sent();
          return reply;
        }),
      );
    }
  }

  get isEmpty(): boolean {
    return this.#reads.length === 0;
  }

  /** Sends reads that no action followed. After a passing fault, which it throws, they are kept for the next request. */
  async send(upTo = this.count): Promise<void> {
    if (upTo === this.count) {
      waiting.delete(this);
      clearTimeout(this.#idle);
    }
    if (this.isEmpty) return;
    try {
      await this.carry(async (context) => context && this.#post(context), { upTo });
    } catch (error) {
      if (!(error instanceof ApiError && error.passing)) this.#forget(upTo);
      throw error;
    }
  }

  sendLater(): void {
    this.#link.later(this.send());
  }

  #alone<R>(request: Promise<R>): Promise<R> {
    const done = (fault?: unknown): unknown => {
      this.#sending = undefined;
      return fault;
    };
    this.#sending = request.then(() => done(), done);
    return request;
  }

  #post(input: Context): Promise<unknown> {
    return this.#link.api.call('addContext', { id: this.#runId, input });
  }

  #batch(upTo: number): { read: Read; n: number }[] {
    let total = 0;
    return this.#reads.slice(0, BATCH.reads).filter(({ bytes, n }) => {
      total += bytes;
      return n <= upTo && total <= BATCH.bytes;
    });
  }

  #forget(upTo: number): number {
    const had = this.#reads.length;
    this.#reads = this.#reads.filter(({ n }) => n > upTo);
    this.#bytes = this.#reads.reduce((sum, { bytes }) => sum + bytes, 0);
    return had - this.#reads.length;
  }
}
