// All waking after a commit. It only makes things prompt: the sweeper goes by each document's `dueAt`.
import { LRUCache } from 'lru-cache';
import { goOnWithoutTask, wakeAt } from '../platform/tasks.ts';
import type { Entry } from '../protocol/entry.ts';
import { SECOND } from '../protocol/limits.ts';
import { ref } from './documents.ts';
import type { Draft } from './draft.ts';

/** A tick is no document. `fleets/{fleet}/ticks/{collection}-{time}` stands for the second that ends then. */
export const TICKS = 'ticks';
export const TICK = SECOND;

/** What can fall due faster than a queue dispatches, which is 500 tasks a second. */
export type Ticked = 'actions' | 'notices';

const ticksSet = new LRUCache<string, true>({ max: 10_000 });

export function isTicked(name: string): name is Ticked {
  return name === 'actions' || name === 'notices';
}

export function tickOf(fleet: string, name: Ticked, dueAt: number): { path: string; at: number } {
  const at = Math.ceil(dueAt / TICK) * TICK;
  return { path: `fleets/${fleet}/${TICKS}/${name}-${at}`, at };
}

/** What has been committed stands, though the queue be down. */
export async function wakeAfter(drafts: readonly Draft[]): Promise<void> {
  const wakes = drafts.flatMap((draft) => draft.wakes);
  await Promise.all(wakes.map(({ path, at }) => wakeAt(path, at).catch(goOnWithoutTask)));
}

/** An action is woken from its entry's trigger, so that no agent waits for the queue. */
export async function wakeForEntry({ fleet, actionId, set }: Entry): Promise<void> {
  if (actionId && set?.dueAt != null) await setTimer(fleet, 'actions', actionId, set.dueAt);
}

/** For a `dueAt` that is already stored. Actions, and notices, that fall due in one second share a task at its end. */
export async function setTimer(
  fleet: string,
  name: Ticked | 'reversals' | 'cases',
  id: string,
  dueAt: number,
): Promise<void> {
  // So near, the tick may have come and gone.
  if (!isTicked(name) || dueAt < Date.now() + TICK) return wakeAt(ref(fleet, name, id).path, dueAt);
  const { path, at } = tickOf(fleet, name, dueAt);
  if (ticksSet.has(path)) return;
  await wakeAt(path, at);
  ticksSet.set(path, true);
}
