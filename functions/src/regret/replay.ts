// A reversal that waits is woken many times. It keeps a signed copy of what it has verified, so that a wake
// reads only the entries written since. A copy that is missing or does not verify costs a whole replay, no more.
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import pLimit from 'p-limit';
import { sequenceId } from '../ledger/documents.ts';
import { type Mark, replayRun } from '../ledger/verify.ts';
import { document, type Ref, read, readAll } from '../platform/firestore.ts';
import { keyring, signBody } from '../platform/keyring.ts';
import { describeError, log } from '../platform/log.ts';
import { signatureFault } from '../platform/signatures.ts';
import type { Action } from '../protocol/action.ts';
import type { Entry, Signed } from '../protocol/entry.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { readPlan } from './store.ts';

export const RUNS_AT_ONCE = 8;
const MOST_PIECES = 32;
const MOST_BYTES = 64 * 1024 * 1024;
/** A copy is written once it would spare a wake this many entries, and one more for every ten actions. */
const WORTH_KEEPING = 20;

export interface Replay {
  /** As their verified entries tell them. */
  actions: Action[];
  /** How far each run was verified. */
  marks: Map<string, Mark>;
  /** Runs whose ledger does not verify, and why. None of their actions is included. */
  broken: Map<string, string>;
  /** How many entries were read for it. */
  entries: number;
}

interface Copy {
  marks: [string, Mark][];
  actions: Action[];
}

/** `reversals/{id}/plan/replay-{n}`: a piece of the compressed copy, with the signature of the whole. */
interface Piece extends Omit<Signed, 'body'> {
  pieces: number;
  bytes: Buffer;
}

export const newReplay = (): Replay => ({ actions: [], marks: new Map(), broken: new Map(), entries: 0 });

/** Returns whether the run is intact. */
export function noteVerdict(
  replay: Replay,
  runId: string,
  { mark, verification }: Awaited<ReturnType<typeof replayRun>>,
  from?: Mark,
): boolean {
  if (!mark) {
    replay.broken.set(runId, verification?.reason ?? 'The run is missing.');
    return false;
  }
  replay.marks.set(runId, mark);
  replay.entries += mark.seq - (from?.seq ?? 0);
  return true;
}

/** The actions of a plan that is already fixed. */
export async function replayPlan(fleet: string, reversal: Reversal): Promise<Replay> {
  const [planned, copy] = await Promise.all([readPlan(fleet, reversal), readCopy(fleet, reversal.id)]);
  const marks = new Map(copy?.marks);
  const kept = new Map(copy?.actions.map((action) => [action.id, action]));
  const replay = newReplay();
  await pLimit(RUNS_AT_ONCE).map(
    Map.groupBy(planned, ({ runId }) => runId),
    async ([runId, steps]) => {
      const from = steps.every(({ id }) => kept.has(id)) ? marks.get(runId) : undefined;
      const actions = new Map(steps.map(({ id }) => [id, from && kept.get(id)]));
      const take = ({ actionId = '', set }: Entry): void => {
        if (set && actions.has(actionId))
          actions.set(actionId, { ...actions.get(actionId), ...set } as Action);
      };
      if (!noteVerdict(replay, runId, await replayRun({ fleet, runId }, take, from), from)) return;
      for (const action of actions.values()) if (action?.runId === runId) replay.actions.push(action);
    },
  );
  return replay;
}

export async function keepReplay(
  fleet: string,
  id: string,
  { actions, marks, broken, entries }: Replay,
): Promise<void> {
  // A new copy would leave out the mark against which a run was found to be cut.
  if (broken.size > 0 || entries < WORTH_KEEPING + actions.length / 10) return;
  const copy: Copy = { marks: [...marks], actions };
  const { body, ...signed } = signBody(heading(fleet, id) + JSON.stringify(copy));
  const whole = await promisify(gzip)(body, { level: 1 });
  const size = LIMITS.storedBytes;
  const pieces = Math.ceil(whole.length / size);
  try {
    for (let n = 0; n < pieces; n++)
      await pieceRef(fleet, id, n).set({
        ...signed,
        pieces,
        bytes: whole.subarray(n * size, (n + 1) * size),
      });
  } catch (error) {
    log('WARNING', 'A replay was not kept', { reversalId: id, ...describeError(error) });
  }
}

async function readCopy(fleet: string, id: string): Promise<Copy | undefined> {
  const first = await read(pieceRef(fleet, id, 0));
  if (!first || !(first.pieces <= MOST_PIECES)) return undefined;
  const rest = await readAll(Array.from({ length: first.pieces - 1 }, (_, n) => pieceRef(fleet, id, n + 1)));
  const body = await unpack([first, ...rest]).catch(() => '');
  const start = heading(fleet, id);
  if (!body.startsWith(start) || signatureFault({ ...first, body }, keyring().publicKeys)) return undefined;
  return JSON.parse(body.slice(start.length));
}

/** Rejects where a piece is missing, altered, or of another copy. */
async function unpack(pieces: (Piece | undefined)[]): Promise<string> {
  const whole = Buffer.concat(pieces.map((piece) => piece?.bytes as Buffer));
  return (await promisify(gunzip)(whole, { maxOutputLength: MOST_BYTES })).toString();
}

/** The same key signs entries, checkpoints and erasures. None of those starts like this. */
const heading = (fleet: string, id: string): string => `replay:${fleet}:${id}:`;

function pieceRef(fleet: string, id: string, n: number): Ref<Piece> {
  return document(fleet, `reversals/${id}/plan`, `replay-${sequenceId(n)}`);
}
