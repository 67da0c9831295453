// Where things are in Firestore, for whoever reads it directly: the functions, and the dashboard in a browser.

/** A plain id is left as it is. Any other is encoded, so that it names exactly one document. */
export function documentId(id: string): string {
  if (/^(?!__|\.\.?$)[\w.:@+=-]+$/.test(id)) return id;
  const bytes = Array.from(new TextEncoder().encode(id), (byte) => String.fromCharCode(byte));
  return `~${btoa(bytes.join('')).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '')}`;
}

/** Times are indexed behind a shard, because an index on a rising value takes only about 500 writes a second. */
export const SHARDS: readonly number[] = Array.from({ length: 30 }, (_, shard) => shard);

/** Every top-level collection that Palinode writes. */
export const OWN_COLLECTIONS = ['fleets', 'refusedReports'];
