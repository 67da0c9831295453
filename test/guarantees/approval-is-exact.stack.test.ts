// An approval is for one exact action, once, for a limited time, under the configuration and the
// resource state that the approver saw, and never by whoever asked.
import { expect, it } from 'vitest';
import { openShop, price, WIRE } from '../shop.ts';
import { useStack } from '../stack/index.ts';

const stack = useStack();
const rules = [{ name: 'ask first', tools: ['wire', 'set_product'], verdict: 'approval' }];
const wire = { runId: 'r', callId: 'w', tool: 'wire', args: WIRE };
const change = { runId: 'r', callId: 'p', tool: 'set_product', args: price(120) };
const approve = (who, id, more = {}) => who.api('POST', `approvals/${id}`, { decision: 'approve', ...more });

async function open(policy = {}) {
  const shop = await openShop(stack, { policy: { rules, ...policy } });
  return { ...shop, approver: shop.fleet.member('approver') };
}

it('shows the approver the arguments, the undo, the exposure and why they are asked', async () => {
  const { clerk, approver } = await open();
  await clerk.execute(change);
  await clerk.execute(wire);
  expect((await approver.get('approvals')).approvals).toMatchObject([
    { args: WIRE, undo: [], exposure: { USD: 40000 }, reason: expect.stringContaining('ask first') },
    {
      args: price(120),
      before: { price: 100 },
      undo: [{ tool: 'set_product', args: price(100) }],
      exposure: {},
    },
  ]);
});

it('sends one email when a turn is replayed after an approval', async () => {
  const { clerk, approver, far } = await open();
  const email = { runId: 'r', callId: 'e', tool: 'email', args: { to: 'ann@client.example' } };
  await clerk.execute(email);
  await clerk.execute(email);
  await approve(approver, (await clerk.execute(wire)).actionId);

  await expect.poll(() => clerk.execute(email)).toMatchObject({ state: 'executed', result: { ok: 'email' } });
  await expect.poll(() => clerk.execute(wire)).toMatchObject({ state: 'executed' });
  expect([far.calls('email').length, far.calls('wire').length]).toEqual([1, 1]);
  await expect.poll(() => clerk.execute({ ...email, callId: 'again' })).toMatchObject({ state: 'executed' });
  expect(far.calls('email')).toHaveLength(2);
});

it('refuses another payee, and passes the same arguments in another order, once', async () => {
  const { clerk, approver } = await open();
  await approve(approver, (await clerk.intercept(wire)).actionId);
  const other = await clerk.request('POST', 'intercept', {
    ...wire,
    attempt: 'a',
    args: { ...WIRE, account: 'GB33BUKB20201555555555' },
  });
  expect([other.status, other.body.error.code]).toEqual([409, 'call_conflict']);

  const second = await stack.spawn();
  const reordered = { ...wire, args: { amount: WIRE.amount, account: WIRE.account } };
  const replies = await Promise.all(
    [clerk, clerk.at(second), clerk, clerk.at(second)].map((one) => one.intercept(reordered)),
  );
  expect(replies.map(({ verdict }) => verdict).sort()).toEqual(['allow', 'deny', 'deny', 'deny']);
  expect((await clerk.intercept({ ...wire, callId: 'new' })).verdict).toBe('approval');
});

it('goes stale when the policy changes, before or after the approver answers', async () => {
  const { fleet, clerk, approver, config } = await open();
  await approve(approver, (await clerk.intercept(wire)).actionId);
  const unanswered = await clerk.intercept(change);
  await fleet.configure({ ...config, policy: { ...config.policy, approvalSeconds: 60 } });
  expect(await clerk.intercept(wire)).toMatchObject({ verdict: 'deny', code: 'approval_stale' });
  expect((await approve(approver, unanswered.actionId)).status).toBe(409);
  expect(await clerk.intercept(change)).toMatchObject({ verdict: 'deny', code: 'approval_stale' });
});

it('outlives a change that has no bearing on its call, and shows one that has at once', async () => {
  const { fleet, clerk, approver, config, far } = await open();
  const [payment, edit] = [await clerk.execute(wire), await clerk.execute({ ...change, runId: 'other' })];
  const agents = { ...config.agents, other: { owner: 'legal', tools: ['*'] } };
  const set_product = { ...config.tools.set_product, undo: { tool: 'reset', args: { id: '${args.id}' } } };
  const unrelated = { name: 'no emails', when: 'action.tool == "email"', verdict: 'deny' };
  const policy = { ...config.policy, approvalSeconds: 100_000, rules: [...rules, unrelated] };
  await fleet.configure({ ...config, agents, policy, tools: { ...config.tools, set_product } });
  const stale = (await approver.get('approvals')).approvals.filter((one) => one.stale);
  expect(stale.map(({ id }) => id)).toEqual([edit.actionId]);
  expect((await approve(approver, payment.actionId)).status).toBe(200);
  await fleet.waitForStates('r', ['executed']);
  expect(far.calls('wire')).toHaveLength(1);
});

