// PostgreSQL keeps no record of an ALTER's USING. So an action keeps short checksums of a few other rows, and its
// undo looks whether the same rows still give them.
import { createHash } from 'node:crypto';
import { isObject, type Json, type JsonObject, own } from '../../protocol/json.ts';
import { conflict } from '../tools.ts';
import type { KnownTable } from './migrations.ts';
import { type Column, quote, type Sample, type Sql, type Table } from './table.ts';

const SAMPLED = 5;
/** Rows may have been added in front of the sampled ones. */
const SEARCHED = 1000;
const LONGEST = 1000;

/** Each pair is a change of type that is hardly ever made to convert values. */
const WIDENINGS: [from: RegExp, to: RegExp][] = [
  [/^(smallint|integer|bigint)$/, /^(smallint|integer|bigint|numeric(\(\d+,0\))?)$/],
  [/./, /^(text|character varying(\(\d+\))?|(.+\.)?citext)$/],
  [/^real$/, /^double precision$/],
  [/^jsonb?$/, /^jsonb?$/],
];

export async function sampleOf(sql: Sql, table: Table, columns: Column[]): Promise<Sample[]> {
  return (await firstRows(sql, table, columns, SAMPLED)).map(({ key, values }) => ({
    row: checksum(key, 8),
    sums: Object.fromEntries(
      columns.flatMap(({ name }, at) => {
        const sum = sumOf(key, values[at]);
        return sum ? [[name, sum]] : [];
      }),
    ),
  }));
}

/** Refuses to write back a value that a migration would have converted, had it been there. */
export async function refuseConverted(sql: Sql, table: KnownTable, fields: JsonObject): Promise<void> {
  const { layout, current } = table;
  // Values cannot be converted without a rewrite.
  if (!layout?.types || layout.files === current.files) return;
  const columns = table.columns.filter(
    ({ name, isGenerated }) => !isGenerated && (own(fields, name) ?? null) !== null,
  );
  const sampled = new Map(layout.sample?.map(({ row, sums }) => [row, sums]));
  const rows = (await firstRows(sql, current, columns, SEARCHED)).flatMap((row) => {
    const sums = sampled.get(checksum(row.key, 8));
    return sums ? [{ ...row, sums }] : [];
  });

  const doubts = columns.flatMap(({ name, stored, type }, at) => {
    const earlier = layout.types?.[layout.columns.indexOf(name)];
    if (!earlier) return [];
    const witnesses = rows
      .filter(({ sums }) => Object.hasOwn(sums, name))
      .map(({ key, values, sums, ages }) => ({
        isSame: sumOf(key, values[at]) === sums[name],
        holdsValue: plain(values[at]) === plain(own(fields, name)),
        // A row that was written after the migration says nothing against it.
        isAsMigrated: earlier === type ? ages[at] === 0 : (ages[at] ?? 0) >= 0,
      }));
    const same = witnesses.filter(({ isSame }) => isSame).length;
    const against = witnesses.filter(({ isSame, isAsMigrated }) => !isSame && isAsMigrated).length;
    const isInUse = witnesses.length > 0 && witnesses.every(({ holdsValue }) => holdsValue);
    if (same >= 2 * against && (same > 0 || isInUse || isWidening(earlier, type))) return [];
    return [`${name}${stored === name ? '' : `, now ${stored},`} from ${earlier} to ${type}`];
  });
  if (doubts.length > 0)
    conflict(`A migration changed ${doubts.join(' and ')}, and may have converted the values.`);
}

function isWidening(earlier: string, now: string): boolean {
  const unsized = (type: string): string => type.replace(/\([\d,]+\)/, '');
  return (
    unsized(earlier) === unsized(now) || WIDENINGS.some(([from, to]) => from.test(earlier) && to.test(now))
  );
}

interface SampledRow {
  key: string;
  values: (string | null)[];
  /** By how many transactions the row is older than each column's definition. */
  ages: number[];
}

async function firstRows(sql: Sql, table: Table, columns: Column[], limit: number): Promise<SampledRow[]> {
  const key = table.columns.filter(({ isKey }) => isKey).map(({ stored }) => `one.${quote(stored)}`);
  const values = columns.map(({ stored }) => `left(one.${quote(stored)}::text, ${LONGEST}) COLLATE "C"`);
  const ages = columns.map(({ definedBy }) => `age(one.xmin)::bigint - age('${definedBy}'::xid)`);
  const rows = await sql(
    `SELECT json_build_object('key', ROW(${key.join()})::text, 'values', ARRAY[${values.join()}]::text[],
                              'ages', ARRAY[${ages.join()}]::bigint[]) AS row
     FROM ${table.only} AS one ORDER BY ${key.join()} LIMIT ${limit}`,
  );
  return rows.map(({ row }) => JSON.parse(String(row)));
}

/** Too short to give a value away. Nothing and zero have none, since most conversions keep them. */
function sumOf(key: string, value: string | null | undefined): string | undefined {
  const text = plain(value);
  return text === '' || text === '0' || (value?.length ?? 0) >= LONGEST ? undefined : checksum(key + text, 3);
}

/** The same for a value in any type that holds it. */
function plain(value: Json | undefined): string {
  const text = String(value ?? '').trimEnd();
  if (/^\d{4}-\d\d-\d\d/.test(text)) return text.replace(/( 00:00:00)?(\+00)?$/, '');
  try {
    return JSON.stringify(JSON.parse(text), (_, part) => {
      if (typeof part === 'number') return Number.isInteger(part) ? part : Math.fround(part);
      return isObject(part)
        ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
        : part;
    });
  } catch {
    return text;
  }
}

function checksum(text: string, length: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}
