// A reversal that waits is woken many times. It keeps a signed copy of what it has verified, so that a wake
// reads only the entries written since. A copy that is missing or does not verify costs a whole replay, no more.
import pLimit from 'p-limit';
import { sequenceId } from '../ledger/documents.ts';
import { type Mark, replayRun } from '../ledger/verify.ts';
import { randomId } from '../platform/digest.ts';
import { document, type Ref, read } from '../platform/firestore.ts';
import { keyring, signBody } from '../platform/keyring.ts';
import { describeError, log } from '../platform/log.ts';
import { signatureFault } from '../platform/signatures.ts';
import type { Action } from '../protocol/action.ts';
import type { Entry, Signed } from '../protocol/entry.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { readPlan } from './store.ts';

export const RUNS_AT_ONCE = 8;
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

type Kept = { runId: string; mark: Mark } | { action: Action };

/** `reversals/{id}/plan/replay-{n}` holds one, signed. A copy is written and read a piece at a time. */
interface Piece {
  /** Tells the pieces of one copy from those of another. */
  copy: string;
  last: boolean;
  items: Kept[];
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
  const marks = new Map(copy.flatMap((item) => ('mark' in item ? [[item.runId, item.mark]] : [])));
  const kept = new Map(copy.flatMap((item) => ('action' in item ? [[item.action.id, item.action]] : [])));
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
  const pieces = inPieces([
    ...Array.from(marks, ([runId, mark]) => ({ runId, mark })),
    ...actions.map((action) => ({ action })),
  ]);
  const copy = randomId();
  try {
    for (const [n, items] of pieces.entries()) {
      const piece: Piece = { copy, last: n === pieces.length - 1, items };
      await pieceRef(fleet, id, n).set(signBody(heading(fleet, id, n) + JSON.stringify(piece)));
    }
  } catch (error) {
    log('WARNING', 'A replay was not kept', { reversalId: id, ...describeError(error) });
  }
}

function inPieces(items: Kept[]): Kept[][] {
  const pieces: Kept[][] = [[]];
  let bytes = 0;
  for (const item of items) {
    const size = Buffer.byteLength(JSON.stringify(item)) + 1;
    bytes += size;
    if (bytes > LIMITS.storedBytes) {
      pieces.push([]);
      bytes = size;
    }
    pieces.at(-1)?.push(item);
  }
  return pieces;
}

/** Empty where a piece is missing, altered, or of another copy. */
async function readCopy(fleet: string, id: string): Promise<Kept[]> {
  const pieces: Piece[] = [];
  for (let n = 0; !pieces.at(-1)?.last; n++) {
    const stored = await read(pieceRef(fleet, id, n));
    const start = heading(fleet, id, n);
    if (!stored || signatureFault(stored, keyring().publicKeys) || !stored.body.startsWith(start)) return [];
    pieces.push(JSON.parse(stored.body.slice(start.length)));
  }
  return new Set(pieces.map(({ copy }) => copy)).size === 1 ? pieces.flatMap(({ items }) => items) : [];
}

/** The same key signs entries, checkpoints and erasures. None of those starts like this. */
const heading = (fleet: string, id: string, n: number): string => `replay:${fleet}:${id}:${n}:`;

function pieceRef(fleet: string, id: string, n: number): Ref<Signed> {
  return document(fleet, `reversals/${id}/plan`, `replay-${sequenceId(n)}`);
}
