import type { QueryDocumentSnapshot } from '@google-cloud/firestore';
import pLimit from 'p-limit';
import { TICK, type Ticked, tickOf } from '../ledger/timers.ts';
import { collection, pages } from '../platform/firestore.ts';
import { type Batch, wakeAt } from '../platform/tasks.ts';
import { dueBy } from './due.ts';

/** A second's work is spread over this many tasks, and over more only once each is full. */
const FEW_TASKS = 10;
const MOST_IN_TASK = 50;

/** Hands all that is still due in the second that ends at `at` to tasks. */
export async function onTick(fleet: string, name: Ticked, at: number): Promise<void> {
  const found: QueryDocumentSnapshot[] = [];
  await Promise.all(
    dueBy(fleet, name, at).map(async (due) => {
      const places = due.where('dueAt', '>', at - TICK).select('dueAt', 'runId', 'seq', 'queued');
      for await (const page of pages(places, 1000)) found.push(...page);
    }),
  );
  const due = found.map((one) => ({ ...one.data(), id: one.id }));
  const { path } = collection(fleet, name);
  const now = Date.now();
  await pLimit(16).map(batchesOf(due), (batch) => {
    const [id, ...others] = batch.flat();
    return others.length === 0 ? wakeAt(`${path}/${id}`, now) : wakeAt(path, now, batch);
  });
}

/** A run's held actions leave in order, so they stay together. Woken at once, all but one would only be postponed. */
export function batchesOf(due: { id: string; runId?: string; seq?: number; queued?: boolean }[]): Batch[] {
  const size = Math.min(MOST_IN_TASK, Math.ceil(due.length / FEW_TASKS));
  const inOrder = due.toSorted((a, b) => (a.seq ?? 0) - (b.seq ?? 0));
  const queues = Map.groupBy(inOrder, (one) => (one.queued ? one.runId : one));
  const batches: Batch[] = [];
  let room = 0;
  for (const queue of queues.values()) {
    if (room <= 0) {
      batches.push([]);
      room = size;
    }
    batches.at(-1)?.push(queue.map(({ id }) => id));
    room -= queue.length;
  }
  return batches;
}

/** Sets a tick again for each past second that has work left. It reads one document a second, however many are due. */
export async function tickAgain(fleet: string, name: Ticked, stopAt: number): Promise<void> {
  const now = Date.now();
  const lanes = dueBy(fleet, name, now).map(async (due) => {
    for (let rest = due; Date.now() <= stopAt; ) {
      const [first] = (await rest.select('dueAt').limit(1).get()).docs;
      if (!first) return;
      const { path, at } = tickOf(fleet, name, first.get('dueAt'));
      // The time is part of a task's name, so the lanes set each tick once between them.
      await wakeAt(path, Math.max(now, at));
      rest = due.where('dueAt', '>', at);
    }
  });
  await Promise.all(lanes);
}
