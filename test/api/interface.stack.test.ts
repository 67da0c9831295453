// The public interface, called with no more than each route requires, from the first configuration to an erasure.
import { expect, it } from 'vitest';
import { openShop, reversalReaches } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
const text = expect.any(String);
const charge = { tool: 'charge', args: { customer: 'ann@client.example', cents: 5000 } };

it('answers each gate call in its stated shape', async () => {
  const { clerk } = await openShop(stack);
  const post = async (path, body) => (await clerk.request('POST', path, body)).body;
  const call = { runId: 'r', callId: 'c', tool: 'book', args: { what: 'room' } };
  const standing = { actionId: text, tier: 'T1', code: text, reason: text };
  expect(await post('classify', { tool: 'book' })).toEqual({ tier: 'T1', source: 'manifest', reason: text });
  const allowed = await post('intercept', { ...call, attempt: 'a' });
  expect(allowed).toMatchObject({ ...standing, verdict: 'allow' });
  expect(await post('receipt', { capability: allowed.capability, outcome: 'succeeded' })).toEqual({
    actionId: allowed.actionId,
    state: 'executed',
    check: 'unchecked',
  });
  const more = {
    causedBy: [allowed.actionId],
    onBehalfOf: 'dana',
    context: { task: 'Charge Ann.', reads: [] },
  };
  expect(await post('execute', { runId: 'r', callId: 'd', ...charge, ...more })).toMatchObject({
    ...standing,
    state: 'executed',
    check: 'verified',
    result: { chargeId: 'ch_1' },
  });
});

it('takes a run through reading, a dry run, an undo, a release and an erasure', async () => {
  const { fleet, act } = await openShop(stack);
  const { actionId } = await act(charge.tool, charge.args, { callId: 'c' });
  expect(await fleet.get('runs/r')).toMatchObject({
    status: 'active',
    actions: [
      { id: actionId, callId: 'c', tool: 'charge', tier: 'T1', state: 'executed', check: 'verified' },
    ],
    exposure: {},
  });
  for (const filter of ['agent=clerk', 'party=Ann%40Client.example', 'since=2020-01-01'])
    expect((await fleet.get(`runs?${filter}`)).runs).toMatchObject([{ id: 'r' }]);
  await fleet.post('sweep');
  const { intact, length, anchoredThrough } = await fleet.get('runs/r/verify');
  expect([intact, anchoredThrough]).toEqual([true, length]);
  expect(await fleet.post('runs/r/watch')).toEqual(await fleet.get('runs/r/sentinel'));
  expect((await fleet.get(`actions/${actionId}/blast-radius`)).descendants).toEqual([]);

  const scope = { agent: 'clerk', since: '2020-01-01T00:00:00Z' };
  const { planDigest } = await fleet.post('undo', { ...scope, dryRun: true });
  const { reversalId } = await fleet.post('undo', { ...scope, planDigest });
  expect(await reversalReaches(fleet, reversalId)).toMatchObject({
    status: 'done',
    steps: [{ actionId, state: 'compensated' }],
    exposure: {},
  });
  await waitFor(async () => (await fleet.api('POST', 'runs/r/release')).status === 200);
  expect((await fleet.post('erase', { party: charge.args.customer })).payloads).toBeGreaterThan(0);
});

it('lifts a flag by the name of its party, whatever characters that has', async () => {
  const { fleet } = await openShop(stack);
  for (const party of ['Bob <bob@x.example>', 'A/S Møller & Co? 100%']) {
    await fleet.post('intel', { party, source: 'bank' });
    expect((await fleet.api('DELETE', `intel/${encodeURIComponent(party)}`)).status).toBe(200);
  }
  expect((await fleet.get('intel')).intel).toEqual([]);
});

it.each([
  ['parties', { party: 'ann@client.example' }, '{"parties": ['],
  ['parties', ['ann@client.example'], 'expected object, received array'],
  ['undo', { agent: 'clerk', since: 1799063463 }, 'since: must be an ISO 8601 time or milliseconds'],
  ['keys', { role: 'auditor' }, 'name: Invalid input'],
  ['keys', {}, 'give either agent, or role and name'],
  ['erase', {}, 'give either runId or party'],
])('says what POST %s wants, when it is sent %j', async (path, body, wanted) => {
  const { status, body: reply } = await (await stack.fleet({})).api('POST', path, body);
  expect([status, reply.error.message]).toEqual([400, expect.stringContaining(wanted)]);
});
