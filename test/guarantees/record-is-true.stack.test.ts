// `failed`, `denied`, `reversed` and `verified` each need evidence, and a run reads as its actions stand.
import { describe, expect, it } from 'vitest';
import { CHARGE, openShop, price, reversalReaches, undo, WIRE } from '../shop.ts';
import { startReceiver, useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
const statusOf = async (fleet, runId = 'r') => (await fleet.run(runId)).status;

describe('a tool that has thrown', () => {
  const call = { runId: 'r', tool: 'set_product', args: price(120) };
  const thrown = { outcome: 'unknown', error: 'fetch failed' };

  it('has run if the resource shows it, and is undone', async () => {
    const { fleet, clerk, products } = await openShop(stack);
    const { capability } = await clerk.intercept(call);
    products.p1.price = 120;
    expect((await clerk.receipt({ capability, ...thrown })).state).toBe('executed');
    await undo(fleet);
    expect(products.p1.price).toBe(100);
  });

  it('has failed if the resource is as it was, and nobody is asked', async () => {
    const { fleet, clerk, products } = await openShop(stack);
    const { capability, actionId } = await clerk.intercept(call);
    products.p1.name = "A person's";
    expect((await clerk.receipt({ capability, ...thrown })).state).toBe('failed');
    await waitFor(async () => (await fleet.get(`actions/${actionId}`)).dueAt === null);
    expect((await fleet.get('incidents')).incidents).toEqual([]);
  });

  it('stays failed when its agent corrects the call', async () => {
    const { fleet, clerk, act } = await openShop(stack, {
      tools: { set_product: { effect: { windowSeconds: 2 } } },
    });
    const { capability, actionId } = await clerk.intercept(call);
    await clerk.receipt({ capability, ...thrown });
    await act('set_product', price(120));
    await waitFor(async () => (await fleet.get(`actions/${actionId}`)).dueAt === null);
    expect((await fleet.run('r')).actions).toMatchObject([{ state: 'failed' }, { state: 'executed' }]);
  });

  it('is no longer called failed once its request has landed late', async () => {
    const { fleet, clerk, products } = await openShop(stack, {
      tools: { set_product: { effect: { windowSeconds: 2 } } },
    });
    const { capability } = await clerk.intercept(call);
    await clerk.receipt({ capability, ...thrown });
    products.p1.price = 120;
    expect(await waitFor(async () => (await fleet.get('incidents')).incidents[0])).toMatchObject({
      kind: 'unknown_outcome',
    });
  });

  it.each([
    ['email', { to: 'ann@client.example' }],
    ['set_product', { id: 'p1', fields: { note: 'fragile' } }],
  ])('has not failed by a read that would not show %s', async (tool, args) => {
    const email = { observe: { tool: 'get_product', args: { id: 'p1' } } };
    const { clerk } = await openShop(stack, { tools: { email } });
    const { capability } = await waitFor(async () => {
      const reply = await clerk.intercept({ runId: 'r', callId: 'c', attempt: 'a', tool, args });
      return reply.capability && reply;
    });
    expect((await clerk.receipt({ capability, ...thrown })).state).toBe('unknown');
  });

  it('has left no trace where the read answers with an envelope round null', async () => {
    const { clerk, far } = await openShop(stack);
    far.tools.find_charge = () => ({ result: null });
    const { capability } = await clerk.intercept({ tool: 'charge', args: CHARGE });
    expect((await clerk.receipt({ capability, outcome: 'failed' })).state).toBe('failed');
  });
});

it('does not call a deletion verified by a read that never saw the thing', async () => {
  const observe = { tool: 'get_product', args: { id: '${result.ok}' } };
  const book = { observe, undo: { tool: 'unbook', expect: [{ path: '', op: 'equals', value: null }] } };
  const { fleet, act, far } = await openShop(stack, { tools: { book } });
  await act('book');
  expect((await undo(fleet)).steps).toMatchObject([{ state: 'compensated', check: 'unchecked' }]);
  expect(far.calls('unbook')).toHaveLength(1);
});

it('does not call an action reversed by a read of another system', async () => {
  const { fleet, act, config, products } = await openShop(stack);
  await act('set_product', price(120));
  const other = await startReceiver({ get_product: () => ({ price: 100, name: 'Lamp' }) });
  await fleet.configure({ ...config, connectors: { shop: { type: 'webhook', url: other.url } } });
  expect((await undo(fleet)).steps).toMatchObject([
    { state: 'conflict', note: expect.stringContaining('another address') },
  ]);
  expect(products.p1.price).toBe(120);
});

describe("a run's status", () => {
  it('needs attention for as long as any of its actions does', async () => {
    const { fleet, act, products } = await openShop(stack);
    const edit = await act('set_product', price(120));
    const booking = await act('book', { what: 'room' });
    products.p1.price = 130;
    for (const { actionId } of [edit, booking]) await undo(fleet, { actionId });
    expect(await statusOf(fleet)).toBe('needs_attention');
    await fleet.post(`actions/${edit.actionId}/resolve`, { outcome: 'undone' });
    await expect.poll(() => statusOf(fleet)).toBe('active');
  });

  it("stays reversed through a party's undo, and is active once the run is released", async () => {
    const { fleet, act } = await openShop(stack);
    await act('charge', CHARGE);
    await act('book', { what: 'room' });
    await undo(fleet);
    await undo(fleet, { party: CHARGE.customer });
    expect(await statusOf(fleet)).toBe('reversed');
    await fleet.post('runs/r/release');
    await act('book', { what: 'car' });
    expect(await statusOf(fleet)).toBe('active');
  });

  it('says so where something stayed done', async () => {
    const { fleet, act } = await openShop(stack);
    await act('wire', WIRE);
    await fleet.waitForStates('r', ['executed']);
    await undo(fleet);
    expect((await fleet.get('runs?status=partly_reversed')).runs).toMatchObject([{ id: 'r' }]);
  });

  it('is closed, and still frozen, for a true alarm with nothing left to undo', async () => {
    const { fleet, act } = await openShop(stack, { agent: { onAlarm: 'freeze' } });
    await act('wire', WIRE);
    await fleet.waitForStates('r', ['executed']);
    await act('charge', { ...CHARGE, customer: WIRE.account }, { runId: 'open' });
    await fleet.post('intel', { party: WIRE.account, source: 'bank' });
    for (const runId of ['r', 'open']) await expect.poll(() => statusOf(fleet, runId)).toBe('frozen');

    expect((await fleet.api('POST', 'runs/open/close', {})).body.error.message).toContain(
      'Undo the run first',
    );
    expect((await fleet.post('runs/r/close', { reason: 'The bank has it in hand.' })).status).toBe('closed');
    expect((await act('book', { what: 'more' })).code).toBe('run_frozen');
    expect((await fleet.get('runs/r/sentinel')).alarm).toBe(true);
  });
});

describe('a reversal that the brakes have paused', () => {
  async function paused() {
    const shop = await openShop(stack, { regret: { maxRunsPerHour: 0 } });
    await shop.act('charge', CHARGE);
    await shop.fleet.post('intel', { party: CHARGE.customer, source: 'bank' });
    const { id } = await waitFor(async () => (await shop.fleet.get('reversals?status=paused')).reversals[0]);
    return { ...shop, id };
  }

  it('ends when its work has been done another way', async () => {
    const { fleet, id } = await paused();
    await undo(fleet, { party: CHARGE.customer });
    expect((await reversalReaches(fleet, id, 'done')).note).toContain('another way');
  });

  it('is called off when its flag is lifted', async () => {
    const { fleet, far, id } = await paused();
    await fleet.api('DELETE', `intel/${CHARGE.customer}`);
    expect(await fleet.get(`reversals/${id}`)).toMatchObject({ status: 'done', calledOff: true });
    expect((await fleet.api('POST', `reversals/${id}/resume`, {})).status).toBe(409);
    expect(far.calls('refund')).toEqual([]);
  });
});
