import { readAll, snapshots } from '../platform/firestore.ts';
import { keyring } from '../platform/keyring.ts';
import type { Entry, StoredEntry, Verification } from '../protocol/entry.ts';
import type { Run } from '../protocol/records.ts';
import { ChainCheck } from './chain.ts';
import { readAnchors } from './checkpoints.ts';
import { entryRef, type RunKey, ref } from './documents.ts';
import { entryPages } from './entries.ts';
import { byWeight } from './weight.ts';

/** How far a run has been verified: through this entry, and against the checkpoints up to this one. */
export interface Mark {
  seq: number;
  hash: string;
  checkpoint: number;
}

interface Walked {
  verification?: Verification;
  /** As it stood before its entries were read. */
  head?: Run;
  /** Present where it is intact. */
  mark?: Mark;
}

/** Verifies a run's chain and its payloads, in flat memory. Undefined where there never was such a run. */
export async function verifyRun(run: RunKey): Promise<Verification | undefined> {
  const { verification } = await walk(run, async (page, check) => {
    const entries = page.flatMap((stored) => check.add(stored) ?? []);
    for (const some of byWeight(
      entries.filter((entry) => entry.payload),
      ({ payload }) => payload,
    )) {
      const stored = await readAll(some.map(({ payload }) => ref(run.fleet, 'payloads', payload?.id ?? '')));
      for (const [i, entry] of some.entries()) check.addPayload(entry, stored[i]);
    }
  });
  return verification;
}

/** Hands over a run's signed entries in order, or those past `from`. They count only if it returns a mark. */
export function replayRun(
  run: RunKey,
  take: (entry: Entry, head: Run) => void,
  from?: Mark,
): Promise<Walked> {
  return walk(
    run,
    async (page, check, head) => {
      for (const entry of check.addLinked(page)) take(entry, head);
    },
    from,
  );
}

async function walk(
  run: RunKey,
  visit: (page: (StoredEntry | undefined)[], check: ChainCheck, head: Run) => Promise<void>,
  from?: Mark,
): Promise<Walked> {
  // Anchors first: read after the head, they could cover entries that the head does not.
  const { anchors, last, fault } = await readAnchors(run, from?.checkpoint);
  const headSnapshot = await ref(run.fleet, 'runs', run.runId).get();
  const head = headSnapshot.data();
  const check = new ChainCheck(run, keyring().publicKeys, anchors, from);
  if (fault) check.fail(1, fault);
  if (!head) {
    // Read together, so that a run which begins just now is not taken for one that has lost its head.
    const [again, first] = await snapshots([headSnapshot.ref, entryRef(run, 1)]);
    if (again?.exists) return walk(run, visit, from);
    if (first?.exists) check.fail(1, "The run's head has been deleted.");
    return check.broken || anchors.length > 0 ? { verification: check.finish() } : {};
  }
  const beyond = entryRef(run, head.seq + 1).get();
  beyond.catch(() => undefined);
  for await (const page of entryPages(run, (from?.seq ?? 0) + 1, head.seq)) {
    await visit(page, check, head);
    if (check.broken) break;
  }
  const { createTime } = await beyond;
  if (createTime && createTime.valueOf() <= headSnapshot.readTime.valueOf()) {
    check.fail(head.seq + 1, "The run's head has been wound back.");
  }
  const verification = check.finish(head);
  const mark = verification.intact ? { seq: head.seq, hash: head.hash, checkpoint: last } : undefined;
  return { verification, head, mark };
}
