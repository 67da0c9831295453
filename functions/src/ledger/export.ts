import { createHash } from 'node:crypto';
import { FieldPath } from '@google-cloud/firestore';
import { canonical } from '../platform/digest.ts';
import { pages, read, readAll } from '../platform/firestore.ts';
import { signBody } from '../platform/keyring.ts';
import { Masker } from '../platform/masking/mask.ts';
import { hideKeys } from '../platform/sealed-keys.ts';
import { type ExportLine, FORMAT_VERSION } from '../protocol/entry.ts';
import type { Run } from '../protocol/records.ts';
import { all, ref } from './documents.ts';
import { payloadId } from './draft.ts';
import { lightPages } from './entries.ts';
import { maskCheckpoint, maskEntries } from './masked-lines.ts';

/**
 * The ledger as it is stored, faults and all, but with its secrets masked, in flat memory.
 * The last line signs for what came before.
 */
export async function* exportLines(
  fleet: string,
  { runId, payloads }: { runId?: string; payloads: boolean },
): AsyncGenerator<ExportLine> {
  const v = FORMAT_VERSION;
  const shownId = hideKeys(runId);
  yield { type: 'header', v, fleet, at: Date.now(), runId: shownId };
  const totals = { checkpoints: 0, entries: 0 };
  const heads = createHash('sha256');
  // Checkpoints come first, so that none can cover more than the runs that follow.
  for await (const page of pages(all(fleet, 'checkpoints').orderBy('n'), 100)) {
    for (const { body, hash, sig, keyId } of page.map((snapshot) => snapshot.data())) {
      totals.checkpoints++;
      yield maskCheckpoint({ type: 'checkpoint', body, hash, sig, keyId });
    }
  }
  for await (const { id, seq } of runsOf(fleet, runId)) {
    let head = '';
    const masker = new Masker();
    for await (const page of lightPages({ fleet, runId: id }, 1, seq)) {
      const entries = page.filter((entry) => entry !== undefined);
      const stored = payloads
        ? await readAll(entries.map((entry) => ref(fleet, 'payloads', payloadId(id, entry.seq))))
        : [];
      totals.entries += entries.length;
      head = entries.at(-1)?.hash ?? head;
      const lines = entries.map((entry, i) => ({
        type: 'entry' as const,
        runId: id,
        ...entry,
        payload: stored[i],
      }));
      yield* maskEntries(lines, masker);
    }
    heads.update(head);
  }
  yield {
    type: 'end',
    ...signBody(canonical({ v, fleet, runId: shownId, payloads, ...totals, heads: heads.digest('hex') })),
  };
}

async function* runsOf(fleet: string, runId: string | undefined): AsyncGenerator<Run> {
  if (runId !== undefined) {
    const run = await read(ref(fleet, 'runs', runId));
    if (run) yield run;
    return;
  }
  for await (const page of pages(all(fleet, 'runs').orderBy(FieldPath.documentId()))) {
    yield* page.map((snapshot) => snapshot.data());
  }
}
