// An undo changes only what its action changed, and is called done only on evidence.
import { describe, expect, it } from 'vitest';
import { CHARGE, openShop, price, reversalReaches, states, TOOLS, undo } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
const writeBack = (fields) => ({ tool: 'set_product', args: { id: '${args.id}', fields } });
const dryRun = async (fleet, scope = { runId: 'r' }) =>
  (await fleet.post('undo', { ...scope, dryRun: true })).steps;
const asText = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });

describe('a read in an envelope', () => {
  it.each([
    ['result', (product) => ({ result: product })],
    ['data beside a status', (product) => ({ status: 'ok', data: product })],
    ['MCP text', asText],
    [
      'MCP structured content',
      (product) => ({ ...asText({ result: product }), structuredContent: { result: product } }),
    ],
    ['a list of one row', (product) => ({ rows: [product] })],
  ])('is opened: %s', async (_, wrap) => {
    const { fleet, act, far, products } = await openShop(stack);
    far.tools.get_product = ({ id }) => wrap(products[id]);
    await act('set_product', price(120));
    expect((await undo(fleet)).steps).toMatchObject([{ state: 'reversed', check: 'verified' }]);
    expect(products.p1).toEqual({ price: 100, name: 'Lamp' });
  });

  it('is opened where the manifest says', async () => {
    const observe = { tool: 'get_product', args: { id: '${args.id}' }, at: '/shop/product' };
    const { fleet, act, far, products } = await openShop(stack, { tools: { set_product: { observe } } });
    far.tools.get_product = ({ id }) => ({ shop: { name: 'Ours', product: products[id] }, price: 0 });
    await act('set_product', price(120));
    expect([states(await undo(fleet)), products.p1.price]).toEqual([['reversed'], 100]);
  });
});

describe('fields that cannot be found', () => {
  it('deny the call, where the read is prose', async () => {
    const { act, far } = await openShop(stack);
    far.tools.get_product = () => asText('The lamp costs 100.');
    expect(await act('set_product', price(120))).toMatchObject({
      state: 'denied',
      reason: expect.stringContaining('observe.at'),
    });
    expect(far.calls('set_product')).toEqual([]);
  });

  it('are told of when the call is made, and never verified or written null', async () => {
    const { fleet, act, far, products } = await openShop(stack);
    far.tools.get_product = ({ id }) => ({ name: products[id].name });
    expect(await act('set_product', price(120))).toMatchObject({
      check: 'inconclusive',
      code: 'fields_not_found',
    });
    expect((await undo(fleet)).steps).toMatchObject([
      { state: 'conflict', note: expect.stringContaining('does not show') },
    ]);
    expect(products.p1.price).toBe(120);
  });
});

describe('a failed read', () => {
  it.each([
    [{ error: 'upstream timed out' }],
    [{ ok: false, message: 'rate limited' }],
    [{ status: 'error', error_message: 'down' }],
    [{ ...asText('No connection'), isError: true }],
    [{ result: { errors: [{ message: 'down' }] } }],
  ])('is no pre-state: %j', async (reply) => {
    const { act, far } = await openShop(stack);
    far.tools.get_product = () => reply;
    expect(await act('set_product', price(120))).toMatchObject({
      state: 'denied',
      code: 'pre_state_unavailable',
    });
  });

  it('that only the read after it shows up has no null written by it', async () => {
    const { fleet, act, far, products } = await openShop(stack);
    let reads = 0;
    far.tools.get_product = ({ id }) =>
      reads++ === 0 ? { id, message: 'Try later' } : { id, ...products[id] };
    await act('set_product', price(120));
    expect([states(await undo(fleet)), products.p1.price]).toEqual([['conflict'], 120]);
  });

  it("after the call lets the value that was asked for go back, and no person's", async () => {
    const set_product = { undo: writeBack({ price: '${before.price}' }) };
    const { fleet, act, far, products } = await openShop(stack, { tools: { set_product } });
    products.p2 = { price: 100 };
    for (const id of ['p1', 'p2']) {
      far.fail('set_product', { after: () => far.fail('get_product', { before: 404 }) });
      await act('set_product', price(120, id));
    }
    products.p2.price = 130;
    expect(states(await undo(fleet))).toEqual(['conflict', 'reversed']);
    expect([products.p1.price, products.p2.price]).toEqual([100, 130]);
  });
});

it('has nothing to undo of a call that changed nothing', async () => {
  const set_product = { undo: writeBack('${before}') };
  const { fleet, act, far, products } = await openShop(stack, { tools: { set_product } });
  far.tools.set_product = () => ({ dryRun: true });
  await act('set_product', price(120));
  products.p1.price = 130;
  expect(await dryRun(fleet)).toMatchObject([{ will: 'nothing', calls: [] }]);
  expect(await undo(fleet)).toMatchObject({
    status: 'done',
    steps: [{ state: 'unchanged', check: 'unchecked' }],
  });
  expect(far.calls('set_product')).toHaveLength(1);
});

