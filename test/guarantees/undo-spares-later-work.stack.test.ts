// Undo restores only fields that still hold the agent's value, with a conditional write.
// Anything else is a conflict for a person.
import { expect, it } from 'vitest';
import { openShop, price, reversalReaches, states, undo } from '../shop.ts';
import { useStack } from '../stack/index.ts';

const stack = useStack();

it("leaves a person's later price, and says conflict", async () => {
  const { fleet, act, products } = await openShop(stack);
  const { actionId } = await act('set_product', price(120));
  products.p1.price = 130;
  const reversal = await undo(fleet);
  expect([reversal.status, ...states(reversal), products.p1.price]).toEqual([
    'needs_attention',
    'conflict',
    130,
  ]);

  await fleet.post(`actions/${actionId}/resolve`, { outcome: 'unrecoverable' });
  await reversalReaches(fleet, reversal.id, 'done');
  expect((await fleet.get('incidents')).incidents).toMatchObject([{ kind: 'conflict', status: 'resolved' }]);
});

it("returns the price and keeps a person's later name", async () => {
  const { fleet, act, products, far } = await openShop(stack);
  await act('set_product', price(120));
  products.p1.name = 'Desk lamp';
  expect(states(await undo(fleet))).toEqual(['reversed']);
  expect(products.p1).toEqual({ price: 100, name: 'Desk lamp' });
  expect(far.calls('set_product')[1]).toMatchObject({ args: price(100), expected: { price: 120 } });
});

it("restores the fields that are still the agent's, and leaves the rest in conflict", async () => {
  const { fleet, act, products } = await openShop(stack);
  await act('set_product', { id: 'p1', fields: { price: 120, name: 'Lantern', colour: 'red' } });
  products.p1.price = 130;
  expect(states(await undo(fleet))).toEqual(['conflict']);
  expect(products.p1).toEqual({ price: 130, name: 'Lamp', colour: null });
});

it('spares an edit that is made between the look and the write', async () => {
  const { fleet, act, products, far } = await openShop(stack);
  await act('set_product', price(120));
  far.fail('set_product', { before: () => Object.assign(products.p1, { price: 130 }) });
  expect([...states(await undo(fleet)), products.p1.price]).toEqual(['conflict', 130]);
});

it('does not bring back a resource that has since been deleted', async () => {
  const { fleet, act, products } = await openShop(stack);
  await act('set_product', price(120));
  delete products.p1;
  expect([...states(await undo(fleet)), products.p1]).toEqual(['conflict', undefined]);
});

it('takes several writes to one field back in reverse order, across runs', async () => {
  const { fleet, act, products } = await openShop(stack);
  for (const value of [110, 120, 130, 140])
    await act('set_product', price(value), { runId: `r${value % 20}` });
  expect(states(await undo(fleet, { agent: 'clerk', since: 0 }))).toEqual(Array(4).fill('reversed'));
  expect(products.p1.price).toBe(100);
});

it('does not bring back the value of an earlier action that was itself meant to go', async () => {
  const { fleet, act, products } = await openShop(stack);
  await act('set_product', price(120), { runId: 'first' });
  await act('set_product', price(130), { runId: 'second' });
  expect(states(await undo(fleet, { runId: 'first' }))).toEqual(['conflict']);
  expect([...states(await undo(fleet, { runId: 'second' })), products.p1.price]).toEqual(['reversed', 100]);
});

it('guards an inverse that states no condition of its own', async () => {
  const set_product = {
    undo: { tool: 'set_product', args: { id: '${args.id}', fields: { price: '${before.price}' } } },
  };
  const { fleet, act, products } = await openShop(stack, { tools: { set_product } });
  products.p2 = { price: 100 };
  await act('set_product', price(120));
  await act('set_product', price(120, 'p2'));
  products.p1.price = 130;
  expect((await undo(fleet)).steps).toMatchObject([
    { state: 'reversed', check: 'verified' },
    { state: 'conflict' },
  ]);
  expect([products.p1.price, products.p2.price]).toEqual([130, 100]);
});
