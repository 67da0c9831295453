import { describe, expect, it, vi } from 'vitest';
import { Backlog } from '../../sdk/client/backlog.ts';
import { ApiError, createApi } from '../../sdk/index.ts';
import { useStack, waitFor } from '../stack/index.ts';
import { DRIVERS } from './frameworks.ts';
import { call, connect, contextOf, countingTools, DOWN, HUNG, ledgerOf, OFFICE } from './office.ts';

const stack = useStack();
const ok = () => vi.fn(() => ({ ok: true }));

async function setUp(options = {}, agent = 'trial') {
  const fleet = await stack.fleet(OFFICE);
  const client = await connect(fleet, agent, options);
  await client.palinode.refresh();
  return { fleet, run: client.palinode.open({ id: 'r' }), ...client };
}

describe('a pause', () => {
  it.each([
    [{}, 'fleet_paused'],
    [{ agent: 'trial' }, 'agent_paused'],
  ])('of %j stops the next call, and stands while Palinode is down', async (whom, code) => {
    const { fleet, run, line } = await setUp({ retries: 0 });
    const tool = ok();
    await fleet.post('pause', whom);
    await expect(run.call('wire', { cents: 29_000 }, tool)).rejects.toMatchObject({ status: 'denied', code });
    line.tamper = DOWN;
    await expect(run.call('wire', {}, tool)).rejects.toMatchObject({ code: 'unreachable' });
    expect(tool).not.toHaveBeenCalled();
    line.tamper = undefined;
    await fleet.post('resume', whom);
    await run.call('wire', {}, tool);
    await fleet.waitForStates('r', ['denied', 'executed']);
  });

  it('stops the first call after an outage, while its records are still unsent', async () => {
    const { fleet, run, line, palinode } = await setUp();
    line.tamper = DOWN;
    for (let n = 0; n < 15; n++) await run.call('note', { n }, ok());
    await fleet.post('pause', {});
    line.tamper = undefined;
    await expect(run.call('wire', {}, ok())).rejects.toMatchObject({ code: 'fleet_paused' });
    await palinode.flush();
    expect((await fleet.run('r')).actions.filter(({ state }) => state === 'executed')).toHaveLength(15);
  });

  it('stops a call that is too large for Palinode to take', async () => {
    const { fleet, run } = await setUp();
    const [args, tool] = [{ text: 'x'.repeat(300_000) }, ok()];
    await run.call('note', args, tool);
    await fleet.post('pause', {});
    await expect(run.call('note', args, tool)).rejects.toMatchObject({ status: 'denied' });
    expect(tool).toHaveBeenCalledOnce();
  });

  it.each(Object.keys(DRIVERS))('stops an agent of %s', async (name) => {
    const { fleet, palinode } = await setUp({ shadow: true });
    const { tools, effects } = countingTools();
    await fleet.post('pause', {});
    const told = await DRIVERS[name](tools, [[call('a', 'wire')]], { palinode });
    expect([JSON.parse(told.a).code, effects]).toEqual(['fleet_paused', []]);
  });
});

