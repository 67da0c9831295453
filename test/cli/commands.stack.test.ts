import { readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { describe, expect, it } from 'vitest';
import { checkConfig } from '../../functions/src/registry/check-config.ts';
import { startReceiver, useStack, waitFor } from '../stack/index.ts';
import { envOf, finish, operatorOf, palinode, start, useFolder } from './palinode.ts';

const stack = useStack();
const file = useFolder();

async function shop(changes = {}) {
  const contacts = { c1: { name: 'Ada' }, c2: { name: 'Bo' } };
  const crm = await startReceiver({
    get_contact: ({ id }) => contacts[id],
    set_contact: ({ id, fields }) => Object.assign(contacts[id], fields),
    wire: () => ({}),
  });
  const config = {
    connectors: { crm: { type: 'webhook', url: crm.url } },
    agents: { billing: { owner: 'finance', tools: ['*'], budgetPerHour: { USD: '5000' } } },
    tools: {
      set_contact: {
        tier: 'T0',
        connector: 'crm',
        party: '${args.id}',
        resource: ['contact', '${args.id}'],
        observe: { tool: 'get_contact', args: { id: '${args.id}' } },
        undo: { tool: 'set_contact', args: { id: '${args.id}' }, restore: 'fields' },
      },
      wire: {
        tier: 'T3',
        connector: 'crm',
        amount: { major: '${args.dollars}', currency: 'USD' },
        holdSeconds: 0,
      },
    },
    ...changes,
  };
  const fleet = await stack.fleet(config);
  const agent = fleet.agent('billing');
  const rename = (runId, id, name) =>
    agent.execute({ runId, tool: 'set_contact', args: { id, fields: { name } } });
  return { contacts, crm, config, fleet, agent, rename, cli: operatorOf(fleet) };
}

describe('undo', () => {
  it('shows the plan, and acts only on a yes', async () => {
    const { contacts, fleet, agent, rename, cli } = await shop();
    await rename('r1', 'c1', 'Eve');
    await agent.execute({ runId: 'r1', tool: 'wire', args: { dollars: '42.50' } });
    await fleet.waitForStates('r1', ['executed', 'executed']);

    const silent = await cli(['undo', 'r1']);
    expect(silent).toMatchObject({ code: 1, err: expect.stringContaining('Nothing was changed') });
    expect(silent.out).toMatch(/name: "Eve" -> "Ada".*Cannot be had back: \$42.50/s);
    expect(contacts.c1.name).toBe('Eve');

    const agreed = await cli(['undo', 'r1'], { input: 'y\n' });
    expect(agreed.out).toMatch(/reversed +verified +set_contact.*1 of 2 actions undone/s);
    expect(contacts.c1.name).toBe('Ada');
    expect((await cli(['reversals', '--json'])).json.reversals).toHaveLength(1);
  });

  it('counts an action that stays as a loss, though it has no amount', async () => {
    const { fleet, agent, cli } = await shop({
      tools: { wire: { tier: 'T3', connector: 'crm', holdSeconds: 0 } },
    });
    await agent.execute({ runId: 'r1', tool: 'wire' });
    await fleet.waitForStates('r1', ['executed']);
    expect((await cli(['undo', 'r1', '--yes'])).out.match(/Cannot be had back.*/g)).toEqual(
      Array(2).fill('Cannot be had back: 1 action with no amount.'),
    );
  });

  it('counts what was delivered as a loss, though it is retracted', async () => {
    const { fleet, agent, cli } = await shop({
      tools: { wire: { tier: 'T2', connector: 'crm', holdSeconds: 0, undo: { tool: 'wire', args: {} } } },
    });
    await agent.execute({ runId: 'r1', tool: 'wire' });
    await fleet.waitForStates('r1', ['executed']);
    expect((await cli(['undo', 'r1', '--yes'])).out.match(/Cannot be had back.*/g)).toEqual(
      Array(2).fill('Cannot be had back: 1 action that people may have seen.'),
    );
  });

  it('does nothing if the run has changed since the plan was shown', async () => {
    const { contacts, fleet, rename } = await shop();
    await rename('r1', 'c1', 'Eve');
    const child = start(['undo', 'r1'], { env: envOf(fleet) });
    await new Promise((asked) => child.stderr.once('readable', asked));
    await rename('r1', 'c2', 'Mal');
    child.stdin.end('yes\n');
    expect((await finish(child)).code).toBe(5);
    expect(contacts).toEqual({ c1: { name: 'Eve' }, c2: { name: 'Mal' } });
  });

  it("carries out an earlier dry run's plan, for an agent since a time", async () => {
    const { contacts, rename, cli } = await shop();
    await rename('r1', 'c1', 'Eve');
    await rename('r2', 'c2', 'Mal');
    const scope = ['undo', '--agent', 'billing', '--since', '1h', '--json'];
    const { planDigest } = (await cli([...scope, '--dry-run'])).json;
    const { code, json } = await cli([...scope, '--plan', planDigest, '--yes']);
    expect([code, json.status]).toEqual([0, 'done']);
    expect(contacts).toEqual({ c1: { name: 'Ada' }, c2: { name: 'Bo' } });
  });

  it('exits with 1 on a conflict, which a person then settles', async () => {
    const { contacts, rename, cli } = await shop();
    const { actionId } = await rename('r1', 'c1', 'Eve');
    contacts.c1.name = 'Ada King';
    expect(await cli(['undo', 'r1', '--yes'])).toMatchObject({
      code: 1,
      out: expect.stringContaining('needs_attention'),
    });
    const [{ id }] = (await cli(['incidents', '--json'])).json.incidents;
    expect((await cli(['incidents', 'show', id])).out).toContain('conflict, open');
    expect((await cli(['incidents', 'ack', id])).out).toContain('acknowledged');
    expect((await cli(['resolve', actionId, 'unrecoverable'])).out).toContain('is unrecoverable');
    expect(contacts.c1.name).toBe('Ada King');
  });
});

it('lists and shows runs, with what an agent wrote made harmless', async () => {
  const { fleet, rename, cli } = await shop();
  const { actionId } = await rename('order/7\u202e', 'c1', '\x1b[2J\x9bEve');
  await rename('later', 'c2', 'Mal');
  const [runs, one, run, action, entries, absent] = await Promise.all([
    cli(['runs', '--party', 'c1']),
    cli(['runs', '--limit', '1']),
    cli(['show', 'order/7\u202e']),
    cli(['show', '--action', actionId]),
    cli(['show', 'later', '--entries']),
    cli(['show', 'absent']),
  ]);
  expect(runs.out).toMatch(/^RUN +STATUS.*\norder\/7\\u202e +active .* billing +1 +none\n$/);
  expect(one).toMatchObject({
    out: expect.stringContaining('later'),
    err: expect.stringContaining('Raise --limit'),
  });
  expect(run.out).toMatch(/set_contact +T0 +executed/);
  expect(action.out).toContain('\\u001b[2J\\u009bEve');
  expect(entries.out).toMatch(/1 .* decided/);
  expect(absent.code).toBe(5);
  expect((await palinode(['pause'], { env: envOf(fleet, await fleet.member('auditor').key()) })).code).toBe(
    3,
  );
});

it('compares and applies a configuration, and leaves the old one in force if the new is wrong', async () => {
  const { config, cli } = await shop();
  const saved = file('next.json', JSON.stringify({ ...config, policy: { preset: 'supervised' } }));
  expect(await cli(['config', 'diff', saved])).toMatchObject({
    code: 1,
    out: '+ policy.preset: "supervised"\n',
  });
  expect((await cli(['config', 'apply', saved])).out).toContain('with 1 change.');
  expect((await cli(['config', 'apply', '-'], { input: 'tools: { a: { tier: T0 } }' })).code).toBe(2);
  const inForce = (await cli(['config', 'get'])).out;
  expect(await cli(['config', 'diff', '-'], { input: inForce })).toMatchObject({
    code: 0,
    out: 'No change.\n',
  });
  expect(inForce).toContain('preset: supervised');
});

it('says when a mode that was set by hand outlives the configuration', async () => {
  const { config, cli } = await shop();
  await cli(['mode', 'billing', 'shadow']);
  expect((await cli(['config', 'apply', '-'], { input: JSON.stringify(config) })).err).toMatch(
    /billing stays in shadow mode.*palinode mode billing active/,
  );
});

it("applies a file's other changes with a new agent only when told to, and never resets an agent", async () => {
  const { config, fleet, cli } = await shop();
  const saved = JSON.stringify({ ...config, policy: { preset: 'supervised' } });
  const add = (name, ...more) => cli(['agents', 'add', name, '--config', file('fleet.json'), ...more]);
  file('fleet.json', saved);
  expect(await add('support')).toMatchObject({
    code: 1,
    out: '',
    err: expect.stringContaining('policy.preset'),
  });
  expect((await add('billing')).out).toMatch(/^export PALINODE_MODE=active$/m);
  expect([readFileSync(file('fleet.json'), 'utf8'), (await fleet.get('config')).config]).toEqual([
    saved,
    config,
  ]);

  expect((await add('support', '--yes')).out).toMatch(/^export PALINODE_MODE=shadow$/m);
  const applied = (await fleet.get('config')).config;
  expect(applied.agents).toEqual({ ...config.agents, support: { owner: 'unassigned', mode: 'shadow' } });
  expect(JSON.parse(readFileSync(file('fleet.json'), 'utf8'))).toEqual(applied);
});

it('makes a key that works until it is revoked, and grants roles', async () => {
  const { fleet, cli } = await shop();
  const { id, key } = (await cli(['keys', 'create', '--role', 'auditor', '--name', 'ann', '--json'])).json;
  const status = () => palinode(['status'], { env: envOf(fleet, key) });
  expect((await status()).out).toContain('ann (auditor)');
  await cli(['keys', 'revoke', id]);
  expect((await status()).code).toBe(3);
  expect((await cli(['keys'])).out).toMatch(/auditor +ann .* revoked/);

  await cli(['members', 'grant', 'Ann@Example.com', 'approver']);
  expect((await cli(['members'])).out).toMatch(/ann@example.com +approver/);
  await cli(['members', 'revoke', 'ann@example.com']);
  expect((await fleet.get('members')).members).toEqual([]);
});

it('pauses, resumes, sets a mode, and approves what it has shown', async () => {
  const { contacts, fleet, rename, cli } = await shop();
  await cli(['pause', 'billing']);
  expect((await rename('r0', 'c1', 'Eve')).state).toBe('denied');
  expect((await cli(['agents'])).out).toContain('active (paused)');
  await cli(['resume', 'billing']);
  await cli(['mode', 'billing', 'propose_only']);
  await rename('r1', 'c1', 'Eve');
  await rename('r2', 'c2', 'Mal');

  const { approvals } = (await cli(['approve', '--json'])).json;
  const idOf = (runId) => approvals.find((one) => one.runId === runId).id;
  expect((await cli(['approve', idOf('r1')], { input: 'y\n' })).err).toContain('"name":"Eve"');
  await cli(['approve', idOf('r2'), '--deny', '--yes']);
  await Promise.all([fleet.waitForStates('r1', ['executed']), fleet.waitForStates('r2', ['cancelled'])]);
  expect(contacts).toEqual({ c1: { name: 'Eve' }, c2: { name: 'Bo' } });
});

it('flags a list only when told to, which takes back what was done with its parties', async () => {
  const { contacts, fleet, rename, cli } = await shop();
  await rename('r1', 'c1', 'Eve');
  const list = file('flags.csv', '\uFEFFFraud report\r\n\r\nPARTY;Source\r\nC1;bank\r\n00042;police\r\n');
  expect((await cli(['flag', '--file', list])).code).toBe(1);
  expect((await fleet.get('intel')).intel).toEqual([]);
  await cli(['flag', '--file', list, '--yes']);
  await waitFor(() => contacts.c1.name === 'Ada');
  await cli(['unflag', 'c1']);
  await cli(['flag', 'evil@example.com']);
  expect((await cli(['flags'])).out).toMatch(/^PARTY.*\nevil@example.com +cli .*\n00042 +police .*\n$/);
});

it('imports more vendors than fit in one request', async () => {
  const { cli } = await shop();
  const rows = Array.from({ length: 501 }, (_, i) => `Vendor ${i},00${i}`);
  const { json } = await cli(['parties', 'import', '-', '--json'], {
    input: ['Name,Account', ...rows].join('\n'),
  });
  expect(json).toEqual({ read: 501, added: 501 });
});

it('drafts from what shadow mode saw', async () => {
  const { agent, cli } = await shop({ agents: { billing: { owner: 'finance', mode: 'shadow' } } });
  for (const [tool, args, result] of [
    ['get_ticket', { ticketId: 1 }, {}],
    ['create_ticket', { title: 'Private words' }, { ticketId: 1 }],
    ['delete_ticket', { ticketId: 1 }, {}],
    ['wire', { dollars: '1' }, {}],
  ]) {
    await agent.receipt({
      capability: (await agent.intercept({ runId: 'r1', tool, args })).capability,
      result,
    });
  }
  const { json, out } = await cli(['draft', '--shadow', '--json']);
  expect([...checkConfig(json).tools.keys()]).toEqual(['create_ticket', 'delete_ticket', 'get_ticket']);
  expect(json.tools.create_ticket.undo).toEqual({
    tool: 'delete_ticket',
    args: { ticketId: '${result.ticketId}' },
    confirm: true,
  });
  expect(out).not.toContain('Private words');
});

it('exports CSV that cannot run as a formula, and erases only when told to', async () => {
  const { agent, rename, cli } = await shop();
  await rename('=1+1', 'c1', 'Eve');
  await agent.execute({ runId: '=1+1', callId: '@SUM(A1)', tool: 'wire', args: { dollars: '42.5' } });
  const rows = async () =>
    parse((await cli(['export', '--format', 'csv'])).out, { bom: true, columns: true });
  expect((await cli(['erase', '--run', '=1+1'])).code).toBe(1);
  expect(await rows()).toMatchObject([
    { run: "'=1+1", state: 'executed', parties: 'c1', args: expect.stringContaining('Eve') },
    { call: "'@SUM(A1)", amount: '42.50', currency: 'USD' },
  ]);
  expect((await cli(['erase', '--party', 'c1', '--yes'])).code).toBe(0);
  expect((await rows())[0]).toMatchObject({ state: 'executed', parties: '', args: '' });
  expect((await cli(['verify'])).code).toBe(0);
});
