import { canonical } from '../platform/digest.ts';
import { chunks, firestore, isContention, queryAll } from '../platform/firestore.ts';
import { keyring, signBody } from '../platform/keyring.ts';
import { log } from '../platform/log.ts';
import { signatureFault } from '../platform/signatures.ts';
import { type Checkpoint, FORMAT_VERSION, type Head } from '../protocol/entry.ts';
import { GENESIS } from './chain.ts';
import { all, type RunKey, ref, sequenceId } from './documents.ts';

/** So that a checkpoint fits in one entry of Cloud Logging, which takes 256 KB. */
const MOST_HEADS = 200;

/** Signs these heads, chained to the last checkpoint. A copy goes to Cloud Logging, beyond Firestore's reach. */
export async function signCheckpoints(fleet: string, heads: Head[], now: number): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const last = (await all(fleet, 'checkpoints').orderBy('n', 'desc').limit(1).get()).docs[0]?.data();
    let [n, prev] = [last?.n ?? 0, last?.hash ?? GENESIS];
    const batch = firestore().batch();
    const signed = chunks(heads, MOST_HEADS).map((some) => {
      const checkpoint: Checkpoint = { v: FORMAT_VERSION, fleet, n: ++n, prev, at: now, heads: some };
      const one = signBody(canonical(checkpoint));
      batch.create(ref(fleet, 'checkpoints', sequenceId(n)), {
        ...one,
        n,
        runIds: some.map(({ runId }) => runId),
      });
      prev = one.hash;
      return one;
    });
    try {
      await batch.commit();
      for (const checkpoint of signed) log('NOTICE', 'Checkpoint', { fleet, checkpoint });
      return;
    } catch (error) {
      if (!isContention(error) || attempt === 10) throw error;
    }
  }
}

/**
 * Every head of this run that was checkpointed, past checkpoint `after`: a later checkpoint must not excuse a
 * cut before it. `last` is the latest checkpoint that holds one.
 */
export async function readAnchors(
  { fleet, runId }: RunKey,
  after = 0,
): Promise<{ anchors: Head[]; last: number; fault?: string }> {
  const anchors: Head[] = [];
  let last = after;
  const ofRun = all(fleet, 'checkpoints').where('runIds', 'array-contains', runId);
  for (const stored of await queryAll(after > 0 ? ofRun.where('n', '>', after).orderBy('n') : ofRun)) {
    const fault = signatureFault(stored, keyring().publicKeys);
    if (fault) return { anchors, last, fault: `Checkpoint ${stored.n} ${fault}.` };
    const checkpoint: Checkpoint = JSON.parse(stored.body);
    if (checkpoint.fleet !== fleet) continue;
    anchors.push(...checkpoint.heads.filter((head) => head.runId === runId));
    last = Math.max(last, checkpoint.n);
  }
  return { anchors, last };
}