describe('shadow mode', () => {
  it('waits for no request before a read, and for one before a write', async () => {
    const { run, line } = await setUp();
    line.tamper = (path) => (path === 'intercept' ? undefined : DOWN());
    const asked = () => line.paths.filter((path) => path === 'intercept').length;
    expect([await run.call('lookup', {}, asked), await run.call('wire', {}, asked)]).toEqual([0, 1]);
  });

  it('asks once when Palinode hangs, and later records even unknown tools in the order they ran', async () => {
    const { fleet, palinode, line } = await setUp({ timeoutMs: 3000 });
    line.tamper = HUNG;
    await palinode.run({ id: 'r' }, async (run) => {
      await run.call('unheard_of', {}, () => 1, { callId: 'a' });
      await run.call('lookup', {}, () => 'between');
      await run.call('wire', {}, () => 2, { callId: 'b' });
      await run.call('lookup', {}, () => 'last');
    });
    const sent = () =>
      line.bodies.filter((_, at) => line.paths[at] === 'intercept').map((body) => JSON.parse(body));
    expect(sent().filter(({ ran }) => !ran)).toHaveLength(1);
    line.tamper = undefined;
    await waitFor(async () => (await contextOf(fleet, 'r')).reads.length === 2);
    expect(Object.entries(await ledgerOf(fleet, 'r'))).toEqual([
      ['a', { state: 'executed', result: 1 }],
      ['b', { state: 'executed', result: 2 }],
    ]);
    expect(sent().at(-1)).toMatchObject({ callId: 'b', context: { reads: [{ result: 'between' }] } });
  });

  it('records every call of a burst of 1,500', { timeout: 300_000 }, async () => {
    const { fleet, run, palinode } = await setUp();
    await Promise.all(Array.from({ length: 1500 }, (_, n) => run.call('note', { n }, ok())));
    await palinode.flush();
    const states = [];
    const operator = createApi({ url: fleet.url, key: fleet.operatorKey });
    for await (const { actions } of operator.pages('getRun', { id: 'r' }))
      states.push(...actions.map(({ state }) => state));
    expect(states).toEqual(Array(1500).fill('executed'));
  });

  it.each([
    ['answers', undefined],
    ['is down', DOWN],
  ])('runs and records a call whose id has been used, when Palinode %s', async (_, tamper) => {
    const { fleet, run, line, palinode } = await setUp();
    line.tamper = tamper;
    for (const n of [1, 1, 2]) {
      expect(await run.call('note', { n }, ok(), { callId: 'a' })).toEqual({ ok: true });
      await palinode.flush();
    }
    line.tamper = undefined;
    await palinode.flush();
    await fleet.waitForStates('r', Array(3).fill('executed'));
  });

  it('keeps no more than its limit of bytes, and says what it drops', async () => {
    const errors = [];
    const backlog = new Backlog((error) => errors.push(error.message));
    const sent = [];
    for (const n of [1, 2, 3]) backlog.add(30 * 1024 * 1024, async () => sent.push(n));
    await backlog.flush();
    expect([sent, errors]).toEqual([[1, 2], [expect.stringContaining('could not record a call')]]);
  });

  it('gives up a record that Palinode keeps failing on, and none through an outage', async () => {
    const sentAfter = async (status) => {
      const [backlog, sent] = [new Backlog(() => undefined), vi.fn()];
      backlog.add(1, () => Promise.reject(new ApiError('internal', status, 'No.')));
      backlog.add(1, async () => sent());
      for (let n = 0; n < 200; n++) await backlog.flush();
      return [sent.mock.calls.length, backlog.size];
    };
    expect([await sentAfter(500), await sentAfter(503)]).toEqual([
      [1, 0],
      [0, 2],
    ]);
  });

  it('never throws with Palinode down from the start, and says so aside', async () => {
    const { palinode, line } = await connect(
      await stack.fleet(OFFICE),
      'trial',
      { shadow: true, retries: 0 },
      DOWN,
    );
    const loop = {};
    loop.self = loop;
    const results = await palinode.run({}, async (run) => [
      await run.call('wire', {}, () => 1),
      await run.call('lookup', loop, () => 2),
    ]);
    await palinode.flush();
    expect(results).toEqual([1, 2]);
    expect(line.errors[0].message).toContain('could not record');
  });

  it('warns a client that was told so of an agent that has left it', async () => {
    const { palinode, line } = await connect(await stack.fleet(OFFICE), 'clerk', { shadow: true });
    await palinode.refresh();
    expect(line.errors.map(({ message }) => message)).toEqual([
      expect.stringContaining('Unset PALINODE_MODE'),
    ]);
  });

  it('ends with the first call after the operator says so, whatever the client was told', async () => {
    const { fleet, run } = await setUp({ shadow: true });
    const tool = ok();
    await fleet.post('agents/trial/mode', { mode: 'active' });
    await expect(run.call('wire', {}, tool)).rejects.toMatchObject({ code: 'not_granted' });
    expect(tool).not.toHaveBeenCalled();
  });

  it("obeys an approval from an active agent's first call", async () => {
    const { palinode } = await connect(await stack.fleet(OFFICE), 'clerk', { shadow: true, approvalMs: 0 });
    await expect(palinode.open().call('wire', {}, ok())).rejects.toMatchObject({ status: 'pending' });
  });

  it('records as having run a call whose denial was lost, with an incident', async () => {
    const { fleet, run, line, palinode } = await setUp();
    await fleet.post('agents/trial/mode', { mode: 'active' });
    line.tamper = (_path, send) => send().then(DOWN);
    await run.call('wire', {}, ok());
    line.tamper = undefined;
    await palinode.flush();
    await fleet.waitForStates('r', ['executed']);
    expect((await fleet.get('incidents')).incidents).toHaveLength(1);
  });
});
