// Wrote 43551a3.json.gz: `node test/ledger/released/store.ts CHECKOUT FILE`, where CHECKOUT has that commit installed.
// Never write that file again. Its keys were made for it, and open nothing else.
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { waitFor } from '../../../scripts/stack/wait.ts';
import { asThen, STORED_URL } from './as-then.ts';
import { openShop } from './shop.ts';

const [checkout, file] = process.argv.slice(2);
const { ServedStack } = await import(resolve(checkout, 'scripts/stack/served.ts'));

const id = '${args.id}';
const product = { tier: 'T0', connector: 'shop', observe: { tool: 'get_product', args: { id } } };
const status = (value) => [{ path: '/status', op: 'equals', value }];
const config = {
  connectors: { shop: { type: 'webhook', url: STORED_URL } },
  agents: {
    clerk: { owner: 'sales', tools: ['*'], budgetPerHour: { USD: '5000.00' } },
    watched: { owner: 'sales', tools: ['*'], onAlarm: 'freeze' },
  },
  regret: { maxRunsPerHour: 0 },
  policy: {
    rules: [
      { name: 'large', tools: ['wire'], when: 'args.cents > 50000', verdict: 'approval' },
      {
        name: 'refunds',
        agents: ['regret'],
        tools: ['charge'],
        when: 'args.cents > 50000',
        verdict: 'approval',
      },
    ],
    holdSeconds: { T2: 0, T3: 5 },
  },
  tools: {
    set_product: {
      ...product,
      resource: ['product', id],
      undo: { tool: 'set_product', args: { id }, restore: 'fields' },
    },
    set_loosely: { ...product, undo: { tool: 'set_loosely', args: { id }, restore: 'fields' } },
    set_price: {
      ...product,
      resource: ['product', id],
      undo: { tool: 'set_price', args: { id, price: '${before.price}' } },
    },
    charge: {
      tier: 'T1',
      connector: 'shop',
      party: '${args.customer}',
      amount: { minor: '${args.cents}', currency: 'USD' },
      resource: ['charge', '${action.id}'],
      observe: { tool: 'find_charge', args: { actionId: '${action.id}' } },
      effect: { expect: status('paid') },
      undo: {
        tool: 'refund',
        args: { chargeId: '${result.chargeId}' },
        expect: status('refunded'),
        pending: status('refunding'),
      },
    },
    book: { tier: 'T1', connector: 'shop', deadlineSeconds: 3600, undo: { tool: 'unbook', args: { id } } },
    email: {
      tier: 'T2',
      connector: 'shop',
      party: '${args.to}',
      undo: { tool: 'retract', args: { to: '${args.to}' } },
    },
    wire: {
      tier: 'T3',
      connector: 'shop',
      party: '${args.account}',
      amount: { minor: '${args.cents}', currency: 'USD' },
    },
    get_product: { tier: 'read', connector: 'shop' },
  },
};

const names = ['every-tier', 'priced', 'loose', 'conflict', 'reversed', 'frozen'];
const far = { products: Object.fromEntries(names.map((name) => [name, { price: 100, name }])), charges: {} };
const shop = await openShop(far);
const stack = await new ServedStack().start({ ...asThen(shop), project: 'demo-released' });
const fleet = await stack.fleet(config, { name: 'released' });
const [clerk, watched, approver] = [fleet.agent('clerk'), fleet.agent('watched'), fleet.member('approver')];
const revoked = await fleet.post('keys', { role: 'auditor', name: 'former' });
await fleet.api('DELETE', `keys/${revoked.id}`);
await fleet.post('parties', { parties: ['DE89370400440532013000'] });

const act = (runId, tool, args, agent = clerk) => agent.execute({ runId, callId: tool, tool, args });
const reprice = (runId, price, tool = 'set_product') => act(runId, tool, { id: runId, fields: { price } });
const charge = (runId, more, agent) =>
  act(runId, 'charge', { customer: 'ann@client.example', cents: 5000, ...more }, agent);
const wire = (cents) => ({ account: 'DE89370400440532013000', cents });
const reversals = {};
const undo = async (runId, ...states) => {
  reversals[runId] = (await fleet.post('undo', { runId })).reversalId;
  await fleet.waitForStates(runId, states);
};
const approvalOf = (runId) =>
  waitFor(async () => (await fleet.get('approvals')).approvals.find((one) => one.runId === runId));

