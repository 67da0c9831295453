// Own tools and a framework's, with values that are not JSON, and with workers other than the one that acted.
import { tool } from 'ai';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { supervise, work } from '../../sdk/adapters/ai.ts';
import { defineTools } from '../../sdk/index.ts';
import { useStack, waitFor } from '../stack/index.ts';
import { connect } from './office.ts';
import { scratch, undo } from './proxied.ts';

const stack = useStack();
const agents = { clerk: { owner: 'shop', tools: ['*'] } };

function toolsOver(rows) {
  const put = (id, row) => void (row === null ? rows.delete(id) : rows.set(id, row));
  return defineTools('shop', {
    put: {
      tier: 'T0',
      run: ({ id, row }) => put(id, row),
      observe: ({ id }) => rows.get(id) ?? null,
      undo: ({ args, before }) => put(args.id, before),
    },
    upload: {
      tier: 'T1',
      run() {
        const result = { bytes: new Uint8Array(10_000_000).fill(7), id: 9007199254740993n };
        rows.set(result.id, {});
        return Object.assign(result, { self: result });
      },
      undo: ({ result }) => result.bytes.at(-1) === 7 && rows.delete(result.id),
    },
  });
}

async function setUp(entries) {
  const rows = new Map(entries);
  const tools = toolsOver(rows);
  const fleet = await stack.fleet({ agents, ...tools.config({ agents: ['clerk'] }) });
  const { palinode } = await connect(fleet, 'clerk');
  const call = (name, args) => tools.call(palinode.open({ id: 'r' }), name, args);
  const workOn = (source) => {
    const worker = palinode.work(source);
    onTestFinished(() => worker.stop());
  };
  return { rows, tools, fleet, call, workOn };
}

const ends = (actions) => actions.map(({ state, undo }) => `${state} ${undo?.check}`);

