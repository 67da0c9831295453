import pLimit from 'p-limit';
import { acrossLanes, all } from '../ledger/documents.ts';
import { pages, queryAll } from '../platform/firestore.ts';
import { changeReversal } from '../regret/store.ts';
import { isDue, makeDue } from '../warden/holds.ts';

/** Makes due again what a pause kept waiting. A reversal that the brakes stopped stays stopped. */
export async function wakeAfterPause(fleet: string): Promise<void> {
  const limit = pLimit(16);
  const held = all(fleet, 'actions').where('state', '==', 'held').orderBy('createdAt', 'desc');
  const lanes = acrossLanes(held).map(async (lane) => {
    for await (const page of pages(lane)) {
      const waiting = page
        .map((one) => one.data())
        .filter((one) => one.via === 'execute' && isDue(one, Date.now()));
      await limit.map(waiting, (action) => makeDue(fleet, action));
    }
  });
  await Promise.all(lanes);
  const paused = await queryAll(all(fleet, 'reversals').where('pausedBy', '==', 'fleet'));
  await limit.map(paused, ({ id }) =>
    changeReversal(fleet, id, ({ status }, { now }) =>
      status === 'paused' ? { status: 'queued', pausedBy: null, note: '', dueAt: now } : undefined,
    ),
  );
}
