import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { fill } from '../../functions/src/policy/template.ts';
import { checkConfig } from '../../functions/src/registry/check-config.ts';
import { parseConfigText } from '../../functions/src/registry/config-text.ts';
import { root } from '../../scripts/bootstrap/setup.js';
import { draftConfig, draftLines } from '../../sdk/cli/draft/document.ts';
import { proposeManifests } from '../../sdk/cli/draft/propose.ts';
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
const TOOLS = [
  tool('get_contact', ['id']),
  tool('update_contact', ['id'], ['name', 'home phone']),
  tool('create_contact', ['name'], ['password']),
  tool('delete_contact', ['id']),
  tool('rename_board', ['board', 'title']),
  tool('wire_transfer', ['account', 'amount_cents', 'currency']),
  tool('pay_invoice', ['amount']),
  tool('frobnicate', [], [], { annotations: { readOnlyHint: true } }),
];
const proposals = proposeManifests(listedTools({ tools: TOOLS }), 'crm');
const { tools: drafted } = draftConfig(proposals, 'crm', ['sales']);
const notesOf = (name) => proposals.find((one) => one.tool === name).notes.join(' ');

it('writes back only the fields that an update gave', () => {
  const { tier, observe, undo } = drafted.update_contact;
  expect({ tier, observe }).toEqual({
    tier: 'T0',
    observe: { tool: 'get_contact', args: { id: '${args.id}' } },
  });
  const scope = { args: { id: 7, 'home phone': '2' }, before: { name: 'Ada', 'home phone': '1' } };
  expect(fill(undo.args, scope)).toEqual({ id: 7, 'home phone': '1' });
  expect(notesOf('update_contact')).toContain('CHECK');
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
  const gives = (field) => ({ outputSchema: { properties: { [field]: {} } } });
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
  await fc.assert(
    fc.property(fc.tuple(...names.map((name) => fc.tuple(fc.constant(name), fields, fields))), (given) => {
      const proposed = proposeManifests(listedTools(given.map((one) => tool(...one))), 'c');
      const config = draftConfig(proposed, 'c', ['a']);
      const printed = parseConfigText(draftLines(config, proposed).map(plain).join('\n'));
      expect(printed).toEqual(config);
      checkConfig(printed);
    }),
    { seed: 1, numRuns: 150 },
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

it('drafts from the real filesystem server', async () => {
  const server = join(root, 'node_modules', '@modelcontextprotocol', 'server-filesystem', 'dist', 'index.js');
  const { json } = await palinode(['draft', '--json', '--', process.execPath, server, file()]);
  expect(json.tools.read_text_file.tier).toBe('read');
  expect(json.tools.write_file.tier).not.toBe('read');
  expect(checkConfig(json).tools.size).toBeGreaterThan(10);
});
