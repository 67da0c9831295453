// All started work finishes or becomes an incident, whatever becomes of triggers, timers and instances.
import { expect, it } from 'vitest';
import { reverse } from '../../functions/src/regret/reverse.ts';
import { CHARGE, openShop, price, reversalReaches, states, undo, WIRE } from '../shop.ts';
import { startReceiver, useStack, waitFor } from '../stack/index.ts';

const stack = useStack();

async function flaggedRun({ act, fleet }) {
  await act('set_product', price(120));
  await act('charge', { ...CHARGE, customer: WIRE.account });
  await act('wire', WIRE);
  await fleet.waitForStates('r', ['executed', 'executed', 'executed']);
}

it('ends in the same state when triggers come twice, in reverse order, and one not at all', async () => {
  const shop = await openShop(stack);
  const { fleet, far } = shop;
  await flaggedRun(shop);
  stack.deliveries.interfere((delivery) => (delivery.function === 'recall' ? 'drop' : 'hold'));
  await fleet.post('intel', { party: WIRE.account, source: 'bank' });
  await fleet.post('sweep');
  await stack.deliveries.release({ reverse: true, times: 2 });
  await stack.deliveries.idle();

  expect((await fleet.waitForStates('r', ['reversed', 'compensated', 'unrecoverable'])).exposure).toEqual({
    USD: 40000,
  });
  expect((await fleet.get('exposure')).hours).toMatchObject([
    { agent: 'clerk', currency: 'USD', minor: 40000 },
  ]);
  expect((await fleet.get('notices?kind=disclosure')).notices).toMatchObject([
    { parties: [WIRE.account], text: expect.stringContaining('$400.00') },
  ]);
  expect(far.calls('refund')).toHaveLength(1);
});

it('finishes holds, reversals and notices by the sweep alone', async () => {
  const pager = await startReceiver();
  const { fleet, act, far } = await openShop(stack, { notify: [{ url: pager.url, on: ['disclosure'] }] });
  stack.deliveries.interfere(() => 'drop');
  await act('charge', CHARGE);
  await act('wire', WIRE);
  await fleet.post('sweep');
  expect(far.effects('wire')).toHaveLength(1);

  await fleet.post('undo', { runId: 'r' });
  await Promise.all([fleet.post('sweep'), fleet.post('sweep')]);
  await fleet.waitForStates('r', ['compensated', 'unrecoverable']);
  expect(pager.notices).toMatchObject([{ kind: 'disclosure', amount: { minor: 40000 } }]);
  expect(far.calls('refund')).toHaveLength(1);
});

it('undoes a receipt that arrives after the freeze', async () => {
  const { fleet, clerk, act, far } = await openShop(stack);
  await act('charge', CHARGE);
  const { capability } = await clerk.intercept({ runId: 'r', tool: 'book', args: { what: 'room' } });
  const { reversalId } = await fleet.post('undo', { runId: 'r' });
  await fleet.waitForStates('r', ['compensated', 'running']);
  expect((await act('book', { what: 'car' })).code).toBe('run_frozen');

  await clerk.receipt({ capability });
  expect(states(await reversalReaches(fleet, reversalId, 'done'))).toEqual(['compensated', 'compensated']);
  expect(far.effects('unbook')).toHaveLength(1);
});

it('opens an incident for a receipt that never comes, and still takes it when it does', async () => {
  const { fleet, clerk, far } = await openShop(stack, { tools: { book: { deadlineSeconds: 0.2 } } });
  const { capability, actionId } = await clerk.intercept({
    runId: 'r',
    tool: 'book',
    args: { what: 'room' },
  });
  await waitFor(async () => (await fleet.get('incidents')).incidents[0].kind === 'unknown_outcome');
  await fleet.post(`actions/${actionId}/resolve`, { outcome: 'failed' });
  await undo(fleet);

  await clerk.receipt({ capability });
  await fleet.waitForStates('r', ['compensated']);
  expect(far.effects('unbook')).toHaveLength(1);
});

