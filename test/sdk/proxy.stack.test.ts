// `palinode proxy` as a real process, between a real MCP client and real servers.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startMcp } from '../../scenarios/servers/mcp.ts';
import { freePorts } from '../../scripts/stack/loopback.ts';
import { listTools } from '../../sdk/mcp/list-tools.ts';
import { answering } from '../connectors/direct.ts';
import { useStack, waitFor } from '../stack/index.ts';
import { registerOffice } from './modern-server.ts';
import { approveNext, contextOf, ledgerOf, OFFICE } from './office.ts';

const stack = useStack();
const PROXY = [resolve('sdk/cli/main.ts'), 'proxy', '--run', 'r'];
const FILESYSTEM = [
  process.execPath,
  resolve('node_modules/@modelcontextprotocol/server-filesystem/dist/index.js'),
];
const MODERN = [process.execPath, resolve('test/sdk/modern-server.ts')];

async function envOf(fleet, agent = 'clerk') {
  const { PALINODE_STATE_DIR } = process.env;
  return { PALINODE_STATE_DIR, PALINODE_URL: fleet.url, PALINODE_AGENT_KEY: await fleet.agent(agent).key() };
}

async function connectThrough(env, args, mode = 'legacy') {
  const client = new Client(
    { name: 'test', version: '1' },
    { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
  );
  client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { confirm: true } }));
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [...PROXY, ...args], env, stderr: 'ignore' }),
  );
  onTestFinished(() => client.close());
  return {
    client,
    call: (name, given = {}, options) => client.callTool({ name, arguments: given }, options),
  };
}

function start(env, args) {
  const child = spawn(process.execPath, [...PROXY, ...args], { env });
  const exited = once(child, 'exit').then(([code]) => code);
  onTestFinished(() => child.kill() && exited);
  return { child, exited };
}

describe('the reference filesystem server', () => {
  async function setUp(files) {
    const folder = mkdtempSync(join(tmpdir(), 'palinode-files-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const at = (name) => join(folder, name);
    for (const [name, content] of Object.entries(files)) writeFileSync(at(name), content);
    const fleet = await stack.fleet({
      policy: { holdSeconds: { T3: 0 } },
      connectors: { files: { type: 'worker', agents: ['clerk'], server: 'filesystem' } },
      agents: { clerk: { owner: 'office', tools: ['files.*'] } },
    });
    const [env, server] = [await envOf(fleet), ['--', ...FILESYSTEM, folder]];
    const contents = () =>
      Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(at(name), 'utf8')]));
    return { fleet, at, env, server, contents, ...(await connectThrough(env, server)) };
  }

  it('gets back its writes, edits and moves', async () => {
    const files = {
      'a.txt': '\uFEFFone\r\nZoë\r\n',
      'b.json': '{ "n": 12345678901234567890 }',
      'empty.txt': '',
    };
    const { fleet, at, call, contents, client, server } = await setUp(files);
    expect((await client.listTools()).tools).toEqual(await listTools(server.slice(1)));
    expect((await call('read_text_file', { path: at('a.txt') })).structuredContent).toEqual({
      content: files['a.txt'],
    });
    await call('edit_file', { path: at('a.txt'), edits: [{ oldText: 'one', newText: 'two' }] });
    await call('write_file', { path: at('b.json'), content: 'gone' });
    await call('move_file', { source: at('a.txt'), destination: at('c.txt') });
    await call('write_file', { path: at('c.txt'), content: 'three' });
    await call('write_file', { path: at('empty.txt'), content: 'full' });
    await call('write_file', { path: at('a.txt'), content: 'new' });
    expect(contents()).toEqual({ 'a.txt': 'new', 'b.json': 'gone', 'c.txt': 'three', 'empty.txt': 'full' });

    await fleet.post('undo', { runId: 'r' });
    const { actions } = await fleet.waitForStates('r', Array(6).fill('reversed'));
    expect(contents()).toEqual(files);
    expect(actions.map(({ undo }) => undo.check)).toEqual(Array(6).fill('verified'));
    expect((await contextOf(fleet, 'r')).reads).toMatchObject([{ tool: 'files.read_text_file' }]);
  });

  it.each([
    ['overwritten', { 'a.txt': 'one' }],
    ['created', {}],
  ])('leaves a file that was %s and that a person has edited since', async (_, files) => {
    const { fleet, at, call, contents } = await setUp(files);
    await call('write_file', { path: at('a.txt'), content: 'two' });
    writeFileSync(at('a.txt'), 'mine');
    await fleet.post('undo', { runId: 'r' });
    await fleet.waitForStates('r', ['conflict']);
    expect(contents()).toEqual({ 'a.txt': 'mine' });
  });

  it('promises no undo for bytes that are not text', async () => {
    const { fleet, at, call } = await setUp({
      'a.bin': Buffer.from([0xff, 0xfe, 0]),
      'big.bin': Buffer.alloc(300_000, 0xff),
      'b.txt': 'b',
    });
    await call('write_file', { path: at('a.bin'), content: 'text' });
    await call('write_file', { path: at('big.bin'), content: '' });
    expect(
      (await call('edit_file', { path: at('b.txt'), edits: [{ oldText: 'z', newText: 'y' }] })).isError,
    ).toBe(true);
    const { actions } = await fleet.waitForStates('r', ['executed', 'executed', 'failed']);
    expect(actions.slice(0, 2)).toMatchObject(Array(2).fill({ tier: 'T3', undoable: false }));
  });

  it('is undone by --worker after its client has gone', async () => {
    const { fleet, at, call, client, env, server } = await setUp({ 'a.txt': 'one' });
    await call('move_file', { source: at('a.txt'), destination: at('b.txt') });
    await client.close();
    const { child, exited } = start(env, ['--worker', ...server]);
    await fleet.post('undo', { runId: 'r' });
    await fleet.waitForStates('r', ['reversed']);
    child.kill();
    expect([existsSync(at('a.txt')), await exited]).toEqual([true, 0]);
  });
});

