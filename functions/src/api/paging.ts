import { FieldPath, type Query } from '@google-cloud/firestore';
import { z } from 'zod';
import { SHARDS } from '../protocol/addresses.ts';
import { PalinodeError } from '../protocol/errors.ts';

export interface PageWanted {
  limit: number;
  after?: string;
}

const Cursor = z.tuple([z.number(), z.string().regex(/^(?!__.*__$|\.\.?$)[^/]+$/)]);

/** One page of a query, in the order of a numeric field. `keep` may leave out one document. */
export async function pageOf<T>(
  query: Query<T>,
  { limit, after }: PageWanted,
  [field, direction]: [string, 'asc' | 'desc'] = ['createdAt', 'desc'],
  keep?: (item: T) => boolean,
): Promise<{ items: T[]; next: string | null }> {
  const ordered = query.orderBy(field, direction).orderBy(FieldPath.documentId(), direction);
  const found = await (after ? ordered.startAfter(...decode(after)) : ordered)
    .limit(limit + (keep ? 2 : 1))
    .get();
  const docs = keep ? found.docs.filter((snapshot) => keep(snapshot.data())) : found.docs;
  const last = docs.length > limit ? docs[limit - 1] : undefined;
  return {
    items: docs.slice(0, limit).map((snapshot) => snapshot.data()),
    next: last ? Buffer.from(JSON.stringify([last.get(field), last.id])).toString('base64url') : null,
  };
}

/** For a busy collection, whose times are indexed behind a shard. */
export function acrossShards<T>(query: Query<T>): Query<T> {
  return query.where('shard', 'in', SHARDS);
}

function decode(cursor: string): z.infer<typeof Cursor> {
  try {
    return Cursor.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch {
    throw new PalinodeError('invalid_request', 'after: must be the next of an earlier page');
  }
}