it('resumes at the check when an instance dies after the outcome is recorded', async () => {
  const { fleet, clerk, far } = await openShop(stack);
  const doomed = await stack.spawn({ background: false });
  const { reached } = far.gate('find_charge');
  clerk
    .at(doomed)
    .execute({ runId: 'r', tool: 'charge', args: CHARGE })
    .catch(() => {});
  await reached;
  await doomed.kill();
  await waitFor(async () => (await fleet.run('r')).actions[0].check === 'verified');
  expect(far.calls('charge')).toHaveLength(1);
});

it('carries a reversal that outlasts one invocation on in the next', async () => {
  const { fleet, act, far } = await openShop(stack);
  for (const what of ['a', 'b', 'c']) await act('book', { what });
  const lift = stack.deliveries.interfere(() => 'hold');
  const { reversalId } = await fleet.post('undo', { runId: 'r' });
  await reverse(fleet.name, reversalId, 0);
  expect(await fleet.get(`reversals/${reversalId}`)).toMatchObject({
    status: 'running',
    worker: null,
    stepCount: 3,
  });

  lift();
  const task = await waitFor(() =>
    stack.deliveries.held.find(({ kind, path }) => kind === 'task' && path.endsWith(reversalId)),
  );
  await stack.deliveries.send(task);
  await reversalReaches(fleet, reversalId, 'done');
  expect(far.effects('unbook').map(({ args }) => args.what)).toEqual(['c', 'b', 'a']);
});

it('retries a notice until it is delivered, and only to the route that missed it', async () => {
  const [steady, flaky] = [await startReceiver(), await startReceiver()];
  flaky.fail('palinode.notice', { before: 503 });
  const { fleet, act } = await openShop(stack, {
    policy: { preset: 'supervised' },
    notify: [{ url: steady.url }, { url: flaky.url }],
    dashboardUrl: 'https://palinode.example/',
  });
  const { actionId } = await act('charge', CHARGE);
  await waitFor(async () => (await fleet.get('notices')).notices[0].status === 'delivered');
  for (const route of [steady, flaky]) {
    expect(route.notices).toMatchObject([
      { kind: 'approval', url: `https://palinode.example/approvals/${actionId}` },
    ]);
  }
});

it('opens one incident for a route that keeps refusing notices, and keeps its address out of it', async () => {
  const [steady, dead] = [await startReceiver(), await startReceiver()];
  dead.fail('palinode.notice', { before: 404, times: 1000 });
  const { fleet, act, docs } = await openShop(stack, {
    policy: { preset: 'supervised' },
    notify: [{ url: steady.url }, { url: dead.url }],
  });
  stack.deliveries.interfere(() => 'drop');
  await Promise.all([act('charge', CHARGE), act('charge', CHARGE)]);
  const sweepAsTry = async (attempts) => {
    for (const { ref } of (await docs('notices').get()).docs)
      await ref.update({ attempts: attempts - 1, dueAt: 1 });
    await fleet.post('sweep');
    return (await fleet.get('incidents')).incidents;
  };
  expect(await sweepAsTry(9)).toEqual([]);
  await sweepAsTry(10);
  const summary = 'Route 2 under notify keeps refusing notices. They are still being tried.';
  expect(await sweepAsTry(11)).toMatchObject([{ kind: 'stuck', summary }]);
  expect(steady.notices.map(({ kind }) => kind)).toEqual(['approval', 'approval', 'incident']);
});

it('tells a person when a call that was held fails later, and only then', async () => {
  const { act, far, fleet } = await openShop(stack, { policy: { holdSeconds: { T3: 0.2 } } });
  far.fail('book', { before: 400 });
  far.fail('wire', { before: 400 });
  expect((await act('book', { what: 'room' }, { runId: 'r' })).state).toBe('failed');
  const { actionId, state } = await act('wire', WIRE, { runId: 'r' });
  expect(state).toBe('held');
  await fleet.waitForStates('r', ['failed', 'failed']);
  expect((await fleet.get('notices')).notices).toMatchObject([{ kind: 'failure', actionId, tool: 'wire' }]);
});
