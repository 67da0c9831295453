import { ApiError, waitAfter } from '../api.ts';
import { messageOf } from './failure.ts';

const MOST_BYTES = 64 * 1024 * 1024;
/** What a record costs beside its content. */
const OVERHEAD_BYTES = 1024;
/** The waits between tries stop growing at about two seconds. */
const MOST_DOUBLINGS = 4;
/** About five minutes' worth. A record that Palinode keeps failing on must not hold up the rest for good. */
const MOST_SERVER_ERRORS = 150;

/** Sends one record, once. */
type Send = () => Promise<unknown>;

/** Those with records that have not had their last try, which they get as the process exits. */
const unfinished = new Set<Backlog>();
process.on('beforeExit', () => {
  for (const backlog of unfinished) backlog.flush();
});

/** What shadow mode has yet to tell Palinode, in the order that it happened. It keeps no process from exiting. */
export class Backlog {
  readonly #report: (error: Error) => void;
  readonly #records = new Set<{ send: Send; bytes: number; serverErrors: number }>();
  #bytes = 0;
  #failures = 0;
  #draining: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(report: (error: Error) => void) {
    this.#report = report;
  }

  get size(): number {
    return this.#records.size;
  }

  add(contentBytes: number, send: Send): void {
    const bytes = contentBytes + OVERHEAD_BYTES;
    if (this.#bytes + bytes > MOST_BYTES) {
      this.#giveUp(new Error(`${MOST_BYTES} bytes of records are waiting to be sent.`));
      return;
    }
    this.#records.add({ send, bytes, serverErrors: 0 });
    this.#bytes += bytes;
    unfinished.add(this);
    if (!this.#timer) this.drain();
  }

  /** For a record that needs no turn unless others are waiting. It is kept if it cannot be sent. */
  async send(contentBytes: number, send: Send): Promise<void> {
    if (this.size > 0) return this.add(contentBytes, send);
    await send().catch((error) => (isPassing(error) ? this.add(contentBytes, send) : this.#giveUp(error)));
  }

  /** Tries now. Resolves when all is sent, or when Palinode fails to answer. */
  drain(): Promise<void> {
    this.#draining ??= Promise.resolve().then(() => this.#sendAll());
    return this.#draining;
  }

  /** As `drain`, with a try that begins after this call, and a report of what is left. */
  async flush(): Promise<void> {
    await this.#draining;
    await this.drain();
    unfinished.delete(this);
    if (this.size === 0) return;
    this.#report(
      new Error(`Shadow mode has ${this.size} records unsent, which are lost if the process exits.`),
    );
  }

  async #sendAll(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const record of this.#records) {
      try {
        await record.send();
      } catch (error) {
        if (isPassing(error) && (error.status !== 500 || ++record.serverErrors < MOST_SERVER_ERRORS)) {
          this.#tryLater(error);
          break;
        }
        this.#giveUp(error);
      }
      this.#failures = 0;
      this.#records.delete(record);
      this.#bytes -= record.bytes;
    }
    if (this.size === 0) unfinished.delete(this);
    this.#draining = undefined;
  }

  #tryLater(cause: ApiError): void {
    if (this.#failures === 0) {
      this.#report(
        new Error(`Shadow mode could not record a call yet, and keeps trying: ${cause.message}`, { cause }),
      );
    }
    const wait = waitAfter(cause, Math.min(this.#failures++, MOST_DOUBLINGS));
    this.#timer = setTimeout(() => this.drain(), wait).unref();
  }

  #giveUp(cause: unknown): void {
    this.#report(notRecorded(cause));
  }
}

export function notRecorded(cause: unknown): Error {
  return new Error(`Shadow mode could not record a call: ${messageOf(cause)}`, { cause });
}

function isPassing(error: unknown): error is ApiError {
  return error instanceof ApiError && error.passing;
}
