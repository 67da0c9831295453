import { FieldPath, type Query } from '@google-cloud/firestore';
import { z } from 'zod';
import { PalinodeError } from '../protocol/errors.ts';

export interface PageWanted {
  limit: number;
  after?: string;
}

const Cursor = z.tuple([z.number(), z.string().regex(/^(?!__.*__$|\.\.?$)[^/]+$/)]);

/** One page of a query, or of several together, in the order of a numeric field. `keep` may leave out one document. */
export async function pageOf<T>(
  queries: Query<T> | Query<T>[],
  { limit, after }: PageWanted,
  [field, direction]: [string, 'asc' | 'desc'] = ['createdAt', 'desc'],
  keep?: (item: T) => boolean,
): Promise<{ items: T[]; next: string | null }> {
  const answers = await Promise.all(
    [queries].flat().map((query) => {
      const ordered = query.orderBy(field, direction).orderBy(FieldPath.documentId(), direction);
      return (after ? ordered.startAfter(...decode(after)) : ordered).limit(limit + (keep ? 2 : 1)).get();
    }),
  );
  const distinct = new Map(answers.flatMap(({ docs }) => docs.map((one) => [one.id, one] as const)));
  const sign = direction === 'asc' ? 1 : -1;
  const docs = [...distinct.values()]
    .filter((snapshot) => keep?.(snapshot.data()) ?? true)
    .sort((a, b) => sign * (a.get(field) - b.get(field) || (a.id < b.id ? -1 : 1)));
  const last = docs.length > limit ? docs[limit - 1] : undefined;
  return {
    items: docs.slice(0, limit).map((snapshot) => snapshot.data()),
    next: last ? Buffer.from(JSON.stringify([last.get(field), last.id])).toString('base64url') : null,
  };
}

function decode(cursor: string): z.infer<typeof Cursor> {
  try {
    return Cursor.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch {
    throw new PalinodeError('invalid_request', 'after: must be the next of an earlier page');
  }
}
