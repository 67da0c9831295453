import pg from 'pg';
import { z } from 'zod';
import { type Json, type JsonObject, own } from '../../protocol/json.ts';
import { fail } from '../tools.ts';

export type Sql = (text: string, values?: unknown[]) => Promise<JsonObject[]>;

export interface Column {
  /** What a call names it, which for an undo may be an earlier name. */
  name: string;
  /** Its name in the table now. */
  stored: string;
  number: number;
  type: string;
  isKey: boolean;
  isJson: boolean;
  isArray: boolean;
  /** Those of its enum, by OID, which lasts through a rename. */
  labels: Record<string, string> | null;
  /** For an undo: what the labels that its action knew have been renamed to. */
  renamed?: Map<string, string>;
  isGenerated: boolean;
  isIdentity: boolean;
  /** Its default, as SQL. */
  fallback: string | null;
  /** What it was filled with in the rows that were there when it was added, while the catalogue still knows. */
  filledWith: string | null;
  /** The transaction that last defined it. */
  definedBy: string;
}

export interface Table {
  name: string;
  quoted: string;
  /** For a FROM. A key is unique in one table, and not in those that inherit from it. */
  only: string;
  /** Lasts through renames and rewrites, and not through a dump and restore, which renumbers columns. */
  identity: string;
  /** Changes whenever its rows are rewritten. */
  files: string;
  /** Its OID or, for a partition, that of the whole table. */
  root: string;
  /** Or rules. */
  hasTriggers: boolean;
  /** The server counts the rows that a transaction writes. */
  isCounted: boolean;
  hasRowSecurity: boolean;
  columns: Column[];
}

/** How many other rows of one table a statement's triggers wrote. */
const Reach = z.object({
  oid: z.string(),
  name: z.string(),
  added: z.number(),
  changed: z.number(),
  deleted: z.number(),
});
export type Reach = z.infer<typeof Reach>;

/** Checksums of one row's key, and of its values by column. */
const Sample = z.object({ row: z.string(), sums: z.record(z.string(), z.string()) });
export type Sample = z.infer<typeof Sample>;

/** What a result keeps of a table, so that its undo finds the same columns. Null is one that holds no data. */
export const Layout = z.object({
  table: z.string().regex(/^\d{1,10}\/\d+$/),
  columns: z.array(z.string().nullable()),
  types: z.array(z.string().nullable()).optional(),
  files: z.string().optional(),
  /** The enum labels that the row held, by OID. */
  labels: z.record(z.string(), z.string()).optional(),
  sample: z.array(Sample).optional(),
  reach: z.array(Reach).optional(),
  /** The action's own, where its triggers wrote other rows. */
  transaction: z.string().regex(/^\d+$/).optional(),
});
export type Layout = z.infer<typeof Layout>;

export function layoutOf({ identity, files, columns }: Table, rows: JsonObject[]): Layout {
  const names = Array<string | null>(Math.max(...columns.map(({ number }) => number))).fill(null);
  const types = [...names];
  for (const { number, stored, type, isGenerated } of columns)
    if (!isGenerated) [names[number - 1], types[number - 1]] = [stored, type];
  const labels = columns.flatMap((column) => {
    const held = rows.flatMap((row) => labelsIn(column, own(row, column.stored)));
    return Object.entries(column.labels ?? {}).filter(([, label]) => held.includes(label));
  });
  return {
    table: identity,
    columns: names,
    types,
    files,
    ...(labels.length > 0 && { labels: Object.fromEntries(labels) }),
  };
}

/** In an array's text form. */
const ELEMENT = /"(?:[^"\\]|\\.)*"|[^{},]+/gs;

function unquoted(element: string): string {
  return element.startsWith('"') ? element.slice(1, -1).replace(/\\(.)/gs, '$1') : element;
}

function labelsIn({ labels, isArray }: Column, value: Json | undefined): string[] {
  if (!labels || typeof value !== 'string') return [];
  return isArray ? (value.match(ELEMENT) ?? []).map(unquoted) : [value];
}

function relabelled({ isArray, renamed }: Column, value: string): string {
  if (!isArray) return renamed?.get(value) ?? value;
  return value.replace(ELEMENT, (element) => {
    const label = renamed?.get(unquoted(element));
    return label === undefined ? element : `"${label.replace(/["\\]/g, '\\$&')}"`;
  });
}

export const quote = pg.escapeIdentifier;

export function quoteTable(name: string): string {
  return name.split('.').map(quote).join('.');
}

/** An error in `work` takes back only what it did. */
export async function inSavepoint<T>(sql: Sql, work: () => Promise<T>): Promise<T> {
  await sql('SAVEPOINT step');
  try {
    const result = await work();
    await sql('RELEASE step');
    return result;
  } catch (error) {
    await sql('ROLLBACK TO step; RELEASE step');
    throw error;
  }
}

/** A table that has been renamed is followed if either of its names is listed. */
export async function findTable(
  sql: Sql,
  name: string,
  listed: readonly string[],
  layout: Json | undefined,
): Promise<Table> {
  const isListed = listed.includes(name);
  const named = isListed && (await describeTable(sql, name, 'c.oid = to_regclass($1)', [quoteTable(name)]));
  if (named) return named;
  const identity = Layout.safeParse(layout).data?.table;
  const renamed =
    identity &&
    (await describeTable(
      sql,
      name,
      'c.oid = $1 AND ($2 OR c.oid IN (SELECT to_regclass(one) FROM unnest($3::text[]) AS one))',
      [identity.split('/')[0], isListed, listed.map(quoteTable)],
    ));
  if (renamed && renamed.identity === identity) return renamed;
  return fail(isListed ? `There is no table ${name}.` : `The PostgreSQL connector has no tool for ${name}.`);
}