describe.each([
  ['a command', 'legacy'],
  ['a command', { pin: '2026-07-28' }],
  ['a URL', 'legacy'],
  ['a URL', { pin: '2026-07-28' }],
])('%s, with the protocol %j', (where, mode) => {
  it('is the same through the proxy, but for the calls that Palinode stops', async () => {
    const fleet = await stack.fleet(OFFICE);
    const hosted = where === 'a URL' ? await startMcp(registerOffice) : undefined;
    if (hosted) onTestFinished(() => hosted.stop());
    const server = hosted ? ['--bearer-env', 'MCP_TOKEN', hosted.settings.url] : ['--', ...MODERN];
    const env = { ...(await envOf(fleet)), ...hosted?.secrets };
    const { client, call } = await connectThrough(env, ['--wait', '0', ...server], mode);
    expect((await client.readResource({ uri: 'office://motd' })).contents[0].text).toBe('a\u2028b');
    expect((await client.getPrompt({ name: 'greet' })).messages).toHaveLength(1);
    if (!hosted) expect((await call('lookup')).content[0].text).toBe('');

    const denied = await call('email', { text: 'rival' });
    expect([denied.isError, JSON.parse(denied.content[0].text).palinode]).toEqual([true, 'denied']);
    expect((await call('wire', { text: 'rent' })).content[0].text).toContain('"pending"');
    await approveNext(fleet);
    expect((await call('wire', { text: 'rent' })).content[0].text).toBe('wired rent');
    const progress = [];
    const noted = await call('note', { text: 'a' }, { onprogress: (step) => progress.push(step.progress) });
    expect([noted._meta['office/own'], progress]).toEqual([true, [1]]);

    // Without a session, the older protocol has no way for a server to ask.
    const asks = !(hosted && mode === 'legacy');
    if (asks) expect((await call('email', { text: 'hi' })).content[0].text).toBe('sent hi');
    await fleet.waitForStates('r', ['denied', 'executed', 'executed', ...(asks ? ['executed'] : [])]);
  });
});

