import pLimit from 'p-limit';
import { randomId, shardOf } from '../platform/digest.ts';
import { chunks, document, firestore, type Ref, read } from '../platform/firestore.ts';
import { describeError, log } from '../platform/log.ts';

/** `slices/{id}`: changed runs that Sentinel may not have scored. It is due until all of them have been. */
interface Slice {
  runIds: string[];
  dueAt: number;
  shard: number;
}

const RUNS_IN_SLICE = 500;
const AT_ONCE = 16;

/** Returns their paths. */
export async function storeSlices(fleet: string, runIds: string[], now: number): Promise<string[]> {
  const batch = firestore().batch();
  const paths = chunks(runIds, RUNS_IN_SLICE).map((some) => {
    const slice = sliceRef(fleet, randomId());
    batch.set(slice, { runIds: some, dueAt: now, shard: shardOf(slice.id) });
    return slice.path;
  });
  await batch.commit();
  return paths;
}

/** A task and a sweep may both come here, since a run is scored once however often it is watched. */
export async function scoreSlice(fleet: string, id: string): Promise<void> {
  const stored = sliceRef(fleet, id);
  const [slice, { watchRun }] = await Promise.all([read(stored), import('../sentinel/watch.ts')]);
  if (!slice) return;
  const failed: string[] = [];
  await pLimit(AT_ONCE).map(slice.runIds, (runId) =>
    watchRun({ fleet, runId }).catch((error) => {
      log('ERROR', 'A run could not be scored', { fleet, runId, ...describeError(error) });
      failed.push(runId);
    }),
  );
  if (failed.length === 0) return void (await stored.delete());
  await stored.set({ ...slice, runIds: failed });
  throw new Error(`${failed.length} runs could not be scored.`);
}

function sliceRef(fleet: string, id: string): Ref<Slice> {
  return document(fleet, 'slices', id);
}
