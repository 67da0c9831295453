import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { bindContract } from '../../functions/src/executor/contract.ts';
import { fill } from '../../functions/src/policy/template.ts';
import { checkConfig } from '../../functions/src/registry/check-config.ts';
import { parseConfigText } from '../../functions/src/registry/config-text.ts';
import { root } from '../../scripts/bootstrap/setup.js';
import { draftConfig, draftLines } from '../../sdk/cli/draft/document.ts';
import { proposeManifests } from '../../sdk/cli/draft/propose.ts';
import { shapeOfValue } from '../../sdk/cli/draft/seen.ts';
import { listedTools } from '../../sdk/cli/draft/sources.ts';
import { plain } from '../../sdk/cli/terminal.ts';
import { palinode, useFolder } from './palinode.ts';

const file = useFolder();
const tool = (name, required, optional = [], more = {}) => ({
  name,
  inputSchema: {
    properties: Object.fromEntries([...required, ...optional].map((field) => [field, {}])),
    required,
  },
  ...more,
});
const schemaOf = (fields) => ({
  type: 'object',
  properties: Object.fromEntries(fields.map((field) => [field, {}])),
});
const gives = (...fields) => ({ outputSchema: schemaOf(fields) });
const manifestsOf = (tools) => draftConfig(proposeManifests(tools, 'c'), 'c', ['a']).tools;
const draftOf = (...tools) => manifestsOf(listedTools(tools));
const TOOLS = [
  tool('get_contact', ['id'], [], gives('id', 'name', 'home phone')),
  tool('update_contact', ['id'], ['name', 'home phone', 'notes']),
  tool('create_contact', ['name'], ['password'], gives('id')),
  tool('delete_contact', ['id']),
  tool('rename_board', ['board', 'title']),
  tool('wire_transfer', ['account', 'amount_cents', 'currency']),
  tool('pay_invoice', ['amount']),
  tool('frobnicate', [], [], { annotations: { readOnlyHint: true } }),
];
const proposals = proposeManifests(listedTools({ tools: TOOLS }), 'crm');
const { tools: drafted } = draftConfig(proposals, 'crm', ['sales']);
const notesOf = (name) => proposals.find((one) => one.tool === name).notes.join(' ');

it('writes back what the read shows, and promises no undo for a call that writes more', () => {
  const { tier, observe, undo } = drafted.update_contact;
  expect([tier, observe.args]).toEqual(['T0', { tool: 'get_contact', args: { id: '${args.id}' } }]);
  const before = { name: 'Ada', 'home phone': '1' };
  expect(fill(undo.args, { args: { id: 7 }, before })).toEqual({ id: 7, ...before });
  const tierOf = (args, state) => bindContract(drafted.update_contact, { args, before: state }).manifest.tier;
  expect([
    tierOf({ id: 7, name: 'Eve' }, before),
    tierOf({ id: 7, notes: 'x' }, before),
    tierOf({ id: 7, name: 'Eve' }, { 'home phone': '1' }),
    tierOf({ id: 7, name: 'Eve' }, null),
  ]).toEqual(['T0', 'T3', 'T3', 'T3']);
  expect(notesOf('update_contact')).toContain('CHECK');
});

it('restores a field that shadow mode never saw written', () => {
  const seen = (name, args, result) => ({
    tool: name,
    fields: shapeOfValue(args).fields,
    required: Object.keys(args),
    listed: false,
    result: shapeOfValue(result),
    calls: [{ args, result }],
  });
  const ticket = { id: 1, status: 'open', owner: 'ann' };
  const { update_ticket } = manifestsOf([
    seen('get_ticket', { id: 1 }, { ok: true, ticket }),
    seen('update_ticket', { id: 1, status: 'closed' }, {}),
  ]);
  expect(update_ticket.observe.at).toBe('/ticket');
  expect(fill(update_ticket.undo.args, { args: { id: 1, owner: 'bo' }, before: ticket })).toEqual(ticket);
});