describe('a server with sessions and tasks', () => {
  /** It speaks the protocol of 2025-11-25. A call's text says how it is answered. */
  async function setUp(config = OFFICE) {
    const far = { session: 0, ready: false, done: [], status: 'working' };
    const said = { content: [{ type: 'text', text: '{"id":7}' }] };
    const task = () => ({
      taskId: 't',
      status: far.status,
      ttl: null,
      pollInterval: 50,
      createdAt: '',
      lastUpdatedAt: '',
    });
    const { url } = await answering(({ line, body, headers }) => {
      if (!line.startsWith('POST')) return [405, null];
      const { id, method, params } = JSON.parse(body);
      const answer = (result) => [
        200,
        { jsonrpc: '2.0', id, result },
        { 'mcp-session-id': `s${far.session}` },
      ];
      if (method === 'initialize') {
        Object.assign(far, { session: far.session + 1, ready: false });
        const serverInfo = { name: 'old', version: '1' };
        return answer({ protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo });
      }
      if (headers['mcp-session-id'] !== `s${far.session}`)
        return [headers['mcp-session-id'] ? 404 : 400, null];
      far.ready ||= method === 'notifications/initialized';
      if (id === undefined) return [202, null];
      if (!far.ready) return [400, null];
      const tools = ['note', 'post', 'unpost'].map((name) => ({ name, inputSchema: { type: 'object' } }));
      if (method === 'tools/list') return answer({ tools });
      if (method === 'tasks/get') return answer(task());
      if (method === 'tasks/result') return answer(said);
      const { text } = params.arguments;
      if (Number(text)) return [Number(text), null];
      far.done.push(text);
      return answer(text === 'task' ? { content: [], task: task() } : said);
    });
    const fleet = await stack.fleet(config);
    return { far, fleet, url, env: await envOf(fleet) };
  }

  it('has had no effect where it refuses a call with a 4xx', async () => {
    const { fleet, env, url } = await setUp();
    const { call } = await connectThrough(env, [url]);
    for (const text of ['401', '404', '429', '502'])
      await expect(call('note', { text })).rejects.toThrow(text);
    await fleet.waitForStates('r', ['failed', 'failed', 'failed', 'unknown']);
  });

  it('is initialised again, once, when it has ended its session', async () => {
    const { far, fleet, env, url } = await setUp();
    const { call } = await connectThrough(env, [url]);
    await call('note', { text: 'a' });
    far.session++;
    await Promise.all(['b', 'c'].map((text) => call('note', { text })));
    expect([far.done.sort(), far.session]).toEqual([['a', 'b', 'c'], 3]);
    await fleet.waitForStates('r', Array(3).fill('executed'));
  });

  it("is followed to the end of a call's task", async () => {
    const { far, fleet, env, url } = await setUp();
    const { call } = await connectThrough(env, [url]);
    expect((await call('note', { text: 'task' })).task.taskId).toBe('t');
    await fleet.waitForStates('r', ['running']);
    far.status = 'completed';
    await fleet.waitForStates('r', ['executed']);
    expect(Object.values(await ledgerOf(fleet, 'r'))).toEqual([{ state: 'executed', result: { id: 7 } }]);
  });

  it.each([
    ['completed', 'compensated', false],
    ['failed', 'undo_failed', false],
    ['completed', 'compensated', true],
  ])('leaves an undo whose task has %s %s (--worker: %s)', async (status, state, apart) => {
    const { far, fleet, env, url } = await setUp({
      connectors: { desk: { type: 'worker', agents: ['clerk'] } },
      agents: { clerk: { owner: 'office', tools: ['post'] } },
      tools: { post: { tier: 'T1', connector: 'desk', undo: { tool: 'unpost', args: { text: 'task' } } } },
    });
    const { call, client } = await connectThrough(env, [url]);
    await call('post', { text: 'a' });
    if (apart) await client.close().then(() => start(env, ['--worker', url]));
    await fleet.post('undo', { runId: 'r' });
    await waitFor(() => far.done.includes('task'));
    await fleet.waitForStates('r', ['reversing']);
    far.status = status;
    await fleet.waitForStates('r', [state]);
  });
});

