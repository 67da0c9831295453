// Shadow mode stands aside from an agent's own calls. Through `execute`, the operator's rules still bind.
import { expect, it } from 'vitest';
import { CHARGE, openShop, WIRE } from '../shop.ts';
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
