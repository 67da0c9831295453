import { randomBytes } from 'node:crypto';
import { derivedId, laneOf, shardOf } from '../platform/digest.ts';
import type { Ref } from '../platform/firestore.ts';
import type { Measurement } from '../platform/telemetry.ts';
import type { PayloadRef } from '../protocol/action.ts';
import { type Entry, FORMAT_VERSION } from '../protocol/entry.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Run } from '../protocol/records.ts';
import { NO_ACTIONS, statusOf } from '../protocol/run-status.ts';
import { GENESIS, payloadDigest } from './chain.ts';
import { type RunKey, ref } from './documents.ts';
import { SMALL_BYTES } from './weight.ts';

/** Thrown by a draft that is asked for documents that were not read. They are read, and it starts again. */
export class Unread {
  readonly refs: Ref<unknown>[];

  constructor(refs: Ref<unknown>[]) {
    this.refs = refs;
  }
}

export interface Write {
  ref: Ref<unknown>;
  data: object;
  /** `guarded` fails if the document has changed since it was read; `create` if it exists. */
  mode: 'guarded' | 'create' | 'merge' | 'replace' | 'delete';
}

/** An entry's paths, hashes and signature, roughly. */
const ENTRY_BYTES = 1000;

export type NewEntry = Pick<Entry, 'kind' | 'by' | 'actionId' | 'set' | 'data' | 'payload'>;

/** One change to a run, staged in memory. Everything in it is committed together, or nothing is. */
export class Draft implements RunKey {
  readonly fleet: string;
  readonly runId: string;
  readonly now: number;
  /** The traceparent of the work that asked for this change. */
  readonly trace: string | undefined;
  /** Counted once it is committed. */
  readonly measurements: Measurement[] = [];
  /** Woken once it is committed. */
  readonly wakes: { path: string; at: number }[] = [];
  readonly writes: Write[] = [];
  readonly entries: Omit<Entry, 'prev'>[] = [];
  bytes = 0;
  readonly #runRef: Ref<Run>;
  readonly #known: ReadonlyMap<string, unknown>;
  readonly #staged = new Map<string, unknown>();

  constructor({ fleet, runId }: RunKey, now: number, known: ReadonlyMap<string, unknown>, trace?: string) {
    this.trace = trace;
    this.fleet = fleet;
    this.runId = runId;
    this.now = now;
    this.#known = known;
    this.#runRef = ref(fleet, 'runs', runId);
  }

  /** The run as this draft leaves it. One that does not exist yet has `seq` 0. */
  get run(): Run {
    return this.get(this.#runRef) ?? newRun(this.runId, this.now);
  }

  get<T>(document: Ref<T>): T | undefined {
    return this.getAll([document])[0];
  }

  /** A document that was not in `reads` costs another round trip, one for all that are asked at once. */
  getAll<T>(documents: readonly Ref<T>[]): (T | undefined)[] {
    const unread = documents.filter(({ path }) => !this.#staged.has(path) && !this.#known.has(path));
    if (unread.length > 0) throw new Unread(unread);
    return documents.map(({ path }) => (this.#staged.has(path) ? this.#staged : this.#known).get(path) as T);
  }

  /** Writes a document on condition that nobody else has since it was read. Fields cannot be removed. */
  put<T extends object>(document: Ref<T>, data: T): void {
    this.get(document);
    this.#stage({ ref: document, data, mode: 'guarded' });
  }

  /** Writes a document whose id is new, without reading first. */
  create<T extends object>(document: Ref<T>, data: T): void {
    this.#stage({ ref: document, data, mode: 'create' });
  }

  replace<T extends object>(document: Ref<T>, data: T): void {
    this.#stage({ ref: document, data, mode: 'replace' });
  }

  /** Writes some fields with no condition, as for a counter. Later reads in the same commit do not see it. */
  merge<T>(document: Ref<T>, data: { [K in keyof T]?: unknown }): void {
    this.writes.push({ ref: document, data, mode: 'merge' });
  }

  delete(document: Ref<unknown>): void {
    this.writes.push({ ref: document, data: {}, mode: 'delete' });
    this.#staged.set(document.path, undefined);
  }

  /** For new work only. What has already started may always be recorded to its end. */
  refuseIfFull(): void {
    if (this.run.seq < LIMITS.entriesPerRun) return;
    const message = `The run has reached the limit of ${LIMITS.entriesPerRun} entries. Start another.`;
    throw new PalinodeError('run_full', message);
  }

  changeRun(fields: Partial<Omit<Run, 'status'>>): void {
    const run = { ...this.run, ...fields };
    this.put(this.#runRef, { ...run, status: statusOf(run) });
  }

  /** Stores a payload for the entry that is appended next. */
  keep(content: unknown): PayloadRef {
    const stored = { json: JSON.stringify(content), salt: randomBytes(16).toString('base64url') };
    const bytes = Buffer.byteLength(stored.json);
    if (bytes > LIMITS.storedBytes) {
      throw new PalinodeError(
        'too_large',
        `A record of ${bytes} bytes is over the limit of ${LIMITS.storedBytes}.`,
      );
    }
    const id = payloadId(this.runId, this.run.seq + 1);
    this.bytes += bytes;
    this.create(ref(this.fleet, 'payloads', id), stored);
    return { id, digest: payloadDigest(stored), ...(bytes > SMALL_BYTES && { bytes }) };
  }

  /** Returns the entry's sequence number. */
  append(entry: NewEntry): number {
    const { fleet, runId, now, trace } = this;
    const seq = this.run.seq + 1;
    // What an entry sets is written twice: here, and in its action.
    this.bytes += ENTRY_BYTES + 2 * JSON.stringify(entry).length;
    this.entries.push({ ...entry, v: FORMAT_VERSION, fleet, runId, seq, at: now, trace });
    this.changeRun({ seq, updatedAt: now });
    return seq;
  }

  /** What later drafts of the same commit see. */
  get staged(): ReadonlyMap<string, unknown> {
    return this.#staged;
  }

  #stage(write: Write): void {
    this.writes.push(write);
    this.#staged.set(write.ref.path, write.data);
  }
}

export function payloadId(runId: string, seq: number): string {
  return derivedId('payload', runId, seq);
}

function newRun(id: string, now: number): Run {
  return {
    id,
    status: 'active',
    tally: NO_ACTIONS,
    seq: 0,
    hash: GENESIS,
    order: 0,
    agents: [],
    actionCount: 0,
    exposure: {},
    frozen: null,
    frozenParties: [],
    stopped: null,
    lease: null,
    fence: 0,
    reversalId: null,
    createdAt: now,
    updatedAt: now,
    shard: shardOf(id),
    lane: laneOf(id),
  };
}
