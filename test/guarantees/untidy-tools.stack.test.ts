// Tools and reads that do not do quite what their manifest suggests. Each case is judged by the row that is left.
import { describe, expect, it } from 'vitest';
import { reversalReaches, undo } from '../shop.ts';
import { startReceiver, useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
const id = '${args.id}';
const restoring = (tool) => ({ calls: tool, undo: { tool, args: { id }, restore: 'fields' } });
const undoneBy = (calls, tool, args, more) => ({ calls, undo: { tool, args: { id, ...args }, ...more } });

/** One row behind one manifest. `shown` says how a read shows it. */
async function open(manifest, first, shown = (row) => row) {
  const table = { row: first };
  const merge = (fields) => {
    table.row = { ...table.row, ...fields };
  };
  const replace = (fields) => {
    table.row = fields;
  };
  const far = await startReceiver({
    get: () => shown(table.row),
    patch: ({ fields }) => merge(fields),
    put: ({ fields }) => replace(fields),
    flat: ({ id: _, reason, ...fields }) => merge(fields),
    flat_put: ({ id: _, ...fields }) => replace(fields),
    lower: ({ fields }) => merge({ name: fields.name.toLowerCase() }),
    del: () => replace(null),
    reprice({ price }) {
      const from = table.row.price;
      merge({ price });
      return { from };
    },
    swap({ fields }) {
      const row = table.row;
      merge(fields);
      return row;
    },
    tag: ({ tag }) => merge({ tags: [...new Set([...table.row.tags, tag])], saves: table.row.saves + 1 }),
    untag: ({ tag }) => merge({ tags: table.row.tags.filter((one) => one !== tag) }),
    pin: ({ to }) => merge({ deps: { version: to } }),
    add: ({ by }) => merge({ n: table.row.n + by }),
  });
  const tool = {
    tier: 'T0',
    connector: 'rows',
    resource: ['row', id],
    observe: { tool: 'get', args: { id } },
    effect: { windowSeconds: 0.2 },
    ...manifest,
  };
  const fleet = await stack.fleet({
    connectors: { rows: { type: 'webhook', url: far.url } },
    agents: { clerk: { owner: 'sales', tools: ['*'], onAlarm: 'alert' } },
    tools: { tool },
  });
  const act = (args, runId = 'r') =>
    fleet.agent('clerk').execute({ runId, tool: 'tool', args: { id: 'r1', ...args } });
  return { fleet, far, table, merge, act };
}

describe("a person's later edit stays", () => {
  it.each([
    {
      name: 'an added field, where the whole pre-state is put',
      manifest: undoneBy('put', 'put', { fields: '${before}' }),
      args: { fields: { a: 2, b: 1 } },
      edit: { added: 1 },
      left: { a: 1, b: 1, added: 1 },
    },
    {
      name: 'every other field, where a tool that restores fields replaces the row',
      manifest: restoring('put'),
      args: { fields: { a: 2, b: 1 } },
      edit: { added: 1 },
      left: { a: 1, b: 1, added: 1 },
    },
    {
      name: 'an added field that a replacing undo does not name',
      manifest: undoneBy('flat_put', 'flat_put', { a: '${before.a}', b: '${before.b}' }),
      args: { a: 2, b: 1 },
      edit: { added: 1 },
      left: { a: 1, b: 1, added: 1 },
    },
    {
      name: 'a field that the undo sets to a constant',
      manifest: undoneBy('flat', 'flat', { a: '${before.a}', b: 1 }),
      args: { a: 2 },
      edit: { b: 9 },
      left: { a: 2, b: 9 },
      state: 'conflict',
    },
    {
      name: 'a field of an earlier row that the call returned',
      manifest: undoneBy('swap', 'patch', { fields: '${result}' }),
      args: { fields: { a: 2 } },
      edit: { b: 9 },
      left: { a: 1, b: 9 },
    },
    {
      name: 'a value that a weak precondition does not look at',
      manifest: undoneBy(
        'reprice',
        'flat',
        { price: '${result.from}' },
        { require: [{ path: '/a', op: 'exists' }] },
      ),
      first: { a: 1, price: 1 },
      args: { price: 2 },
      edit: { price: 9 },
      left: { a: 1, price: 9 },
      state: 'conflict',
    },
    {
      name: 'a value that would pass for what the undo expects',
      manifest: undoneBy(
        'reprice',
        'flat',
        { price: '${result.from}' },
        { expect: [{ path: '/price', op: 'equals', value: '${before.price}' }] },
      ),
      first: { price: 1 },
      args: { price: 2 },
      edit: { price: 9 },
      left: { price: 9 },
      state: 'conflict',
    },
    {
      name: 'a version, where the whole pre-state is written',
      manifest: undoneBy('patch', 'put', { fields: '${before}' }),
      first: { a: 1, version: '1' },
      args: { fields: { a: 2 } },
      edit: { version: '7' },
      left: { a: 1, version: '7' },
    },
    {
      name: 'a release number on a row that the action made',
      manifest: undoneBy('patch', 'del'),
      first: null,
      args: { fields: { a: 2 } },
      edit: { version: '2.0' },
      left: { a: 2, version: '2.0' },
      state: 'conflict',
    },
  ])('$name', async ({ manifest, first = { a: 1, b: 1 }, args, edit, left, state = 'reversed' }) => {
    const { fleet, table, merge, act } = await open(manifest, first);
    await act(args);
    merge(edit);
    const [planned] = (await fleet.post('undo', { runId: 'r', dryRun: true })).steps;
    expect(planned.will).toBe(state === 'conflict' ? state : 'undo');
    expect([(await undo(fleet)).steps[0].state, table.row]).toEqual([state, left]);
  });

  it('until someone says yes, where there is no read and the earlier value has any name', async () => {
    const manifest = {
      ...undoneBy('reprice', 'flat', { price: '${result.from}' }),
      observe: undefined,
      effect: undefined,
    };
    const { fleet, table, merge, act } = await open(manifest, { price: 1 });
    const { actionId } = await act({ price: 2 });
    merge({ price: 9 });
    await fleet.post('undo', { runId: 'r' });
    expect(await waitFor(() => fleet.get(`approvals/${actionId}`))).toMatchObject({ status: 'pending' });
    expect(table.row).toEqual({ price: 9 });
  });
});

describe('what was there before the action stays', () => {
  it('a row that an upsert found', async () => {
    const { fleet, table, act } = await open(undoneBy('patch', 'del'), { a: 1, b: 1 });
    await act({ fields: { a: 2 } });
    expect((await undo(fleet)).steps).toMatchObject([
      { state: 'conflict', note: expect.stringContaining('there before') },
    ]);
    expect(table.row).toEqual({ a: 2, b: 1 });
  });

  it.each([
    ['with a read', {}, 'failed'],
    ['with none', { observe: undefined, effect: undefined }, 'unknown'],
  ])('a row whose creation returned an error, %s', async (_, more, state) => {
    const { fleet, far, table, act } = await open({ ...undoneBy('patch', 'del'), ...more }, { a: 1 });
    far.tools.patch = () => ({ error: 'It exists already.' });
    expect((await act({ fields: { a: 2 } })).state).toBe(state);
    await undo(fleet);
    expect(table.row).toEqual({ a: 1 });
  });

  it('a tag that was added again', async () => {
    const manifest = undoneBy('tag', 'untag', { tag: '${args.tag}' });
    const { fleet, table, act } = await open(manifest, { tags: ['x'], saves: 0 });
    await act({ tag: 'x' });
    expect([(await undo(fleet)).steps[0].state, table.row.tags]).toEqual(['unchanged', ['x']]);
  });
});

describe('a read that hides a field', () => {
  const long = 'A text that goes on for a good while';
  it.each([
    ['by leaving it out', undoneBy('flat', 'flat', { a: '${before.a}' }), { b: 'new' }, ({ a }) => ({ a })],
    [
      'beside one that it shows',
      undoneBy('flat', 'flat', { a: '${before.a}' }),
      { a: 2, b: 'new' },
      ({ a }) => ({ a }),
    ],
    [
      'by masking it',
      restoring('patch'),
      { fields: { a: 2, b: 'new' } },
      (row) => ({ ...row, b: `****${row.b.at(-1)}` }),
    ],
    [
      'by cutting it short',
      restoring('patch'),
      { fields: { b: `New: ${long}` } },
      (row) => ({ ...row, b: `${row.b.slice(0, 9)}…` }),
    ],
  ])('%s is never taken for its value', async (_, manifest, args, shown) => {
    const { fleet, table, act } = await open(manifest, { a: 1, b: long }, shown);
    await act(args);
    expect((await undo(fleet)).steps).toMatchObject([
      { state: 'conflict', note: expect.stringContaining('does not show') },
    ]);
    expect(table.row).toEqual({ a: 1, b: (args.fields ?? args).b });
  });

  it('is not suspected where the undo is handed the whole pre-state', async () => {
    const { fleet, far, act, merge } = await open(
      undoneBy('flat', 'revert', { before: '${before}' }),
      { a: 1 },
      ({ a }) => ({ a }),
    );
    far.tools.revert = ({ before }) => merge(before);
    await act({ a: 2, shelf: 'top' });
    expect((await undo(fleet)).steps).toMatchObject([{ state: 'reversed', check: 'verified' }]);
  });

  it('is not suspected of an argument that only gives a reason', async () => {
    const { fleet, act } = await open(undoneBy('flat', 'flat', { a: '${before.a}' }), { a: 1 });
    await act({ a: 2, reason: 'Asked for.' });
    expect((await undo(fleet)).steps).toMatchObject([{ state: 'reversed', check: 'verified' }]);
  });
});

describe('a read that is junk', () => {
  const once = (nth, junk) => {
    let reads = 0;
    return (row) => (++reads === nth ? junk : row);
  };

  it.each([[{ message: 'Too Many Requests' }], [{ detail: 'Try later' }], [{}], ['<html>502</html>']])(
    'just after the call blames nobody: %j',
    async (junk) => {
      const { fleet, table, act } = await open(restoring('patch'), { a: 1 }, once(2, junk));
      await act({ fields: { a: 2 } });
      expect([(await undo(fleet)).steps[0].state, table.row]).toEqual(['reversed', { a: 1 }]);
    },
  );

  it.each([[{ message: 'Too Many Requests' }], [[]]])(
    'before the call is never written back: %j',
    async (junk) => {
      const { fleet, far, table, act } = await open(restoring('patch'), { a: 1 }, once(1, junk));
      await act({ fields: { a: 2 } });
      expect((await undo(fleet)).steps[0]?.check).not.toBe('verified');
      expect(table.row.a).toBe(far.calls('patch').length > 0 ? 2 : 1);
    },
  );
});

it('takes a version that the call gave under another name for its work', async () => {
  const { fleet, table, act } = await open(undoneBy('pin', 'put', { fields: '${before}' }), {
    deps: { version: '18' },
  });
  await act({ to: '19' });
  expect([(await undo(fleet)).steps[0].state, table.row]).toEqual(['reversed', { deps: { version: '18' } }]);
});

it('blames the service, and no person, where it respells the earlier value', async () => {
  const { fleet, act } = await open(restoring('lower'), { name: 'Old One' });
  await act({ fields: { name: 'x' } });
  expect((await undo(fleet)).steps).toMatchObject([
    { state: 'conflict', note: expect.stringContaining('The service') },
  ]);
});

it.each([[['a', 'b', 'c']], [['c', 'a', 'b']]])(
  'takes back additions made at once, in the order %j',
  async (order) => {
    const manifest = { tier: 'T1', ...undoneBy('add', 'add', { by: '${-args.by}' }) };
    const { fleet, far, table, act } = await open(manifest, { n: 5 });
    const { add } = far.tools;
    const arrived = [];
    far.tools.add = async (args) => {
      arrived.push(args);
      await waitFor(() => arrived.length >= 3);
      add(args);
    };
    await Promise.all(Object.entries({ a: 1, b: 10, c: 100 }).map(([runId, by]) => act({ by }, runId)));
    for (const runId of order) {
      const { reversalId } = await fleet.post('undo', { runId });
      expect((await reversalReaches(fleet, reversalId)).steps).toMatchObject([
        { state: 'compensated', check: 'verified' },
      ]);
    }
    expect(table.row).toEqual({ n: 5 });
  },
);
