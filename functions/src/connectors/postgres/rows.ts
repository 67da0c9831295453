import pg from 'pg';
import { isObject, type Json, type JsonObject, own } from '../../protocol/json.ts';
import type { HeldRecord, Known } from '../records/tools.ts';
import { conflict, fail } from '../tools.ts';
import { refuseConverted, sampleOf } from './conversions.ts';
import { inKnownTerms, type KnownTable } from './migrations.ts';
import {
  type Column,
  cascadesOf,
  columnOf,
  type Layout,
  layoutOf,
  parameter,
  quote,
  type Reach,
  type Sql,
} from './table.ts';
import { CHECK_DEFERRED, countWrittenBy, refuseOverreach, type Verb, watchOthers } from './triggers.ts';

/** A statement, or a condition whose parameters come first in its statement. */
interface Clause {
  text: string;
  values: Json[];
}

interface Written {
  row: JsonObject;
  reach: Reach[];
}

/** How each column reads of a row that is there, and may not be seen. */
const HIDDEN = '(hidden by row security)';

/** One row, for the length of one call. A new row may have no key yet. */
export class Row {
  readonly #sql: Sql;
  readonly #table: KnownTable;
  readonly #key: Json | undefined;
  readonly #known: Known | undefined;
  /** The row as it was stored, each time that it was seen. */
  readonly #seen: JsonObject[] = [];
  /** What an action has learnt for its undo. */
  readonly #learnt: Pick<Layout, 'sample' | 'reach' | 'transaction'> = {};

  constructor(sql: Sql, table: KnownTable, key: Json | undefined, known: Known | undefined) {
    this.#sql = sql;
    this.#table = table;
    this.#key = key;
    this.#known = known;
  }

