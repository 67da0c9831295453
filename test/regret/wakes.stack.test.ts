// A wake reads what has been written since the last one, and still acts only on what was verified.
import { expect, it, onTestFinished } from 'vitest';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { reverse } from '../../functions/src/regret/reverse.ts';
import { writeLongRun } from '../../scripts/scale/long-run.ts';
import { documentsRead } from '../sentinel/desk.ts';
import { CHARGE, openShop, states } from '../shop.ts';
import { useStack } from '../stack/index.ts';

const stack = useStack();

/** A refund that is settling, and a booking that waits for it. Only `wake` moves the reversal. */
async function pendingAfter(entries, sweeps = 0) {
  const shop = await openShop(stack);
  const { fleet, act, far, charges, docs } = shop;
  stack.deliveries.interfere(() => 'drop');
  const cause = await act('book', { what: 'room' });
  const { actionId } = await act('charge', CHARGE, { causedBy: cause.actionId });
  const grow = (length) => writeLongRun({ fleet: fleet.name, runId: 'r' }, length, 1);
  await grow(entries);
  for (let sweep = 0; sweep < sweeps; sweep++) await grow(1).then(() => fleet.post('sweep'));
  const charge = charges.get(actionId);
  far.tools.refund = () => void Object.assign(charge, { status: 'refunding' });
  const { reversalId } = await fleet.post('undo', { actionId: cause.actionId });
  const wake = async () => {
    await docs('reversals')
      .doc(reversalId)
      .update({ retryAt: Date.now() + 60_000 });
    return documentsRead(() => reverse(fleet.name, reversalId));
  };
  await wake();
  const reversal = () => fleet.get(`reversals/${reversalId}`);
  expect(states(await reversal())).toEqual(['reversing', 'executed']);
  return { ...shop, cause, charge, grow, wake, reversal, kept: docs(`reversals/${reversalId}/plan`) };
}

it('reads as many documents in a run of 2,000 entries and five checkpoints as in one of 100', async ({
  annotate,
}) => {
  const short = await (await pendingAfter(100)).wake();
  const { wake, grow, charge, far, reversal } = await pendingAfter(2000, 5);
  await annotate(`${short} documents`);
  expect(await wake()).toBe(short);

  await grow(500);
  expect(await wake()).toBeGreaterThan(500);
  expect(await wake()).toBeLessThanOrEqual(short);

  charge.status = 'refunded';
  await wake();
  expect(states(await reversal())).toEqual(['compensated', 'compensated']);
  expect([far.calls('refund').length, far.calls('unbook').length]).toEqual([1, 1]);
});

it("goes back to the entries where what it kept was altered, or is another reversal's", async () => {
  const [one, other] = [await pendingAfter(100), await pendingAfter(100)];
  const [own, foreign] = [one, other].map(({ kept }) => kept.doc('replay-00000000'));
  await own.set((await foreign.get()).data());
  expect(await one.wake()).toBeGreaterThan(100);
  await own.update({ body: (await own.get()).get('body').replace('executed', 'reversed') });
  expect(await one.wake()).toBeGreaterThan(100);
  await own.update({ body: 7 });
  one.charge.status = 'refunded';
  expect(await one.wake()).toBeGreaterThan(100);
  expect(states(await one.reversal())).toEqual(['compensated', 'compensated']);
});

it.each([
  ['an entry written since is edited', ({ last }) => last.ref.update({ body: '{}' })],
  [
    'a checkpointed tail is cut',
    async ({ last, fleet, docs }) => {
      await last.ref.delete();
      await docs('runs')
        .doc('r')
        .update({ seq: last.get('seq') - 1, hash: last.get('prev') });
      expect((await fleet.get('runs/r/verify')).reason).toContain('cut');
    },
  ],
  [
    'a payload is edited',
    async ({ fleet, docs, cause }) =>
      docs('payloads')
        .doc((await fleet.get(`actions/${cause.actionId}`)).contract.id)
        .update({ json: '{"args":{"what":"other"}}' }),
  ],
])('sends nothing more once %s', async (_, tamper) => {
  const shop = await pendingAfter(100);
  await shop.grow(1);
  await shop.fleet.post('sweep');
  const { seq } = (await shop.docs('runs').doc('r').get()).data();
  await tamper({ ...shop, last: await shop.docs('runs/r/ledger').doc(String(seq).padStart(8, '0')).get() });
  shop.charge.status = 'refunded';
  await shop.wake();
  expect((await shop.reversal()).status).toBe('needs_attention');
  expect(shop.far.calls('unbook')).toEqual([]);
});

it('keeps a copy in several pieces, and takes none that mixes two copies', async () => {
  const { storedBytes } = LIMITS;
  onTestFinished(() => void Object.assign(LIMITS, { storedBytes }));
  const { wake, grow, kept } = await pendingAfter(100);
  Object.assign(LIMITS, { storedBytes: 2500 });
  await grow(100).then(wake);
  const second = kept.doc('replay-00000001');
  const earlier = (await second.get()).data();
  await grow(100).then(wake);
  expect(await wake()).toBeLessThan(100);
  await second.set(earlier);
  expect(await wake()).toBeGreaterThan(300);
});
