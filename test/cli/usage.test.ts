import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { listen, sendJson } from '../../scripts/stack/loopback.ts';
import { palinode, useFolder } from './palinode.ts';

const file = useFolder();

it.each([
  [['frobnicate'], {}, 2, /unknown command/],
  [['runs'], {}, 2, /Set PALINODE_URL/],
  [['runs'], { PALINODE_URL: 'http://127.0.0.1:9' }, 3, /Set PALINODE_KEY/],
  [['runs'], { PALINODE_URL: 'http://palinode.invalid' }, 2, /unencrypted/],
  [['runs', '--limit', '0'], {}, 2, /whole number/],
  [['undo', '--agent', 'a', '--since', '2027'], {}, 2, /Give a span/],
  [['undo', 'r1', '--party', 'p'], {}, 2, /exactly one thing/],
  [['config', 'check', 'absent.yaml'], {}, 2, /Cannot use absent.yaml: there is no such file/],
  [
    ['proxy', 'my-server', '--url', 'http://127.0.0.1:9'],
    { PALINODE_KEY: 'k' },
    2,
    /Put -- before my-server/,
  ],
  [['draft', '--tools', 'x.json', '--write'], {}, 2, /pass --agent/],
  [['verify', '--file', 'x.jsonl'], {}, 2, /Pass --jwks/],
])('%j with %j exits with %i and one message', async (args, env, code, message) => {
  const ended = await palinode(args, { env });
  expect(ended).toMatchObject({ code, out: '', err: expect.stringMatching(message) });
  expect(ended.err).not.toMatch(/\n\s+at /);
});

it('exits with 4 where Palinode is not there, and says so as JSON', async () => {
  const server = await listen((_request, _body, response) => sendJson(response, 404, 'Not here'));
  const env = { PALINODE_URL: server.url, PALINODE_KEY: 'pal_secret' };
  expect(await palinode(['status'], { env })).toMatchObject({
    code: 4,
    err: expect.stringContaining('not as Palinode does'),
  });
  await server.close();
  const { code, json } = await palinode(['status', '--json'], { env });
  expect([code, json.error.code]).toEqual([4, 'unreachable']);
});

it('never shows the key in its help', async () => {
  const { code, out } = await palinode(['undo', '--help'], { env: { PALINODE_KEY: 'pal_secret' } });
  expect([code, out.includes('--dry-run'), out.includes('pal_secret')]).toEqual([0, true, false]);
});

it('needs a project for what needs the emulators or Google', async () => {
  expect(await palinode(['dev'], { cwd: file() })).toMatchObject({
    code: 2,
    err: expect.stringContaining('palinode init'),
  });
});

it('checks a configuration saved on Windows, and gives each fault a line', async () => {
  const text = 'connectors:\r\n  crm: { type: webhook, url: "http://127.0.0.1:1/" }\r\n';
  const saved = file('palinode.yaml', Buffer.from(`\uFEFF${text}`, 'utf16le'));
  expect((await palinode(['config', 'check'], { cwd: file() })).out).toBe(
    'Valid: 0 agents, 1 connector, 0 tools.\n',
  );
  expect((await palinode(['config', 'check', '--production', saved])).err).toMatch(
    /^connectors.crm.url: must be an https URL/,
  );
  const { code, err } = await palinode(['config', 'check', '-'], {
    input: 'tools: { a: { tier: T0 }, b: { tier: T1 } }',
  });
  expect([code, err]).toEqual([2, expect.stringMatching(/^tools.a.undo: .*\ntools.b.undo: .*\n$/)]);
});

it('keeps a good export when the next is cut short', async () => {
  const header = JSON.stringify({ type: 'header', v: 1, fleet: 'f', at: 1 });
  const cuts = [
    (response) => response.end(`${header}\n`),
    (response) => response.write(`${header}\n`, () => response.destroy()),
  ];
  for (const cut of cuts) {
    const server = await listen((_request, _body, response) => void cut(response));
    const out = file('backup.jsonl', 'yesterday');
    const ended = await palinode(['export', '--out', out], {
      env: { PALINODE_URL: server.url, PALINODE_KEY: 'k' },
    });
    await server.close();
    expect(ended).toMatchObject({ code: 4, err: expect.stringContaining('cut short') });
    expect(readFileSync(out, 'utf8')).toBe('yesterday');
    expect(readdirSync(file()).join()).not.toContain('partial');
  }
});
