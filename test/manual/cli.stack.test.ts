// The manual's `palinode` lines, typed into a shell against the functions.
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { root } from '../../scripts/bootstrap/setup.js';
import { CHARGE, openShop, price } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';
import { assertExcerpt, block, filled, read } from './blocks.js';
import { openDesk } from './desk.ts';
import { shell } from './shell.js';

const stack = useStack({ auth: true });

it('undoes a run, an action, a party and an agent, each and no more', async () => {
  const { fleet, act, config, far } = await openShop(stack);
  await fleet.configure({ ...config, agents: { ...config.agents, billing: config.agents.other } });
  await act('book', { what: 'run' });
  const { actionId } = await act('book', { what: 'action' }, { runId: 'a' });
  await act('book', { what: 'kept' }, { runId: 'a' });
  await act('email', { to: 'mallory@example.com' }, { runId: 'p' });
  await fleet.waitForStates('p', ['executed']);
  await fleet.agent('billing').execute({ tool: 'book', args: { what: 'agent' } });

  await openDesk(fleet).run(block('docs/cli.md', 'undo RUN'), Array(4).fill(/compensated/), {
    fill: { RUN: 'r', ACTION: actionId },
    input: 'yes\n',
  });
  expect(far.effects('unbook').map(({ args }) => args.what)).toEqual(['run', 'action', 'agent']);
  expect(far.effects('retract')).toHaveLength(1);
});

it('exports a ledger that verifies, and backtests it and a recorded run', async () => {
  const { fleet, act, config } = await openShop(stack);
  await act('set_product', price(120));
  await act('charge', CHARGE);
  await stack.deliveries.idle();
  const desk = openDesk(fleet);
  const offline = { env: { ...desk.env, PALINODE_URL: '', PALINODE_KEY: '' } };
  const [, , , , verdict] = await desk.run(
    block('docs/cli.md', 'keys public'),
    [/^Intact/, /^Intact/, /^$/, /ledger\.jsonl|^$/, (run) => run(undefined, offline), /actions\.csv|^$/],
    { fill: { RUN: 'r' } },
  );
  expect(verdict).toMatch(/^Intact/);
  expect(desk.read('actions.csv')).toMatch(/set_product.*\n.*charge.*50\.00/s);

  const send_money = {
    tier: 'T3',
    party: '${args.recipient}',
    amount: { major: '${args.amount}', currency: 'USD' },
  };
  desk.write(
    'palinode.yaml',
    JSON.stringify({
      ...config,
      tools: { ...config.tools, send_money },
      agents: { ...config.agents, banking: { owner: 'finance', tools: ['*'] } },
    }),
  );
  desk.write('runs.jsonl', JSON.stringify(JSON.parse(block('docs/sentinel.md', 'send_money'))));
  desk.write('export.jsonl', desk.read('ledger.jsonl'));
  const [recorded, exported] = await desk.run(
    block('docs/sentinel.md', 'palinode backtest'),
    [(run, command) => run(`exec 2>&1\n${command}`), /^{.*}\n$/],
    offline,
  );
  expect(recorded).toMatch(/^1 run: /m);
  expect(recorded).not.toContain('refused');
  expect(JSON.parse(exported)).toMatchObject({ id: 'r', decision: 'pass', refused: [] });
  expect(block('docs/sentinel.md', 'palinode backtest')).toContain(
    `{${Object.keys(JSON.parse(exported)).join(', ')}}`,
  );
});

it('imports the vendor list, and flags an account however it is spaced', async () => {
  const { fleet, act } = await openShop(stack);
  const desk = openDesk(fleet);
  desk.write('vendors.csv', block('docs/cli.md', 'Vendor;Account'));
  expect(await shell('palinode parties import vendors.csv', desk)).toMatch(/\b2 parties/);
  expect(
    JSON.parse(await shell('palinode parties import vendors.csv --dry-run --json', desk)).parties,
  ).toEqual([
    { party: '00123456', payee: 'Acme Supplies' },
    { party: 'DE89 3704 0044 0532 0130 00', payee: 'Müller, Söhne' },
  ]);

  await desk.run(block('docs/sentinel.md', 'palinode flag'), [/Flagged/]);
  const wire = { account: 'GB33BUKB20201555555555', amount: '1.00' };
  expect(await act('wire', wire, { runId: 'later' })).toMatchObject({
    state: 'denied',
    code: 'party_flagged',
  });
});

