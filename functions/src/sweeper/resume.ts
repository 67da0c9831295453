import pLimit from 'p-limit';
import { all, ref } from '../ledger/documents.ts';
import { queryAll } from '../platform/firestore.ts';
import { wakeAt } from '../platform/tasks.ts';
import { SHARDS } from '../protocol/addresses.ts';
import { changeReversal } from '../regret/store.ts';
import { isDue, makeDue } from '../warden/holds.ts';

/** Makes due again what a pause kept waiting. A reversal that the brakes stopped stays stopped. */
export async function wakeAfterPause(fleet: string): Promise<void> {
  const [held, paused] = await Promise.all([
    queryAll(
      all(fleet, 'actions')
        .where('state', '==', 'held')
        .where('shard', 'in', SHARDS)
        .orderBy('createdAt', 'desc'),
    ),
    queryAll(all(fleet, 'reversals').where('pausedBy', '==', 'fleet')),
  ]);
  const limit = pLimit(16);
  await limit.map(
    held.filter((action) => action.via === 'execute' && isDue(action, Date.now())),
    (action) => makeDue(fleet, action),
  );
  await limit.map(paused, async ({ id }) => {
    const { dueAt } = await changeReversal(fleet, id, ({ status }, { now }) =>
      status === 'paused' ? { status: 'queued', pausedBy: null, note: '', dueAt: now } : undefined,
    );
    if (dueAt !== null) await wakeAt(ref(fleet, 'reversals', id).path, dueAt);
  });
}
