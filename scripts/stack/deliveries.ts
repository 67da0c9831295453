import { request } from 'node:http';
import { TICKS } from '../../functions/src/ledger/timers.ts';
import type { Instance } from './instance.ts';
import { waitFor } from './wait.ts';

/** One trigger, task or message on its way to a function. */
export interface Delivery {
  kind: 'trigger' | 'task' | 'message';
  /** The function that it wakes. */
  function: string;
  /** The document that changed, or that the task names; else empty. */
  path: string;
  /** The fleet that `path` lies in. */
  fleet?: string;
  headers: Record<string, string>;
  body: Buffer;
  maxAttempts: number;
}

type Destination = Pick<Instance, 'url'>;

/** What becomes of a delivery. Nothing (`undefined`) leaves it to the next rule, or sends it as usual. */
export type Fate = 'drop' | 'hold' | 'duplicate' | { delayMs?: number; to?: Destination } | undefined | false;
export type Rule = (delivery: Delivery) => Fate;

// Shorter than Google's, so that a retry is seen within a test.
const FIRST_BACKOFF_MS = 100;
const LONGEST_BACKOFF_MS = 5000;

/** Carries deliveries to the instances in turn, retries those that fail, and lets a test interfere. */
export class Deliveries {
  /** Everything that arrived, whatever its fate. */
  readonly seen: Delivery[] = [];
  readonly held: Delivery[] = [];
  readonly dropped: Delivery[] = [];
  /** Each attempt that has ended; status 0 means no reply. */
  readonly finished: { delivery: Delivery; status: number }[] = [];
  readonly #rules = new Set<Rule>();
  readonly #timers = new Set<NodeJS.Timeout>();
  readonly #instances: () => Instance[];
  #inFlight = 0;
  #turn = 0;
  #closed = false;

  constructor(instances: () => Instance[]) {
    this.#instances = instances;
  }

  /** Applies `rule` to every delivery from now on. Returns the function that lifts it. */
  interfere(rule: Rule): () => void {
    this.#rules.add(rule);
    return () => void this.#rules.delete(rule);
  }

  /** Lifts every rule and forgets what was held. */
  reset(): void {
    this.#rules.clear();
    this.held.length = 0;
  }

  /** Sends what is held, one at a time, each after the one before has been handled. */
  async release({ reverse = false, times = 1 } = {}): Promise<void> {
    const held = this.held.splice(0);
    for (const delivery of reverse ? held.reverse() : held) {
      for (let sent = 0; sent < times; sent++) await this.send(delivery);
    }
  }

  /** Waits until nothing is being delivered. A task that is not yet due does not count. */
  async idle(): Promise<void> {
    // Firestore sends a trigger just after its commit, so one quiet look is not enough.
    let quietLooks = 0;
    let seen = 0;
    const isQuiet = () => {
      // Ticks can come every second for minutes. One that finds work sets a task, which does count.
      const isNews = this.seen.slice(seen).some(({ path }) => path.split('/')[2] !== TICKS);
      quietLooks = this.#inFlight === 0 && !isNews ? quietLooks + 1 : 0;
      seen = this.seen.length;
      return quietLooks >= 6;
    };
    await waitFor(isQuiet, { what: 'deliveries to end' });
  }

  /** Takes a delivery from Firestore, the task queue or Pub/Sub. */
  accept(arrival: Omit<Delivery, 'fleet'>, delayMs = 0): void {
    if (delayMs > 0) {
      this.#after(delayMs, () => this.accept(arrival));
      return;
    }
    const delivery = { ...arrival, fleet: /^fleets\/([^/]+)/.exec(arrival.path)?.[1] };
    this.seen.push(delivery);
    const fate = [...this.#rules].map((rule) => rule(delivery)).find(Boolean) || {};
    if (fate === 'drop') this.dropped.push(delivery);
    else if (fate === 'hold') this.held.push(delivery);
    else if (fate === 'duplicate') void Promise.all([this.send(delivery), this.send(delivery)]);
    else if (fate.delayMs) this.#after(fate.delayMs, () => this.send(delivery, fate.to));
    else void this.send(delivery, fate.to);
  }

  /** Sends it now, past the rules, and returns the first attempt's status. */
  async send(delivery: Delivery, to?: Destination, attempt = 1): Promise<number> {
    if (this.#closed) return 0;
    const running = this.#instances().filter(({ state }) => state === 'running');
    const instance = to ?? running[this.#turn++ % running.length];
    this.#inFlight++;
    const status = instance ? await post(instance, delivery, attempt) : 0;
    this.#inFlight--;
    this.finished.push({ delivery, status });
    if ((status < 200 || status > 299) && attempt < delivery.maxAttempts) {
      const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** (attempt - 1), LONGEST_BACKOFF_MS);
      this.#after(backoff, () => this.send(delivery, undefined, attempt + 1));
    }
    return status;
  }

  close(): void {
    this.#closed = true;
    for (const timer of this.#timers) clearTimeout(timer);
  }

  #after(delayMs: number, act: () => unknown): void {
    // A longer delay overflows setTimeout, which then fires at once; no stack lives that long.
    if (this.#closed || delayMs >= 2 ** 31) return;
    const timer = setTimeout(() => {
      this.#timers.delete(timer);
      act();
    }, delayMs);
    this.#timers.add(timer);
  }
}

function post(instance: Destination, delivery: Delivery, attempt: number): Promise<number> {
  const retries = delivery.kind === 'task' ? { 'x-cloudtasks-taskretrycount': `${attempt - 1}` } : {};
  const options = { method: 'POST', headers: { ...delivery.headers, ...retries } };
  return new Promise((resolve) => {
    request(`${instance.url}/${delivery.function}`, options, (reply) =>
      resolve(reply.resume().statusCode ?? 0),
    )
      .on('error', () => resolve(0))
      .end(delivery.body);
  });
}
