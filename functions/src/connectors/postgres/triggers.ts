// What a statement's triggers and rules did to other rows, as the transaction's own statistics count it.
import type { Json } from '../../protocol/json.ts';
import { conflict } from '../tools.ts';
import type { Reach, Sql, Table } from './table.ts';

export type Verb = 'added' | 'changed' | 'deleted';

/** As a commit would. */
export const CHECK_DEFERRED = 'SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED';

/** Partitions count as their table. The counts include earlier work, so only a difference says anything. */
const COUNTS = `
  SELECT root::oid::text AS oid, root::text AS name,
         sum(n_tup_ins)::text AS added, sum(n_tup_upd)::text AS changed, sum(n_tup_del)::text AS deleted
  FROM pg_stat_xact_user_tables, coalesce(pg_partition_root(relid), relid::regclass) AS root
  WHERE n_tup_ins + n_tup_upd + n_tup_del > 0 AND schemaname !~ '^pg_temp' GROUP BY root`;

/** Gives a function that tells what has been written since, but for the one row that `verb` was done to. */
export async function watchOthers(
  sql: Sql,
  table: Table,
): Promise<(verb: Verb, isRewritten: boolean) => Promise<Reach[]>> {
  const before = new Map((await sql(COUNTS)).map((counts) => [counts.oid, counts]));
  return async (verb, isRewritten) => {
    const reach = (await sql(COUNTS)).map((counts): Reach => {
      const since = (what: Verb): number =>
        Number(counts[what]) - Number(before.get(counts.oid)?.[what] ?? 0);
      const [oid, name] = [String(counts.oid), String(counts.name)];
      return { oid, name, added: since('added'), changed: since('changed'), deleted: since('deleted') };
    });
    const own = reach.find(({ oid }) => oid === table.root);
    if (own) {
      const hasChangedPartition = verb === 'changed' && own.changed === 0;
      for (const what of hasChangedPartition ? (['added', 'deleted'] as const) : [verb]) own[what]--;
      if (isRewritten && own.changed > 0) own.changed--;
    }
    return reach.filter(({ added, changed, deleted }) => added > 0 || changed > 0 || deleted > 0);
  };
}

/** An undo may add rows, as to a log. It may delete as many as its action added, and change as many as that wrote. */
export function refuseOverreach(undo: Reach[], action: Reach[]): void {
  for (const { oid, name, changed, deleted } of undo) {
    const then = action.find((one) => one.oid === oid || one.name === name);
    const refuse = (verb: string): never =>
      conflict(
        `A trigger or rule would ${verb} rows of ${name} that the action did not write, so it is refused.`,
      );
    if (deleted > (then?.added ?? 0)) refuse('delete');
    if (changed > (then ? then.added + then.changed + then.deleted : 0)) refuse('change');
  }
}

/**
 * How many rows of each table were last written by one of these transactions. Undefined for a table that may not be read.
 * No index knows a row's writer, so this reads the whole table.
 */
export async function countWrittenBy(
  sql: Sql,
  tables: Reach[],
  transactions: Json[],
): Promise<(number | undefined)[]> {
  const counts: (number | undefined)[] = [];
  for (const { oid, name } of tables) {
    const [may] = await sql(
      `SELECT has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT') AS read
       FROM pg_class WHERE oid = $1`,
      [oid],
    );
    const [found] = may?.read
      ? await sql(`SELECT count(*) FROM ${name} WHERE xmin = ANY ($1::xid[])`, [transactions])
      : [];
    counts.push(found && Number(found.count));
  }
  return counts;
}
