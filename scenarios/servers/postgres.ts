// A real PostgreSQL server of its own, on loopback.
import { execFileSync, spawnSync } from 'node:child_process';
import { globSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import pg from 'pg';
import { SetupError } from '../../scripts/bootstrap/setup.js';
import { toolchainPath } from '../../scripts/bootstrap/toolchain.js';
import { startDaemon } from '../../scripts/stack/daemon.ts';
import { freePorts, LOOPBACK } from '../../scripts/stack/loopback.ts';

/** What the connector's `journal` setting asks for. */
export const CREATE_JOURNAL =
  'CREATE TABLE palinode_calls (key text PRIMARY KEY, result text NOT NULL, at timestamptz NOT NULL DEFAULT now())';

export interface PostgresServer {
  port: number;
  /** A superuser's, for the connector's secret. */
  url: string;
  query<Row = Record<string, unknown>>(text: string, values?: unknown[]): Promise<Row[]>;
  /** One connection, for a transaction. */
  connect(): Promise<pg.PoolClient>;
  stop(): Promise<void>;
}

/** PostgreSQL will not run as root, so root hands it to `nobody`. */
const NOBODY = 65534;
const isRoot = process.getuid?.() === 0;
const AS_USER = isRoot ? ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'] : ['env'];

/** With `tls`, it offers TLS too. */
export async function startPostgres(tls?: { key: string; cert: string }): Promise<PostgresServer> {
  const home = mkdtempSync(join(tmpdir(), 'palinode-postgres-'));
  const command = (program: string, ...args: string[]) =>
    [...AS_USER, program, ...args] as [string, ...string[]];
  const bin = programFolder(await toolchainPath(['postgresql']));
  const [data, passwordFile] = [join(home, 'data'), join(home, 'password')];
  const password = crypto.randomUUID();
  writeFileSync(passwordFile, password);
  for (const [name, pem] of Object.entries(tls ?? {})) writeFileSync(join(home, name), pem, { mode: 0o600 });
  if (isRoot) execFileSync('chown', ['-R', `${NOBODY}:${NOBODY}`, home]);

  const [runner, ...init] = command(join(bin, 'initdb'), '-D', data, '-U', 'postgres', '--no-sync');
  const options = ['--locale=C', '--encoding=UTF8', '--auth=scram-sha-256', `--pwfile=${passwordFile}`];
  execFileSync(runner, [...init, ...options], { cwd: home, stdio: 'pipe', encoding: 'utf8' });

  const { port } = await freePorts(['port']);
  const secure = tls
    ? ['--ssl=on', `--ssl_key_file=${join(home, 'key')}`, `--ssl_cert_file=${join(home, 'cert')}`]
    : [];
  const daemon = await startDaemon({
    name: 'PostgreSQL',
    command: command(
      join(bin, 'postgres'),
      '-D',
      data,
      '-F',
      '-h',
      LOOPBACK,
      '-p',
      `${port}`,
      '-k',
      '',
      ...secure,
    ),
    logFile: join(home, 'log'),
    ready: /ready to accept connections/,
  });
  const url = `postgres://postgres:${password}@${LOOPBACK}:${port}/postgres`;
  const pool = new pg.Pool({ connectionString: url }).on('error', () => {});
  return {
    port,
    url,
    query: async (text, values) => (await pool.query(text, values)).rows,
    connect: () => pool.connect(),
    async stop() {
      // A plain shutdown waits for every client to leave.
      await pool.query(
        `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`,
      );
      await pool.end();
      await daemon.stop();
      rmSync(home, { recursive: true, force: true });
    },
  };
}

/** The first installation that its user can run: on PATH, or where Debian keeps it. */
function programFolder(path: string): string {
  const folders = [...path.split(delimiter), ...globSync('/usr/lib/postgresql/*/bin')];
  const user = isRoot ? { uid: NOBODY, gid: NOBODY } : {};
  const found = folders.find((folder) => spawnSync(join(folder, 'initdb'), ['--version'], user).status === 0);
  if (found) return found;
  throw new SetupError(
    'PostgreSQL will not run as root, and the user nobody cannot read the one on PATH. ' +
      'Take that one off PATH, and another is installed.',
  );
}