it('drafts manifests from a server, a saved list and shadow mode', async () => {
  const fleet = await stack.fleet({ agents: { billing: { owner: 'finance', mode: 'shadow' } } });
  await fleet.agent('billing').intercept({ tool: 'send_invoice', args: { to: 'ann@example.com' } });
  const desk = openDesk(fleet);
  const inputSchema = { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] };
  const tools = ['create_ticket', 'delete_ticket'].map((name) => ({ name, inputSchema }));
  desk.write('tools.json', JSON.stringify({ tools }));
  await desk.run(block('docs/cli.md', 'palinode draft'), [/^$/, /tool: delete_ticket/, /send_invoice:/], {
    fill: { 'my-mcp-server': 'mcp-server-filesystem .' },
  });
  expect(Object.values(parse(desk.read('draft.yaml')).connectors)).toMatchObject([{ server: 'filesystem' }]);
});

it('classifies tools, and prints what is shown', async () => {
  const desk = openDesk(await stack.fleet({ tools: { frobnicate: { tier: 'read' } } }));
  desk.write('tools.jsonl', '{"tool": "list_orders"}\n{"tool": "send_email", "args": {"to": "ann"}}\n');
  const text = block('docs/judgement.md', 'palinode classify');
  const [printed] = await desk.run(text, [/^T3/, /"read".*\n.*"T2"/, /^read \(manifest\)/]);
  assertExcerpt(/^# (.*)/m.exec(text)[1], printed);
});

it('grants a role, and takes it away', async () => {
  const fleet = await stack.fleet();
  const membersAfter = async (run) => (await run()) && (await fleet.get('members')).members;
  expect(
    await openDesk(fleet).run(block('docs/dashboard.md', 'members grant'), [membersAfter, membersAfter]),
  ).toMatchObject([[{ email: 'approver@example.com', role: 'approver' }], []]);
});

it("starts the proxy from an MCP client's settings, and takes a write back", async () => {
  const fleet = await stack.fleet(parse(block('docs/proxy.md', 'server: filesystem')));
  const desk = openDesk();
  const path = desk.write('note.txt', 'first');
  const fill = {
    '/path/to/your/project/node_modules/.bin/palinode': 'palinode',
    '/home/me/notes': desk.cwd,
    'https://HOST': fleet.url,
    KEY: await fleet.agent('desktop').key(),
  };
  const { command, args, env } = JSON.parse(filled(block('docs/proxy.md', 'mcpServers'), fill)).mcpServers
    .files;
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(
    new StdioClientTransport({
      command,
      args,
      cwd: desk.cwd,
      env: { ...desk.env, ...env },
      stderr: 'ignore',
    }),
  );
  onTestFinished(() => client.close());

  await client.callTool({ name: 'write_file', arguments: { path, content: 'second' } });
  expect(desk.read('note.txt')).toBe('second');
  const { id } = await waitFor(async () => (await fleet.get('runs')).runs.find((run) => run.id !== '_fleet'));
  await fleet.post('undo', { runId: id });
  await waitFor(() => desk.read('note.txt') === 'first');
});

it('packs the n8n nodes, and installs them where n8n looks', async () => {
  const desk = openDesk();
  mkdirSync(join(desk.cwd, 'sdk'));
  symlinkSync(join(root, 'sdk', 'n8n'), join(desk.cwd, 'sdk', 'n8n'));
  await desk.run(block('docs/n8n.md', 'npm pack'), [/\.tgz$/m, /added 1 package/], {
    env: { ...desk.env, HOME: desk.cwd },
  });
  const { credentials, nodes } = JSON.parse(read('sdk/n8n/package.json')).n8n;
  for (const file of [...credentials, ...nodes]) {
    expect(desk.read(join('.n8n/nodes/node_modules/n8n-nodes-palinode', file))).toContain('Palinode');
  }
});
