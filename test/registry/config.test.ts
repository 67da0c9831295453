import { Validator } from '@cfworker/json-schema';
import { expect, it } from 'vitest';
import { configSchema } from '../../functions/src/api/openapi.ts';
import { checkConfig } from '../../functions/src/registry/check-config.ts';
import { parseConfigText } from '../../functions/src/registry/config-text.ts';
import { TOOLS } from '../shop.ts';

const good = {
  connectors: { shop: { type: 'webhook', url: 'https://shop.example/palinode' } },
  agents: { clerk: { owner: 'sales', tools: ['*'], budgetPerHour: { USD: '10.00' } } },
  tools: TOOLS,
};
const tool = (name, changes) => ({ tools: { [name]: { ...TOOLS[name], ...changes } } });
const url = (text) => ({ connectors: { shop: { type: 'webhook', url: text } } });
const rule = (changes) => ({ policy: { rules: [{ name: 'r', verdict: 'deny', ...changes }] } });

it.each([
  ['tools.book.undo', tool('book', { undo: undefined })],
  ['tools.book.undo', tool('book', { undo: 'none' })],
  ['tools.email.undo', tool('email', { undo: undefined })],
  ['tools.wire.undo', tool('wire', { undo: { tool: 'recall' } })],
  ['tools.book.tier', tool('book', { tier: undefined })],
  ['tools.book.connector', tool('book', { connector: 'elsewhere' })],
  ['tools.book: Unrecognized key: "undoo"', tool('book', { undoo: {} })],
  ['tools.book.undo.tool', tool('book', { undo: { args: {} } })],
  ['tools.book.undo.args.id', tool('book', { undo: { tool: 'unbook', args: { id: '${args.}' } } })],
  ['tools.book.undo.args.id', tool('book', { undo: { tool: 'unbook', args: { id: '${arg.id}' } } })],
  ['tools.book.undo.args.id', tool('book', { undo: { tool: 'unbook', args: { id: 'No. ${args.id}' } } })],
  ['tools.book.undo.restore', tool('book', { undo: { tool: 'unbook', restore: 'fields' } })],
  ['tools.book.effect', tool('book', { effect: { expect: [{ path: '/a', op: 'exists' }] } })],
  ['tools.book.redact', tool('book', { redact: ['what'] })],
  ['tools.book.cases.0.undo', tool('book', { cases: [{ when: '${true}', tier: 'T3' }] })],
  [
    'tools.charge.effect.expect.0.path',
    tool('charge', { effect: { expect: [{ path: 'status', op: 'exists' }] } }),
  ],
  ['tools.wire.party', tool('wire', { party: '${result.account}' })],
  ['tools.wire.amount.currency', tool('wire', { amount: { major: 1, currency: 'DOLLARS' } })],
  ['connectors.shop.type', { connectors: { shop: { type: 'carrier-pigeon' } } }],
  ['connectors.shop.url', url('http://shop.example/')],
  ['connectors.shop.url', url('http://127.0.0.1:1/')],
  ['connectors.shop.url', url('https://user:password@shop.example/')],
  [
    'agents.clerk.budgetPerHour.USD',
    { agents: { clerk: { owner: 'sales', budgetPerHour: { USD: '1,000' } } } },
  ],
  ['agents.regret', { agents: { regret: { owner: 'sales' } } }],
  ['policy.rules.0.when', rule({ when: 'args.a ==' })],
  ['policy.rules.0.agents', rule({ agents: ['nobody'] })],
  ['policy.rules.0.tools: there is no tool wrie', rule({ tools: ['wire', 'wrie'] })],
  ['a rule for regret names the tool that is undone', rule({ agents: ['regret'], tools: ['refund'] })],
  [
    'screening.prose: there is no tool mail',
    { screening: { template: 'projects/p/locations/l/templates/t', prose: { mail: ['body'] } } },
  ],
  ['tools.wire.cases.0.tier', tool('wire', { cases: [{ when: '${args.dryRun}', tier: 'read' }] })],
  ['tools.book.redact', tool('book', { redact: ['pin'], party: '${args["pin"]}' })],
  ['policy.rules.0.holdSeconds', rule({ verdict: 'hold' })],
  ['notify.0.url', { notify: [{ url: 'ftp://shop.example' }] }],
])('names the path %s', (path, changes) => {
  expect(() => checkConfig({ ...good, ...changes })).toThrow(path);
});

it('takes a rule whose pattern matches no tool yet', () => {
  expect(checkConfig({ ...good, ...rule({ tools: ['drop_*'] }) }).config.policy.rules).toHaveLength(1);
});

it('has a JSON Schema that takes what the check takes, and no misspelt key', () => {
  const validator = new Validator(JSON.parse(JSON.stringify(configSchema())));
  expect(checkConfig(good).tools.size).toBe(Object.keys(TOOLS).length);
  expect(validator.validate(good).errors).toEqual([]);
  expect(validator.validate({ ...good, connectors: { shop: { type: 'webhook', uri: 'x' } } }).valid).toBe(
    false,
  );
});

it('reads YAML as people save it, and keeps leading zeros', () => {
  expect(parseConfigText('\ufeff# ours\r\na: 007\r\n\r\nb: 1234567890123456789\r\nc: 7\r\n')).toEqual({
    a: '007',
    b: '1234567890123456789',
    c: 7,
  });
});

it.each(['a: 1\na: 2', 'a: [', '- a list'])('refuses the text %j', (text) => {
  expect(() => parseConfigText(text)).toThrow(/configuration/);
});
