// A success reply is a claim. With no way to read back, the record says unchecked, never verified.
import { expect, it } from 'vitest';
import { CHARGE, openShop, price, reversalReaches, TOOLS, undo } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();

it('says reversed of an exact inverse and compensated of a refund, each once it is read back', async () => {
  const { fleet, act, far } = await openShop(stack);
  await act('set_product', price(120));
  await act('charge', CHARGE);
  expect((await undo(fleet)).steps).toMatchObject([
    { state: 'compensated', check: 'verified' },
    { state: 'reversed', check: 'verified' },
  ]);
  const order = far.arrivals.map(({ tool }) => tool);
  expect(order.lastIndexOf('find_charge')).toBeGreaterThan(order.indexOf('refund'));
  expect(order.lastIndexOf('get_product')).toBeGreaterThan(order.lastIndexOf('set_product'));
});

it('does not believe a receiver that answers OK and does nothing', async () => {
  const { fleet, act, far } = await openShop(stack);
  await act('set_product', price(120));
  await act('charge', CHARGE);
  far.tools.refund = far.tools.set_product = () => ({ ok: true });
  const reversal = await undo(fleet);
  expect(reversal).toMatchObject({ status: 'needs_attention', exposure: { USD: 5000 } });
  expect(reversal.steps).toMatchObject(Array(2).fill({ state: 'undo_failed', check: 'mismatch' }));
  expect((await fleet.get('incidents')).incidents).toHaveLength(2);

  await undo(fleet);
  expect(far.calls('refund')).toHaveLength(1);
});

it('says unchecked where there is no way to read back', async () => {
  const { fleet, act } = await openShop(stack);
  expect((await act('book', { what: 'room' })).check).toBe('unchecked');
  expect((await undo(fleet)).steps).toMatchObject([{ state: 'compensated', check: 'unchecked' }]);
});

it('counts a pending refund as neither done nor failed, and follows it until it settles', async () => {
  const { fleet, act, far, charges } = await openShop(stack);
  const { actionId } = await act('charge', CHARGE);
  far.tools.refund = () => void Object.assign(charges.get(actionId), { status: 'refunding' });
  const { reversalId } = await fleet.post('undo', { runId: 'r' });
  await waitFor(async () =>
    (await fleet.get(`reversals/${reversalId}`)).steps[0].note.includes('not yet settled'),
  );
  expect(await fleet.run('r')).toMatchObject({ exposure: {}, actions: [{ state: 'reversing' }] });

  charges.get(actionId).status = 'refunded';
  expect((await reversalReaches(fleet, reversalId, 'done')).steps).toMatchObject([
    { state: 'compensated', check: 'verified' },
  ]);
  expect(far.calls('refund')).toHaveLength(1);
});

it('reopens a refund that fails after it was read back, and its exposure returns', async () => {
  const charge = { undo: { ...TOOLS.charge.undo, recheckSeconds: [1, 2, 4, 8] } };
  const { fleet, act, far, charges } = await openShop(stack, { tools: { charge } });
  const { actionId } = await act('charge', CHARGE);
  const { id } = await undo(fleet);
  charges.get(actionId).status = 'paid';

  expect((await fleet.waitForStates('r', ['undo_failed'])).exposure).toEqual({ USD: 5000 });
  expect((await reversalReaches(fleet, id, 'needs_attention')).exposure).toEqual({ USD: 5000 });
  expect(far.calls('refund')).toHaveLength(1);
});

it('reads a refund back again after an hour by default', async () => {
  const { fleet, act } = await openShop(stack);
  await act('charge', CHARGE);
  await undo(fleet);
  const [{ dueAt, undo: progress }] = (await fleet.run('r')).actions;
  expect(dueAt - progress.finishedAt).toBe(3_600_000);
});

it('does not say reversed while a resource that the call created is still there', async () => {
  const { fleet, act, products } = await openShop(stack);
  await act('set_product', price(5, 'new'));
  expect((await undo(fleet)).steps).toMatchObject([
    { state: 'compensated', check: 'unchecked', note: expect.stringContaining('still there') },
  ]);
  expect((await fleet.run('r')).status).toBe('partly_reversed');
  expect((await fleet.get('notices?kind=disclosure')).notices).toHaveLength(1);
  expect(products.new).toEqual({ price: null });
});
