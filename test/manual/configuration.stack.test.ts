// The manual's configurations are applied as written, and then do what their pages say.
import { parseEnv } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { startMcp } from '../../scenarios/servers/mcp.ts';
import { startPostgres } from '../../scenarios/servers/postgres.ts';
import { FakeStripe } from '../../scenarios/servers/stripe.ts';
import { undo } from '../shop.ts';
import { startReceiver, useStack } from '../stack/index.ts';
import { block, filled } from './blocks.js';
import { onServedStack, openDesk } from './desk.ts';
import { runBlock } from './shell.js';

const stack = useStack();

async function fleetWith(yaml, options = {}) {
  const fleet = await stack.fleet(undefined, options);
  const { status, body } = await fleet.request('PUT', 'api/config', yaml, {
    'content-type': 'application/yaml',
  });
  expect(status, JSON.stringify(body)).toBe(200);
  return fleet;
}

it('applies the reference, whose rules decide as they read', async () => {
  const first = block('docs/configuration.md', 'budgetPerHour');
  const fleet = await fleetWith(
    [
      first,
      block('docs/configuration.md', 'save_order:').replace('tools:\n', ''),
      block('docs/configuration.md', 'large wires'),
      block('docs/configuration.md', 'maxRunsPerHour'),
    ].join(''),
  );
  expect((await fleet.get('registry')).tools).toContainEqual(expect.objectContaining({ name: 'save_order' }));
  const rule = async (tool, args) => (await fleet.post('simulate', { agent: 'billing', tool, args })).rule;
  expect(await rule('wire', { account: 'DE89', vendor: 'Acme', invoice: 7, dollars: '2000.01' })).toBe(
    'large wires',
  );
  expect(await rule('charge', { customer: 'ann', cents: 100, currency: 'eur' })).toBe('euros wait');
});

it('drills a table, as a role that has only the permissions listed', async () => {
  const db = await startPostgres();
  onTestFinished(() => db.stop());
  await db.query(`
    CREATE ROLE palinode LOGIN PASSWORD 'for-the-manual';
    CREATE TABLE contacts (id int PRIMARY KEY, name text, email text);
    INSERT INTO contacts VALUES (7, 'Ann', 'ann@example.com');
    GRANT SELECT, INSERT, UPDATE, DELETE ON contacts TO palinode;`);
  await db.query(block('docs/connectors.md', 'CREATE TABLE'));
  const POSTGRES_URL = Object.assign(new URL(db.url), {
    username: 'palinode',
    password: 'for-the-manual',
  }).href;
  const yaml =
    block('docs/connectors.md', 'journal: palinode_calls') + block('docs/connectors.md', 'before.email');
  const fleet = await fleetWith(yaml, { secrets: { POSTGRES_URL } });
  const config = parse(yaml);
  config.connectors.db.sandbox = true;
  await fleet.configure(config);

  await openDesk(fleet).run(block('docs/connectors.md', 'palinode drill'), [/^Drill passed/]);
  expect(await db.query('SELECT name FROM contacts')).toEqual([{ name: 'Ann' }]);
  expect(await db.query('SELECT key FROM palinode_calls')).toHaveLength(2);
  expect((await fleet.get('runs?party=ann@example.com')).runs).toHaveLength(1);
});

it("gives the fleet local its secret by the variable's name", async () => {
  const stripe = await FakeStripe.start();
  onTestFinished(() => stripe.stop());
  const config = {
    connectors: { stripe: stripe.settings },
    agents: { billing: { owner: 'finance', tools: ['*'] } },
  };
  const fleet = await stack.fleet(config, { name: 'local' });
  await stack.setEnv(
    parseEnv(
      filled(block('docs/local.md', 'PALINODE_SECRET_'), { 'sk_test_...': stripe.secrets.STRIPE_KEY }),
    ),
  );
  const args = { customer: 'cus_1', paymentMethod: 'pm_card_visa', amount: 100, currency: 'USD' };
  await fleet.agent('billing').execute({ tool: 'stripe.charge', args });
  expect(stripe.payments).toMatchObject([{ status: 'succeeded' }]);
});

it('takes routes for notices to Slack and to two addresses', async () => {
  const { notify } = parse(block('docs/connectors.md', 'connector: slack'));
  const connectors = {
    slack: { type: 'slack' },
    mail: { type: 'email', host: '127.0.0.1', from: 'palinode@example.com' },
  };
  const fleet = await stack.fleet({ connectors, notify });
  expect((await fleet.get('config')).config.notify).toMatchObject(notify);
});

it('undoes a call to an MCP server', async () => {
  const contacts = new Set();
  const mcp = await startMcp((server) => {
    server.registerTool(
      'create_contact',
      {},
      () => contacts.add('c1') && { content: [], structuredContent: { id: 'c1' } },
    );
    const inputSchema = z.object({ id: z.string() });
    server.registerTool(
      'delete_contact',
      { inputSchema },
      ({ id }) => contacts.delete(id) && { content: [] },
    );
  });
  onTestFinished(mcp.stop);
  const yaml = filled(block('docs/connectors.md', 'type: mcp'), {
    'https://crm.example.com/mcp': mcp.settings.url,
  });
  const fleet = await fleetWith(`${yaml}agents: { sales: { owner: sales, tools: ['*'] } }`, {
    secrets: { CRM_TOKEN: mcp.secrets.MCP_TOKEN },
  });
  await fleet.agent('sales').execute({ runId: 'r', tool: 'create_contact' });
  expect([...contacts]).toEqual(['c1']);
  await undo(fleet);
  expect([...contacts]).toEqual([]);
});

it('sends a webhook the undo that is shown', async () => {
  const kettle = { cents: 100 };
  const shop = await startReceiver({
    get_price: () => kettle,
    set_price: ({ fields }) => Object.assign(kettle, fields),
  });
  const args = { id: '${args.id}' };
  const set_price = {
    ...{ tier: 'T0', connector: 'shop', resource: ['price', '${args.id}'] },
    observe: { tool: 'get_price', args },
    undo: { tool: 'set_price', args, restore: 'fields' },
  };
  const fleet = await stack.fleet({
    connectors: { shop: { type: 'webhook', url: shop.url } },
    agents: { pricing: { owner: 'shop', tools: ['*'] } },
    tools: { set_price },
  });
  const call = { runId: 'r', tool: 'set_price', args: { id: 'kettle', fields: { cents: 120 } } };
  const { actionId } = await fleet.agent('pricing').execute(call);
  await undo(fleet);
  const shown = block('docs/connectors.md', 'idempotencyKey').replaceAll('3f9c…', actionId);
  expect(shop.effects('set_price')[1].body).toEqual(JSON.parse(shown));
});

it('passes the conformance suite with the receiver that it offers as a start', async () => {
  await runBlock(
    block('docs/connectors.md', 'npm run conformance'),
    [/\n[1-9]\d* passed, 0 failed/],
    onServedStack(),
  );
}, 300_000);