it('takes back what the far end stored, though that is not what was asked for', async () => {
  const effect = {
    windowSeconds: 1.5,
    expect: [{ path: '/price', op: 'equals', value: '${args.fields.price}' }],
  };
  const { fleet, act, far, products } = await openShop(stack, { tools: { set_product: { effect } } });
  products.p2 = { price: 100 };
  for (const id of ['p1', 'p2']) {
    far.fail('set_product', { after: () => Object.assign(products[id], { price: 54 }) });
    const acting = act('set_product', price(5400, id));
    // A person mends the second while its window is still open.
    await waitFor(() => far.effects('get_product').filter(({ args }) => args.id === id).length > 2);
    if (id === 'p2') products.p2.price = 99;
    expect((await acting).check).toBe('mismatch');
  }
  expect(states(await undo(fleet))).toEqual(['conflict', 'reversed']);
  expect([products.p1.price, products.p2.price]).toEqual([100, 99]);
});

describe.each([
  ['restore', {}],
  ['a write-back with no resource', { resource: undefined, undo: writeBack({ price: '${before.price}' }) }],
  ['earlier values from the result', { tier: 'T1', undo: writeBack({ price: '${result.previous}' }) }],
])('writes of two runs to one row, undone by %s', (_, set_product) => {
  async function open() {
    const shop = await openShop(stack, { tools: { set_product } });
    const write = shop.far.tools.set_product;
    shop.far.tools.set_product = (...call) => ({ previous: shop.products.p1.price, ...write(...call) });
    return shop;
  }

  async function expectAllBack({ fleet, products }, order) {
    const reversals = [];
    for (const runId of order) reversals.push(await undo(fleet, { runId }));
    expect(JSON.stringify(reversals)).not.toContain('Someone');
    for (const { id } of reversals) await reversalReaches(fleet, id, 'done');
    expect(products.p1.price).toBe(100);
    expect((await fleet.get('incidents?status=open')).incidents).toEqual([]);
  }

  it.each([
    ['AB', 'AB'],
    ['AB', 'BA'],
    ['ABAB', 'AB'],
    ['ABAB', 'BA'],
  ])('all go back when %s are undone as %s', async (writes, order) => {
    const shop = await open();
    for (const runId of writes) await shop.act('set_product', price(runId === 'A' ? 1 : 2), { runId });
    await expectAllBack(shop, order);
  });

  it.each(['AB', 'BA'])('all go back when they ran at once, and are undone as %s', async (order) => {
    const shop = await open();
    const first = shop.far.gate('set_product');
    const slow = shop.act('set_product', price(1), { runId: 'A' });
    await first.reached;
    await shop.act('set_product', price(2), { runId: 'B' });
    first.open();
    await slow;
    await expectAllBack(shop, order);
  });
});

it('leaves the value of a later action that stands, though it is the same as its own', async () => {
  const { fleet, act, products } = await openShop(stack);
  for (const [runId, value] of [
    ['r', 1],
    ['b', 2],
    ['c', 1],
  ])
    await act('set_product', price(value), { runId });
  expect([states(await undo(fleet)), products.p1.price]).toEqual([['conflict'], 1]);
});

it('wakes an overtaken step once, though a failed step then blocks it', async () => {
  const charge = { undo: { ...TOOLS.charge.undo, recheckSeconds: [1, 2, 4, 8] } };
  const { fleet, act, charges } = await openShop(stack, { tools: { charge } });
  const { actionId } = await act('set_product', price(1));
  const paid = await act('charge', CHARGE, { causedBy: actionId });
  await act('set_product', price(2), { runId: 'later' });
  await undo(fleet);
  charges.get(paid.actionId).status = 'paid';
  await fleet.waitForStates('r', ['conflict', 'undo_failed']);
  await undo(fleet, { runId: 'later' });
  await expect.poll(() => fleet.get(`actions/${actionId}`)).toMatchObject({ overtakenBy: [], dueAt: null });
  await stack.deliveries.idle();
  expect((await fleet.run('r')).seq).toBeLessThan(50);
});

describe('a field that the action did not change', () => {
  const rename = { id: 'p1', fields: { name: 'Lantern' } };

  it('is not sent, and the plan does not promise what the call would not do', async () => {
    const set_product = { undo: writeBack({ price: '${before.price}' }) };
    const { fleet, act, far, products } = await openShop(stack, { tools: { set_product } });
    await act('set_product', rename);
    products.p1.price = 130;
    expect(await dryRun(fleet)).toMatchObject([{ will: 'conflict', calls: [], changes: [] }]);
    expect((await undo(fleet)).steps).toMatchObject([
      { state: 'conflict', note: expect.stringContaining('does not write back') },
    ]);
    expect([far.calls('set_product').length, products.p1.price]).toEqual([1, 130]);
  });

  it.each([[{ name: '${before.name}', price: '${before.price}' }], ['${before}']])(
    'is left out of %j',
    async (fields) => {
      const { fleet, act, far, products } = await openShop(stack, {
        tools: { set_product: { undo: writeBack(fields) } },
      });
      await act('set_product', rename);
      products.p1.price = 130;
      const args = { id: 'p1', fields: { name: 'Lamp' } };
      expect(await dryRun(fleet)).toMatchObject([{ will: 'undo', changes: [{ field: 'name' }] }]);
      expect(states(await undo(fleet))).toEqual(['reversed']);
      expect([far.calls('set_product')[1].args, products.p1.price]).toEqual([args, 130]);
    },
  );
});