function moveToAnotherMachine() {
  vi.stubEnv('PALINODE_STATE_DIR', scratch());
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe('values', () => {
  it('come back to an undo as they were', async () => {
    const row = () => ({
      due: new Date(5),
      cents: 2n ** 70n,
      scan: Buffer.from([0, 255]),
      tags: new Set(['a']),
      zero: -0,
      note: undefined,
      stock: new Map([[1, { at: new Date(6) }]]),
    });
    const { rows, tools, fleet, call, workOn } = await setUp([[1n, row()]]);
    workOn(tools);
    await call('put', { id: 1n, row: { due: new Date(7), cents: 1n, tags: new Set(), zero: 1, note: 1 } });
    await call('upload', {});
    expect(ends(await undo(fleet))).toEqual(['reversed verified', 'compensated unchecked']);
    expect(rows).toStrictEqual(new Map([[1n, row()]]));
  });

  it('that are undefined come back after execute too, and count as not there', async () => {
    let row = { price: 1, note: undefined, zero: -0 };
    const tools = defineTools('shop', {
      put: {
        tier: 'T0',
        run: () => {
          row = { price: 2, zero: 0, added: 1 };
        },
        observe: () => row,
        undo: ({ before }) => {
          row = { ...before, added: before.added };
        },
      },
    });
    const fleet = await stack.fleet({ agents, ...tools.config({ agents: ['clerk'] }) });
    const { palinode } = await connect(fleet, 'clerk');
    const worker = palinode.work(tools);
    onTestFinished(() => worker.stop());
    await palinode.open({ id: 'r' }).execute('put', {});
    expect(ends(await undo(fleet))).toEqual(['reversed verified']);
    expect(row).toStrictEqual({ price: 1, note: undefined, zero: -0, added: undefined });
  });

  it('that could not are refused by name, before the call runs', async () => {
    class Money {}
    const { rows, call } = await setUp([['a', { price: new Money() }]]);
    await expect(call('put', { id: 'a', row: {} })).rejects.toThrow('before.price is an instance of Money');
    await expect(call('put', { id: 'b', row: new Money() })).rejects.toThrow(
      'args.row is an instance of Money',
    );
    expect(rows).toStrictEqual(new Map([['a', { price: new Money() }]]));
  });

  it("reach a framework's tool as its schema would have made them, and are not converted twice", async () => {
    const event = { at: new Date(1000), cents: 100 };
    const tools = {
      get_event: tool({ inputSchema: z.object({}), execute: () => JSON.parse(JSON.stringify(event)) }),
      set_event: tool({
        inputSchema: z.object({
          at: z.coerce.date(),
          cents: z.number().transform((dollars) => dollars * 100),
        }),
        execute: (given) => void Object.assign(event, given),
      }),
    };
    const undoCall = { tool: 'set_event', args: { at: '${before.at}', cents: '${before.cents}' } };
    const fleet = await stack.fleet({
      agents,
      connectors: { own: { type: 'worker', agents: ['clerk'] } },
      tools: { set_event: { tier: 'T0', connector: 'own', observe: { tool: 'get_event' }, undo: undoCall } },
    });
    const { palinode } = await connect(fleet, 'clerk');
    const { set_event } = supervise(tools, { palinode });
    await palinode.run({ id: 'r' }, () =>
      set_event.execute({ at: new Date(2000), cents: 500 }, { toolCallId: 'a', messages: [] }),
    );
    const worker = work(tools, { palinode });
    onTestFinished(() => worker.stop());
    expect([ends(await undo(fleet)), event]).toEqual([
      ['reversed verified'],
      { at: new Date(1000), cents: 100 },
    ]);
  });
});

it('restores a key in a snapshot that came whole, as one from the first release did', async () => {
  const { rows, tools, fleet, workOn } = await setUp([['a', { key: 'none' }]]);
  const [clerk, before] = [fleet.agent('clerk'), { key: `KEY=${fleet.operatorKey}` }];
  const { capability } = await clerk.intercept({ runId: 'r', tool: 'put', args: { id: 'a' }, before });
  await clerk.receipt({ capability, after: rows.get('a') });
  workOn(tools);
  expect([ends(await undo(fleet)), rows.get('a')]).toEqual([['reversed verified'], before]);
});

describe('a worker that did not make the change', () => {
  it('leaves the undo to the one that did', async () => {
    const { rows, tools, fleet, call, workOn } = await setUp([['a', { n: 0 }]]);
    const twin = new Map([['a', { n: 1 }]]);
    for (const source of [toolsOver(twin), toolsOver(twin), tools]) workOn(source);
    await call('put', { id: 'a', row: { n: 1 } });
    expect(ends(await undo(fleet))).toEqual(['reversed verified']);
    expect([rows.get('a'), twin.get('a')]).toEqual([{ n: 0 }, { n: 1 }]);
  });

  it('serves from a later container where the state is elsewhere, past one that cannot see it', async () => {
    const { rows, fleet, call, workOn } = await setUp([['gone', { n: 0 }]]);
    await call('put', { id: 'gone', row: null });
    await call('put', { id: 'new', row: { n: 1 } });
    moveToAnotherMachine();
    workOn(toolsOver(new Map()));
    workOn(toolsOver(rows));
    expect(ends(await undo(fleet))).toEqual(['reversed verified', 'reversed verified']);
    expect(rows).toEqual(new Map([['gone', { n: 0 }]]));
  });

  it('does not say verified where all that it saw of a deletion was nothing', async () => {
    const { rows, fleet, call, workOn } = await setUp([['a', { n: 0 }]]);
    await call('put', { id: 'a', row: null });
    moveToAnotherMachine();
    workOn(toolsOver(rows));
    expect([ends(await undo(fleet)), rows.get('a')]).toEqual([['compensated unchecked'], { n: 0 }]);
  });

  it('and finds nothing on another machine keeps the undo waiting', async () => {
    const { fleet, call, workOn } = await setUp([]);
    await call('put', { id: 'a', row: { n: 1 } });
    moveToAnotherMachine();
    workOn(toolsOver(new Map()));
    await fleet.post('undo', { runId: 'r' });
    const { state } = await waitFor(async () =>
      (await fleet.run('r')).actions.find(({ undo }) => undo?.note === 'waiting for worker'),
    );
    expect(state).toBe('reversing');
  });

  it('is not believed about one action for having a like copy of what another left', async () => {
    const { fleet, call, workOn } = await setUp([['a', { n: 0 }]]);
    await call('put', { id: 'new', row: { n: 1 } });
    await call('put', { id: 'a', row: { n: 1 } });
    moveToAnotherMachine();
    workOn(toolsOver(new Map([['a', { n: 1 }]])));
    const [made, changed] = (await fleet.run('r')).actions;
    await fleet.post('undo', { actionId: changed.id });
    await waitFor(async () => (await fleet.run('r')).actions[1].state === 'reversed');
    await fleet.post('undo', { actionId: made.id });
    await waitFor(async () => (await fleet.run('r')).actions[0].undo?.note === 'waiting for worker');
    expect((await fleet.run('r')).actions[0].state).toBe('reversing');
  });

  it('and finds the earlier values in a memory of its own fails the undo', async () => {
    const { rows, fleet, call, workOn } = await setUp([['a', { n: 0 }]]);
    await call('put', { id: 'a', row: { n: 1 } });
    workOn(toolsOver(new Map([['a', { n: 0 }]])));
    expect([ends(await undo(fleet)), rows.get('a')]).toEqual([['undo_failed inconclusive'], { n: 1 }]);
  });
});
