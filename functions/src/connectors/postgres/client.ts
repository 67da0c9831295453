import pg from 'pg';
import { type Json, own } from '../../protocol/json.ts';
import type { Connector, ConnectorHome } from '../connector.ts';
import { Forgotten, type Known, type RecordSet, recordTools, setOf } from '../records/tools.ts';
import { byName, connectorOf, type Mishap, rehearse, type Tool, type ToolCall, tool } from '../tools.ts';
import { openConnection } from './connection.ts';
import type { Settings } from './index.ts';
import { asKnown } from './migrations.ts';
import { Row } from './rows.ts';
import { findTable, inSavepoint, quoteTable, type Sql, type Table } from './table.ts';
import { CHECK_DEFERRED } from './triggers.ts';

const NAME = 'PostgreSQL';
const { BOOL, INT2, INT4 } = pg.types.builtins;

/** Any other value stays in PostgreSQL's own text form, which it reads back exactly. */
function exactParser(type: number): (text: string) => Json {
  if (type === BOOL) return (text) => text === 't';
  return type === INT2 || type === INT4 ? Number : String;
}

/** These fix the text form, whatever the database's defaults. They last for one transaction, as poolers need. */
const BEGIN = `BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = 'postgres';
  SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'; SET LOCAL lock_timeout = '5s'`;

/** A rehearsal holds its locks until it ends, so it waits for nobody else's. */
const REHEARSAL = "SET LOCAL lock_timeout = '500ms'";
const UNDEFINED_TABLE = '42P01';

/** Runs `work` on the tables, for one call. */
type Session = <T>(call: ToolCall, work: (sql: Sql) => Promise<T>) => Promise<T>;

export async function openPostgres(settings: Settings, home: ConnectorHome): Promise<Connector> {
  const connection = await openConnection(settings, home);
  const pool = new pg.Pool({
    application_name: 'palinode',
    ...connection.config,
    types: { getTypeParser: exactParser },
    // The connector's concurrency is the real limit.
    max: 1000,
    connectionTimeoutMillis: 10_000,
    allowExitOnIdle: true,
  });
  // A broken connection also fails the query that is using it, which is where it is dealt with.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));

  const journal = settings.journal && quoteTable(settings.journal);
  const entryOf = (idempotencyKey: string): string => `${home.fleet}/${idempotencyKey}`;
  const read: Session = (call, work) => transaction(pool, call, work, 'ROLLBACK');
  const write: Session = (call, work) =>
    transaction(pool, call, async (sql) => {
      const result = await (journal
        ? once(sql, journal, entryOf(call.idempotencyKey), () => work(sql))
        : work(sql));
      call.commit();
      return result;
    });

  /** A name that is not listed may be the earlier name of a table that is. */
  function onRows(call: ToolCall, change: Session, find: typeof findTable = findTable): Promise<Json> {
    const name = setOf(call.tool);
    const rowOf = async (sql: Sql, key: Json | undefined, known: Known | undefined) =>
      new Row(sql, asKnown(await find(sql, name, settings.tables, known?.layout), key, known), key, known);
    const rows: RecordSet = {
      read: (key, _, known) => read(call, async (sql) => (await rowOf(sql, key, known)).read()),
      change: (key, _, act, known) =>
        change(call, async (sql) => act(await (await rowOf(sql, key, known)).hold())),
    };
    return byName(NAME, recordTools(name, rows, settings.ignore))(call);
  }

  const rehearseAll: Tool = (rehearsal) =>
    read(rehearsal, async (sql) => {
      await sql(REHEARSAL);
      const step: Session = (_, work) =>
        inSavepoint(sql, async () => {
          const result = await work(sql);
          await sql(CHECK_DEFERRED);
          return result;
        });
      const tables = new Map<string, Table>();
      const findOnce: typeof findTable = async (_, name, listed, layout) => {
        const table = tables.get(name) ?? (await findTable(sql, name, listed, layout));
        tables.set(name, table);
        return table;
      };
      return rehearse(rehearsal, interpret, (call) => onRows(call, step, findOnce));
    });

  const forget = tool(Forgotten, async ({ keys }, call) => {
    await transaction(pool, call, (sql) =>
      sql(`DELETE FROM ${journal} WHERE key = ANY ($1)`, [keys.map(entryOf)]),
    ).catch((error) => {
      if (error.code !== UNDEFINED_TABLE) throw error;
    });
    return null;
  });

  const general: Record<string, Tool> = { rehearse: rehearseAll, ...(journal && { forget }) };
  return connectorOf({
    name: NAME,
    tools: (call) => own(general, call.tool)?.(call) ?? onRows(call, write),
    interpret,
    secrets: [connection.url],
    close: () => pool.end().finally(connection.close),
  });
}

async function transaction<T>(
  pool: pg.Pool,
  call: ToolCall,
  work: (sql: Sql) => Promise<T>,
  end: 'COMMIT' | 'ROLLBACK' = 'COMMIT',
): Promise<T> {
  const client = await pool.connect();
  const hangUp = (): void => void client.end();
  call.signal.addEventListener('abort', hangUp);
  let isClean = false;
  try {
    const leftMs = Math.max(1, Math.ceil(call.deadline - Date.now()));
    await client.query(
      `${BEGIN}; SET LOCAL statement_timeout = ${leftMs}; SET LOCAL idle_in_transaction_session_timeout = ${leftMs}`,
    );
    const result = await work(async (text, values) => (await client.query(text, values)).rows);
    await client.query(end);
    isClean = true;
    return result;
  } finally {
    call.signal.removeEventListener('abort', hangUp);
    // Closing the connection rolls back whatever is open on it.
    client.release(!isClean);
  }
}

/** The journal's row commits with the change, so it is there exactly if the change is. */
async function once<T>(sql: Sql, journal: string, key: string, apply: () => Promise<T>): Promise<T> {
  await sql('SELECT pg_advisory_xact_lock(hashtextextended($1, 0))', [key]);
  const [earlier] = await sql(`SELECT result FROM ${journal} WHERE key = $1`, [key]);
  if (earlier) return JSON.parse(String(earlier.result));
  const result = await apply();
  await sql(`INSERT INTO ${journal} (key, result) VALUES ($1, $2)`, [key, JSON.stringify(result)]);
  return result;
}

/** https://www.postgresql.org/docs/current/errcodes-appendix.html */
function interpret(thrown: unknown): Mishap | undefined {
  if (thrown instanceof Error && /^(SASL|The server does not support SSL)/.test(thrown.message)) {
    return { kind: 'failed', error: `PostgreSQL could not be signed in to: ${thrown.message}` };
  }
  if (!(thrown instanceof pg.DatabaseError)) return undefined;
  const { code = '', message } = thrown;
  const error = `PostgreSQL answered ${code}: ${message}`;
  // A server that goes down during COMMIT may have committed.
  if (/^(08|57P0[12]|40003|58|XX)/.test(code)) return { kind: 'unknown', error };
  if (/^(40|53|55P03|57)/.test(code)) return { kind: 'retry', error, afterMs: 1000 };
  // Another row now holds a unique value, or a row that this one refers to has gone.
  if (/^23(001|503|505|P01)/.test(code)) return { kind: 'conflict', error };
  return { kind: 'failed', error };
}
