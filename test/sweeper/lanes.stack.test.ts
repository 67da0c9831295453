import { Timestamp } from '@google-cloud/firestore';
import { expect, it } from 'vitest';
import { changedAfter } from '../../functions/src/sweeper/changed.ts';
import { openShop } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();

it('pages through changed runs in order, leaving none out, however unevenly the lanes are filled', async () => {
  const batch = stack.db.batch();
  const ids = Array.from({ length: 400 }, (_, i) => `run-${String(i).padStart(3, '0')}`);
  for (const [i, id] of ids.entries()) {
    const lane = i < 130 ? 2 : i % 7 === 0 ? 0 : 1 + (i % 3);
    const changedAt = Timestamp.fromMillis(1_000_000 + Math.floor(i / 9));
    batch.set(stack.db.doc(`fleets/lanes/runs/${id}`), { lane, shard: i % 30, changedAt });
  }
  await batch.commit();

  const seen = [];
  for (let page = { isLast: false }; !page.isLast; ) {
    const last = seen.at(-1);
    page = await changedAfter('lanes', last && { changedAt: last.get('changedAt'), id: last.id }, 50);
    seen.push(...page.docs);
  }
  expect(seen.map(({ id }) => id)).toEqual(ids);
});

it('spends no task on a call that meets its deadline, and still notices one that does not', async () => {
  const { fleet, clerk } = await openShop(stack, { tools: { book: { deadlineSeconds: 8 } } });
  await clerk.execute({ runId: 'warm', tool: 'email', args: { to: 'ann@client.example' } });
  await stack.deliveries.idle();
  const book = (runId) => clerk.intercept({ runId, tool: 'book', args: { what: 'room' } });
  const met = await Promise.all(Array.from({ length: 8 }, () => book('met')));
  await Promise.all(met.map(({ capability }) => clerk.receipt({ capability })));
  const missed = await book('missed');

  await fleet.waitForStates('missed', ['unknown']);
  const tasks = () => stack.deliveries.seen.filter(({ kind }) => kind === 'task').map(({ path }) => path);
  await waitFor(() => tasks().some((path) => path.endsWith(missed.actionId)));
  expect(tasks().filter((path) => path.includes('/ticks/')).length).toBeGreaterThan(0);
  expect(met.filter(({ actionId }) => tasks().some((path) => path.endsWith(actionId)))).toEqual([]);
});
