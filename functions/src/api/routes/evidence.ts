import { pipeline } from 'node:stream/promises';
import { eraseFromJournals } from '../../executor/journals.ts';
import { lightPages, parseIfReadable } from '../../ledger/entries.ts';
import { eraseParty, eraseRun } from '../../ledger/erase.ts';
import { exportLines } from '../../ledger/export.ts';
import { readPayloads } from '../../ledger/payloads.ts';
import { verifyRun } from '../../ledger/verify.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import { type Json, jsonBytes } from '../../protocol/json.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { EntryView } from '../../protocol/views.ts';
import type { Handlers } from '../handlers.ts';
import { readRun } from './runs.ts';

export const evidenceRoutes = {
  async listEntries({ fleet, id, input: { after = '0', limit } }) {
    if (!/^\d{1,9}$/.test(after))
      throw new PalinodeError('invalid_request', 'after: must be the number of an entry');
    const { seq } = await readRun(fleet, id);
    const entries: EntryView[] = [];
    let through = Number(after);
    let bytes = 0;
    for await (const page of lightPages({ fleet, runId: id }, through + 1, Math.min(seq, through + limit))) {
      const views = await Promise.all(
        page.flatMap((stored) => {
          const entry = parseIfReadable(stored);
          return stored && entry ? viewEntry(fleet, { ...entry, hash: stored.hash }) : [];
        }),
      );
      entries.push(...views);
      through += page.length;
      bytes += jsonBytes(views);
      if (bytes > LIMITS.requestBytes) break;
    }
    return { entries, next: through < seq ? String(through) : null };
  },

  async verifyRun({ fleet, id }) {
    const verification = await verifyRun({ fleet, runId: id });
    if (!verification) throw new PalinodeError('not_found', 'There is no such run in this fleet.');
    return verification;
  },

  async export({ fleet, input: { runId, payloads }, response }) {
    if (runId !== undefined) await readRun(fleet, runId);
    response.writeHead(200, { 'Content-Type': 'application/x-ndjson', 'Cache-Control': 'no-store' });
    await pipeline(async function* () {
      for await (const line of exportLines(fleet, { runId, payloads: payloads === 'true' }))
        yield `${JSON.stringify(line)}\n`;
    }, response);
    return '';
  },

  async erase({ caller, fleet, input }) {
    const { actions, ...erased } = await ('runId' in input
      ? eraseRun({ fleet, runId: input.runId }, caller.id)
      : eraseParty(fleet, input.party, caller.id));
    const unreached = await eraseFromJournals(fleet, actions);
    if (unreached.length > 0) {
      throw new PalinodeError(
        'wrong_state',
        `The payloads are erased, but a journal still holds values. Mend this, and erase again. ${unreached.join(' ')}`,
      );
    }
    const message = `${erased.payloads} payloads are erased, and the ledger still verifies. ${erased.noLongerUndoable.length} actions can no longer be undone.`;
    return { ...erased, message };
  },
} satisfies Handlers;

/** An altered payload is left out here, and named by `verify`. */
async function viewEntry(fleet: string, entry: EntryView): Promise<EntryView> {
  try {
    const [content] = await readPayloads<[Json]>(fleet, [entry.payload]);
    return { ...entry, content };
  } catch (error) {
    if (error instanceof PalinodeError && error.code === 'record_altered') return entry;
    throw error;
  }
}
