import { LRUCache } from 'lru-cache';
import { payloadFault } from '../ledger/chain.ts';
import { entryRef, type RunKey, ref } from '../ledger/documents.ts';
import { parseEntry } from '../ledger/entries.ts';
import { byWeight } from '../ledger/weight.ts';
import { keyring } from '../platform/keyring.ts';
import { signatureFault } from '../platform/signatures.ts';
import type { Action } from '../protocol/action.ts';
import type { Entry, StoredEntry } from '../protocol/entry.ts';
import { type Fact, factsOf, needsAction, needsPayload } from './facts.ts';
import { readMixed } from './store.ts';

const MOST_ENTRIES = 100;
/** Each party can cost several writes, and a commit has a limit. */
const MOST_PARTIES = 1000;

export interface Page {
  /** The last entry that it covers. */
  through: number;
  facts: Fact[];
  /** The first entry that is missing or altered, or whose payload is. Such an entry is not folded. */
  brokenAt?: number;
}

/** Entries as their triggers brought them. None ever changes, so each spares a read. */
const delivered = new LRUCache<string, StoredEntry>({
  maxSize: 2 * 1024 * 1024,
  sizeCalculation: ({ body }) => body.length + 500,
});
const keyOf = ({ fleet, runId }: RunKey, seq: number): string => `${fleet}/${seq}/${runId}`;

export function noteDelivered(entry: Entry, stored: StoredEntry): void {
  delivered.set(keyOf(entry, entry.seq), stored);
}

/** The facts of the next entries after `cursor`, in at most two round trips. */
export async function readPage(run: RunKey, cursor: number, head: number): Promise<Page> {
  const seqs = Array.from({ length: Math.min(MOST_ENTRIES, head - cursor) }, (_, i) => cursor + 1 + i);
  const atHand = seqs.map((seq) => genuine(run, seq, delivered.get(keyOf(run, seq))));
  for (const seq of seqs) delivered.delete(keyOf(run, seq));
  const stored = await readMixed(seqs.filter((_, at) => !atHand[at]).map((seq) => entryRef(run, seq)));
  const checked = seqs.map((seq, at) => atHand[at] ?? genuine(run, seq, stored(entryRef(run, seq))));
  const [entries = []] = byWeight(checked, (entry) => entry?.payload);
  const decided = new Map(
    entries.flatMap((entry) => (entry?.kind === 'decided' ? [[entry.actionId, entry.set as Action]] : [])),
  );
  const payloadOf = (entry: Entry) =>
    entry.payload && needsPayload(entry) ? ref(run.fleet, 'payloads', entry.payload.id) : undefined;
  const actionOf = (entry: Entry) =>
    entry.actionId && needsAction(entry) && !decided.has(entry.actionId)
      ? ref(run.fleet, 'actions', entry.actionId)
      : undefined;
  const wanted = entries.flatMap((entry) => (entry ? [payloadOf(entry), actionOf(entry)] : []));
  const get = await readMixed(wanted.filter((one) => one !== undefined));

  const page: Page = { through: cursor, facts: [] };
  let parties = 0;
  for (const entry of entries) {
    if (parties > MOST_PARTIES) break;
    page.through++;
    const [payloadRef, actionRef] = entry ? [payloadOf(entry), actionOf(entry)] : [];
    const payload = payloadRef && get(payloadRef);
    if (
      !entry ||
      (payloadRef && entry.payload && payloadFault(entry.payload, payload, keyring().publicKeys))
    ) {
      page.brokenAt ??= page.through;
      continue;
    }
    const action = actionRef ? get(actionRef) : decided.get(entry.actionId);
    page.facts.push(
      ...factsOf(entry, payload && 'json' in payload ? JSON.parse(payload.json) : undefined, action),
    );
    parties += action?.partyKeys.length ?? 0;
  }
  return page;
}

function genuine({ fleet, runId }: RunKey, seq: number, stored: StoredEntry | undefined): Entry | undefined {
  if (!stored || signatureFault(stored, keyring().publicKeys)) return undefined;
  const entry = parseEntry(stored);
  return entry.fleet === fleet && entry.runId === runId && entry.seq === seq ? entry : undefined;
}
