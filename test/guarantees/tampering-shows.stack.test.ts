// An edit, a removal or a rewritten chain always shows; a cut tail or a deleted run up to the last checkpoint.
import { expect, it } from 'vitest';
import { canonical, sha256 } from '../../functions/src/platform/digest.ts';
import { CHARGE, openShop, undo } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();

/** Two charges of three entries each, checkpointed. */
async function anchored() {
  const shop = await openShop(stack);
  await shop.act('charge', CHARGE);
  await shop.act('charge', CHARGE);
  await shop.fleet.post('sweep');
  expect(await shop.fleet.get('runs/r/verify')).toMatchObject({
    intact: true,
    length: 6,
    anchoredThrough: 6,
  });
  const entries = (await shop.docs('runs/r/ledger').get()).docs;
  return {
    ...shop,
    entries,
    head: shop.docs('runs').doc('r'),
    verify: () => shop.fleet.get('runs/r/verify'),
  };
}

async function expectRegretToStandBack({ fleet, far }) {
  expect((await undo(fleet)).status).toBe('needs_attention');
  expect(far.calls('refund')).toEqual([]);
  expect((await fleet.get('incidents')).incidents.map(({ kind }) => kind)).toContain('tampering');
}

it('reports an edited entry, and keeps the original', async () => {
  const shop = await anchored();
  const original = shop.entries[0].data();
  await shop.entries[0].ref.update({ body: original.body.replace('5000', '1') });
  expect(await shop.verify()).toMatchObject({ intact: false, brokenAt: 1 });
  const { id } = await waitFor(async () => (await shop.fleet.get('incidents')).incidents[0]);
  expect((await shop.fleet.get(`incidents/${id}`)).content.original).toEqual(original);
  await expectRegretToStandBack(shop);
});

it.each(['hash', 'sig', 'keyId', 'prev', 'seq', 'v'])('reports an edit of the field %s', async (field) => {
  const { entries, verify } = await anchored();
  await entries[2].ref.update({
    [field]: entries[3].get(field) === entries[2].get(field) ? 'x' : entries[3].get(field),
  });
  expect(await verify()).toMatchObject({ intact: false, brokenAt: 3 });
});

it('reports a removed entry', async () => {
  const shop = await anchored();
  await shop.entries[1].ref.delete();
  expect(await shop.verify()).toMatchObject({ intact: false, brokenAt: 2 });
  await waitFor(async () =>
    (await shop.fleet.get('incidents')).incidents[0].summary.includes('Entry 2 was deleted'),
  );
  await expectRegretToStandBack(shop);
});

it('reports a cut tail with the head wound back, even after the run has grown and been checkpointed again', async () => {
  const shop = await anchored();
  await Promise.all(shop.entries.slice(4).map(({ ref }) => ref.delete()));
  await shop.head.update({ seq: 4, hash: shop.entries[3].get('hash') });
  expect(await shop.verify()).toMatchObject({ intact: false, brokenAt: 5, anchoredThrough: 6 });

  const grow = () => shop.clerk.api('POST', 'runs/r/context', { task: 'Carry on.' });
  expect((await grow()).body.error.code).toBe('record_altered');
  for (const entry of shop.entries.slice(4))
    await shop
      .docs('payloads')
      .doc(JSON.parse(entry.get('body')).payload.id)
      .delete();
  for (const _ of [5, 6, 7]) expect((await grow()).status).toBe(200);
  await shop.fleet.post('sweep');
  expect(await shop.verify()).toMatchObject({ intact: false, brokenAt: 6, anchoredThrough: 7 });
});

it('reports a head that was wound back over entries that are still there', async () => {
  const { fleet, act, docs } = await openShop(stack);
  await act('charge', CHARGE);
  const [first] = (await docs('runs/r/ledger').get()).docs;
  await docs('runs')
    .doc('r')
    .update({ seq: 1, hash: first.get('hash') });
  expect(await fleet.get('runs/r/verify')).toMatchObject({ intact: false, brokenAt: 2 });
});

it('reports a deleted run', async () => {
  const { head, verify } = await anchored();
  await stack.db.recursiveDelete(head);
  expect(await verify()).toMatchObject({ intact: false, reason: expect.stringContaining('deleted') });
});

it('reports an edited result, and refunds nothing on the strength of it', async () => {
  const shop = await anchored();
  for (const { outcome } of (await shop.fleet.run('r')).actions) {
    await shop
      .docs('payloads')
      .doc(outcome.id)
      .update({ json: '{"result":{"chargeId":"ch_of_a_stranger"}}' });
  }
  expect(await shop.verify()).toMatchObject({ intact: false, brokenAt: 2 });
  await expectRegretToStandBack(shop);
});

it('reports a chain that was rewritten whole', async () => {
  const shop = await anchored();
  let prev = shop.entries[0].get('prev');
  for (const entry of shop.entries) {
    const body = canonical({ ...JSON.parse(entry.get('body').replace('5000', '1')), prev });
    await entry.ref.update({ body, prev, hash: sha256(body) });
    prev = sha256(body);
  }
  await shop.head.update({ hash: prev });
  expect(await shop.verify()).toMatchObject({
    intact: false,
    brokenAt: 1,
    reason: expect.stringContaining('signature'),
  });
  await expectRegretToStandBack(shop);
});

it("goes by the signed entries when an action's document says otherwise", async () => {
  const { fleet, act, far, docs } = await openShop(stack);
  const { actionId } = await act('book', { what: 'room' });
  await undo(fleet);
  await docs('actions').doc(actionId).update({ state: 'executed', undo: null });
  await undo(fleet);
  expect(far.calls('unbook')).toHaveLength(1);
});

it('still verifies after an erasure, says what can no longer be undone, and shows any other removal', async () => {
  const { fleet, docs, verify, far } = await anchored();
  const erased = await fleet.post('erase', { party: 'Ann <ANN@client.example>' });
  expect(erased.noLongerUndoable).toHaveLength(2);
  expect(erased.message).toContain('can no longer be undone');
  expect((await verify()).intact).toBe(true);
  expect((await fleet.request('GET', 'api/export')).body).not.toContain(CHARGE.customer);
  expect((await undo(fleet)).steps).toMatchObject(
    Array(2).fill({ state: 'unrecoverable', note: expect.stringContaining('erased') }),
  );
  expect(far.calls('refund')).toEqual([]);

  await docs('payloads')
    .doc((await fleet.run('r')).actions[0].contract.id)
    .delete();
  expect(await verify()).toMatchObject({ intact: false, brokenAt: 1 });
});

it('reports content that was put back beside a tombstone, and never serves it', async () => {
  const { fleet, docs, verify } = await anchored();
  await fleet.post('erase', { runId: 'r' });
  const [{ id, contract }] = (await fleet.run('r')).actions;
  await docs('payloads').doc(contract.id).update({ json: '{"args":{"cents":1},"parties":[]}' });
  expect(await verify()).toMatchObject({ intact: false, brokenAt: 1 });
  expect((await fleet.api('GET', `actions/${id}`)).body.error.code).toBe('record_altered');
});
