import { pages } from '../platform/firestore.ts';
import type { Tally } from '../protocol/records.ts';
import { NO_ACTIONS, withAction } from '../protocol/run-status.ts';
import { all, type RunKey } from './documents.ts';

/**
 * The first release stored runs with no tally. One gets it with its next change, which is written on condition
 * that the run has not moved since it was read, so the count is of one moment.
 */
export async function countActions({ fleet, runId }: RunKey): Promise<Tally> {
  let tally = NO_ACTIONS;
  for await (const page of pages(all(fleet, 'actions').where('runId', '==', runId)))
    for (const found of page) tally = withAction(tally, found.data());
  return tally;
}
