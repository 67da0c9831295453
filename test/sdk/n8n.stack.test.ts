// The built nodes, loaded as n8n loads them, against the real functions. n8n's side of `execute` is played
// here; scripts/try-n8n.ts runs the example workflow in an installed n8n.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { Refusal, startReceiver, useStack } from '../stack/index.ts';
import { approveNext } from './office.ts';

const stack = useStack();
const require = createRequire(import.meta.url);
const { NodeHelpers, NodeOperationError } = require('n8n-workflow');
const types = {};

beforeAll(() => {
  // Under node_modules, so that the bundles find n8n-workflow.
  mkdirSync('node_modules/.cache', { recursive: true });
  const home = mkdtempSync(resolve('node_modules/.cache/n8n-'));
  execFileSync(process.execPath, ['sdk/n8n/build.js', join(home, 'dist')]);
  const { credentials, nodes } = JSON.parse(readFileSync('sdk/n8n/package.json', 'utf8')).n8n;
  for (const file of [...credentials, ...nodes]) {
    const [, name] = /(\w+)\.\w+\.js$/.exec(file);
    types[name] = new (require(join(home, file))[name])();
  }
  return () => rmSync(home, { recursive: true });
});

async function setUp(charge = {}) {
  const charges = new Map();
  const shop = await startReceiver({
    charge({ cents }, { actionId }) {
      if (cents === 402) throw new Refusal(402);
      return charges
        .set(actionId, { chargeId: actionId, status: cents === 13 ? 'open' : 'paid' })
        .get(actionId);
    },
    find_charge: ({ actionId }) => charges.get(actionId) ?? null,
  });
  const config = parse(readFileSync('sdk/n8n/examples/palinode.yaml', 'utf8'));
  config.connectors.shop.url = shop.url;
  config.tools.charge.effect.windowSeconds = 0;
  Object.assign(config.tools.charge, charge);
  const fleet = await stack.fleet(config);
  const credential = { url: `${fleet.url}/`, key: await fleet.agent('orders').key() };

  async function request(_type, { url, method, headers, body }) {
    const reply = await fetch(url, {
      method,
      body,
      headers: { ...headers, authorization: `Bearer ${credential.key}` },
    });
    return { statusCode: reply.status, headers: Object.fromEntries(reply.headers), body: await reply.text() };
  }
  /** `fields` gives a node's parameters for one item. */
  const execute = (name, inputs, fields, continueOnFail = false) => {
    const { description } = types[name];
    const node = { name, type: description.name, typeVersion: 1, parameters: {} };
    const parameters = (item) =>
      NodeHelpers.getNodeParameters(
        description.properties,
        fields(inputs[item]),
        true,
        false,
        node,
        description,
      );
    return types[name].execute.call({
      getInputData: () => inputs.map((json) => ({ json })),
      getNodeParameter: (field, item, fallback) => parameters(item)[field] ?? fallback,
      getCredentials: async () => credential,
      getNode: () => node,
      getExecutionCancelSignal: () => undefined,
      continueOnFail: () => continueOnFail,
      helpers: { httpRequestWithAuthentication: request },
    });
  };
  return { fleet, shop, execute, credential };
}

const paired = (outputs) => outputs.map((items) => items.map(({ pairedItem }) => pairedItem.item));
const charging = ({ cents }) => ({
  runId: `order-${cents}`,
  tool: 'charge',
  args: { customer: 'ada', cents },
});
const orders = (...amounts) => amounts.map((cents) => ({ cents }));