it.each([
  ['a text that may be anything', tool('get_file_info', ['path'], [], gives('content'))],
  ['a result that is not known', tool('read_file', ['path'])],
  ['a preview', tool('get_file_preview', ['path'], [], gives('path', 'content'))],
])('takes no snapshot from %s', (_, reader) => {
  expect(draftOf(reader, tool('write_file', ['path', 'content'])).write_file).toEqual({
    tier: 'T3',
    connector: 'c',
  });
});

describe('the undo of a creation', () => {
  const create = tool('create_customer', ['name'], [], gives('id'));
  const [read, remove] = [
    tool('get_customer', ['id'], [], gives('id', 'name')),
    tool('delete_customer', ['id']),
  ];
  const order = tool('create_order', ['customer_id']);
  const undoWith = (...tools) => draftOf(create, remove, ...tools).create_customer.undo;

  it('archives where it can', () => {
    expect(undoWith(tool('archive_customer', ['id']))).toEqual({
      tool: 'archive_customer',
      args: { id: '${result.id}' },
    });
  });

  it('deletes unattended only what it reads back, with a listing for each kind of dependant', () => {
    expect(undoWith(read).confirm).toBeUndefined();
    const { confirm, dependants } = undoWith(read, order, tool('list_orders', [], ['customer_id']));
    expect([confirm, dependants]).toEqual([
      undefined,
      [{ tool: 'list_orders', args: { customer_id: '${result.id}' } }],
    ]);
  });

  it.each([
    ['no read', []],
    ['no listing', [read, order]],
    ['a listing by something else', [read, order, tool('list_orders', [], ['customer_email'])]],
    ['things whose fields are not known', [read, tool('list_invoices', [])]],
    ['a parent of any kind', [read, tool('create_note', ['parent_id'])]],
  ])("waits for an operator's yes with %s", (_, tools) => {
    expect(undoWith(...tools)).toMatchObject({ tool: 'delete_customer', confirm: true });
  });
});

it('removes a link unattended only where a read shows whether it was there, and invents no deleted thing', () => {
  const links = [tool('add_issue_label', ['issue', 'label']), tool('remove_issue_label', ['issue', 'label'])];
  const undoWith = (...fields) =>
    draftOf(...links, tool('get_issue', ['issue'], [], gives(...fields))).add_issue_label;
  expect(undoWith('title').undo.confirm).toBe(true);
  expect(undoWith('title', 'labels')).toMatchObject({ observe: { args: { tool: 'get_issue' } } });
  expect(undoWith('title', 'labels').undo.confirm).toBeUndefined();
  expect(drafted.delete_contact.undo).toBeUndefined();
});

it('pairs a creation with its deletion, and never stores a password', () => {
  expect(drafted.create_contact).toMatchObject({
    undo: { tool: 'delete_contact', args: { id: '${result.id}' } },
    redact: ['password'],
  });
});

it('leaves a tool irreversible where its undo cannot be worked out, whatever it says of itself', () => {
  expect(drafted.rename_board).toEqual({ tier: 'T3', connector: 'crm' });
  expect(notesOf('rename_board')).toContain('T3 until you state its undo');
  expect(drafted.frobnicate.tier).toBe('T3');
});

it('drafts no undo from a field that a known result lacks', () => {
  const nested = [
    tool('get_contact', ['id'], [], gives('contact')),
    tool('update_contact', ['id', 'name']),
    tool('create_contact', ['name'], [], gives('message')),
    tool('delete_contact', ['id']),
  ];
  const [, update, create] = proposeManifests(listedTools(nested), 'crm');
  expect([update.manifest.tier, create.manifest.tier]).toEqual(['T3', 'T3']);
});

