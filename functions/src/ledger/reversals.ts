import { shardOf } from '../platform/digest.ts';
import type { Action } from '../protocol/action.ts';
import type { Run } from '../protocol/records.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { ref } from './documents.ts';
import type { Draft } from './draft.ts';

export type NewReversal = Pick<Reversal, 'id' | 'scope' | 'automatic' | 'by' | 'reason'> &
  Partial<Pick<Reversal, 'include' | 'boundTo' | 'drill'>>;

/** Wakes Regret. A second request with the same id does nothing. `reason` stays in the ledger. */
export function requestReversal(draft: Draft, reversal: NewReversal): void {
  const { id, scope, by, automatic, reason } = reversal;
  const document = ref(draft.fleet, 'reversals', id);
  if (draft.get(document)) return;
  draft.append({ kind: 'reversal_requested', by, data: { reversalId: id, scope, automatic, reason } });
  draft.put(document, {
    ...reversal,
    include: reversal.include ?? [],
    boundTo: reversal.boundTo ?? null,
    status: 'queued',
    note: '',
    pausedBy: null,
    cleared: !automatic,
    retryAt: automatic ? null : draft.now,
    stepCount: null,
    planLength: 0,
    exposure: {},
    worker: null,
    again: false,
    createdAt: draft.now,
    finishedAt: null,
    dueAt: draft.now,
    shard: shardOf(id),
    trace: draft.trace,
  });
}

/** Writes a reversal. One that falls due while nobody works on it is woken; a worker sets its own timers. */
export function putReversal(draft: Draft, stored: Reversal, fields: Partial<Reversal>): Reversal {
  const document = ref(draft.fleet, 'reversals', stored.id);
  const reversal = { ...stored, ...fields };
  draft.put(document, reversal);
  if (fields.dueAt != null && !stored.worker && !reversal.worker)
    draft.wakes.push({ path: document.path, at: fields.dueAt });
  return reversal;
}

/** Nothing more starts in this run, or, in a batch, nothing more for these parties. */
export function freeze(draft: Draft, why: { by: string; reason: string; partyKeys?: string[] }): void {
  const { by, reason, partyKeys } = why;
  const { frozen, frozenParties } = draft.run;
  const more = partyKeys?.filter((key) => !frozenParties.includes(key));
  if (frozen !== null || more?.length === 0) return;
  draft.append({ kind: 'frozen', by, data: more ? { reason, partyKeys: more } : { reason } });
  draft.changeRun(more ? { frozenParties: [...frozenParties, ...more] } : { frozen: reason, closed: false });
}

export function isFrozenFor(run: Run, { partyKeys }: Pick<Action, 'partyKeys'>): boolean {
  return run.frozen !== null || partyKeys.some((key) => run.frozenParties.includes(key));
}
