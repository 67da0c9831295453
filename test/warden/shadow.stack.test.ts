// Shadow mode stands aside from an agent's own calls. Through `execute`, the operator's rules still bind.
import { describe, expect, it } from 'vitest';
import { CHARGE, openShop, price, states, undo, WIRE } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
const agent = { mode: 'shadow' };

it('runs nothing through execute that a rule, a flag or a unique key would stop', async () => {
  const { fleet, act, far } = await openShop(stack, {
    agent,
    policy: { rules: [{ name: 'no prices', tools: ['set_product'], verdict: 'deny' }] },
    tools: { book: { unique: { key: ['${args.what}'] } } },
  });
  await fleet.post('intel', { party: CHARGE.customer, source: 'bank' });
  const codes = [];
  for (const [tool, args] of [
    ['book', { what: 'room' }],
    ['book', { what: 'room' }],
    ['set_product', { id: 'p1', fields: { price: 1 } }],
    ['charge', CHARGE],
    ['wire', { ...WIRE, amount: 'NaN' }],
  ]) {
    codes.push((await act(tool, args, { runId: `run-${codes.length}` })).code);
  }
  expect(codes).toEqual(['allowed', 'duplicate', 'policy_denied', 'party_flagged', 'invalid_amount']);
  expect(far.arrivals.map(({ tool }) => tool)).toEqual(['book', 'get_product']);
});

it('neither holds nor reverses what execute has been allowed, and counts it against the budget', async () => {
  const { fleet, act, far } = await openShop(stack, { agent, policy: { holdSeconds: {} } });
  const states = [];
  for (const [tool, args] of [
    ['charge', CHARGE],
    ['wire', WIRE],
    ['wire', WIRE],
    ['wire', WIRE],
  ]) {
    states.push((await act(tool, args, { runId: tool })).state);
  }
  expect(states).toEqual(['executed', 'executed', 'executed', 'awaiting_approval']);
  await fleet.post('intel', { party: CHARGE.customer, source: 'bank' });
  await fleet.post('sweep');
  await stack.deliveries.idle();
  expect((await fleet.get('runs/charge/sentinel')).alarm).toBe(true);
  expect(await fleet.run('charge')).toMatchObject({ status: 'active', actions: [{ state: 'executed' }] });
  expect(far.calls('refund')).toEqual([]);
});

it('opens an incident where the outcome of an execute is unknown', async () => {
  const { fleet, act, far } = await openShop(stack, { agent });
  far.fail('book', { after: 500 });
  expect((await act('book', { what: 'room' })).state).toBe('unknown');
  await waitFor(async () =>
    (await fleet.get('incidents')).incidents.some(({ kind }) => kind === 'unknown_outcome'),
  );
});

it("keeps execute to the budget, and still blocks none of the agent's own calls", async () => {
  const { fleet, clerk, act, far } = await openShop(stack, { agent });
  const large = { ...WIRE, amount: '1000.01' };
  expect(await act('wire', large)).toMatchObject({ state: 'awaiting_approval', code: 'budget_exceeded' });
  expect((await clerk.intercept({ tool: 'wire', args: large })).verdict).toBe('allow');
  expect((await fleet.get('registry')).agents[0].mode).toBe('shadow');
  expect(far.arrivals).toEqual([]);
});

it('stores no redacted field of a result, though the contract could not be bound', async () => {
  const { fleet, clerk } = await openShop(stack, { agent, tools: { book: { redact: ['pin'] } } });
  const { capability, actionId, code } = await clerk.intercept({ tool: 'book', args: {} });
  await clerk.receipt({ capability, result: { pin: '907153', note: 'Use 907153.' } });
  expect(code).toBe('unbound_contract');
  expect((await fleet.get(`actions/${actionId}`)).detail.result).toEqual({
    pin: '[redacted]',
    note: 'Use [redacted].',
  });
});

it.each([{}, { agent: 'clerk' }])('denies its own calls too under the pause %j', async (whom) => {
  const { fleet, clerk } = await openShop(stack, { agent });
  await fleet.post('pause', whom);
  const reply = await clerk.intercept({ runId: 'r', tool: 'wire', args: { ...WIRE, amount: '290.00' } });
  expect(reply).toMatchObject({ verdict: 'deny', code: expect.stringContaining('paused') });
  expect(reply.capability).toBeUndefined();
});

it('does not allow a call again once the fleet is paused', async () => {
  const { fleet, clerk } = await openShop(stack, { agent });
  const call = { runId: 'r', callId: 'w', tool: 'wire', args: WIRE };
  await clerk.intercept(call);
  await fleet.post('pause');
  expect((await clerk.intercept(call)).verdict).toBe('deny');
});

describe('a call that ran without an answer', () => {
  const call = { runId: 'r', callId: 'b', tool: 'book', args: { what: 'room' } };

  it.each([
    ['was never asked about', 'deny', false],
    ['had been denied', 'deny', true],
    ['was waiting for approval', 'approval', true],
  ])('and %s is recorded as having run, reported, and can be undone', async (_, verdict, asked) => {
    const { fleet, clerk, far } = await openShop(stack, { policy: { rules: [{ name: 'stop', verdict }] } });
    if (asked) await clerk.intercept(call);
    const { capability, actionId, ...reply } = await clerk.intercept({ ...call, ran: true });
    expect(reply.verdict).toBe('done');
    await clerk.intercept({ ...call, ran: true });
    await clerk.receipt({ capability, result: {} });
    expect(await fleet.run('r')).toMatchObject({ actionCount: 1, actions: [{ state: 'executed' }] });
    expect((await fleet.get('incidents')).incidents).toMatchObject([{ kind: 'ran_unasked', actionId }]);
    expect((await fleet.get('approvals')).approvals).toEqual([]);
    expect(states(await undo(fleet))).toEqual(['compensated']);
    expect(far.effects('unbook')).toHaveLength(1);
  });

  it('troubles nobody in shadow mode, and never takes what it left for its pre-state', async () => {
    const { fleet, clerk, products } = await openShop(stack, { agent });
    products.p1.price = 120;
    const { capability } = await clerk.intercept({
      ...call,
      tool: 'set_product',
      args: price(120),
      ran: true,
    });
    await clerk.receipt({ capability });
    expect((await fleet.get('incidents')).incidents).toEqual([]);
    expect([states(await undo(fleet)), products.p1.price]).toEqual([['unrecoverable'], 120]);
  });
});
