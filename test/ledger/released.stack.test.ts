// released/43551a3.json.gz holds every document of a fleet that the first release left in the middle of its work.
// Each test takes one run of it to its end. They share the fleet.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { administer } from '../../scripts/stack/loopback.ts';
import { reversalReaches, states, undo } from '../shop.ts';
import { Caller, Fleet, useStack, waitFor } from '../stack/index.ts';
import { asThen, shiftClock } from './released/as-then.ts';
import { openShop } from './released/shop.ts';

const stored = JSON.parse(
  gunzipSync(readFileSync(new URL('released/43551a3.json.gz', import.meta.url))).toString(),
);
const { products, charges } = stored.far;
const shop = await openShop(stored.far);
afterAll(() => shop.stop());

const stack = useStack(() => {
  // The upgrade took two minutes: holds and leases have run out, and approvals have not.
  const shiftMs = stored.at + 120_000 - Date.now();
  shiftClock(shiftMs);
  return {
    ...asThen(shop, shiftMs),
    env: { PALINODE_SIGNING_KEYS: stored.signingKeys },
    // An action's id derives from the project's, so that is kept, in an emulator that no other test shares.
    project: stored.project,
    firestoreHost: undefined,
  };
});

let fleet: Fleet;
const as = (holder) => new Caller(stack.url, async () => stored.keys[holder]);
beforeAll(async () => {
  const url = `http://${stack.env.FIRESTORE_EMULATOR_HOST}/v1/projects/${stored.project}/databases/(default)/documents:commit`;
  await stack.withoutTriggers(() =>
    administer('POST', url, { writes: stored.documents.map((update) => ({ update })) }),
  );
  fleet = new Fleet(stack.url, { fleet: 'released', key: stored.keys.operator });
});

const actionOf = async (runId) => (await fleet.run(runId)).actions[0];
const chargeOf = async (runId) => charges[(await actionOf(runId)).id];
const approvalOf = (runId) =>
  waitFor(async () => (await fleet.get('approvals')).approvals.find((one) => one.runId === runId));
const approve = async (runId) =>
  as('approver').post(`approvals/${(await approvalOf(runId)).id}`, { decision: 'approve' });
const incidentsOf = async (runId) =>
  (await fleet.get('incidents?status=open')).incidents
    .filter((one) => one.runId === runId)
    .map(({ kind }) => kind);

/** The calls that have reached the shop for a run since the upgrade, reads apart. */
async function sent(runId) {
  const ids = (await fleet.run(runId)).actions.map(({ id }) => id);
  return shop.arrivals
    .filter(({ actionId, tool }) => ids.includes(actionId) && !/^(get|find)_/.test(tool))
    .map(({ tool }) => tool);
}

/** Timers are not among the documents, so a sweep stands in for them. */
async function sweptTo(runId, state) {
  await fleet.post('sweep');
  await fleet.waitForStates(runId, [state]);
}

async function expectIntact() {
  const { runs } = await fleet.get('runs');
  expect(runs.length).toBeGreaterThanOrEqual(19);
  for (const runId of ['_fleet', ...runs.map(({ id }) => id)])
    expect([runId, (await fleet.get(`runs/${runId}/verify`)).intact]).toEqual([runId, true]);
}

it('shows every action as it was left, and verifies every run', async () => {
  const { actions } = await fleet.get('actions');
  expect(Object.fromEntries(actions.map(({ id, state }) => [id, state]))).toEqual(stored.states);
  for (const { id } of actions) expect((await fleet.get(`actions/${id}`)).detail.args).toBeDefined();
  for (const id of Object.values(stored.reversals)) expect((await fleet.get(`reversals/${id}`)).id).toBe(id);
  await expectIntact();
});

it('honours the keys and the flags', async () => {
  expect((await as('revoked').api('GET', 'runs')).status).toBe(401);
  expect((await as('approver').get('status')).you.role).toBe('approver');
  const flagged = await as('clerk').execute({
    tool: 'charge',
    args: { customer: 'mal@fraud.example', cents: 1 },
  });
  expect([flagged.state, flagged.code]).toEqual(['denied', 'party_flagged']);
});

it('sees a pending refund settle, and sends no other', async () => {
  (await chargeOf('refunding')).status = 'refunded';
  await sweptTo('refunding', 'compensated');
  await reversalReaches(fleet, stored.reversals.refunding, 'done');
  expect(await sent('refunding')).toEqual([]);
});

it.each(['held-execute', 'approved'])('sends the wire of %s once', async (runId) => {
  await sweptTo(runId, 'executed');
  expect(await sent(runId)).toEqual(['wire']);
});

it.each([
  ['held-intercept', 300],
  ['approved-intercept', 60003],
])('lets the agent collect %s', async (runId, cents) => {
  const call = {
    runId,
    callId: 'wire',
    tool: 'wire',
    args: { account: 'DE89370400440532013000', cents },
    attempt: 'again',
  };
  const capability = await waitFor(async () => (await as('clerk').intercept(call)).capability);
  await as('clerk').receipt({ capability });
  await fleet.waitForStates(runId, ['executed']);
});

