// An undo speaks of a table as its action knew it. This tells what migrations did since from what people did.
import pg from 'pg';
import { isObject, type Json, type JsonObject, own, sameJson } from '../../protocol/json.ts';
import type { Known } from '../records/tools.ts';
import { type Column, inSavepoint, Layout, parameter, type Sql, type Table } from './table.ts';

/** Its `columns` are those that the action knew, under the names that they then had. */
export interface KnownTable extends Table {
  /** As it is now. */
  current: Table;
  layout?: Layout;
  added: Column[];
  dropped: string[];
  /** Dropped too, but they were generated, and so held nothing of their own. */
  derived: string[];
}

/** Stands for a value that was lost with its column. */
const DROPPED = '(its column has been dropped)';

export function asKnown(current: Table, key: Json | undefined, known: Known = {}): KnownTable {
  const layout = Layout.safeParse(known.layout).data;
  if (!layout && !known.whole) return { ...current, current, added: [], dropped: [], derived: [] };
  const keyNames = isObject(key) ? Object.keys(key) : [];
  const laidOut = layout?.columns ?? [];
  const names = new Set([
    ...laidOut.filter((name) => name !== null),
    ...Object.keys({ ...known.whole, ...known.written }),
    ...keyNames,
  ]);

  // A column keeps its number through a rename. One that was dropped and made anew keeps only its name.
  const earlierNames = new Map<Column, string>();
  for (const column of layout?.table === current.identity ? current.columns : []) {
    const name = laidOut[column.number - 1];
    if (name && names.delete(name)) earlierNames.set(column, name);
  }
  for (const column of current.columns)
    if (!earlierNames.has(column) && names.delete(column.name)) earlierNames.set(column, column.name);

  const wasGenerated = (name: string): boolean => layout !== undefined && !laidOut.includes(name);
  return {
    ...current,
    current,
    layout,
    columns: [...earlierNames].map(([column, name]) => ({
      ...column,
      name,
      isKey: keyNames.includes(name),
      renamed: layout?.table === current.identity ? renamedLabels(column, layout) : undefined,
    })),
    added: current.columns.filter((column) => !earlierNames.has(column)),
    dropped: [...names].filter((name) => !wasGenerated(name)),
    derived: [...names].filter(wasGenerated),
  };
}

function renamedLabels({ labels }: Column, layout: Layout): Map<string, string> | undefined {
  const renamed = Object.entries(layout.labels ?? {}).flatMap(([oid, earlier]): [string, string][] => {
    const now = own(labels ?? {}, oid);
    return now === undefined || now === earlier ? [] : [[earlier, now]];
  });
  return renamed.length > 0 ? new Map(renamed) : undefined;
}

/** A stored row, as the action would have read it had there been no migration. */
export async function inKnownTerms(
  sql: Sql,
  table: KnownTable,
  row: JsonObject,
  { whole = {}, written = {}, made }: Known,
): Promise<JsonObject> {
  const knownValues = (name: string): Json[] =>
    [own(written, name), own(whole, name)].filter((value) => value !== undefined);
  const fields = new Map<string, Json>();
  for (const column of table.columns) {
    const [now, values] = [own(row, column.stored) ?? null, knownValues(column.name)];
    const unasked = made && column.isKey && values.length === 0;
    if (unasked) continue;
    // What a generated column holds follows from the others, by an expression that may have changed.
    fields.set(
      column.name,
      column.isGenerated && made ? (values[0] ?? null) : await inKnownForm(sql, column, now, values),
    );
  }
  for (const name of table.derived) fields.set(name, knownValues(name)[0] ?? null);
  for (const name of table.dropped) {
    const values = knownValues(name);
    fields.set(name, made ? (values[0] ?? null) : values.some((value) => value !== null) ? DROPPED : null);
  }
  // Only removing a row would lose what has been put in a new column.
  for (const column of made ? table.added : []) {
    if (await isAsAdded(sql, column, row)) continue;
    fields.set(
      fields.has(column.name) ? `${column.name} (new)` : column.name,
      own(row, column.stored) ?? null,
    );
  }
  return Object.fromEntries(fields);
}

/** After a change of type, 7 reads as "7" and "19.90" as "19.9000". */
async function inKnownForm(sql: Sql, column: Column, now: Json, values: Json[]): Promise<Json> {
  if (now === null || (!column.renamed && values.some((value) => sameJson(value, now)))) return now;
  for (const value of values)
    if (value !== null && sameJson(await asTypeOf(sql, column, '$1', [parameter(column, value)]), now))
      return value;
  // Another label may have taken the name of a known one.
  return values.some((value) => sameJson(value, now)) ? `${now} (another label)` : now;
}

/** Whether a new column still holds what the database gave it. */
async function isAsAdded(sql: Sql, column: Column, row: JsonObject): Promise<boolean> {
  const { fallback, filledWith } = column;
  const now = own(row, column.stored) ?? null;
  if (now === null || column.isGenerated || column.isIdentity || fallback?.startsWith('nextval('))
    return true;
  if (filledWith !== null && sameJson(await asTypeOf(sql, column, '$1', [filledWith]), now)) return true;
  if (fallback === null) return false;
  // A default that calls a function differs from row to row. It stands if nobody has written the row since.
  const callsFunction = /\w\((?![\d,]+\))/.test(fallback.replace(/'[^']*'/g, ''));
  if (callsFunction) return row.xmin === column.definedBy;
  return sameJson(await asTypeOf(sql, column, `(${fallback})`), now);
}

/** Undefined where the value is none of that type. */
function asTypeOf(
  sql: Sql,
  { type }: Column,
  expression: string,
  values?: Json[],
): Promise<Json | undefined> {
  return inSavepoint(
    sql,
    async () => (await sql(`SELECT ${expression}::${type} AS value`, values))[0]?.value,
  ).catch((error) => {
    if (error instanceof pg.DatabaseError && /^2[23]/.test(error.code ?? '')) return undefined;
    throw error;
  });
}