await act('every-tier', 'get_product', { id: 'every-tier' });
await reprice('every-tier', 80);
await charge('every-tier');
await act('every-tier', 'email', { to: 'ann@client.example' });
await act('every-tier', 'wire', wire(100));
await fleet.waitForStates('every-tier', Array(5).fill('executed'));
await act('priced', 'set_price', { id: 'priced', price: 80 });
await reprice('loose', 80, 'set_loosely');
await act('loose', 'set_price', { id: 'loose', price: 70 });
await reprice('reversed', 80);
await undo('reversed', 'reversed');
await reprice('conflict', 80);
far.products.conflict.price = 75;
await undo('conflict', 'conflict');

shop.fail('book', { after: 'drop' });
await act('unknown', 'book', { id: 'unknown' });
await act('lost-for-good', 'book', { id: 'lost-for-good' });
shop.fail('unbook', { after: 'drop' });
await undo('lost-for-good', 'undo_failed');
for (const runId of ['undo-asked', 'undo-denied']) {
  await charge(runId, { cents: 60000 });
  await undo(runId, 'executed');
}
await approvalOf('undo-asked');
await approver.post(`approvals/${(await approvalOf('undo-denied')).id}`, { decision: 'deny' });
await fleet.waitForStates('undo-denied', ['unrecoverable']);

await charge('braked', { customer: 'mal@fraud.example' });
await charge('frozen', { customer: 'eve@fraud.example' }, watched);
for (const party of ['mal@fraud.example', 'eve@fraud.example'])
  await fleet.post('intel', { party, source: 'the bank' });
reversals.braked = (await waitFor(async () => (await fleet.get('reversals?status=paused')).reversals[0])).id;
await waitFor(async () => (await fleet.run('frozen')).status === 'frozen');
await fleet.post('sweep');
await charge('refunding', { slow: true });
await undo('refunding', 'reversing');
await waitFor(async () => (await fleet.run('refunding')).actions[0].undo.acceptedAt);

// From here on no timer rings, so what waits is stored waiting.
stack.deliveries.interfere(({ kind }) => kind === 'task' && 'drop');
const intercepted = { runId: 'held-intercept', callId: 'wire', tool: 'wire', args: wire(300) };
await act('held-execute', 'wire', wire(200));
await clerk.intercept(intercepted);
await act('pending', 'wire', wire(60001));
await act('approved', 'wire', wire(60002));
await clerk.intercept({ ...intercepted, runId: 'approved-intercept', args: wire(60003) });
for (const runId of ['approved', 'approved-intercept'])
  await approver.post(`approvals/${(await approvalOf(runId)).id}`, { decision: 'approve' });
const { capability } = await clerk.intercept({ runId: 'running', tool: 'book', args: { id: 'running' } });
await charge('reply-lost');
await stack.deliveries.idle();
const refunded = shop.gate('refund', 'after');
await undo('reply-lost', 'reversing');
await refunded.reached;

const { actions } = await fleet.get('actions');
const keys = {
  operator: fleet.operatorKey,
  clerk: await clerk.key(),
  watched: await watched.key(),
  approver: await approver.key(),
  revoked: revoked.key,
};
await stack.main.kill();
const root = `projects/${stack.project}/databases/(default)/documents`;
const found = await fetch(`http://${stack.env.FIRESTORE_EMULATOR_HOST}/v1/${root}:runQuery`, {
  method: 'POST',
  headers: { authorization: 'Bearer owner' },
  body: JSON.stringify({ structuredQuery: { from: [{ allDescendants: true }] } }),
});
const stored = {
  project: stack.project,
  at: Date.now(),
  signingKeys: stack.env.PALINODE_SIGNING_KEYS,
  ...{ keys, capability, reversals, far },
  states: Object.fromEntries(actions.map(({ id, state }) => [id, state])),
  documents: (await found.json()).map(({ document: { name, fields } }) => ({ name, fields })),
};
writeFileSync(file, gzipSync(JSON.stringify(stored), { level: 9 }));
console.table(actions.map(({ runId, tool, state }) => ({ runId, tool, state })));
await Promise.all([stack.stop(), shop.stop()]);
