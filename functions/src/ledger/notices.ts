import { derivedId, shardOf } from '../platform/digest.ts';
import { mask } from '../platform/masking/mask.ts';
import type { Notice } from '../protocol/records.ts';
import { ref } from './documents.ts';
import type { Draft } from './draft.ts';

export type NewNotice = Pick<Notice, 'kind' | 'text' | 'link' | 'actionId' | 'parties' | 'tool' | 'amount'>;

/** Leaves a notice for Herald, about the entry that was appended last. */
export function notify(draft: Draft, notice: NewNotice): void {
  const id = derivedId('notice', draft.runId, draft.run.seq, notice.kind);
  draft.create(ref(draft.fleet, 'notices', id), {
    // Members read a notice without the API.
    ...mask(notice),
    id,
    runId: draft.runId,
    status: 'pending',
    deliveredTo: [],
    attempts: 0,
    createdAt: draft.now,
    dueAt: draft.now,
    shard: shardOf(id),
  });
}

export function runLink(runId: string): string {
  return `runs/${encodeURIComponent(runId)}`;
}
