// What a busy fleet writes is spread over documents and index ranges, and reads back as if it were not.
import { expect, it } from 'vitest';
import { record } from '../../functions/src/ledger/actions.ts';
import { Draft } from '../../functions/src/ledger/draft.ts';
import { CHARGE, openShop, WIRE } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();

async function everyPage(fleet, path, name) {
  const ids = [];
  for (let after = ''; after !== null; ) {
    const page = await fleet.get(`${path}&limit=3${after && `&after=${after}`}`);
    ids.push(...page[name].map(({ id }) => id));
    after = page.next;
  }
  return ids;
}

it('pages through the actions in a state as one list, whatever their lanes', async () => {
  const { fleet, act, docs } = await openShop(stack);
  stack.deliveries.interfere(() => 'drop');
  await Promise.all(Array.from({ length: 14 }, () => act('book', { what: 'room' })));
  const actions = (await docs('actions').get()).docs;
  await Promise.all(actions.map(({ ref }, i) => ref.update({ createdAt: Math.floor(i / 4), lane: i % 4 })));
  const newestFirst = actions.map(({ id }) => id).reverse();
  expect(await everyPage(fleet, 'actions?state=executed', 'actions')).toEqual(newestFirst);
  expect(await everyPage(fleet, 'actions?state=executed&agent=clerk', 'actions')).toEqual(newestFirst);
});

it('writes the exposure of calls that no budget paces to several documents, and reports one sum', async () => {
  const { fleet, clerk, docs } = await openShop(stack, { agent: { mode: 'shadow' } });
  stack.deliveries.interfere(() => 'drop');
  const wire = async () => {
    const { capability } = await clerk.intercept({ runId: 'r', tool: 'wire', args: WIRE });
    await clerk.receipt({ capability });
  };
  await Promise.all(Array.from({ length: 8 }, wire));
  const { docs: parts } = await docs('exposure').get();
  expect(parts.length).toBeGreaterThan(1);
  const { hours } = await fleet.get('exposure');
  expect(hours).toHaveLength(new Set(parts.map((part) => part.get('hour'))).size);
  expect(hours.reduce((sum, { minor }) => sum + minor, 0)).toBe(8 * 40000);
});

it("counts a decision's index entries towards the size of its commit", () => {
  const run = { fleet: 'f', runId: 'r' };
  const draft = new Draft(
    run,
    1,
    new Map(['runs/r', 'actions/a'].map((path) => [`fleets/f/${path}`, undefined])),
  );
  const partyKeys = Array.from({ length: 500 }, (_, i) => String(i).padStart(24, '0'));
  const set = { id: 'a', state: 'denied', partyKeys, uses: [], exposure: 0 };
  record(draft, undefined, { kind: 'decided', by: 'test', set });
  // An entry holds at least the paths of its document and of its collection, a key and 32 bytes.
  expect(draft.bytes).toBeGreaterThan(2 * 500 * 150);
});

it('erases nothing while an effect is being read back, which would store more of it', async () => {
  const { fleet, act, far } = await openShop(stack);
  const { reached, open } = far.gate('find_charge');
  const charging = act('charge', CHARGE);
  await reached;
  const { status, body } = await fleet.api('POST', 'erase', { runId: 'r' });
  expect([status, body.error.message]).toEqual([409, expect.stringContaining('being read back')]);
  open();
  await charging;
  await waitFor(() => fleet.post('erase', { runId: 'r' }));
  expect((await fleet.request('GET', 'api/export')).body).not.toContain('ch_1');
});
