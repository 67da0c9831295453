// A backlog is shared out among tasks, and all of it is finished, once, whatever becomes of them.
import { Timestamp, WriteBatch } from '@google-cloud/firestore';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { sweep } from '../../functions/src/sweeper/sweep.ts';
import { openShop, WIRE } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
beforeEach(() => {
  vi.stubEnv('CLOUD_TASKS_EMULATOR_HOST', stack.env.CLOUD_TASKS_EMULATOR_HOST);
  vi.spyOn(console, 'log').mockImplementation(() => {});
});
afterEach(() => vi.restoreAllMocks());

const FILLERS = 1020;
const REAL = ['first', 'second', 'third'];

/** Three pages of changed runs, each with a wire that Sentinel has not seen and will stop. The rest are empty. */
async function behind() {
  const shop = await openShop(stack, {
    policy: { holdSeconds: { T2: 0, T3: 600 } },
    agent: { budgetPerHour: { USD: '9000.00' } },
  });
  const { act, docs } = shop;
  stack.deliveries.interfere(({ kind }) => kind === 'trigger' && 'drop');
  for (const runId of REAL) await act('wire', WIRE, { runId, context: { task: 'Pay the rent.' } });
  const batch = stack.db.batch();
  const place = (i) => ({ lane: 0, shard: i % 30, changedAt: Timestamp.fromMillis(1000 + i) });
  for (let i = 0; i < FILLERS; i++) {
    const id = `empty-${i}`;
    batch.create(docs('runs').doc(id), { id, seq: 0, hash: '', ...place(i) });
  }
  for (const [i, runId] of REAL.entries()) batch.update(docs('runs').doc(runId), place(5 + 500 * i));
  await batch.commit();
  const all = async (name) => (await docs(name).get()).docs.map((found) => found.data());
  const tasks = (name) =>
    stack.deliveries.seen.filter(({ path }) => path.startsWith(`fleets/${shop.fleet.name}/${name}/`));
  return { ...shop, all, tasks };
}

async function expectCaughtUp({ fleet, all }) {
  expect(await all('slices')).toEqual([]);
  expect((await all('approvals')).map(({ runId }) => runId).sort()).toEqual(REAL);
  const checkpoints = await all('checkpoints');
  const signed = checkpoints.flatMap(({ runIds }) => runIds).filter((id) => id.startsWith('empty'));
  expect(new Set(signed).size).toBe(FILLERS);
  expect(checkpoints.slice(1).map(({ body }) => JSON.parse(body).prev)).toEqual(
    checkpoints.slice(0, -1).map(({ hash }) => hash),
  );
  for (const runId of REAL)
    expect((await fleet.get(`runs/${runId}/verify`)).anchoredThrough).toBeGreaterThan(0);
  return signed;
}

it('leaves to tasks what a sweep has no time for, and they finish it once though each comes twice', async () => {
  const shop = await behind();
  const { fleet, all, tasks } = shop;
  stack.deliveries.interfere(({ kind }) => kind === 'task' && 'hold');
  expect(await sweep(fleet.name, 0)).toMatchObject({ runs: 500, complete: false, failed: 0 });
  await waitFor(() => stack.deliveries.held.length === 3);
  expect(await all('approvals')).toEqual([]);

  await waitFor(async () => {
    await stack.deliveries.release({ times: 2 });
    return stack.deliveries.held.length === 0 && (await all('slices')).length === 0;
  });
  expect(tasks('passes')).toHaveLength(2);
  expect(tasks('slices').length).toBeGreaterThanOrEqual(3);
  expect(await expectCaughtUp(shop)).toHaveLength(FILLERS);
});

it('finishes a backlog by the next sweep when every task is lost, and a sweep has died in mid-page', async () => {
  const shop = await behind();
  const { fleet, docs } = shop;
  stack.deliveries.interfere(() => 'drop');
  await sweep(fleet.name, 0);
  vi.spyOn(WriteBatch.prototype, 'commit').mockRejectedValueOnce(new Error('Killed.'));
  await expect(sweep(fleet.name, 0)).rejects.toThrow('Killed.');

  expect(await fleet.post('sweep')).toMatchObject({ complete: true, failed: 0 });
  await expectCaughtUp(shop);
  await stack.db.recursiveDelete(docs('runs').doc('second'));
  expect(await fleet.get('runs/second/verify')).toMatchObject({ reason: expect.stringContaining('deleted') });
});

it('keeps a run that cannot be scored due, and goes on past it', async () => {
  const { fleet, act, docs } = await openShop(stack);
  stack.deliveries.interfere(() => 'drop');
  for (const runId of ['sound', 'spoilt']) await act('book', { what: 'room' }, { runId });
  await docs('watches').doc('spoilt').set({ cursor: 0, judged: 0, version: 0, reviews: [], state: '{' });
  expect(await fleet.post('sweep')).toMatchObject({ failed: 1, complete: false });
  await waitFor(async () => (await fleet.post('sweep')).runs === 0);
  for (const slice of (await docs('slices').get()).docs) expect(slice.get('runIds')).toEqual(['spoilt']);

  await docs('watches').doc('spoilt').delete();
  expect(await fleet.post('sweep')).toMatchObject({ failed: 0, complete: true });
  expect((await docs('watches').doc('spoilt').get()).get('judged')).toBe(2);
});
