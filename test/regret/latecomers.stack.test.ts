// What arrives after a plan is fixed is refused, undone, or put before a person. None of it stays overdue.
import { describe, expect, it } from 'vitest';
import { CHARGE, openShop, reversalReaches, states, undo } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
const leftBehind = async (fleet) =>
  (await fleet.get('incidents?status=open')).incidents.filter(({ kind }) => kind === 'left_behind');

describe('an action that follows from a plan already fixed', () => {
  /** Stops a reversal of one charge after its plan, at the look that comes before the refund. */
  async function planned(scopeOf) {
    const shop = await openShop(stack);
    const { fleet, act, far } = shop;
    const { actionId } = await act('charge', CHARGE);
    const scope = scopeOf(actionId);
    const { planDigest } = await fleet.post('undo', { ...scope, dryRun: true });
    const lift = stack.deliveries.interfere((delivery) => delivery.function === 'regret' && 'drop');
    const { reversalId } = await fleet.post('undo', { ...scope, planDigest });
    const trigger = await waitFor(() =>
      stack.deliveries.dropped.find(({ path }) => path.endsWith(reversalId)),
    );
    lift();
    const { reached, open } = far.gate('find_charge');
    stack.deliveries.send(trigger);
    await reached;
    const finish = () => {
      open();
      return reversalReaches(fleet, reversalId, 'done');
    };
    return { ...shop, actionId, finish };
  }

  const [action, run, party] = [
    (actionId) => ({ actionId }),
    () => ({ runId: 'r' }),
    () => ({ party: CHARGE.customer }),
  ];
  it.each([
    ['declared in its run', action, 'r', true],
    ['declared in another run', action, 'next', true],
    ['by an id', action, 'r', false],
    ['in another run than the frozen one', run, 'next', true],
    ['by an id, with no party of its own', party, 'r', false],
  ])(
    'is an incident until it is undone, and is no part of the plan: %s',
    async (_, scope, runId, declared) => {
      const { fleet, act, far, actionId, finish } = await planned(scope);
      const late = await (declared
        ? act('book', { what: 'room' }, { runId, causedBy: actionId })
        : act('book', { what: 'ch_1' }, { runId }));
      await act('book', { what: 'unrelated' }, { runId });
      expect(late.state).toBe('executed');

      expect(states(await finish())).toEqual(['compensated']);
      expect(far.calls('unbook')).toEqual([]);
      expect(await leftBehind(fleet)).toMatchObject([{ actionId: late.actionId, runId }]);

      await undo(fleet, { actionId: late.actionId });
      expect(await leftBehind(fleet)).toEqual([]);
    },
  );

  it('is an incident while it is still running', async () => {
    const { fleet, clerk, actionId, finish } = await planned(action);
    const late = await clerk.intercept({ runId: 'r', tool: 'book', args: { what: 'a' }, causedBy: actionId });
    await finish();
    expect(await leftBehind(fleet)).toMatchObject([{ summary: expect.stringContaining(late.actionId) }]);
  });

  it('is none where it only used the id in another run', async () => {
    const { fleet, act, finish } = await planned(action);
    await act('book', { what: 'ch_1' }, { runId: 'next' });
    await finish();
    expect(await leftBehind(fleet)).toEqual([]);
  });
});

it('leaves no receipt overdue under a paused reversal, and undoes it when that is resumed', async () => {
  const { fleet, clerk, far, charges } = await openShop(stack, { regret: { maxActionsPerHour: 0 } });
  const { actionId, capability } = await clerk.intercept({ runId: 'r', tool: 'charge', args: CHARGE });
  await fleet.post('intel', { party: CHARGE.customer, source: 'the bank' });
  const paused = await waitFor(async () => (await fleet.get('reversals?status=paused')).reversals[0]);

  charges.set(actionId, { chargeId: 'ch_late', status: 'paid' });
  await clerk.receipt({ capability, result: { chargeId: 'ch_late' } });
  await fleet.post('sweep');
  expect(await fleet.get(`actions/${actionId}`)).toMatchObject({ state: 'executed', dueAt: null });
  expect(far.calls('refund')).toEqual([]);

  await fleet.post(`reversals/${paused.id}/resume`);
  expect(states(await reversalReaches(fleet, paused.id, 'done'))).toEqual(['compensated']);
  expect(far.calls('refund')).toHaveLength(1);
});