it('sends a wire that waited for approval once it is approved', async () => {
  expect(await sent('pending')).toEqual([]);
  await approve('pending');
  await fleet.waitForStates('pending', ['executed']);
  expect(await sent('pending')).toEqual(['wire']);
});

it('takes the receipt of a call that was running, and undoes it', async () => {
  expect((await as('clerk').receipt({ capability: stored.capability })).state).toBe('executed');
  expect(states(await undo(fleet, { runId: 'running' }))).toEqual(['compensated']);
  expect(await sent('running')).toEqual(['unbook']);
});

it('lets a person settle an unknown outcome, which is not sent again', async () => {
  await fleet.post('sweep');
  expect(await incidentsOf('unknown')).toEqual(['unknown_outcome']);
  await fleet.post(`actions/${(await actionOf('unknown')).id}/resolve`, { outcome: 'executed' });
  expect(states(await undo(fleet, { runId: 'unknown' }))).toEqual(['compensated']);
  expect([await sent('unknown'), await incidentsOf('unknown')]).toEqual([['unbook'], []]);
});

it('undoes a run of every tier', async () => {
  const reversal = await undo(fleet, { runId: 'every-tier' });
  expect(states(reversal)).toEqual(['unrecoverable', 'compensated', 'compensated', 'reversed']);
  expect(reversal.exposure).toEqual({ USD: 100 });
  expect((await sent('every-tier')).toSorted()).toEqual(['refund', 'retract', 'set_product']);
  expect(products['every-tier']).toEqual({ price: 100, name: 'every-tier' });
});

it('undoes by an inverse call, and by a tool that names no resource', async () => {
  expect(states(await undo(fleet, { runId: 'priced' }))).toEqual(['reversed']);
  expect(states(await undo(fleet, { runId: 'loose' }))).toEqual(['reversed', 'reversed']);
  expect([products.priced.price, products.loose.price]).toEqual([100, 100]);
});

it("keeps the person's edit in a conflict, and goes on once that is gone", async () => {
  expect(await incidentsOf('conflict')).toEqual(['conflict']);
  expect([states(await undo(fleet, { runId: 'conflict' })), products.conflict.price]).toEqual([
    ['conflict'],
    75,
  ]);
  products.conflict.price = 80;
  await fleet.post(`actions/${(await actionOf('conflict')).id}/resolve`, { outcome: 'retry' });
  await fleet.waitForStates('conflict', ['reversed']);
  expect([products.conflict.price, await incidentsOf('conflict')]).toEqual([100, []]);
});

it('leaves a reversed run as it is', async () => {
  expect((await fleet.run('reversed')).status).toBe('reversed');
  await undo(fleet, { runId: 'reversed' });
  expect([(await fleet.run('reversed')).status, await sent('reversed')]).toEqual(['reversed', []]);
});

it('refunds once when the undo that waited for approval is approved', async () => {
  expect(await sent('undo-asked')).toEqual([]);
  await approve('undo-asked');
  await reversalReaches(fleet, stored.reversals['undo-asked'], 'done');
  expect(await sent('undo-asked')).toEqual(['refund']);
});

it('sends nothing for an undo that was denied, until it is asked for again and approved', async () => {
  await fleet.post('sweep');
  expect([await sent('undo-denied'), (await chargeOf('undo-denied')).status]).toEqual([[], 'paid']);
  await fleet.post('undo', { runId: 'undo-denied' });
  await approve('undo-denied');
  await fleet.waitForStates('undo-denied', ['compensated']);
  expect(await sent('undo-denied')).toEqual(['refund']);
});

it('keeps a reversal that the brakes paused until an operator resumes it', async () => {
  expect([(await fleet.get(`reversals/${stored.reversals.braked}`)).status, await sent('braked')]).toEqual([
    'paused',
    [],
  ]);
  await fleet.post(`reversals/${stored.reversals.braked}/resume`);
  await reversalReaches(fleet, stored.reversals.braked, 'done');
  expect(await sent('braked')).toEqual(['refund']);
});

it('finds the refund whose reply never came, and sends no other', async () => {
  await sweptTo('reply-lost', 'compensated');
  await reversalReaches(fleet, stored.reversals['reply-lost'], 'done');
  expect(await sent('reply-lost')).toEqual([]);
});

it('refuses calls in a frozen run until it is released', async () => {
  const reprice = () =>
    as('watched').execute({ runId: 'frozen', tool: 'set_price', args: { id: 'frozen', price: 80 } });
  expect([(await reprice()).code, products.frozen.price]).toEqual(['run_frozen', 100]);
  await fleet.post('runs/frozen/release');
  expect([(await reprice()).state, products.frozen.price]).toEqual(['executed', 80]);
});

it('never sends again an undo whose reply was lost, and lets a person settle it', async () => {
  await fleet.post(`reversals/${stored.reversals['lost-for-good']}/resume`);
  await stack.deliveries.idle();
  expect(states(await reversalReaches(fleet, stored.reversals['lost-for-good']))).toEqual(['undo_failed']);
  await fleet.post(`actions/${(await actionOf('lost-for-good')).id}/resolve`, { outcome: 'undone' });
  await fleet.waitForStates('lost-for-good', ['compensated']);
  expect(await sent('lost-for-good')).toEqual([]);
  await expectIntact();
});
