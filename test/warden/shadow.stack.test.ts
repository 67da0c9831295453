// Shadow mode stands aside from an agent's own calls. It lends nobody Palinode's credentials.
import { expect, it } from 'vitest';
import { CHARGE, openShop, WIRE } from '../shop.ts';
import { useStack } from '../stack/index.ts';

const stack = useStack();
const agent = { mode: 'shadow' };

it('runs nothing through execute that a rule, a flag, a unique key or a hold would stop', async () => {
  const { fleet, act, far } = await openShop(stack, {
    agent,
    policy: { rules: [{ name: 'no prices', tools: ['set_product'], verdict: 'deny' }], holdSeconds: {} },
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
    ['wire', WIRE],
  ]) {
    codes.push((await act(tool, args, { runId: `run-${codes.length}` })).code);
  }
  expect(codes).toEqual([
    'executed',
    'duplicate',
    'policy_denied',
    'party_flagged',
    'invalid_amount',
    'held',
  ]);
  expect(far.arrivals.map(({ tool }) => tool)).toEqual(['book', 'get_product']);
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