describe('the default guard', () => {
  it.each(['T1', 'T2'])('keeps a %s write-back off a later edit', async (tier) => {
    const set_product = { tier, undo: writeBack({ price: '${before.price}' }) };
    const { fleet, act, products } = await openShop(stack, { tools: { set_product } });
    await act('set_product', price(120));
    await waitFor(async () => (await fleet.run('r')).actions[0].checkedAt);
    products.p1.price = 130;
    expect([states(await undo(fleet)), products.p1.price]).toEqual([['conflict'], 130]);
  });

  it("deletes the action's own product, unless a person has worked on it", async () => {
    const made = { id: '${result.id}' };
    const add_product = {
      tier: 'T1',
      connector: 'shop',
      observe: { tool: 'get_product', args: made },
      undo: { tool: 'delete_product', args: made },
    };
    const { fleet, act, far, products } = await openShop(stack, { tools: { add_product } });
    far.tools.add_product = ({ name }) => Object.assign(products, { [name]: { name } }) && { id: name };
    far.tools.delete_product = ({ id }) => delete products[id];
    for (const name of ['kept', 'gone']) await act('add_product', { name });
    products.kept.price = 5;
    expect((await undo(fleet)).steps).toMatchObject([
      { state: 'compensated', check: 'verified' },
      { state: 'conflict' },
    ]);
    expect(Object.keys(products)).toEqual(['p1', 'kept']);
  });

  it("waits for the asker's yes where there is no read, and then says unchecked", async () => {
    const set_product = {
      observe: undefined,
      effect: undefined,
      undo: writeBack({ price: '${result.previous}' }),
    };
    const { fleet, act, far, products } = await openShop(stack, { tools: { set_product } });
    far.tools.set_product = ({ fields }) => ({
      previous: products.p1.price,
      ...(Object.assign(products.p1, fields) && {}),
    });
    await act('set_product', price(120));
    expect(await dryRun(fleet)).toMatchObject([{ will: 'wait', note: expect.stringContaining('approval') }]);
    const { reversalId } = await fleet.post('undo', { runId: 'r' });
    const approval = await waitFor(async () => (await fleet.get('approvals')).approvals[0]);
    expect([approval.code, approval.undo, products.p1.price]).toEqual([
      'undo_unguarded',
      [{ tool: 'set_product', args: price(100) }],
      120,
    ]);

    await fleet.post(`approvals/${approval.id}`, { decision: 'approve' });
    expect((await reversalReaches(fleet, reversalId)).steps).toMatchObject([
      { state: 'compensated', check: 'unchecked' },
    ]);
    expect(products.p1.price).toBe(100);
  });
});

it('plays a dry run in order, through the move of a folder', async () => {
  let files = { 'notes/a.md': 'first', 'notes/b.md': 'first' };
  const observe = { tool: 'read', args: { path: '${args.path}' } };
  const tools = {
    write: {
      tier: 'T0',
      connector: 'shop',
      observe,
      undo: { tool: 'write', args: { path: '${args.path}', text: '${before.text}' } },
    },
    move: {
      tier: 'T1',
      connector: 'shop',
      observe: { tool: 'list', args: { path: '${args.from}' } },
      undo: { tool: 'move', args: { from: '${args.to}', to: '${args.from}' } },
    },
  };
  const { fleet, act, far } = await openShop(stack, { tools });
  Object.assign(far.tools, {
    read: ({ path }) => (path in files ? { text: files[path] } : null),
    list: ({ path }) => ({ exists: Object.keys(files).some((name) => name.startsWith(`${path}/`)) }),
    write: ({ path, text }) => void Object.assign(files, { [path]: text }),
    move({ from, to }) {
      files = Object.fromEntries(Object.entries(files).map(([path, text]) => [path.replace(from, to), text]));
    },
  });
  for (const path of Object.keys(files)) await act('write', { path, text: 'second' });
  await act('move', { from: 'notes', to: 'archive' });
  files['archive/b.md'] = "a person's";
  expect((await dryRun(fleet)).map(({ will }) => will)).toEqual(['undo', 'conflict', 'undo']);
  expect(states(await undo(fleet))).toEqual(['compensated', 'conflict', 'reversed']);
  expect(files).toEqual({ 'notes/a.md': 'first', 'notes/b.md': "a person's" });
});