  async read(lock = ''): Promise<JsonObject | null> {
    const stored = await this.#select(this.#key, lock);
    if (!this.#known) return stored && this.#named(stored);
    if (stored) return inKnownTerms(this.#sql, this.#table, stored, this.#known);
    if (!this.#table.hasRowSecurity) return null;
    const isFree = await this.#isKeyFree();
    if (isFree) return null;
    if (isFree === undefined || lock)
      conflict('Row security may be hiding the row, so it cannot be taken for gone.');
    return Object.fromEntries(this.#table.columns.map(({ name }) => [name, HIDDEN]));
  }

  /** Locks the row, which also keeps any new row from referring to it. */
  async hold(): Promise<HeldRecord> {
    return {
      now: this.#key === undefined ? null : await this.read('FOR UPDATE'),
      layout: () => ({ ...layoutOf(this.#table.current, this.#seen), ...this.#learnt }),
      insert: (fields, restoring) => this.#insert(fields, restoring),
      update: (fields) => this.#update(fields),
      remove: () => this.#remove(),
    };
  }

  async #select(key: Json | undefined, lock = ''): Promise<JsonObject | null> {
    const { text, values } = this.#where(key);
    const rows = await this.#sql(
      `SELECT parent.xmin, parent.ctid, parent.* FROM ${this.#table.only} AS parent WHERE ${text} ${lock}`,
      values,
    );
    this.#seen.push(...rows);
    return rows.length === 0 ? null : theOne(rows);
  }

  /** Runs the statement that changes the row. An undo's triggers may reach no further than its action's did. */
  async #write(verb: Verb, text: string, values: Json[]): Promise<JsonObject> {
    const run = async (): Promise<JsonObject> => theOne(await this.#sql(`${text} RETURNING ctid, *`, values));
    const watched = async (): Promise<Written> => {
      const othersWritten = await watchOthers(this.#sql, this.#table.current);
      const row = await run();
      await this.#sql(CHECK_DEFERRED);
      const settled = verb === 'deleted' ? null : await this.#select(this.#keyOf(row));
      return { row, reach: await othersWritten(verb, settled !== null && settled.ctid !== row.ctid) };
    };
    if (this.#table.hasTriggers && this.#known) return this.#withinReach(watched);

    const { row, reach } = this.#table.hasTriggers ? await watched() : { row: await run(), reach: [] };
    this.#seen.push(row);
    if (reach.length > 0) {
      const [own] = await this.#sql('SELECT txid_current() % 4294967296 AS transaction');
      Object.assign(this.#learnt, { reach, ...own });
    }
    return row;
  }

  /** What its triggers delete must have been last written by the action, or together with this row. */
  async #withinReach(write: () => Promise<Written>): Promise<JsonObject> {
    const { isCounted, layout } = this.#table;
    if (!isCounted)
      conflict("track_counts is off, so what the table's triggers would do to other rows cannot be seen.");
    const writers = [layout?.transaction, this.#seen[0]?.xmin].filter((one) => one !== undefined);
    await this.#sql('SAVEPOINT trial');
    const trial = await write();
    refuseOverreach(trial.reach, layout?.reach ?? []);
    const thinned = trial.reach.filter(({ deleted }) => deleted > 0);
    if (thinned.length === 0) {
      await this.#sql('RELEASE trial');
      return trial.row;
    }

    const after = await countWrittenBy(this.#sql, thinned, writers);
    await this.#sql('ROLLBACK TO trial; RELEASE trial');
    const before = await countWrittenBy(this.#sql, thinned, writers);
    for (const [at, { name, deleted }] of thinned.entries())
      if (deleted > (before[at] ?? deleted) - (after[at] ?? 0))
        conflict(
          `A trigger or rule would delete rows of ${name} that have been written since, so it is refused.`,
        );
    const { row, reach } = await write();
    refuseOverreach(reach, layout?.reach ?? []);
    return row;
  }

  /** The undo will have to write back what these columns held. */
  async #sample(columns: Column[]): Promise<void> {
    if (!this.#known) this.#learnt.sample = await sampleOf(this.#sql, this.#table.current, columns);
  }

  #keyOf(stored: JsonObject): JsonObject {
    return Object.fromEntries(
      this.#table.columns
        .filter(({ isKey }) => isKey)
        .map((column) => [column.name, own(stored, column.stored) ?? null]),
    );
  }

  async #insert(fields: JsonObject, restoring: boolean): Promise<{ key: Json; record: JsonObject }> {
    const lost = this.#table.dropped.filter((name) => (own(fields, name) ?? null) !== null);
    if (lost.length > 0) conflict(`The row had a value in ${lost.join(', ')}, which has been dropped since.`);
    await refuseConverted(this.#sql, this.#table, fields);
    const { text, values } = this.#insertion(fields, restoring);
    const stored = await this.#write('added', text, values);
    const key = this.#keyOf(stored);
    // What a trigger then wrote in the row is part of the insert, and no later work.
    const settled = restoring ? null : await this.#select(key);
    return { key, record: this.#named(settled ?? stored) };
  }

  #insertion(fields: JsonObject, restoring: boolean): Clause {
    const table = this.#table;
    const key = isObject(this.#key) ? this.#key : {};
    // A key may find a row that spells it differently, as with citext.
    const given = Object.entries(restoring ? { ...key, ...fields } : { ...fields, ...key })
      .filter(([name]) => !table.dropped.includes(name) && !table.derived.includes(name))
      .map(([name, value]): [Column, Json] => [columnOf(table, name), value])
      .filter(([{ isGenerated }]) => !(restoring && isGenerated));
    // It gets what it would have got, had it been there when each column was added.
    for (const column of table.added) if (column.filledWith !== null) given.push([column, column.filledWith]);
    return {
      text: `INSERT INTO ${table.quoted} (${given.map(([{ stored }]) => quote(stored)).join(', ')})
             ${restoring ? 'OVERRIDING SYSTEM VALUE' : ''} VALUES (${given.map((_, at) => `$${at + 1}`).join(', ')})`,
      values: given.map(([column, value]) => parameter(column, value)),
    };
  }

  /**
   * The primary key's index sees the rows that a policy hides. So this inserts the known row, and takes that back.
   * Undefined where that tells nothing.
   */
  async #isKeyFree(): Promise<boolean | undefined> {
    const whole = this.#known?.whole;
    if (!whole) return undefined;
    const { text, values } = this.#insertion(whole, true);
    const key = this.#table.current.columns.filter(({ isKey }) => isKey).map(({ stored }) => quote(stored));
    await this.#sql('SAVEPOINT probe');
    try {
      const rows = await this.#sql(
        `${text} ON CONFLICT (${key.join(', ')}) DO NOTHING RETURNING true`,
        values,
      );
      return rows.length > 0;
    } catch (error) {
      if (!(error instanceof pg.DatabaseError) || /^(08|40|53|55P03|57)/.test(error.code ?? '')) throw error;
      // These constraints are looked at only once the key has been found free.
      return /^23(503|505|P01)/.test(error.code ?? '') || undefined;
    } finally {
      await this.#sql('ROLLBACK TO probe; RELEASE probe');
    }
  }

  async #update(fields: JsonObject): Promise<JsonObject> {
    const lost = this.#table.dropped.filter((name) => Object.hasOwn(fields, name));
    if (lost.length > 0) conflict(`${lost.join(', ')} has been dropped since.`);
    const columns = Object.keys(fields).map((name) => columnOf(this.#table, name));
    if (columns.some(({ isKey }) => isKey)) fail('A primary key cannot be changed. Leave it out of fields.');
    const { text, values } = this.#where(this.#key);
    await this.#refuseCascade(columns.map(({ stored }) => stored));
    const assignments = columns.map(({ stored }, at) => `${quote(stored)} = $${values.length + at + 1}`);
    await refuseConverted(this.#sql, this.#table, fields);
    const stored = await this.#write(
      'changed',
      `UPDATE ${this.#table.only} AS parent SET ${assignments.join(', ')} WHERE ${text}`,
      [...values, ...columns.map((column) => parameter(column, own(fields, column.name) ?? null))],
    );
    await this.#sample(columns);
    return this.#named(stored);
  }

  async #remove(): Promise<void> {
    const { text, values } = this.#where(this.#key);
    await this.#refuseCascade();
    await this.#write('deleted', `DELETE FROM ${this.#table.only} AS parent WHERE ${text}`, values);
    await this.#sample(this.#table.columns);
  }

  #named(stored: JsonObject): JsonObject {
    return Object.fromEntries(
      this.#table.columns.map((column) => [column.name, own(stored, column.stored) ?? null]),
    );
  }

  #where(key: Json | undefined): Clause {
    const columns = this.#table.columns.filter(({ isKey }) => isKey);
    const names = columns.map(({ name }) => name);
    const lost = this.#table.dropped.filter((name) => isObject(key) && Object.hasOwn(key, name));
    if (lost.length > 0) conflict(`The key's column ${lost.join(', ')} has been dropped since.`);
    if (
      !isObject(key) ||
      names.length === 0 ||
      Object.keys(key).length !== names.length ||
      !names.every((name) => Object.hasOwn(key, name))
    ) {
      fail(`The key of ${this.#table.name} must give exactly ${names.join(' and ')}.`);
    }
    return {
      text: columns.map(({ stored }, at) => `parent.${quote(stored)} = $${at + 1}`).join(' AND '),
      values: columns.map((column) => parameter(column, key[column.name] ?? null)),
    };
  }

  /** One row's snapshot cannot bring back what a foreign key does to others. */
  async #refuseCascade(updated?: string[]): Promise<void> {
    const { text, values } = this.#where(this.#key);
    for (const { child, only, joined } of await cascadesOf(this.#sql, this.#table.current, updated)) {
      const [hidden] = await this.#sql('SELECT row_security_active($1::regclass) AS active', [child]);
      if (hidden?.active)
        conflict(`This may cascade to rows of ${child} that row security hides, so it is refused.`);
      const found = await this.#sql(
        `SELECT FROM ${only} AS child JOIN ${this.#table.only} AS parent ON ${joined} WHERE ${text} LIMIT 1`,
        values,
      );
      if (found.length > 0) conflict(`This would cascade to rows of ${child}, so it is refused.`);
    }
  }
}

/** A trigger, a rule or a policy can make one key touch no row, or several. */
function theOne([row, ...others]: JsonObject[]): JsonObject {
  if (!row || others.length > 0)
    fail(`The statement would touch ${row ? 'several rows' : 'no row'}, so it was rolled back.`);
  return row;
}
