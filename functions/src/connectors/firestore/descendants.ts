// Deleting a document leaves its subcollections behind, with no word from Firestore.
import type { protos, v1 } from '@google-cloud/firestore-api';
import { conflict } from '../tools.ts';

type Document = protos.google.firestore.v1.IDocument;
type Client = InstanceType<typeof v1.FirestoreClient>;

interface Search {
  document: Document;
  /** When the action was proposed. A document that an undo has brought back is newer than that. */
  since?: number;
  /** In a rehearsal: an earlier call would have removed it. */
  isGone?(name: string): boolean;
}

/**
 * Those that were there before the document are as they were without it.
 * This is no part of the delete's commit, because the emulator refuses such a query in a transaction.
 */
export async function refuseOrphans(
  client: Client,
  { document, since = Number.POSITIVE_INFINITY, isGone }: Search,
  options: object,
): Promise<void> {
  const parent = document.name ?? '';
  const madeAt = Math.min(createdAt(document), since + 1);
  const structuredQuery = {
    from: [{ allDescendants: true }],
    select: { fields: [{ fieldPath: '__name__' }] },
  };
  for await (const { document: below } of client.runQuery({ parent, structuredQuery }, options)) {
    if (!below?.name.startsWith(`${parent}/`) || createdAt(below) < madeAt || isGone?.(below.name)) continue;
    const [collection] = below.name.slice(parent.length + 1).split('/');
    conflict(`Documents have been added to its subcollection ${collection}, and would be left without it.`);
  }
}

function createdAt({ createTime }: Document): number {
  return createTime
    ? Number(createTime.seconds) * 1000 + (createTime.nanos ?? 0) / 1e6
    : Number.POSITIVE_INFINITY;
}
