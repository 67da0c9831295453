import { createHash } from 'node:crypto';
import { ChainCheck, copyFault, GENESIS } from '../../../functions/src/ledger/chain.ts';
import { type PublicKeys, signatureFault } from '../../../functions/src/platform/signatures.ts';
import {
  type Checkpoint,
  type ExportLine,
  FORMAT_VERSION,
  type Head,
  type Signed,
} from '../../../functions/src/protocol/entry.ts';
import { CliError } from '../exit.ts';
import type { NumberedLine } from './lines.ts';

export interface Fault {
  runId?: string;
  brokenAt?: number;
  reason: string;
}

export interface ExportVerdict {
  intact: boolean;
  fleet: string;
  runs: number;
  entries: number;
  checkpoints: number;
  /** Entries whose secrets are withheld. */
  masked: number;
  /** The first hundred. */
  faults: Fault[];
}

/** The body of the signed last line. */
interface End {
  fleet: string;
  runId?: string;
  payloads: boolean;
  checkpoints: number;
  entries: number;
  heads: string;
}

type EntryLine = Extract<ExportLine, { type: 'entry' }>;
const FAULTS_KEPT = 100;

/** Needs only the public keys. It remembers the checkpoints' heads, and never the entries. */
export async function verifyExport(
  lines: AsyncIterable<NumberedLine>,
  keys: PublicKeys,
  onEntry: (entries: number) => void = () => {},
): Promise<ExportVerdict> {
  let check: ExportCheck | undefined;
  for await (const { number, line } of lines) {
    if (check) check.add(number, line);
    else check = new ExportCheck(fleetOf(line), keys);
    onEntry(check.entries);
  }
  if (!check) throw new CliError('input', 'The export is empty.');
  return check.finish();
}

function fleetOf(header: ExportLine | undefined): string {
  if (header?.type !== 'header') {
    throw new CliError('input', 'This is not an export in JSON lines: it does not begin with a header.');
  }
  if (header.v > FORMAT_VERSION) {
    throw new CliError('input', `The export has format version ${header.v}. Update palinode to read it.`);
  }
  return header.fleet;
}

class ExportCheck {
  entries = 0;
  readonly #fleet: string;
  readonly #keys: PublicKeys;
  readonly #faults: Fault[] = [];
  /** Of runs that have not come yet. */
  readonly #anchors = new Map<string, Head[]>();
  readonly #heads = createHash('sha256');
  #runs = 0;
  #checkpoints = 0;
  #masked = 0;
  #lastCheckpoint = GENESIS;
  #run: { runId: string; chain: ChainCheck; hash: string } | undefined;
  /** Only the signed end says whether payloads were left out on purpose. */
  #firstWithoutPayload: Fault | undefined;
  #end: Signed | undefined;

  constructor(fleet: string, keys: PublicKeys) {
    this.#fleet = fleet;
    this.#keys = keys;
  }

  add(number: number, line: ExportLine | undefined): void {
    if (!line) this.#fail({ reason: `Line ${number} cannot be read.` });
    else if (this.#end || line.type === 'header' || (line.type === 'checkpoint' && this.#run)) {
      this.#fail({ reason: `Line ${number} is out of place.` });
    } else if (line.type === 'checkpoint') this.#addCheckpoint(line);
    else if (line.type === 'entry') this.#addEntry(line);
    else this.#end = line;
  }

  finish(): ExportVerdict {
    this.#finishRun();
    const end = this.#checkEnd();
    if (end?.payloads && this.#firstWithoutPayload) this.#fail(this.#firstWithoutPayload);
    for (const [runId, anchors] of end ? this.#anchors : []) {
      if (end?.runId === undefined || end.runId === runId) this.#judge(runId, this.#chain(runId, anchors));
    }
    return {
      intact: this.#faults.length === 0,
      fleet: this.#fleet,
      runs: this.#runs,
      entries: this.entries,
      checkpoints: this.#checkpoints,
      masked: this.#masked,
      faults: this.#faults,
    };
  }

  #addCheckpoint(signed: Signed): void {
    const n = ++this.#checkpoints;
    const prev = this.#lastCheckpoint;
    this.#lastCheckpoint = signed.hash;
    const fault = copyFault(signed, this.#keys);
    if (fault) {
      this.#fail({ reason: `Checkpoint ${n} ${fault}.` });
      return;
    }
    const checkpoint: Checkpoint = JSON.parse(signed.body);
    if (checkpoint.fleet !== this.#fleet || checkpoint.prev !== prev || !checkpoint.heads) {
      this.#fail({ reason: `Checkpoint ${n} does not follow from the one before.` });
    }
    for (const head of checkpoint.heads ?? []) {
      const anchors = this.#anchors.get(head.runId) ?? [];
      anchors.push(head);
      this.#anchors.set(head.runId, anchors);
    }
  }

  #addEntry(line: EntryLine): void {
    const { runId, hash } = line;
    if (this.#run?.runId !== runId) {
      this.#finishRun();
      this.#run = { runId, hash, chain: this.#chain(runId, this.#anchors.get(runId) ?? []) };
      this.#anchors.delete(runId);
    }
    this.entries++;
    this.#run.hash = hash;
    const entry = this.#run.chain.addCopy(line);
    if (line.masked) this.#masked++;
    if (entry && line.payload && !entry.payload) {
      this.#run.chain.fail(entry.seq, `Entry ${entry.seq} has been given a payload that it never had.`);
    }
    if (!entry?.payload) return;
    if (!line.payload) {
      const reason = `The payload of entry ${entry.seq} is missing.`;
      this.#firstWithoutPayload ??= { runId, brokenAt: entry.seq, reason };
    } else if (!line.masked) this.#run.chain.addPayload(entry, line.payload);
  }

  #finishRun(): void {
    if (!this.#run) return;
    this.#runs++;
    this.#heads.update(this.#run.hash);
    this.#judge(this.#run.runId, this.#run.chain);
  }

  /** Returns the end if it can be trusted. */
  #checkEnd(): End | undefined {
    if (!this.#end)
      return this.#fail({ reason: 'The export is cut short: its signed last line is missing.' });
    const fault = signatureFault(this.#end, this.#keys);
    if (fault) return this.#fail({ reason: `The last line ${fault}.` });
    const end: End = JSON.parse(this.#end.body);
    const whole =
      end.fleet === this.#fleet &&
      end.checkpoints === this.#checkpoints &&
      end.entries === this.entries &&
      end.heads === this.#heads.digest('hex');
    if (!whole)
      this.#fail({ reason: 'Lines have been added, removed or moved since the export was signed.' });
    return end;
  }

  #chain(runId: string, anchors: Head[]): ChainCheck {
    return new ChainCheck({ fleet: this.#fleet, runId }, this.#keys, anchors);
  }

  #judge(runId: string, chain: ChainCheck): void {
    const { intact, brokenAt, reason } = chain.finish();
    if (!intact) this.#fail({ runId, brokenAt, reason });
  }

  #fail(fault: Fault): undefined {
    if (this.#faults.length < FAULTS_KEPT) this.#faults.push(fault);
    return undefined;
  }
}
