import { nudgeCase } from '../ledger/cases.ts';
import { parseIfReadable } from '../ledger/entries.ts';
import { wakeForEntry } from '../ledger/timers.ts';
import type { StoredEntry } from '../protocol/entry.ts';
import { noteDelivered } from './pages.ts';
import { onEntry } from './watch.ts';

/** Scores a new entry. Its action's timer is set from here too, which keeps that off the agent's path. */
export async function onEntryCreated(fleet: string, stored: StoredEntry): Promise<void> {
  const entry = parseIfReadable(stored);
  // An entry copied here from another fleet is for `verify` to report, and wakes nothing there.
  if (entry?.fleet !== fleet) return;
  noteDelivered(entry, stored);
  const ends = await Promise.allSettled([wakeForEntry(entry), onEntry(entry), nudgeCase(entry)]);
  for (const end of ends) if (end.status === 'rejected') throw end.reason;
}