/** Read for each call, so that a migration shows at once. */
async function describeTable(
  sql: Sql,
  name: string,
  which: string,
  values: unknown[],
): Promise<Table | undefined> {
  const [found] = await sql(
    `SELECT c.oid::regclass::text AS quoted, ${onlyOf('c')} AS only, row_security_active(c.oid) AS "hasRowSecurity",
            (SELECT format('%s/%s', c.oid, xmin) FROM pg_attribute WHERE attrelid = c.oid AND attname = 'ctid') AS identity,
            coalesce(pg_partition_root(c.oid)::oid, c.oid)::text AS root, current_setting('track_counts')::bool AS "isCounted",
            (SELECT sum(pg_relation_filenode(relid)::bigint)::text FROM (${PARTS}) AS part) AS files,
            c.relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN (${PARTS}) AND NOT tgisinternal) AS "hasTriggers",
            (SELECT json_agg(one ORDER BY number) FROM (${COLUMNS}) AS one) AS columns
     FROM pg_class c WHERE ${which} AND c.relkind IN ('r', 'p')`,
    values,
  );
  if (!found) return undefined;
  const columns: Column[] = JSON.parse(String(found.columns)) ?? [];
  if (!columns.some(({ isKey }) => isKey)) fail(`The table ${name} has no primary key.`);
  return { ...(found as unknown as Table), name, columns };
}

/** A partitioned table keeps all its rows in its partitions. */
function onlyOf(relation: string): string {
  return `CASE ${relation}.relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || ${relation}.oid::regclass::text`;
}

const PARTS = 'SELECT c.oid AS relid UNION SELECT relid::oid FROM pg_partition_tree(c.oid)';

const COLUMNS = `
  SELECT a.attname AS name, a.attname AS stored, a.attnum AS number, format_type(a.atttypid, a.atttypmod) AS type,
         a.attgenerated <> '' AS "isGenerated", a.attidentity <> '' AS "isIdentity",
         coalesce(nullif(t.typbasetype, 0), t.oid) IN ('json'::regtype, 'jsonb'::regtype) AS "isJson",
         t.typcategory = 'A' AS "isArray",
         (SELECT json_object_agg(e.oid, e.enumlabel) FROM pg_enum e
          WHERE e.enumtypid IN (t.oid, t.typbasetype, t.typelem)) AS labels,
         EXISTS (SELECT FROM pg_constraint k
                 WHERE k.conrelid = a.attrelid AND k.contype = 'p' AND a.attnum = ANY (k.conkey)) AS "isKey",
         pg_get_expr(d.adbin, d.adrelid) AS fallback, array_to_string(a.attmissingval, '') AS "filledWith",
         a.xmin::text AS "definedBy"
  FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
  LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
  WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped`;

/** A string is the column's text form. The client would send a list as an array, even to a JSON column. */
export function parameter(column: Column, value: Json): Json {
  if (column.renamed && typeof value === 'string') return relabelled(column, value);
  return column.isJson && value !== null && typeof value !== 'string' ? JSON.stringify(value) : value;
}

/** An agent's name for a column reaches SQL only as the catalogue's own, quoted. */
export function columnOf({ name, columns }: Table, wanted: string): Column {
  const known = columns.map((column) => column.name).join(', ');
  return (
    columns.find((column) => column.name === wanted) ??
    fail(`column "${wanted.slice(0, 100)}" of relation "${name}" does not exist. Its columns are ${known}.`)
  );
}

/** A foreign key that makes a change to this table change another's rows. */
export interface Cascade {
  /** Quoted. */
  child: string;
  /** The child, for a FROM. */
  only: string;
  /** A condition over `child` and `parent`. */
  joined: string;
  onDelete: boolean;
  /** The columns whose update it follows. */
  onUpdate: string[];
}

const CASCADES = `
  SELECT k.conrelid::regclass::text AS child, ${onlyOf('r')} AS only,
         string_agg(format('child.%I = parent.%I', theirs.attname, ours.attname), ' AND ') AS joined,
         k.confdeltype IN ('c', 'n', 'd') AS "onDelete",
         CASE WHEN k.confupdtype IN ('c', 'n', 'd') THEN array_agg(ours.attname::text) ELSE '{}' END AS "onUpdate"
  FROM pg_constraint k CROSS JOIN unnest(k.conkey, k.confkey) AS pair (their_number, our_number)
  JOIN pg_class r ON r.oid = k.conrelid
  JOIN pg_attribute theirs ON theirs.attrelid = k.conrelid AND theirs.attnum = pair.their_number
  JOIN pg_attribute ours ON ours.attrelid = k.confrelid AND ours.attnum = pair.our_number
  WHERE k.contype = 'f' AND (k.confrelid = $1::regclass OR k.confrelid IN (SELECT relid FROM pg_partition_tree($1::regclass)))
  GROUP BY k.oid, k.conrelid, k.confdeltype, k.confupdtype, r.oid, r.relkind`;

/** A rehearsal describes a table once, for all its calls. */
const cascades = new WeakMap<Table, Cascade[]>();

/** Those that act on a delete or, where columns are given, on an update of one of them. */
export async function cascadesOf(sql: Sql, table: Table, updated?: string[]): Promise<Cascade[]> {
  if (!cascades.has(table)) {
    const [found] = await sql(`SELECT json_agg(one) AS all FROM (${CASCADES}) AS one`, [table.quoted]);
    cascades.set(table, JSON.parse(String(found?.all)) ?? []);
  }
  return (cascades.get(table) ?? []).filter(({ onDelete, onUpdate }) =>
    updated ? updated.some((name) => onUpdate.includes(name)) : onDelete,
  );
}