it('names an amount only where its unit is plain', () => {
  expect(drafted.wire_transfer).toMatchObject({
    party: '${args.account}',
    amount: { minor: '${args.amount_cents}', currency: '${args.currency}' },
  });
  expect(drafted.pay_invoice.amount).toBeUndefined();
  expect(notesOf('pay_invoice')).toContain('if amount is money');
});

it('always drafts a configuration that passes its check, whatever a server calls its fields', async () => {
  const field = fc.oneof(
    fc.constantFrom('id', 'in', 'fields', 'token', 'to', 'a"]}\n', 'x\u202e', 'if'),
    fc.string(),
  );
  const names = ['get_item', 'set_item', 'create_item', 'delete_item', 'send_mail', 'charge', 'refund'];
  const fields = fc.uniqueArray(field, { maxLength: 3 });
  const results = fields.map((some) => gives(...some));
  await fc.assert(
    fc.property(
      fc.tuple(...names.map((name) => fc.tuple(fc.constant(name), fields, fields, results))),
      (given) => {
        const proposed = proposeManifests(listedTools(given.map((one) => tool(...one))), 'c');
        const config = draftConfig(proposed, 'c', ['a']);
        const printed = parseConfigText(draftLines(config, proposed).map(plain).join('\n'));
        expect(printed).toEqual(config);
        checkConfig(printed);
      },
    ),
    { seed: 1, numRuns: 400 },
  );
});

it('drafts from a saved reply of tools/list', async () => {
  const saved = file(
    'tools.json',
    `\uFEFF${JSON.stringify({ jsonrpc: '2.0', id: 1, result: { tools: TOOLS } })}`,
  );
  const { out } = await palinode(['draft', '--tools', saved, '--connector', 'crm', '--agent', 'sales']);
  expect(out).toContain('# CHECK: the undo is guessed');
  expect((await palinode(['config', 'check', '-'], { input: out })).out).toBe(
    'Valid: 0 agents, 1 connector, 8 tools.\n',
  );
});

it.each(['filesystem', 'memory'])(
  'knows the real %s server, and drafts nothing of its own for it',
  async (server) => {
    const main = join(root, 'node_modules', '@modelcontextprotocol', `server-${server}`, 'dist', 'index.js');
    const { json } = await palinode([
      'draft',
      '--json',
      '--connector',
      'c',
      '--',
      process.execPath,
      main,
      file(),
    ]);
    expect(json).toEqual({ connectors: { c: { type: 'worker', agents: ['my-agent'], server } } });
  },
);

describe('a tool that sounds like a read', () => {
  const tierOf = (description, properties = {}) =>
    draftOf({
      name: 'timer_fired',
      description: `List timers that have fired. ${description}`,
      inputSchema: { properties },
    }).timer_fired.tier;

  it.each([
    ['If ack=true, also clear them.'],
    ['Marks them as seen.'],
    ['They are then removed from the queue.'],
    ['', { ack: { type: 'boolean' } }],
    ['', { autoDelete: {} }],
    ['', { seen: { type: 'boolean', description: 'Whether to mark them as seen' } }],
    ['', { out: { type: 'string', description: 'If given, writes the list there' } }],
    ['', { action: { type: 'string', enum: ['list', 'purge'] } }],
  ])('is none if it says %j %j', (description, properties?) => {
    expect(tierOf(description, properties)).toBe('T3');
  });

  it.each([
    ['Use timer_clear to remove one. Set limit to 0 for all.'],
    ['Includes those that are archived, with their comments and updates.'],
    [
      '',
      {
        include_deleted: { type: 'boolean', description: 'Include timers that are deleted' },
        update_time: {},
      },
    ],
  ])('is one if it says %j %j', (description, properties?) => {
    expect(tierOf(description, properties)).toBe('read');
  });

  it('gives no snapshot if it changes what it reads', () => {
    const reader = { ...TOOLS[0], description: 'Gets a contact. Clears its unread flag.' };
    expect(draftOf(reader, TOOLS[1]).update_contact).toEqual({ tier: 'T3', connector: 'c' });
  });
});