it.each([
  ['policy.holdSeconds.T3', { policy: { approvalSeconds: 60, holdSeconds: { T2: 0, T3: 60 } } }],
  ['policy.holdSeconds.T2', { policy: { approvalSeconds: 20 } }],
  [
    'policy.rules.0.holdSeconds',
    { policy: { rules: [{ name: 'a day', verdict: 'hold', holdSeconds: 86_400 }] } },
  ],
  ['tools.wire.holdSeconds', { tools: { wire: { tier: 'T3', holdSeconds: 86_400 } } }],
])('refuses a hold that no approval could outlast: %s', async (path, changes) => {
  const { fleet, config } = await openShop(stack);
  const { status, body } = await fleet.api('PUT', 'config', { ...config, ...changes });
  expect([status, body.error.message]).toEqual([400, expect.stringContaining(path)]);
});

it('goes stale when the resource changes', async () => {
  const { clerk, approver, products, far } = await open();
  const { actionId } = await clerk.execute(change);
  products.p1.price = 90;
  await approve(approver, actionId);
  expect(await clerk.execute(change)).toMatchObject({ state: 'cancelled', code: 'approval_stale' });
  expect(far.calls('set_product')).toEqual([]);
});

it('is decided once, however many answer at once', async () => {
  const { clerk, approver, far } = await open();
  const { actionId } = await clerk.execute(change);
  const approvers = [approver, approver.at(await stack.spawn())];
  const replies = await Promise.all([0, 1, 0, 1].map((i) => approve(approvers[i], actionId)));
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409]);
  expect(far.calls('set_product')).toHaveLength(1);
});

it('expires, answered or not', async () => {
  const { fleet, clerk, approver } = await open({ approvalSeconds: 1.5 });
  await approver.key();
  expect((await approve(approver, (await clerk.intercept(wire)).actionId)).status).toBe(200);
  const { actionId } = await clerk.execute(change);
  const { actions } = await fleet.waitForStates('r', ['cancelled', 'cancelled']);
  expect(actions.map(({ code }) => code)).toEqual(['approval_expired', 'approval_expired']);
  expect((await approve(approver, actionId)).status).toBe(409);
});

it('is never given by whoever asked, or by the person on whose behalf', async () => {
  const { fleet, clerk } = await open();
  const { actionId } = await clerk.execute({ ...change, onBehalfOf: 'Dana@Shop.example' });
  for (const who of [
    clerk,
    fleet.member('operator', 'dana@shop.example'),
    fleet.member('approver', 'clerk'),
  ]) {
    expect((await approve(who, actionId)).status).toBe(403);
  }
  await fleet.waitForStates('r', ['awaiting_approval']);
});

it('cancels what an approver denies', async () => {
  const { clerk, approver, far } = await open();
  await approver.post(`approvals/${(await clerk.execute(wire)).actionId}`, { decision: 'deny' });
  expect(await clerk.execute(wire)).toMatchObject({ state: 'cancelled', code: 'approval_denied' });
  expect(far.arrivals).toEqual([]);
});

it('under the supervised preset, wants a ticket for a message and denies a wire', async () => {
  const { act, approver } = await open({ preset: 'supervised', rules: [] });
  expect(await act('wire', WIRE)).toMatchObject({ state: 'denied', rule: 'preset:supervised' });
  const { actionId } = await act('email', { to: 'ann@client.example' });
  expect((await approve(approver, actionId)).body.error.code).toBe('ticket_required');
  expect((await approve(approver, actionId, { ticket: 'OPS-12' })).body).toMatchObject({
    status: 'approved',
    ticket: 'OPS-12',
  });
});

it('lets an approved payment go ahead of one that is undecided, and keeps a message behind both', async () => {
  const { fleet, act, approver } = await open();
  const first = await act('wire', WIRE);
  await act('email', { to: 'ann@client.example' });
  await approve(approver, (await act('wire', WIRE)).actionId);
  await fleet.waitForStates('r', ['awaiting_approval', 'held', 'executed']);
  await approve(approver, first.actionId);
  await fleet.waitForStates('r', ['executed', 'executed', 'executed']);
});
