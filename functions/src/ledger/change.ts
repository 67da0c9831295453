import { setTimeout as sleep } from 'node:timers/promises';
import type { DocumentSnapshot } from '@google-cloud/firestore';
import { isAlreadyThere, isContention, type Ref, snapshotsSoon } from '../platform/firestore.ts';
import { measure, traceparent } from '../platform/telemetry.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { SECOND } from '../protocol/limits.ts';
import type { Run, Tally } from '../protocol/records.ts';
import { commit, type Seen } from './commit.ts';
import { type RunKey, ref } from './documents.ts';
import { Draft, Unread } from './draft.ts';
import { countActions } from './tally.ts';
import { wakeAfter } from './timers.ts';

export interface Change<T> {
  /** Read together with the run, in one round trip. */
  reads?: readonly Ref<unknown>[];
  /** It seldom touches the run itself, which is then read only if it does. */
  besideRun?: boolean;
  /** Documents that were read a moment ago. They may stand in for the first reading, so only a write guards them. */
  readEarlier?: readonly DocumentSnapshot[];
  now?: number;
  /** Runs again after every conflict, so it must do nothing but fill the draft. A throw discards it. */
  apply(draft: Draft): T;
}

interface Waiting extends Change<unknown> {
  reads: Ref<unknown>[];
  trace: string | undefined;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

const MOST_CHANGES = 250;
/** The emulator refuses a commit of 4 MB, and the client then sends it again for minutes. */
const MOST_BYTES = 3 * 1024 * 1024;
/** The emulator can refuse a write for a commit that reads do not show yet. This many tries take about a second. */
const MOST_UNMOVED = 12;
const GIVE_UP_AFTER = 20 * SECOND;

const queues = new Map<string, Waiting[]>();

/**
 * Appends without a lock: one read, a pure decision, one batch under preconditions, and on a conflict
 * the same again. Changes to one run that arrive while a commit is under way share the next.
 *
 * A commit whose reply is lost is also tried again, so `apply` may meet its own earlier work.
 */
export function change<T>(run: RunKey, wanted: Change<T>): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    const waiting: Waiting = {
      ...wanted,
      reads: [...(wanted.reads ?? [])],
      trace: traceparent(),
      resolve,
      reject,
    };
    const key = `${run.fleet}/${run.runId}`;
    const queue = queues.get(key);
    if (queue) queue.push(waiting);
    else void drain(key, run, [waiting]);
  });
}

async function drain(key: string, run: RunKey, queue: Waiting[]): Promise<void> {
  queues.set(key, queue);
  while (queue.length > 0) {
    // Lets the changes of this turn of the event loop gather.
    await new Promise(setImmediate);
    const group = queue.splice(0, MOST_CHANGES);
    try {
      queue.unshift(...(await commitGroup(run, group)));
    } catch (error) {
      for (const waiting of group) waiting.reject(error);
    }
  }
  queues.delete(key);
}

/** Returns the changes that did not fit. */
async function commitGroup(run: RunKey, group: Waiting[]): Promise<Waiting[]> {
  const giveUpAt = performance.now() + GIVE_UP_AFTER;
  const head = group.every(({ besideRun }) => besideRun) ? [] : [ref(run.fleet, 'runs', run.runId)];
  const runPath = ref(run.fleet, 'runs', run.runId).path;
  let [lastVersions, unmoved] = ['', 0];
  for (let attempt = 1; ; attempt++) {
    const seen: Seen = { data: new Map(), snapshots: new Map() };
    if (attempt === 1 && group.length === 1) see(seen, group[0]?.readEarlier ?? []);
    let applied: Applied;
    let tally: Tally | undefined;
    do {
      await readInto(seen, [...head, ...group.flatMap(({ reads }) => reads)]);
      const stored = seen.data.get(runPath) as Run | undefined;
      if (stored && !stored.tally) tally ??= await countActions(run);
      applied = applyAll(run, group, seen.data, tally);
    } while (applied.incomplete);
    try {
      await commit(run, applied.drafts, seen);
      for (const { measurements } of applied.drafts) measurements.forEach(measure);
      await wakeAfter(applied.drafts);
      for (const settle of applied.settlers) settle();
      return group.slice(applied.settlers.length);
    } catch (cause) {
      if (!isContention(cause)) throw cause;
      // Whoever takes an entry's place moves the head in the same commit, unless they went round the ledger.
      const versions = [...seen.snapshots.values()].map(({ updateTime }) => updateTime?.valueOf()).join();
      unmoved = versions === lastVersions ? unmoved + 1 : 0;
      if (isAlreadyThere(cause) && unmoved >= MOST_UNMOVED) {
        throw new PalinodeError('record_altered', "The run's head is behind its entries. Verify the run.", {
          cause,
        });
      }
      lastVersions = versions;
      if (performance.now() > giveUpAt) {
        throw new PalinodeError('unavailable', 'The run is too busy to write to. Try again.', { cause });
      }
      await sleep(Math.random() * Math.min(250, 2 ** attempt * 2));
    }
  }
}

async function readInto(seen: Seen, refs: Ref<unknown>[]): Promise<void> {
  const unread = new Map(refs.filter(({ path }) => !seen.data.has(path)).map((one) => [one.path, one]));
  see(seen, await snapshotsSoon([...unread.values()]));
}

function see(seen: Seen, snapshots: readonly DocumentSnapshot[]): void {
  for (const snapshot of snapshots) {
    seen.snapshots.set(snapshot.ref.path, snapshot);
    seen.data.set(snapshot.ref.path, snapshot.data());
  }
}

interface Applied {
  drafts: Draft[];
  settlers: (() => void)[];
  /** Some change asked for a document that had not been read. */
  incomplete: boolean;
}

function applyAll(run: RunKey, group: Waiting[], read: ReadonlyMap<string, unknown>, tally?: Tally): Applied {
  const applied: Applied = { drafts: [], settlers: [], incomplete: false };
  const known = new Map(read);
  if (tally) {
    const counting = new Draft(run, Date.now(), known);
    counting.changeRun({ tally });
    for (const [path, data] of counting.staged) known.set(path, data);
    applied.drafts.push(counting);
  }
  let bytes = 0;
  for (const waiting of group) {
    const draft = new Draft(run, waiting.now ?? Date.now(), known, waiting.trace);
    try {
      const value = waiting.apply(draft);
      if (bytes > 0 && bytes + draft.bytes > MOST_BYTES) break;
      for (const [path, data] of draft.staged) known.set(path, data);
      bytes += draft.bytes;
      applied.drafts.push(draft);
      applied.settlers.push(() => waiting.resolve(value));
    } catch (thrown) {
      applied.settlers.push(() => waiting.reject(thrown));
      if (!(thrown instanceof Unread)) continue;
      waiting.reads.push(...thrown.refs);
      applied.incomplete = true;
    }
  }
  return applied;
}
