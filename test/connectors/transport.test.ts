// What no connector may do with a connection or a credential.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { connectionOf } from '../../functions/src/connectors/postgres/connection.ts';
import { toolchainPath } from '../../scripts/bootstrap/toolchain.js';
import { answering, open } from './direct.ts';

const CALLS = [
  ['stripe', {}, 'payout', { amount: 1, currency: 'USD' }],
  ['slack', {}, 'post', { channel: 'C0123', text: 'Paid' }],
  ['github', { repos: ['acme/shop'] }, 'open_issue', { repo: 'acme/shop', title: 'Paid' }],
  ['mcp', { tokenSecret: 'MCP_TOKEN' }, 'pay', {}],
];
const secretsOf = (value) => ({
  STRIPE_KEY: value,
  SLACK_TOKEN: value,
  GITHUB_TOKEN: value,
  MCP_TOKEN: value,
});

describe('a server whose certificate is not trusted', () => {
  let server: ReturnType<typeof createServer>;
  let requests = 0;
  beforeAll(async () => {
    // It comes with PostgreSQL.
    const env = { PATH: await toolchainPath(['postgresql']) };
    const folder = mkdtempSync(join(tmpdir(), 'palinode-certificate-'));
    const args = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key -out cert';
    execFileSync('openssl', args.split(' '), { cwd: folder, stdio: 'pipe', env });
    const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(folder, name)));
    rmSync(folder, { recursive: true });
    server = createServer({ key, cert }, (_, response) => response.end(String(++requests)));
    await once(server.listen(0, '127.0.0.1'), 'listening');
  });
  afterAll(() => void server.close());

  it.each(CALLS)('is sent nothing by %s, which knows that', async (type, settings, tool, args) => {
    const url = `https://127.0.0.1:${server.address().port}`;
    const { call } = await open({ type, url, ...settings }, secretsOf('credential'));
    expect(await call(tool, args)).toMatchObject({
      kind: 'retry',
      error: expect.stringContaining('could not be reached (DEPTH_ZERO_SELF_SIGNED_CERT)'),
    });
    expect(requests).toBe(0);
  });
});

it.each(CALLS)('keeps a secret of two lines out of the log of %s', async (type, settings, tool, args) => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const { url } = await answering(() => [200, {}]);
  const { call } = await open({ type, url, ...settings }, secretsOf('first-half\nsecond-half\n'));
  const outcome = await call(tool, args);
  expect(outcome.kind).not.toBe('succeeded');
  expect(JSON.stringify([outcome, log.mock.calls])).not.toContain('-half');
});

// These URLs are only read. Nothing connects to them.
it.each([
  ['postgres://app:pw@db.example/shop', true],
  ['postgres://app:pw@localhost/shop?host=db.example', true],
  ['postgres://app:pw@127.0.0.1/shop', false],
  ['postgres://app:pw@[::1]/shop', false],
  ['postgres://app:pw@/shop?host=/cloudsql/project:region:db', false],
  ['postgresql://app:pw@%2Fcloudsql%2Fdb/shop', false],
])("asks for PostgreSQL's TLS by where %s really leads", (url, ssl) => {
  expect(connectionOf(url)).toMatchObject({ user: 'app', database: 'shop', ssl });
});

it.each(['db.example', 'https://db.example', 'postgres://app:p/w@db.example'])(
  'refuses %s as the URL of a database, and does not repeat it',
  async (POSTGRES_URL) => {
    await expect(open({ type: 'postgres', tables: ['a'] }, { POSTGRES_URL })).rejects.toThrow(
      /^The secret POSTGRES_URL must hold a postgres:\/\/ URL.$/,
    );
  },
);
