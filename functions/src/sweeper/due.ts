import type { Query } from '@google-cloud/firestore';
import { acrossLanes, acrossShards } from '../ledger/documents.ts';
import { collection } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { waitOf } from '../protocol/waits.ts';
import { currentSetup } from '../registry/configs.ts';
import { scoreSlice } from './slices.ts';

/** Anything that can fall due. */
export interface Timed {
  dueAt: number | null;
  trace?: string;
}

/** The queries that together find what is due in a collection. */
export function dueBy(fleet: string, name: string, time: number): Query<Timed>[] {
  const due = collection<Timed>(fleet, name).where('dueAt', '<=', time).orderBy('dueAt');
  return name === 'actions' ? acrossLanes(due) : [acrossShards(due)];
}

type Finisher = (fleet: string, id: string, document: never, turnMs?: number) => Promise<unknown>;

/** What to do when a document of each collection falls due, in the order in which one causes the next. */
export const FINISHERS: Record<string, Finisher> = {
  slices: scoreSlice,
  intel: async (fleet, key) => (await import('../sentinel/recall.ts')).recall(fleet, key),
  actions: (fleet, _id, action: Action, turnMs) => finishAction(fleet, action, turnMs),
  reversals: async (fleet, id, _reversal, turnMs) =>
    (await import('../regret/reverse.ts')).reverse(fleet, id, turnMs),
  cases: async (fleet, id) => (await import('../triage/advance.ts')).advanceCase(fleet, id),
  notices: async (fleet, id) => (await import('../herald/deliver.ts')).deliver(fleet, id),
};

async function finishAction(fleet: string, due: Action, turnMs?: number): Promise<void> {
  const [setup, { advance }] = await Promise.all([currentSetup(fleet), import('../warden/advance.ts')]);
  let { action } = await advance(setup, due);
  if (!action.wantedBy) return;
  if (waitOf(action).for === 'undoRecheck') {
    action = await (await import('../regret/recheck.ts')).recheck(setup, action);
    if (action.state === 'compensated') return;
  }
  if (action.incidentId && action.state !== 'unknown')
    await (await import('../regret/wake.ts')).wakeOthers(fleet, action);
  await (await import('../regret/reverse.ts')).reverse(fleet, action.wantedBy ?? '', turnMs);
  await (await import('../regret/wake.ts')).clearIfSpent(fleet, action);
}
