import { canonical, sha256 } from '../platform/digest.ts';
import { type PublicKeys, signatureFault } from '../platform/signatures.ts';
import type { PayloadRef } from '../protocol/action.ts';
import type { Entry, Head, Signed, StoredEntry, StoredPayload, Verification } from '../protocol/entry.ts';

export const GENESIS = '0'.repeat(64);

export function payloadDigest({ salt, json }: { salt: string; json: string }): string {
  return sha256(`${salt}:${json}`);
}

/** What the signature of a tombstone covers. */
export function erasureStatement({ digest }: PayloadRef): string {
  return `erased:${digest}`;
}

/** A line of an export that may be a masked copy. */
type Copy = Signed & { payload?: StoredPayload; masked?: Pick<Signed, 'sig' | 'keyId'> };

/** What the signature of a masked copy covers: which record it stands for, and all that it shows. */
export function maskingStatement({ hash, sig, keyId, body, payload }: Copy): string {
  return `masked:${sha256(canonical([hash, sig, keyId, body, payload ?? null]))}`;
}

/** As `signatureFault`, for a line of an export. */
export function copyFault(copy: Copy, keys: PublicKeys): string | undefined {
  if (!copy.masked) return signatureFault(copy, keys);
  const body = maskingStatement(copy);
  const fault = signatureFault({ ...copy.masked, body, hash: sha256(body) }, keys);
  return fault && `is a masked copy that ${fault}`;
}

export function payloadFault(
  ref: PayloadRef,
  stored: StoredPayload | undefined,
  keys: PublicKeys,
): string | undefined {
  if (!stored) return 'is missing';
  if (!('erased' in stored)) return payloadDigest(stored) === ref.digest ? undefined : 'has been altered';
  // A tombstone's signature vouches for no content.
  if ('json' in stored) return 'has been altered';
  const body = erasureStatement(ref);
  return signatureFault({ ...stored, body, hash: sha256(body) }, keys) && 'was erased by someone else';
}

/** A tombstone's statement is signed by the same key, and is not JSON. */
function entryIn({ body }: StoredEntry): Entry {
  return JSON.parse(body.startsWith('{') ? body : '{}');
}

/** From the end backwards, so that no body is parsed before it is known to be genuine. */
function isVouchedFor(page: readonly (StoredEntry | undefined)[], keys: PublicKeys): boolean {
  const last = page.at(-1);
  if (!last || signatureFault(last, keys)) return false;
  let wanted = last.hash;
  return page.toReversed().every((stored) => {
    if (stored?.hash !== wanted || typeof stored.body !== 'string' || sha256(stored.body) !== wanted)
      return false;
    wanted = entryIn(stored).prev;
    return true;
  });
}

/** Checks one run's entries as they stream past, in flat memory. It needs only public keys. */
export class ChainCheck {
  readonly #fleet: string;
  readonly #runId: string;
  readonly #keys: PublicKeys;
  readonly #anchors: Head[];
  #length: number;
  #hash: string;
  #broken: { brokenAt: number; reason: string } | undefined;

  /** `anchors` are this run's heads in checkpoints whose signatures have been checked. `from` is where an earlier check ended. */
  constructor(
    run: { fleet: string; runId: string },
    keys: PublicKeys,
    anchors: Head[],
    from: Pick<Head, 'seq' | 'hash'> = { seq: 0, hash: GENESIS },
  ) {
    this.#length = from.seq;
    this.#hash = from.hash;
    this.#fleet = run.fleet;
    this.#runId = run.runId;
    this.#keys = keys;
    this.#anchors = anchors;
  }

  get broken(): boolean {
    return this.#broken !== undefined;
  }

  /** Takes the next entry, and returns it if it can be trusted. */
  add(stored: StoredEntry | undefined): Entry | undefined {
    return this.#add(stored, false);
  }

  /** As `add`, for a line of an export. Nothing that is stored is ever taken as a masked copy. */
  addCopy(copy: StoredEntry & Copy): Entry | undefined {
    if (this.#broken) return undefined;
    const fault = copyFault(copy, this.#keys);
    const seq = this.#length + 1;
    return fault ? this.fail(seq, `Entry ${seq} ${fault}.`) : this.#add(copy, true);
  }

  /**
   * Takes the next entries, and returns those that can be trusted. The last one's signature covers the
   * hash of the one before, and so on back. Only where that fails is each signature checked.
   */
  addLinked(page: readonly (StoredEntry | undefined)[]): Entry[] {
    const vouched = isVouchedFor(page, this.#keys);
    return page.flatMap((stored) => this.#add(stored, vouched) ?? []);
  }

  #add(stored: StoredEntry | undefined, vouched: boolean): Entry | undefined {
    if (this.#broken) return undefined;
    const seq = this.#length + 1;
    if (!stored) return this.fail(seq, `Entry ${seq} is missing.`);
    const fault = !vouched && signatureFault(stored, this.#keys);
    if (fault) return this.fail(seq, `Entry ${seq} ${fault}.`);
    const entry = entryIn(stored);
    if (entry.fleet !== this.#fleet || entry.runId !== this.#runId || entry.seq !== seq) {
      return this.fail(seq, `Entry ${seq} is missing, and another stands in its place.`);
    }
    if (
      entry.prev !== this.#hash ||
      stored.prev !== entry.prev ||
      stored.seq !== seq ||
      stored.v !== entry.v
    ) {
      return this.fail(seq, `Entry ${seq} does not follow from the one before.`);
    }
    if (this.#anchors.some((anchor) => anchor.seq === seq && anchor.hash !== stored.hash)) {
      return this.fail(seq, `Entry ${seq} is not the one that a checkpoint recorded.`);
    }
    this.#length = seq;
    this.#hash = stored.hash;
    return entry;
  }

  addPayload({ seq, payload }: Entry, stored: StoredPayload | undefined): void {
    const fault = payload && payloadFault(payload, stored, this.#keys);
    if (fault) this.fail(seq, `The payload of entry ${seq} ${fault}.`);
  }

  /** Keeps the earliest fault. */
  fail(brokenAt: number, reason: string): undefined {
    if (!this.#broken || brokenAt < this.#broken.brokenAt) this.#broken = { brokenAt, reason };
    return undefined;
  }

  /** `head` is where the run says that its chain ends. */
  finish(head?: Pick<Head, 'seq' | 'hash'>): Verification {
    const length = this.#length;
    const anchoredThrough = this.#anchors.reduce((last, { seq }) => Math.max(last, seq), 0);
    if (anchoredThrough > length) {
      const what = length === 0 ? 'The run has been deleted' : `The chain has been cut after entry ${length}`;
      this.fail(length + 1, `${what}: a checkpoint recorded ${anchoredThrough} entries.`);
    }
    if (head && (head.seq !== length || head.hash !== this.#hash)) {
      this.fail(length + 1, "The run's head is not the end of its chain.");
    }
    if (this.#broken) return { intact: false, length: head?.seq ?? length, anchoredThrough, ...this.#broken };
    return {
      intact: true,
      length,
      anchoredThrough,
      reason: 'Every entry is signed and follows from the last.',
    };
  }
}
