// One call gives one effect, and one action one compensation. A lost reply makes the outcome unknown,
// which is settled by a trace, by a receiver that deduplicates, or by a person. Never by a blind retry.
import { describe, expect, it } from 'vitest';
import { CHARGE, openShop, price, reversalReaches, undo } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
const quick = { deadlineSeconds: 1 };

describe('an action', () => {
  it('has one effect when its call arrives ten times at once, at two instances', async () => {
    const { clerk, far } = await openShop(stack);
    const second = await stack.spawn();
    const call = { runId: 'r', callId: 'c', tool: 'charge', args: CHARGE };
    const replies = await Promise.all(
      Array.from({ length: 10 }, (_, i) => (i % 2 ? clerk : clerk.at(second)).execute(call)),
    );
    expect(new Set(replies.map(({ actionId }) => actionId)).size).toBe(1);
    expect(far.calls('charge')).toHaveLength(1);
    expect(await clerk.execute(call)).toMatchObject({ state: 'executed', result: { chargeId: 'ch_1' } });
  });

  it('gives a network retry the same capability, and a resumed agent none', async () => {
    const { clerk } = await openShop(stack);
    const call = { runId: 'r', callId: 'c', tool: 'book', args: { what: 'room' } };
    const { capability } = await clerk.intercept({ ...call, attempt: 'first' });
    expect((await clerk.intercept({ ...call, attempt: 'first' })).capability).toBe(capability);
    expect(await clerk.intercept(call)).toMatchObject({ verdict: 'deny', code: 'outcome_unknown' });

    await clerk.receipt({ capability, result: { booking: 7 } });
    await clerk.receipt({ capability, outcome: 'failed', result: { booking: 8 } });
    expect(await clerk.intercept(call)).toMatchObject({ verdict: 'done', result: { booking: 7 } });
  });

  it('is found by its trace when its reply never comes and its worker dies, and is refunded once', async () => {
    const { fleet, clerk, far } = await openShop(stack, { tools: { charge: quick } });
    const doomed = await stack.spawn({ background: false });
    const { reached } = far.gate('charge', 'after');
    clerk
      .at(doomed)
      .execute({ runId: 'r', tool: 'charge', args: CHARGE })
      .catch(() => {});
    await reached;
    await doomed.kill();

    await reversalReaches(fleet, (await fleet.post('undo', { runId: 'r' })).reversalId, 'done');
    const story = (await fleet.get('runs/r/entries')).entries.flatMap(({ set }) => set?.state ?? []);
    expect(story).toEqual(['running', 'unknown', 'executed', 'reversing', 'compensated']);
    expect([far.calls('charge').length, far.calls('refund').length]).toEqual([1, 1]);
  });

  it('has failed when it left no trace by its deadline', async () => {
    const { fleet, act, far } = await openShop(stack, { tools: { charge: quick } });
    far.fail('charge', { before: 'drop' });
    expect((await act('charge', CHARGE)).state).toBe('unknown');
    await fleet.waitForStates('r', ['failed']);
    expect(far.calls('charge')).toHaveLength(1);
  });

  it('is sent again, under the same key, only to a receiver that deduplicates', async () => {
    const { fleet, act, far } = await openShop(stack, { idempotent: true });
    far.fail('book', { after: 'drop' });
    await act('book', { what: 'room' });
    await fleet.waitForStates('r', ['executed']);
    expect(new Set(far.calls('book').map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
    expect(far.effects('book')).toHaveLength(1);
  });

  it('goes to a person otherwise, even when the resource looks as the call would have left it', async () => {
    const { fleet, act, far } = await openShop(stack);
    far.fail('set_product', { after: 500 });
    const { actionId } = await act('set_product', price(120));
    const incident = await waitFor(async () => (await fleet.get('incidents')).incidents[0]);
    expect(incident).toMatchObject({ kind: 'unknown_outcome', actionId });
    expect(far.calls('set_product')).toHaveLength(1);

    expect((await fleet.post(`actions/${actionId}/resolve`, { outcome: 'executed' })).state).toBe('executed');
    expect((await fleet.get(`incidents/${incident.id}`)).status).toBe('resolved');
  });

  it('counts as done when its agent reports a failure that its trace belies', async () => {
    const { clerk, charges } = await openShop(stack);
    const { capability, actionId } = await clerk.intercept({ runId: 'r', tool: 'charge', args: CHARGE });
    charges.set(actionId, { chargeId: 'ch_1', status: 'paid' });
    expect(await clerk.receipt({ capability, outcome: 'failed', error: 'timeout' })).toMatchObject({
      state: 'executed',
      check: 'verified',
    });
  });

  it('waits out a 429 and then sends once more', async () => {
    const { act, far } = await openShop(stack);
    far.fail('book', { before: 429 });
    expect((await act('book', { what: 'room' })).state).toBe('executed');
    expect(far.effects('book')).toHaveLength(1);
  });
});

describe('a compensation', () => {
  it('happens once under ten undos at once', async () => {
    const { fleet, act, far } = await openShop(stack);
    await stack.spawn();
    const { actionId } = await act('charge', CHARGE);
    await act('book', { what: 'room' });
    const scopes = [{ runId: 'r' }, { actionId }, { party: CHARGE.customer }, { agent: 'clerk', since: 0 }];
    const reversals = await Promise.all(Array.from({ length: 10 }, (_, i) => undo(fleet, scopes[i % 4])));
    expect(reversals.map(({ status }) => status)).toEqual(Array(10).fill('done'));
    expect([far.calls('refund').length, far.calls('unbook').length]).toEqual([1, 1]);
  });

  it('is found by reading when its reply is lost, though the provider has forgotten the key', async () => {
    const { fleet, act, far } = await openShop(stack, { connector: { idempotent: true, keyHours: 1e-9 } });
    await act('charge', CHARGE);
    far.fail('refund', { after: 'drop' });
    expect((await undo(fleet)).steps).toMatchObject([{ state: 'compensated', check: 'verified' }]);
    expect(far.calls('refund')).toHaveLength(1);
  });

  it('is not repeated after a crash between the call and its record', async () => {
    const { fleet, act, far } = await openShop(stack, { regret: { leaseSeconds: 1 } });
    await act('charge', CHARGE);
    const { reached } = far.gate('refund', 'after');
    const { reversalId } = await fleet.post('undo', { runId: 'r' });
    await reached;
    await stack.restart();
    await waitFor(
      async () =>
        (await fleet.post('sweep')) && (await fleet.get(`reversals/${reversalId}`)).status === 'done',
    );
    expect(far.calls('refund')).toHaveLength(1);
  });

  it('is made once when a stalled worker wakes after another has taken over, and its write is refused', async () => {
    const { fleet, act, far, docs } = await openShop(stack, { regret: { leaseSeconds: 1 } });
    await act('charge', CHARGE);
    const sleeper = await stack.spawn({ background: false });
    stack.deliveries.interfere((delivery) => (delivery.function === 'regret' ? { to: sleeper } : undefined));
    const { reached, open } = far.gate('find_charge', 'after');
    const { reversalId } = await fleet.post('undo', { runId: 'r' });
    await reached;
    sleeper.stall();
    open();

    await waitFor(
      async () =>
        (await fleet.post('sweep')) && (await fleet.get(`reversals/${reversalId}`)).status === 'done',
    );
    const { seq, fence } = (await docs('runs').doc('r').get()).data();
    sleeper.resume();
    await stack.deliveries.idle();
    expect(fence).toBeGreaterThan(1);
    expect(far.calls('refund')).toHaveLength(1);
    expect(await fleet.get('runs/r/verify')).toMatchObject({ intact: true, length: seq });
  });

  it('that may have landed and cannot be read is sent again only when a person says so', async () => {
    const { fleet, act, far } = await openShop(stack);
    const { actionId } = await act('book', { what: 'room' });
    far.fail('unbook', { after: 'drop' });
    const reversal = await undo(fleet);
    expect(reversal).toMatchObject({
      status: 'needs_attention',
      steps: [{ state: 'undo_failed', check: 'inconclusive' }],
    });

    await undo(fleet);
    expect(far.calls('unbook')).toHaveLength(1);
    await fleet.post(`actions/${actionId}/resolve`, { outcome: 'retry' });
    await fleet.waitForStates('r', ['compensated']);
    expect(far.calls('unbook')).toHaveLength(2);
  });

  it('is not sent again to a receiver that has only since been called idempotent', async () => {
    const { fleet, act, far, config } = await openShop(stack, {
      tools: { book: { amount: { minor: 500, currency: 'USD' } } },
    });
    await act('book', { what: 'room' });
    far.fail('unbook', { after: 'drop' });
    const { id, finishedAt } = await undo(fleet);
    await fleet.configure({
      ...config,
      connectors: { shop: { ...config.connectors.shop, idempotent: true } },
    });
    await fleet.post(`reversals/${id}/resume`);
    await waitFor(async () => (await fleet.get(`reversals/${id}`)).finishedAt > finishedAt);
    expect(far.calls('unbook')).toHaveLength(1);
  });

  it('is sent again under the same key to a receiver that deduplicates', async () => {
    const { fleet, act, far } = await openShop(stack, { idempotent: true });
    await act('book', { what: 'room' });
    far.fail('unbook', { after: 'drop' });
    expect((await undo(fleet)).status).toBe('done');
    expect([far.calls('unbook').length, far.effects('unbook').length]).toEqual([2, 1]);
  });
});
