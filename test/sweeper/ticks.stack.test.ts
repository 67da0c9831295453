// What falls due together shares tasks, because a queue dispatches only 500 a second.
import { TaskQueue } from 'firebase-admin/functions';
import { afterEach, expect, it, vi } from 'vitest';
import { deliver } from '../../functions/src/herald/deliver.ts';
import { onTick } from '../../functions/src/sweeper/ticks.ts';
import { CHARGE, openShop } from '../shop.ts';
import { startReceiver, useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

const tasksOf = ({ name }) =>
  stack.deliveries.seen.filter(({ kind, fleet }) => kind === 'task' && fleet === name);

it('sets no task for a hold of its own, and sends it only after its window', async () => {
  const { fleet, act, far } = await openShop(stack, { policy: { holdSeconds: { T2: 8, T3: 8 } } });
  stack.deliveries.interfere(({ kind }) => kind === 'task' && 'hold');
  await act('email', { to: 'ann@client.example' });
  await waitFor(() => stack.deliveries.held.length > 0);
  expect(tasksOf(fleet).map(({ path }) => path)).toEqual([expect.stringContaining('/ticks/actions-')]);

  await waitFor(() => stack.deliveries.release().then(() => far.effects('email').length === 1));
  const [action] = (await fleet.run('r')).actions;
  expect(action.startedAt).toBeGreaterThanOrEqual(action.releaseAt);
});

it("releases a second's holds in a few tasks, each once and in its run's order, with none postponed", async () => {
  const { fleet, act, far, docs } = await openShop(stack, { policy: { holdSeconds: { T2: 600, T3: 600 } } });
  stack.deliveries.interfere(({ kind }) => (kind === 'trigger' ? 'drop' : 'hold'));
  const runs = Array.from({ length: 12 }, (_, i) => `r${i}`);
  const context = { task: 'Write to ann@client.example.' };
  for (const n of [1, 2, 3])
    await Promise.all(
      runs.map((runId) => act('email', { to: 'ann@client.example', runId, n }, { runId, context })),
    );
  const batch = stack.db.batch();
  for (const { ref } of (await docs('actions').get()).docs)
    batch.update(ref, { dueAt: 4500, releaseAt: Date.now() });
  await batch.commit();

  vi.stubEnv('CLOUD_TASKS_EMULATOR_HOST', stack.env.CLOUD_TASKS_EMULATOR_HOST);
  await onTick(fleet.name, 'actions', 5000);
  await waitFor(() => stack.deliveries.held.length === 6);
  await stack.deliveries.release({ times: 2 });
  for (const runId of runs) {
    const sent = far.calls('email').filter(({ args }) => args.runId === runId);
    expect(sent.map(({ args }) => args.n)).toEqual([1, 2, 3]);
  }
  const entries = (await docs('runs/r0/ledger').get()).docs.map(
    (entry) => JSON.parse(entry.get('body')).kind,
  );
  expect(entries).not.toContain('postponed');
  expect(tasksOf(fleet)).toHaveLength(6);
});

it('sets the ticks of a backlog again, and their tasks finish it without the sweep', async () => {
  const { fleet, docs } = await openShop(stack);
  const overdue = async () => {
    const batch = stack.db.batch();
    for (let i = 0; i < 210; i++) {
      const notice = { id: `n${i}`, kind: 'alarm', status: 'pending', deliveredTo: [], attempts: 0 };
      batch.set(docs('notices').doc(notice.id), { ...notice, dueAt: 1001 + 1000 * (i % 3), shard: i % 30 });
    }
    await batch.commit();
  };
  stack.deliveries.interfere(({ kind }) => (kind === 'trigger' ? 'drop' : 'hold'));
  await overdue();
  expect(await fleet.post('sweep')).toMatchObject({ due: 210, complete: true });
  expect(tasksOf(fleet).map(({ path }) => path.split('/').at(-1))).toEqual([
    'notices-2000',
    'notices-3000',
    'notices-4000',
  ]);

  await overdue();
  const pending = docs('notices').where('status', '==', 'pending').count();
  await waitFor(() => stack.deliveries.release().then(async () => (await pending.get()).data().count === 0));
  expect(tasksOf(fleet)).toHaveLength(3 + 3 * 10);
});

it('delivers a notice while the task queue is down', async () => {
  const pager = await startReceiver();
  const { fleet, act, docs } = await openShop(stack, {
    policy: { preset: 'supervised' },
    notify: [{ url: pager.url }],
  });
  stack.deliveries.interfere(() => 'drop');
  await act('charge', CHARGE);
  const [{ id }] = (await docs('notices').get()).docs;
  vi.spyOn(TaskQueue.prototype, 'enqueue').mockRejectedValue(new Error('The queue is down.'));
  vi.stubEnv('CLOUD_TASKS_EMULATOR_HOST', stack.env.CLOUD_TASKS_EMULATOR_HOST);
  const logged = vi.spyOn(console, 'log').mockImplementation(() => {});
  await deliver(fleet.name, id);
  expect(logged).toHaveBeenCalledWith(expect.stringContaining('A task could not be set'));
  expect(pager.notices).toHaveLength(1);
});