describe('the action node', () => {
  it('sends each item to its output, still paired, and a rerun does not act again', async () => {
    const { execute, shop } = await setUp();
    const items = orders(-5, 100, 90_000, 402, 13, 200);
    for (const _ of ['run', 'rerun']) {
      const outputs = await execute('PalinodeAction', items, charging);
      expect(paired(outputs)).toEqual([[1, 5], [2, 4], [0], [3]]);
      expect(outputs[0][1].json).toMatchObject({
        cents: 200,
        palinode: { check: 'verified', result: { status: 'paid' } },
      });
    }
    expect(shop.calls('charge').map(({ args }) => args.cents)).toEqual([100, 402, 13, 200]);
  });

  it('resumes an action once it is approved, and only then', async () => {
    const { execute, shop, fleet } = await setUp();
    const [, [waiting]] = await execute('PalinodeAction', orders(90_000), charging);
    const resume = () =>
      execute('PalinodeAction', [waiting.json], ({ palinode }) => ({
        operation: 'resume',
        actionId: palinode.actionId,
      }));
    expect([paired(await resume()), shop.calls('charge')]).toEqual([[[], [0], [], []], []]);
    await approveNext(fleet);
    await fleet.waitForStates('order-90000', ['executed']);
    await expect.poll(async () => paired(await resume())).toEqual([[0], [], [], []]);
    expect(shop.effects('charge')).toHaveLength(1);
  });

  it('resumes an action whose arguments were redacted, and calls no action failed that it cannot find', async () => {
    const { execute, shop } = await setUp({ redact: ['card'] });
    const paying = (order) => ({
      ...charging(order),
      args: { ...charging(order).args, card: '4242424242424242' },
    });
    const [[done]] = await execute('PalinodeAction', orders(100), paying);
    const ids = [done.json.palinode.actionId, 'f'.repeat(24)].map((actionId) => ({ actionId }));
    const outputs = await execute('PalinodeAction', ids, (item) => ({ operation: 'resume', ...item }));
    expect([paired(outputs), shop.calls('charge').length]).toEqual([[[0], [1], [], []], 1]);
  });

  it('acts on no item if one has bad fields, unless told to continue', async () => {
    const { execute, shop } = await setUp();
    const fields = (order) => ({
      ...charging(order),
      ...(order.cents === 2 && { args: '{"id":12345678901234567891}' }),
    });
    const refusal = await execute('PalinodeAction', orders(1, 2), fields).catch((error) => error);
    expect(refusal).toBeInstanceOf(NodeOperationError);
    expect([refusal.message, refusal.context.itemIndex, shop.calls('charge')]).toEqual([
      expect.stringContaining('lose digits'),
      1,
      [],
    ]);
    expect(paired(await execute('PalinodeAction', orders(1, 2), fields, true))).toEqual([[0], [], [], [1]]);
  });

  it('fails on a wrong key', async () => {
    const { execute, credential } = await setUp();
    credential.key = 'wrong';
    await expect(execute('PalinodeAction', orders(1), charging)).rejects.toThrow(NodeOperationError);
  });
});

describe('the gate node', () => {
  const asking = (item) =>
    item.cents ? charging(item) : { runId: 'r', tool: item.tool, args: '{"order":1}' };

  it('denies an agent in shadow mode while the fleet is paused', async () => {
    const { execute, fleet } = await setUp();
    await fleet.post('agents/orders/mode', { mode: 'shadow' });
    await fleet.post('pause', {});
    expect(paired(await execute('PalinodeGate', [{ tool: 'ship' }], asking))).toEqual([[], [], [0]]);
  });

  it('allows an item once, whether or not its outcome has been reported', async () => {
    const { execute, fleet } = await setUp();
    const items = [{ tool: 'refund' }, { tool: 'ship' }, { cents: 90_000 }];
    const first = await execute('PalinodeGate', items, asking);
    expect(paired(first)).toEqual([[1], [2], [0]]);
    expect(paired(await execute('PalinodeGate', items, asking))).toEqual([[], [2], [0, 1]]);

    const reporting = ({ palinode }) => ({
      operation: 'report',
      capability: palinode.capability,
      result: '{"parcel":7}',
    });
    expect(paired(await execute('PalinodeGate', [first[0][0].json], reporting))).toEqual([[0], []]);
    await approveNext(fleet);
    const last = await execute('PalinodeGate', items, asking);
    expect(paired(last)).toEqual([[2], [], [0, 1]]);
    expect(last[2][1].json.palinode).toMatchObject({ code: 'already_done', result: { parcel: 7 } });
  });
});

it('has an example workflow that uses only fields that its nodes have', () => {
  const { nodes } = JSON.parse(readFileSync('sdk/n8n/examples/charge-and-ship.json', 'utf8'));
  const ours = nodes.filter(({ type }) => type.startsWith('n8n-nodes-palinode.'));
  expect(ours).toHaveLength(3);
  for (const node of ours) {
    const { description } = Object.values(types).find((type) =>
      node.type.endsWith(`.${type.description?.name}`),
    );
    expect(
      NodeHelpers.getNodeParameters(description.properties, node.parameters, true, false, node, description),
    ).toMatchObject(node.parameters);
    expect(Object.keys(node.credentials)).toEqual([types.PalinodeApi.name]);
  }
});
