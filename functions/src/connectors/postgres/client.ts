import pg from 'pg';
import { isLoopback } from '../../platform/environment.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { Connector, ConnectorHome } from '../connector.ts';
import { type RecordSet, recordTools } from '../records/tools.ts';
import { connectorOf, type Mishap, type ToolCall } from '../tools.ts';
import type { Settings } from './index.ts';
import { holdRow, readRow } from './rows.ts';
import { describeTable, quoteTable, type Sql } from './table.ts';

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

/** Verified TLS, unless the URL has an sslmode of its own or the server is on this machine. */
export function connectionOf(connectionString: string): pg.ClientConfig | undefined {
  if (!/^postgres(ql)?:\/\//.test(connectionString)) return undefined;
  try {
    // As the client reads it: `?host=` outranks the URL's own host, and may name a socket.
    const { host } = new pg.Client({ connectionString });
    return { connectionString, ssl: !(host.startsWith('/') || host === '::1' || isLoopback(host)) };
  } catch {
    return undefined;
  }
}

export async function openPostgres(settings: Settings, home: ConnectorHome): Promise<Connector> {
  const connectionString = await home.secret(settings.urlSecret);
  const connection = connectionOf(connectionString);
  if (!connection) {
    throw new PalinodeError('misconfigured', `The secret ${settings.urlSecret} must hold a postgres:// URL.`);
  }
  const pool = new pg.Pool({
    ...connection,
    types: { getTypeParser: exactParser },
    application_name: 'palinode',
    // The connector's concurrency is the real limit.
    max: 1000,
    connectionTimeoutMillis: 10_000,
    allowExitOnIdle: true,
  });
  // A broken connection also fails the query that is using it, which is where it is dealt with.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));

  const rowsOf = (name: string): RecordSet => ({
    read: (key, call) =>
      transaction(pool, call, async (sql) => readRow(sql, await describeTable(sql, name), key)),
    change: (key, call, act) =>
      transaction(pool, call, async (sql) => {
        const apply = async () => act(await holdRow(sql, await describeTable(sql, name), key));
        const result = await (settings.journal
          ? once(sql, quoteTable(settings.journal), `${home.fleet}/${call.idempotencyKey}`, apply)
          : apply());
        call.commit();
        return result;
      }),
  });
  const tools = settings.tables.map((name) => recordTools(name, rowsOf(name), settings.ignore));
  return connectorOf({
    name: 'PostgreSQL',
    tools: Object.assign({}, ...tools),
    interpret,
    secrets: [connectionString],
    close: () => pool.end(),
  });
}

async function transaction<T>(pool: pg.Pool, call: ToolCall, work: (sql: Sql) => Promise<T>): Promise<T> {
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
    await client.query('COMMIT');
    isClean = true;
    return result;
  } finally {
    call.signal.removeEventListener('abort', hangUp);
    // Closing the connection rolls back whatever is open on it.
    client.release(!isClean);
  }
}

/** The journal's row commits with the change, so it is there exactly if the change is. */
async function once(sql: Sql, journal: string, key: string, apply: () => Promise<Json>): Promise<Json> {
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
