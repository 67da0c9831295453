// Regret runs in this process here, so that its limits can be lowered. `npm run bench -- longest` meets the real ones.
import { expect, it, onTestFinished } from 'vitest';
import { HOUR, LIMITS } from '../../functions/src/protocol/limits.ts';
import { currentSetup } from '../../functions/src/registry/configs.ts';
import { dryRun } from '../../functions/src/regret/dry-run.ts';
import { reverse } from '../../functions/src/regret/reverse.ts';
import { CHARGE, openShop, states } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();

async function shopWithin(limits) {
  const real = { ...LIMITS };
  Object.assign(LIMITS, limits);
  onTestFinished(() => void Object.assign(LIMITS, real));
  stack.deliveries.interfere((delivery) => delivery.path.includes('/reversals/') && 'drop');
  const shop = await openShop(stack);
  const { fleet } = shop;
  const carryOut = (id) => reverse(fleet.name, id).then(() => fleet.get(`reversals/${id}`));
  const undo = async (scope) => carryOut((await fleet.post('undo', scope)).reversalId);
  const preview = async (scope) => (await dryRun(await currentSetup(fleet.name), scope, [])).plan;
  return { ...shop, carryOut, undo, preview };
}

it('leaves a flagged run that is too large frozen, tells a person, and lets them undo it in parts', async () => {
  const { fleet, act, far, carryOut, undo } = await shopWithin({ actionsPerReversal: 3 });
  for (let call = 0; call < 4; call++) await act('charge', CHARGE);
  await fleet.post('intel', { party: CHARGE.customer, source: 'the bank' });
  const { id } = await waitFor(async () => (await fleet.get('reversals')).reversals[0]);

  const note = expect.stringContaining('limit of 3 actions');
  expect(await carryOut(id)).toMatchObject({ status: 'needs_attention', note, dueAt: null });
  expect((await fleet.get('incidents')).incidents).toMatchObject([{ kind: 'stuck', summary: note }]);
  expect((await act('book', { what: 'more' }, { runId: 'r' })).code).toBe('run_frozen');
  expect(far.calls('refund')).toEqual([]);

  const middle = (await fleet.run('r')).actions[2].createdAt;
  expect(states(await undo({ runId: 'r', since: middle }))).toEqual(['compensated', 'compensated']);
  await fleet.waitForStates('r', ['executed', 'executed', 'compensated', 'compensated', 'denied']);
  await undo({ runId: 'r', until: middle });
  expect(
    far
      .calls('refund')
      .map(({ args }) => args.chargeId)
      .sort(),
  ).toEqual(['ch_1', 'ch_2', 'ch_3', 'ch_4']);
});

it("takes a party's or an agent's runs up to the limit, and refuses one more", async () => {
  const { fleet, act, undo, preview } = await shopWithin({ runsPerReversal: 2 });
  const calls = [];
  for (const runId of ['a', 'b', 'c']) calls.push(await act('charge', CHARGE, { runId }));
  const until = (await fleet.get(`actions/${calls[2].actionId}`)).createdAt;
  const agent = { kind: 'agent', agent: 'clerk', since: 0 };
  await expect(preview(agent)).rejects.toMatchObject({
    code: 'too_large',
    message: expect.stringContaining('2 runs'),
  });
  expect((await preview({ ...agent, until })).steps).toHaveLength(2);
  expect((await undo({ party: CHARGE.customer })).note).toContain('limit of 2 runs');
  expect((await undo({ party: CHARGE.customer, until })).note).toBe('2 compensated.');
});

it('follows an action to and fro between runs that are too long to hold, and no further', async () => {
  const { clerk, act, far, undo } = await shopWithin({ actionsPerReversal: 9 });
  const book = (runId, what, causedBy) => act('book', { what }, { runId, causedBy });
  for (let call = 0; call < 10; call++) await Promise.all([book('r', 'other'), book('next', 'other')]);
  const { actionId, capability } = await clerk.intercept({ runId: 'r', tool: 'charge', args: CHARGE });
  const early = await book('r', 'ch_late');
  far.tools.find_charge = () => ({
    chargeId: 'ch_late',
    status: far.calls('refund').length ? 'refunded' : 'paid',
  });
  far.tools.refund = () => ({});
  await clerk.receipt({ capability, result: { chargeId: 'ch_late' } });
  const there = await book('next', 'there', early.actionId);
  const back = await book('r', 'back', there.actionId);
  await book('r', 'last', back.actionId);

  expect((await undo({ actionId })).note).toBe('5 compensated.');
  expect(far.calls('unbook').map(({ args }) => args.what)).toEqual(['last', 'back', 'there', 'ch_late']);
});

it('refuses a dry run that would be too large to send', async () => {
  const { act, preview } = await shopWithin({ dryRunBytes: 3000 });
  const scope = { kind: 'run', runId: 'r' };
  await act('book', { what: 'x'.repeat(2000) });
  expect((await preview(scope)).steps).toHaveLength(1);
  await act('book', { what: 'x'.repeat(2000) });
  await expect(preview(scope)).rejects.toMatchObject({ code: 'too_large' });
});

it('verifies runs up to the limit of entries, and refuses one more', async () => {
  const { act, preview } = await shopWithin({ entriesPerReversal: 4 });
  const scope = { kind: 'agent', agent: 'clerk', since: 0 };
  for (const runId of ['a', 'b']) await act('book', { what: 'room' }, { runId });
  expect((await preview(scope)).steps).toHaveLength(2);
  await act('book', {}, { runId: 'b' });
  await expect(preview(scope)).rejects.toThrow('limit of 4 entries');
});

it('gives up a turn, and in the end tells a person, where a scope never stands still', async () => {
  const { fleet, clerk, docs, carryOut } = await shopWithin({});
  const { actionId } = await clerk.intercept({ runId: 'r', tool: 'book', args: { what: 'room' } });
  await docs('actions').doc(actionId).update({ lastSeq: 1e6 });
  const { reversalId } = await fleet.post('undo', { runId: 'r' });
  await docs('reversals')
    .doc(reversalId)
    .update({ createdAt: Date.now() - 2 * HOUR });
  expect(await carryOut(reversalId)).toMatchObject({ status: 'running', worker: null, stepCount: null });
  expect((await fleet.get('incidents')).incidents).toMatchObject([{ kind: 'stuck' }]);
});

it('tells a person of a reversal whose workers have died for an hour with no plan made', async () => {
  const { fleet, act, docs, carryOut } = await shopWithin({});
  await act('book', { what: 'room' });
  const { reversalId } = await fleet.post('undo', { runId: 'r' });
  const died = {
    status: 'running',
    worker: { invocation: 'dead', until: 0 },
    createdAt: Date.now() - 2 * HOUR,
  };
  await docs('reversals').doc(reversalId).update(died);
  await carryOut(reversalId);
  expect((await fleet.get('incidents')).incidents).toMatchObject([{ kind: 'stuck' }]);
});
