import { FieldPath, type QueryDocumentSnapshot, type Timestamp } from '@google-cloud/firestore';
import { acrossLanes, all } from '../ledger/documents.ts';

export interface Cursor {
  changedAt: Timestamp;
  id: string;
}

/** The heads of the next runs in the order in which they last changed, from all lanes, with none left out between them. */
export async function changedAfter(
  fleet: string,
  cursor: Cursor | undefined,
  perLane = 500,
): Promise<{ docs: QueryDocumentSnapshot[]; readTime: Timestamp; isLast: boolean }> {
  const changed = all(fleet, 'runs')
    .select('id', 'seq', 'hash', 'changedAt')
    .orderBy('changedAt')
    .orderBy(FieldPath.documentId());
  const lanes = await Promise.all(
    acrossLanes(changed).map((lane) =>
      (cursor ? lane.startAfter(cursor.changedAt, cursor.id) : lane).limit(perLane).get(),
    ),
  );
  const places = new Map(lanes.flatMap(({ docs }) => docs.map((run) => [placeOf(run), run] as const)));
  const merged = [...places.keys()].sort().flatMap((place) => places.get(place) ?? []);
  // A full lane may hold more that comes before what the others gave, so the page ends where the first one does.
  const ends = lanes.map(({ docs }) => docs[perLane - 1]);
  const end = merged.findIndex((run) => ends.includes(run));
  const readTime = lanes.map((lane) => lane.readTime).reduce((a, b) => (a.valueOf() < b.valueOf() ? a : b));
  const last = merged[end];
  if (!last) return { docs: merged, readTime, isLast: true };
  // Past the time at which one lane was read, going on could step over a run of that lane.
  return { docs: merged.slice(0, end + 1), readTime, isLast: placeOf(last) > readTime.valueOf() };
}

/** A timestamp's value has a fixed width, and document ids are ASCII, so this sorts as Firestore does. */
function placeOf(run: QueryDocumentSnapshot): string {
  return `${(run.get('changedAt') as Timestamp).valueOf()}/${run.id}`;
}