describe('when things go wrong', () => {
  it('a cancelled call is never sent if it was waiting, and is unknown if the server had it', async () => {
    const fleet = await stack.fleet(OFFICE);
    const { call } = await connectThrough(await envOf(fleet), ['--', ...MODERN]);
    for (const [name, text, states] of [
      ['note', 'hang', ['running']],
      ['wire', 'rent', ['unknown', 'awaiting_approval']],
    ]) {
      const stop = new AbortController();
      const calling = call(name, { text }, { signal: stop.signal }).catch(() => 'cancelled');
      await fleet.waitForStates('r', states);
      await call('lookup');
      stop.abort();
      expect(await calling).toBe('cancelled');
    }
    await fleet.waitForStates('r', ['unknown', 'awaiting_approval']);
  });

  it('a server that dies leaves its call unknown', async () => {
    const fleet = await stack.fleet(OFFICE);
    const { call } = await connectThrough(await envOf(fleet), ['--', ...MODERN]);
    await expect(call('note', { text: 'crash' })).rejects.toThrow('gave no reply');
    await fleet.waitForStates('r', ['unknown']);
  });

  it("a tool's error is a failure only if the server never started the tool", async () => {
    const fleet = await stack.fleet(OFFICE);
    const { call } = await connectThrough(await envOf(fleet), ['--', ...MODERN]);
    for (const text of [7, 'throw broken pipe']) await call('note', { text });
    await fleet.waitForStates('r', ['failed', 'unknown']);
  });

  it('with Palinode down, calls are refused, and in shadow mode they are not', async () => {
    const env = {
      PALINODE_URL: `http://127.0.0.1:${(await freePorts(['none'])).none}`,
      PALINODE_AGENT_KEY: 'k',
    };
    const [active, shadow] = await Promise.all(
      [[], ['--shadow']].map((flags) => connectThrough(env, [...flags, '--', ...MODERN])),
    );
    expect((await active.call('note', { text: 'a' })).content[0].text).toContain('unreachable');
    expect((await shadow.call('note', { text: 'a' })).content[0].text).toBe('noted a');
  });

  it.each(['trial', 'clerk'])('--shadow lets nothing of the agent %s through a pause', async (agent) => {
    const fleet = await stack.fleet(OFFICE);
    await fleet.post('pause', {});
    const { call } = await connectThrough(await envOf(fleet, agent), ['--shadow', '--', ...MODERN]);
    expect((await call('note', { text: 'a' })).content[0].text).toContain('fleet_paused');
  });

  it('a batch is decided call by call, and a number that would lose digits is refused', async () => {
    const { child, exited } = start(await envOf(await stack.fleet(OFFICE)), ['--', ...MODERN]);
    const request = (id, args) =>
      `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"email","arguments":${args}}}`;
    let out = '';
    child.stdout.on('data', (chunk) => {
      out += chunk;
    });
    child.stdin.write(
      `not json\n[${request(1, '{"text":"rival"}')}]\n${request(2, '{"account":12345678901234567891}')}\n`,
    );
    await waitFor(() => out.split('\n').length > 3);
    const replies = Object.fromEntries(
      out
        .trim()
        .split('\n')
        .map((line) => [JSON.parse(line).id, line]),
    );
    expect(replies).toEqual({
      null: expect.stringContaining('-32700'),
      1: expect.stringContaining('no rivals'),
      2: expect.stringContaining('would lose digits'),
    });
    child.stdin.end();
    expect(await exited).toBe(0);
  });

  it('a command that does not exist is named', async () => {
    const { child, exited } = start(await envOf(await stack.fleet(OFFICE)), ['--', 'no-such-server']);
    expect([await readAll(child.stderr), await exited]).toEqual([
      expect.stringContaining('no-such-server'),
      2,
    ]);
  });
});
