// What is read after a call is evidence for its undo, so a read that fails or comes late must not mislead it.
import { expect, it } from 'vitest';
import { HOUR, LIMITS } from '../../functions/src/protocol/limits.ts';
import { CHARGE, openShop, price, states, undo } from '../shop.ts';
import { useStack } from '../stack/index.ts';

const stack = useStack();

it('reads again after a failed read, with no predicates too, so the refund needs no approval', async () => {
  const { fleet, clerk, far, charges } = await openShop(stack, { tools: { charge: { effect: undefined } } });
  const { capability, actionId } = await clerk.intercept({ runId: 'r', tool: 'charge', args: CHARGE });
  charges.set(actionId, { chargeId: 'ch_1', status: 'paid' });
  far.fail('find_charge', { before: 503, times: 2 });
  expect((await clerk.receipt({ capability, result: { chargeId: 'ch_1' } })).check).toBe('unchecked');
  expect((await fleet.get(`actions/${actionId}`)).confirmed).toBe(true);
  expect(states(await undo(fleet))).toEqual(['compensated']);
});

it('takes a 404 for a refused read: it confirms nothing, and is not asked again', async () => {
  const { fleet, clerk, far } = await openShop(stack, { tools: { charge: { effect: undefined } } });
  const { capability, actionId } = await clerk.intercept({ tool: 'charge', args: CHARGE });
  far.fail('find_charge', { before: 404, times: 100 });
  await clerk.receipt({ capability, result: { chargeId: 'ch_1' } });
  expect(await fleet.get(`actions/${actionId}`)).toMatchObject({ state: 'executed', confirmed: false });
  expect(far.calls('find_charge')).toHaveLength(1);
});

it('finds a charge that was reported as failed while its service could not be read', async () => {
  const { fleet, clerk, far, charges, docs } = await openShop(stack);
  const { capability, actionId } = await clerk.intercept({ runId: 'r', tool: 'charge', args: CHARGE });
  charges.set(actionId, { chargeId: 'ch_1', status: 'paid' });
  far.fail('find_charge', { before: 503, times: 2 });
  expect((await clerk.receipt({ capability, outcome: 'failed', error: '503' })).state).toBe('failed');
  for (const state of ['failed', 'executed']) {
    expect((await fleet.get(`actions/${actionId}`)).dueAt).toEqual(expect.any(Number));
    await docs('actions').doc(actionId).update({ dueAt: 1 });
    await fleet.post('sweep');
    await fleet.waitForStates('r', [state]);
  }
});

it("does not take a person's edit for the agent's, when the resource is first read an hour later", async () => {
  const inverse = { tool: 'set_product', args: { id: '${args.id}', fields: { price: '${before.price}' } } };
  const { fleet, clerk, products, docs } = await openShop(stack, {
    tools: { set_product: { undo: inverse } },
  });
  const { capability, actionId } = await clerk.intercept({
    runId: 'r',
    tool: 'set_product',
    args: price(120),
  });
  const action = docs('actions').doc(actionId);
  const { startedAt } = (await action.get()).data();
  await action.update({ startedAt: startedAt - HOUR });
  products.p1.price = 130;
  await clerk.receipt({ capability });
  await action.update({ startedAt });
  expect([states(await undo(fleet)), products.p1.price]).toEqual([['conflict'], 130]);
});

it('keeps of a very large result a field that the undo names in brackets', async () => {
  const tools = { book: { undo: { tool: 'unbook', args: { id: '${result["booking-id"]}' } } } };
  const { fleet, act, far } = await openShop(stack, { tools });
  far.tools.book = () => ({ 'booking-id': 'b7', terms: 'x'.repeat(LIMITS.keptBytes) });
  await act('book');
  await undo(fleet);
  expect(far.calls('unbook').map(({ args }) => args)).toEqual([{ id: 'b7' }]);
});

it('stores no redacted value among the findings of a check', async () => {
  const predicates = [
    { path: '/login/pin', op: 'exists' },
    { path: '/hint', op: 'equals', value: '${result.hint}' },
  ];
  const tools = { set_product: { redact: ['login.pin'], effect: { expect: predicates } } };
  const { fleet, act, far, products } = await openShop(stack, { tools });
  far.tools.set_product = () => Object.assign(products.p1, { login: { pin: '907153' }, hint: 'Use 907153.' });
  const { actionId, check } = await act('set_product', price(120));
  expect(check).toBe('verified');
  expect(JSON.stringify((await fleet.get(`actions/${actionId}`)).detail)).not.toContain('907153');
});
