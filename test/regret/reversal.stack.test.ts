import { expect, it } from 'vitest';
import { CHARGE, openShop, price, reversalReaches, states, undo, WIRE } from '../shop.ts';
import { Refusal, useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
const unbooked = (far) => far.effects('unbook').map(({ args }) => args.what);

it('follows an action across agents and runs, says why, and lists what only used its id', async () => {
  const { fleet, act, far } = await openShop(stack);
  const book = (runId, what, more) =>
    fleet.agent('other').execute({ runId, tool: 'book', args: { what }, ...more });
  const { actionId } = await act('charge', CHARGE);
  const used = await book('r', 'ch_1');
  await book('r', 'unrelated');
  await book('tomorrow', 'declared', { causedBy: [used.actionId] });
  const elsewhere = await book('next-week', 'ch_1');

  const radius = await fleet.get(`actions/${actionId}/blast-radius`);
  expect(radius.edges.map(({ why }) => why)).toEqual([
    'book used an id that charge produced.',
    'book was declared to follow from book.',
  ]);
  expect(radius.related).toMatchObject([{ actionId: elsewhere.actionId }]);

  await undo(fleet, { actionId });
  expect(unbooked(far)).toEqual(['declared', 'ch_1']);
  expect(far.arrivals.filter(({ tool }) => tool !== 'find_charge').at(-1).tool).toBe('refund');
  expect((await book('r', 'still open')).state).toBe('executed');
  expect((await book('r', 'too late', { causedBy: actionId })).code).toBe('cause_undone');

  await undo(fleet, { actionId, include: [elsewhere.actionId] });
  await fleet.waitForStates('next-week', ['compensated']);
});

it("undoes one party's actions, or one agent's since a time, and no others", async () => {
  const { fleet, act, far } = await openShop(stack);
  await act('charge', CHARGE, { runId: 'a' });
  await act('charge', { ...CHARGE, customer: 'bob@client.example' }, { runId: 'a' });
  await act('charge', { ...CHARGE, customer: 'Ann <ANN@client.example>' }, { runId: 'b' });
  await undo(fleet, { party: CHARGE.customer });
  expect(
    far
      .effects('refund')
      .map(({ args }) => args.chargeId)
      .sort(),
  ).toEqual(['ch_1', 'ch_3']);

  await act('book', { what: 'early' }, { runId: 'c' });
  const { actionId } = await act('book', { what: 'late' }, { runId: 'c' });
  await fleet.agent('other').execute({ runId: 'c', tool: 'book', args: { what: 'not mine' } });
  await undo(fleet, {
    agent: 'clerk',
    since: new Date((await fleet.get(`actions/${actionId}`)).createdAt).toISOString(),
  });
  expect(unbooked(far)).toEqual(['late']);
});

it("undoes independent steps at once, within the connector's limit", async () => {
  const { fleet, act, far } = await openShop(stack, { connector: { concurrency: 4 } });
  await Promise.all(Array.from({ length: 10 }, () => act('charge', CHARGE)));
  const four = Promise.withResolvers();
  let [now, most] = [0, 0];
  const crowd = () => {
    most = Math.max(most, ++now);
    if (now === 4) four.resolve();
    return four.promise;
  };
  far.fail('refund', { before: crowd, after: () => now--, times: 10 });
  expect((await undo(fleet)).note).toBe('10 compensated.');
  expect(most).toBe(4);
});

it('blocks only what a failed step depends on, and goes on when it is resumed', async () => {
  const { fleet, act, far } = await openShop(stack);
  await act('book', { what: 'unrelated' });
  await act('book', { what: 'cause' }, { callId: 'cause' });
  await act('wire', WIRE, { callId: 'wire', causedBy: ['cause'] });
  await fleet.waitForStates('r', Array(3).fill('executed'));
  await act('charge', CHARGE, { causedBy: ['wire'] });
  far.fail('refund', { before: 400 });
  const reversal = await undo(fleet);
  expect(states(reversal)).toEqual(['undo_failed', 'unrecoverable', 'executed', 'compensated']);
  expect(reversal).toMatchObject({ status: 'needs_attention', exposure: { USD: 45000 } });

  await fleet.post(`reversals/${reversal.id}/resume`);
  expect((await reversalReaches(fleet, reversal.id, 'done')).exposure).toEqual({ USD: 40000 });
  expect(await fleet.run('r')).toMatchObject({ status: 'partly_reversed', exposure: { USD: 40000 } });
  expect(new Set(far.calls('refund').map(({ idempotencyKey }) => idempotencyKey)).size).toBe(2);
});

it('comes back to a step whose service asks for patience', async () => {
  const { fleet, act, far } = await openShop(stack, { tools: { book: { deadlineSeconds: 1 } } });
  await act('book', { what: 'room' });
  far.fail('unbook', { before: () => Promise.reject(new Refusal(429, 'slow down', { 'retry-after': '1' })) });
  const { reversalId } = await fleet.post('undo', { runId: 'r' });
  await waitFor(async () => (await fleet.get(`reversals/${reversalId}`)).steps[0].note.includes('busy'));
  await reversalReaches(fleet, reversalId, 'done');
  expect(unbooked(far)).toEqual(['room']);
});

it('shows the plan in a dry run, changes nothing, and then does that plan or nothing', async () => {
  const { fleet, act, far, products } = await openShop(stack, {
    policy: { holdSeconds: { T2: 600, T3: 0 } },
  });
  products.p2 = { price: 5 };
  for (const args of [price(110), price(120), price(6, 'p2')]) await act('set_product', args);
  await act('wire', WIRE);
  await fleet.waitForStates('r', Array(4).fill('executed'));
  await act('email', { to: 'ann@client.example' });
  products.p2.price = 7;
  await stack.deliveries.idle();
  const { seq } = await fleet.run('r');

  const plan = await fleet.post('undo', { runId: 'r', dryRun: true });
  expect(plan).toMatchObject({ exposure: { USD: 40000 }, conflicts: [plan.steps[2].actionId] });
  expect(plan.steps).toMatchObject([
    { will: 'cancel' },
    { will: 'stay', parties: [WIRE.account] },
    { will: 'conflict', changes: [{ field: 'price', now: 7, restoreTo: 5, conflict: true }] },
    {
      will: 'undo',
      changes: [{ now: 120, restoreTo: 110, conflict: false }],
      calls: [{ tool: 'set_product', args: price(110) }],
    },
    { will: 'undo', changes: [{ now: 110, restoreTo: 100, conflict: false }] },
  ]);

  products.p2.price = 6;
  const stale = await fleet.api('POST', 'undo', { runId: 'r', planDigest: plan.planDigest });
  expect([stale.status, stale.body.error.code]).toEqual([409, 'plan_changed']);
  expect(await fleet.run('r')).toMatchObject({ seq, status: 'active' });
  expect(far.calls('set_product')).toHaveLength(3);

  products.p2.price = 7;
  expect(states(await undo(fleet, { runId: 'r', planDigest: plan.planDigest }))).toEqual([
    'cancelled',
    'unrecoverable',
    'conflict',
    'reversed',
    'reversed',
  ]);
});

it('does nothing when an action joins a bound plan before Regret starts', async () => {
  const { fleet, act, far } = await openShop(stack);
  const { actionId } = await act('book', { what: 'room' });
  const { planDigest } = await fleet.post('undo', { actionId, dryRun: true });
  const lift = stack.deliveries.interfere((delivery) =>
    delivery.function === 'regret' ? 'hold' : undefined,
  );
  const { reversalId } = await fleet.post('undo', { actionId, planDigest });
  await act('book', { what: 'car' }, { causedBy: [actionId] });
  await waitFor(() => stack.deliveries.held.length > 0);
  lift();
  await stack.deliveries.release();
  expect((await reversalReaches(fleet, reversalId)).note).toContain('plan has changed');
  expect(unbooked(far)).toEqual([]);
});

it('makes a call for each of two identical items, though the first already meets expect', async () => {
  const each = {
    tool: 'unbook',
    each: '${args.lines}',
    args: { what: '${item}' },
    expect: [{ path: '/lines', op: 'contains', value: '${item}' }],
  };
  const book = { observe: { tool: 'get_product', args: { id: 'p1' } }, undo: each };
  const { fleet, act, far, products } = await openShop(stack, { tools: { book } });
  products.p1.lines = [];
  far.tools.unbook = ({ what }) => products.p1.lines.push(what);
  await act('book', { lines: ['a', 'a', 'b'] });
  expect((await undo(fleet)).steps).toMatchObject([{ state: 'compensated', check: 'unchecked' }]);
  expect(products.p1.lines).toEqual(['a', 'a', 'b']);
});

it('does not wait for a read whose reply was lost', async () => {
  const { fleet, act, far } = await openShop(stack, {
    tools: { get_product: { tier: 'read', connector: 'shop' } },
  });
  await act('book', { what: 'room' }, { callId: 'room' });
  far.fail('get_product', { after: 'drop' });
  expect((await act('get_product', { id: 'p1' }, { causedBy: 'room' })).state).toBe('unknown');
  const reversal = await undo(fleet);
  expect([reversal.status, states(reversal)]).toEqual(['done', ['compensated']]);
});
