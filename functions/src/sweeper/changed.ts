import { FieldPath, type QueryDocumentSnapshot, type Timestamp } from '@google-cloud/firestore';
import { all } from '../ledger/documents.ts';
import { LANES } from '../platform/digest.ts';
import { SHARDS } from '../protocol/addresses.ts';
import type { Run } from '../protocol/records.ts';

export interface Cursor {
  changedAt: Timestamp;
  id: string;
}

type Changed = QueryDocumentSnapshot<Run>;

const PER_LANE = 50;

/** The next runs in the order in which they last changed, from all lanes, with none left out between them. */
export async function changedAfter(
  fleet: string,
  cursor: Cursor | undefined,
): Promise<{ docs: Changed[]; readTime: Timestamp; isLast: boolean }> {
  const changed = all(fleet, 'runs')
    .where('shard', 'in', SHARDS)
    .orderBy('changedAt')
    .orderBy(FieldPath.documentId());
  const lanes = await Promise.all(
    LANES.map((lane) => {
      const own = changed.where('lane', '==', lane).limit(PER_LANE);
      return (cursor ? own.startAfter(cursor.changedAt, cursor.id) : own).get();
    }),
  );
  const merged = lanes.flatMap(({ docs }) => docs).sort((a, b) => (placeOf(a) < placeOf(b) ? -1 : 1));
  // A full lane may hold more that comes before what the others gave, so the page ends where the first one does.
  const ends = lanes.map(({ docs }) => docs[PER_LANE - 1]);
  const end = merged.findIndex((run) => ends.includes(run));
  const readTime = lanes.map((lane) => lane.readTime).reduce((a, b) => (a.valueOf() < b.valueOf() ? a : b));
  const last = merged[end];
  if (!last) return { docs: merged, readTime, isLast: true };
  // Past the time at which one lane was read, going on could step over a run of that lane.
  return { docs: merged.slice(0, end + 1), readTime, isLast: placeOf(last) > readTime.valueOf() };
}

/** A timestamp's value has a fixed width, and document ids are ASCII, so this sorts as Firestore does. */
function placeOf(run: Changed): string {
  return `${(run.get('changedAt') as Timestamp).valueOf()}/${run.id}`;
}
