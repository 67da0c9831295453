import { describe, expect, it, onTestFinished } from 'vitest';
import { NoEffect } from '../../sdk/index.ts';
import { startReceiver, useStack, waitFor } from '../stack/index.ts';
import { DRIVERS, PROMPT, WORKERS } from './frameworks.ts';
import {
  approveNext,
  call,
  connect,
  contextOf,
  countingTools,
  DOWN,
  ledgerOf,
  OFFICE,
  openOffice,
  runsOf,
} from './office.ts';

const stack = useStack();

describe.each(Object.entries(DRIVERS))('%s', (name, drive) => {
  async function setUp(options = {}, more = {}) {
    const office = await openOffice(stack, options, more);
    const { palinode, fleet } = office;
    const { effects, tools } = countingTools();
    const play = (turns, extra = {}) =>
      palinode.run({ id: 'r', task: PROMPT }, () => drive(tools, turns, { palinode, ...extra }));
    return { ...office, effects, tools, play, ledger: () => ledgerOf(fleet, 'r') };
  }

  it('runs an allowed call, and records it with what was read before it', async () => {
    const { play, effects, ledger, fleet } = await setUp();
    const told = await play([[call('a', 'lookup')], [call('b', 'note')]]);
    expect(effects).toEqual(['lookup a', 'note b']);
    expect(JSON.parse(told.b)).toEqual({ did: 'note b' });
    expect(await ledger()).toEqual({ b: { state: 'executed', result: { did: 'note b' } } });
    expect(await contextOf(fleet, 'r')).toEqual({
      tasks: [PROMPT],
      reads: [{ tool: 'lookup', args: { text: 'a' }, result: { did: 'lookup a' } }],
    });
  });

  it('gives a denial to the model as a result, and the model carries on', async () => {
    const { play, effects } = await setUp();
    const told = await play([[call('a', 'email', 'rival')], [call('b', 'note')]]);
    expect(JSON.parse(told.a)).toMatchObject({
      palinode: 'denied',
      reason: expect.stringContaining('no rivals'),
    });
    expect(effects).toEqual(['note b']);
  });

  it('waits out a hold, and runs the call only after it', async () => {
    const { play, tools, fleet, line } = await setUp();
    tools.slow = async () => {
      const [{ state, startedAt, releaseAt }] = (await fleet.run('r')).actions;
      return { state, early: startedAt < releaseAt };
    };
    expect(JSON.parse((await play([[call('a', 'slow')]])).a)).toEqual({ state: 'running', early: false });
    expect(line.paths.filter((path) => path === 'intercept').length).toBeGreaterThan(1);
  });

  it('runs a call that is approved while it waits', async () => {
    const { play, effects, fleet } = await setUp();
    const playing = play([[call('a', 'wire')]]);
    await fleet.waitForStates('r', ['awaiting_approval']);
    expect(effects).toEqual([]);
    await approveNext(fleet);
    expect(JSON.parse((await playing).a)).toEqual({ did: 'wire a' });
    expect(effects).toEqual(['wire a']);
  });

  it('runs a pending call once when, after approval, the model asks again under a new id', async () => {
    const { play, effects, fleet, ledger } = await setUp({ approvalMs: 0 });
    expect(JSON.parse((await play([[call('a', 'wire', 'rent')]])).a)).toMatchObject({ palinode: 'pending' });
    await approveNext(fleet);
    await play([[call('b', 'wire', 'rent')]]);
    await play([[call('b', 'wire', 'rent')]]);
    expect(effects).toEqual(['wire rent']);
    expect(await ledger()).toEqual({ a: { state: 'executed', result: { did: 'wire rent' } } });
  });

  it('runs an approved call when each call is given a new id', async () => {
    const { play, effects, fleet } = await setUp({ approvalMs: 0 });
    const callOptions = () => ({ callId: crypto.randomUUID() });
    await play([[call('a', 'wire', 'rent')]], { callOptions });
    await approveNext(fleet);
    await play([[call('a', 'wire', 'rent')]], { callOptions });
    expect(effects).toEqual(['wire rent']);
    await fleet.waitForStates('r', ['executed']);
  });

  it('gives no stored result to another process whose model uses an id again for another call', async () => {
    const { play, effects, fleet, tools } = await setUp();
    await play([[call('a', 'note', 'one')]]);
    for (const _ of ['new', 'replayed']) {
      const { palinode } = await connect(fleet, 'clerk');
      await palinode.run({ id: 'r' }, () => drive(tools, [[call('a', 'note', 'two')]], { palinode }));
    }
    expect(effects).toEqual(['note one', 'note two']);
  });

  it('records a tool that throws, tells the model, and never calls it a success', async () => {
    const { play, tools, ledger, effects } = await setUp();
    tools.email = () => {
      throw new NoEffect('The mailbox is full.');
    };
    const told = await play([[call('a', 'email')], [call('b', 'note')]]);
    // This framework swallows the error, so nothing shows whether the tool had its effect.
    const swallowed = name === 'OpenAI Agents';
    expect(told.a).toContain(swallowed ? 'An error occurred' : 'The mailbox is full.');
    expect((await ledger()).a.state).toBe(swallowed ? 'unknown' : 'failed');
    expect(effects).toEqual(['note b']);
  });

  it('keeps each result with its own call when parallel calls end out of order', async () => {
    const { play, tools, fleet, ledger } = await setUp();
    const ended = [];
    // ADK runs a turn's calls one by one, so there the two come from two agents of one run.
    const apart = name === 'Google ADK';
    tools.note = async ({ text }) => {
      if (text === 'a') await waitFor(async () => (await ledgerOf(fleet, 'r')).b?.state === 'executed');
      else await waitFor(async () => (await fleet.run('r')).actions.length === 2);
      ended.push(text);
      return { of: text };
    };
    const [a, b] = [call('a', 'note'), call('b', 'note')];
    const told = Object.assign(
      {},
      ...(await Promise.all(apart ? [play([[a]]), play([[b]])] : [play([[a, b]])])),
    );
    expect(ended).toEqual(['b', 'a']);
    expect([JSON.parse(told.a), JSON.parse(told.b)]).toEqual([{ of: 'a' }, { of: 'b' }]);
    expect(await ledger()).toEqual({
      a: { state: 'executed', result: { of: 'a' } },
      b: { state: 'executed', result: { of: 'b' } },
    });
  });

  it('sends one email when another process replays the turn after its wire was approved', async () => {
    const { play, effects, fleet, tools } = await setUp({ approvalMs: 0 });
    const turn = [call('a', 'email'), call('b', 'wire')];
    await play([turn]);
    await approveNext(fleet);
    const { palinode } = await connect(fleet, 'clerk');
    const told = await palinode.run({ id: 'r' }, () =>
      drive(tools, [turn, [call('c', 'email', 'a')]], { palinode }),
    );
    expect(JSON.parse(told.a)).toEqual({ did: 'email a' });
    expect(effects).toEqual(['email a', 'wire b', 'email a']);
  });

  it('refuses writes and goes on reading while Palinode is unreachable', async () => {
    const { play, effects, line } = await setUp({ retries: 0 });
    line.tamper = DOWN;
    const told = await play([[call('a', 'lookup'), call('b', 'note')]]);
    expect(JSON.parse(told.b)).toMatchObject({ palinode: 'denied', code: 'unreachable' });
    expect(effects).toEqual(['lookup a']);
  });

  it("changes no other action's result when a denied call passes the framework's after-hook", async () => {
    const { play, ledger, line } = await setUp();
    await play([[call('a', 'email'), call('b', 'email', 'rival'), call('c', 'note')]]);
    expect(await ledger()).toEqual({
      a: { state: 'executed', result: { did: 'email a' } },
      b: { state: 'denied' },
      c: { state: 'executed', result: { did: 'note c' } },
    });
    expect(line.paths.filter((path) => path === 'receipt')).toHaveLength(2);
  });

  it('gives each conversation a run of its own when none is named', async () => {
    const { palinode, tools, fleet } = await setUp();
    const turns = [[call('a', 'note'), call('b', 'note')], [call('c', 'note')]];
    await Promise.all([1, 2].map(() => drive(tools, turns, { palinode })));
    const runs = await Promise.all((await runsOf(fleet)).map(({ id }) => fleet.run(id)));
    expect(runs.map(({ actions }) => actions.map(({ callId }) => callId).sort())).toEqual([
      ['a', 'b', 'c'],
      ['a', 'b', 'c'],
    ]);
  });

  it("reads the state with the agent's own tools, and undoes with them", async () => {
    const post = {
      tier: 'T0',
      connector: 'desk',
      observe: { tool: 'lookup', args: { text: 'board' } },
      undo: { tool: 'post', args: { text: '${before.text}' } },
    };
    const { play, tools, fleet, palinode, line } = await setUp(
      {},
      { connectors: { desk: { type: 'worker', agents: ['clerk'] } }, tools: { ...OFFICE.tools, post } },
    );
    const posted = ['old'];
    tools.lookup = () => ({ text: posted.at(-1) });
    tools.post = ({ text }) => ({ count: posted.push(text) });
    await play([[call('a', 'post', 'new')]]);
    const worker = WORKERS[name](tools, { palinode });
    onTestFinished(() => worker.stop());
    await fleet.post('undo', { runId: 'r' });
    const { actions } = await fleet.waitForStates('r', ['reversed']);
    expect([posted, actions[0].undo.check, line.errors]).toEqual([['old', 'new', 'old'], 'verified', []]);
    expect([(await contextOf(fleet, 'r')).reads, (await runsOf(fleet)).length]).toEqual([[], 1]);
  });

  it.each([
    ['rude', 'failed', 'failed'],
    ['new', 'executed', 'reversed'],
  ])(
    'settles the bare error of a %s post as %s by reading, and asks nobody',
    async (text, settled, undone) => {
      const post = {
        tier: 'T0',
        connector: 'desk',
        observe: { tool: 'lookup', args: { text: 'board' } },
        undo: { tool: 'post', args: { text: '${before.text}' } },
        effect: { windowSeconds: 0 },
      };
      const { play, tools, fleet, palinode } = await setUp(
        {},
        { connectors: { desk: { type: 'worker', agents: ['clerk'] } }, tools: { ...OFFICE.tools, post } },
      );
      let board = 'old';
      tools.lookup = () => ({ text: board });
      tools.post = ({ text }) => {
        if (text === 'rude') throw new Error('Mind your language.');
        board = text;
        if (text === 'new') throw new Error('terminated');
      };
      const worker = WORKERS[name](tools, { palinode });
      onTestFinished(() => worker.stop());
      await play([[call('a', 'post', text)]]);
      await fleet.waitForStates('r', [settled]);
      await fleet.post('undo', { runId: 'r' });
      await fleet.waitForStates('r', [undone]);
      expect([board, (await fleet.get('incidents')).incidents]).toEqual(['old', []]);
    },
  );

  it("has Palinode run the tools named in execute, in place of the agent's code", async () => {
    const crm = await startReceiver({ post: () => ({ id: 'p1' }) });
    const { play, effects } = await setUp(
      {},
      {
        connectors: { crm: { type: 'webhook', url: crm.url } },
        tools: { ...OFFICE.tools, post: { tier: 'T1', connector: 'crm', undo: { tool: 'unpost' } } },
      },
    );
    expect(JSON.parse((await play([[call('a', 'post')]], { execute: ['post'] })).a)).toEqual({ id: 'p1' });
    expect([effects.length, crm.effects('post').length]).toEqual([0, 1]);
  });

  it('never advises repeating a call that Palinode may have executed', async () => {
    const { play, line } = await setUp({ retries: 0 });
    line.tamper = DOWN;
    expect(JSON.parse((await play([[call('a', 'post')]], { execute: ['post'] })).a)).toMatchObject({
      palinode: 'pending',
      advice: expect.stringContaining('Do not repeat'),
    });
  });
});
