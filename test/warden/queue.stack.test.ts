// A run's held actions leave in order, promptly, and on the terms that they were held on.
import { expect, it } from 'vitest';
import { HOUR } from '../../functions/src/protocol/limits.ts';
import { openShop, TOOLS, WIRE } from '../shop.ts';
import { useStack } from '../stack/index.ts';

const stack = useStack();
const email = (callId) => ({ runId: 'r', callId, tool: 'email', args: { to: 'ann@client.example' } });

/** As if each had been held an hour ago. */
function age(docs, replies) {
  const then = Date.now() - HOUR;
  return Promise.all(
    replies.map(({ actionId }) => docs('actions').doc(actionId).update({ releaseAt: then, updatedAt: then })),
  );
}

it('gives an agent its time to collect a hold from when its turn comes', async () => {
  const rules = [{ name: 'ask', tools: ['wire'], verdict: 'approval' }];
  const { fleet, clerk, act, docs } = await openShop(stack, { policy: { rules } });
  const { actionId } = await act('wire', WIRE);
  await age(docs, [await clerk.intercept(email('first')), await clerk.intercept(email('second'))]);
  await fleet.member('approver').post(`approvals/${actionId}`, { decision: 'approve' });
  const verdicts = [];
  for (const callId of ['second', 'first', 'second'])
    verdicts.push((await clerk.intercept(email(callId))).verdict);
  expect(verdicts).toEqual(['hold', 'allow', 'allow']);
});

it('lets every later hold pass one that its agent has left', async () => {
  const { clerk, docs } = await openShop(stack);
  await age(docs, [await clerk.intercept(email('left'))]);
  for (const callId of ['a', 'b']) {
    await clerk.intercept(email(callId));
    expect((await clerk.intercept(email(callId))).verdict).toBe('allow');
  }
});

it('tells an agent to come back by its place in a moving queue, and rarely while the run stands still', async () => {
  const { clerk, docs } = await openShop(stack);
  stack.deliveries.interfere(() => 'drop');
  const held = [];
  for (let i = 0; i < 6; i++) held.push(await clerk.intercept(email(`m${i}`)));
  for (const { actionId } of held) await docs('actions').doc(actionId).update({ releaseAt: 1 });
  const waitOf = async (callId, updatedAt) => {
    await docs('runs').doc('r').update({ updatedAt });
    return (await clerk.intercept(email(callId))).retryAfterMs;
  };
  const moving = Date.now() + HOUR;
  expect([await waitOf('m1', moving), await waitOf('m5', moving), await waitOf('m1', 1)]).toEqual([
    100, 500, 2000,
  ]);
});

it.each([
  ['invalid_arguments', { schema: { type: 'object', required: ['subject'] } }],
  ['terms_changed', { undo: 'none' }],
  ['terms_changed', { payee: 'Ann' }],
])('cancels with %s what a new manifest would not have held: %j', async (code, changes) => {
  const { fleet, clerk, config } = await openShop(stack);
  await clerk.intercept(email('m'));
  await fleet.configure({ ...config, tools: { email: { ...TOOLS.email, ...changes } } });
  expect(await clerk.intercept(email('m'))).toMatchObject({ verdict: 'deny', code });
});
