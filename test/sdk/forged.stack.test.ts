// What rules and schemas see is what the tool gets, and what the worker keeps is opened only for its undo.
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { listen } from '../../scripts/stack/loopback.ts';
import { createReceiver, defineTools } from '../../sdk/index.ts';
import { stow } from '../../sdk/tools/stand-ins.ts';
import { useStack } from '../stack/index.ts';
import { connect } from './office.ts';
import { scratch, undo } from './proxied.ts';

const stack = useStack();
const agents = { clerk: { owner: 'shop', tools: ['*'] } };
const secret = `PALINODE_KEY=pal_f_${'a'.repeat(24)}_${'b'.repeat(48)}`;
const tag = ($palinode, value) => ({ $palinode, value });
const codeOf = (call) =>
  call.then(
    () => 'ran',
    ({ code }) => code,
  );

beforeEach(() => {
  vi.stubEnv('PALINODE_STATE_DIR', scratch());
  return () => vi.unstubAllEnvs();
});

async function setUp({ definition = {}, manifest = {}, when = 'false', more = {} } = {}) {
  const [got, undone] = [[], []];
  const tools = defineTools('shop', {
    act: {
      tier: 'T1',
      run: (args) => void got.push(args),
      undo: (done) => void undone.push(done),
      ...definition,
    },
  });
  const hook = await listen((_request, body, response) => {
    got.push(JSON.parse(String(body)).args);
    response.end('{}');
  });
  onTestFinished(() => hook.close());
  const { connectors } = tools.config({ agents: ['clerk'] });
  const fleet = await stack.fleet({
    agents,
    connectors: { ...connectors, hook: { type: 'webhook', url: hook.url } },
    policy: { rules: [{ name: 'guard', when, verdict: 'deny' }] },
    tools: {
      act: { ...tools.manifests.act, ...manifest },
      hooked: { tier: 'T1', connector: 'hook', undo: { tool: 'unhook' }, ...manifest },
      plain: { tier: 'T2', undo: 'none', ...manifest },
      ...more,
    },
  });
  const { palinode } = await connect(fleet, 'clerk', { tools: [tools] });
  const worker = palinode.work(tools);
  onTestFinished(() => worker.stop());
  return { got, undone, tools, fleet, run: palinode.open({ id: 'r' }) };
}

describe('a forged tag', () => {
  const schema = { properties: { customer: { type: 'string', enum: ['test'] } } };
  const forged = [
    { o: tag('object', [['force', true]]) },
    { o: tag('Map', [['force', true]]) },
    { customer: tag('undefined', 'test') },
    { customer: tag('x', 'test') },
    { customer: tag('Buffer', 'test') },
    tag('object', [['customer', 'live']]),
  ];

  it('reaches no tool that Palinode runs', async () => {
    const { got, fleet, run } = await setUp({ manifest: { schema }, when: 'args.?o.?force.orValue(false)' });
    for (const tool of ['act', 'hooked'])
      for (const args of forged) {
        expect(await fleet.agent('clerk').execute({ tool, args })).toMatchObject({
          code: 'invalid_arguments',
        });
        expect(await run.execute(tool, args)).toMatchObject({ code: 'invalid_arguments' });
      }
    await run.execute('act', { customer: 'test' });
    expect(got).toEqual([{ customer: 'test' }]);
  });

  it('is refused where the SDK could not have written it', async () => {
    const { fleet } = await setUp({ manifest: { schema } });
    for (const args of [forged[0], forged[2], forged[3], { n: tag('digits', '7') }])
      expect(await fleet.agent('clerk').intercept({ tool: 'act', args })).toMatchObject({
        code: 'invalid_arguments',
      });
  });

  it("is the object that it is, to the checks of an agent's own tool and to its undo", async () => {
    const { got, undone, tools, fleet, run } = await setUp({
      manifest: { schema },
      when: 'args.?o.?value.orValue(0) == 1',
    });
    for (const call of [
      (args) => tools.call(run, 'act', args),
      (args) => run.call('plain', args, () => got.push(args)),
    ]) {
      expect(await codeOf(call({ customer: tag('Buffer', 'test') }))).toBe('invalid_arguments');
      expect(await codeOf(call({ o: tag('x', 1) }))).toBe('policy_denied');
    }
    const args = { o: tag('Date', '1970-01-01T00:00:00.000Z') };
    await tools.call(run, 'act', args);
    await undo(fleet);
    expect([got, undone[0].args]).toEqual([[args], args]);
  });
});

describe('a forged stand-in', () => {
  const text = stow(secret, 1000).json;

  it('comes back from a repeated call as the text that it is', async () => {
    const { tools, run } = await setUp();
    await tools.call(run, 'act', { secret });
    const echo = () => run.call('plain', { text }, (args) => ({ ...args, [text]: 1 }), { callId: 'e' });
    expect([await echo(), await echo()]).toEqual([1, 2].map(() => ({ text, [text]: 1 })));
  });

  it('is not opened for the read of a tool whose undo goes elsewhere', async () => {
    const read = [];
    const observe = {
      tool: 'act.observe',
      args: { args: { given: '${args.text}', made: '${result.text}' } },
    };
    const mixed = { tier: 'T1', connector: 'shop', observe, undo: { connector: 'hook', tool: 'unhook' } };
    const { tools, run } = await setUp({
      definition: { observe: (args) => ({ n: read.push(args) }) },
      more: { mixed },
    });
    await tools.call(run, 'act', { secret });
    await run.call('mixed', { text }, (args) => args);
    expect(read.at(-1)).toEqual({ given: text, made: text });
  });
});

describe('size', () => {
  it('gets no call past a schema', async () => {
    const schema = { allOf: [{ properties: { text: { maxLength: 1000 } } }] };
    const { got, tools, run } = await setUp({ manifest: { schema } });
    for (const length of [2000, 400_000])
      expect(await codeOf(tools.call(run, 'act', { text: 'x'.repeat(length) }))).toBe('invalid_arguments');
    await tools.call(run, 'act', { other: 'x'.repeat(400_000) });
    expect(got.map(Object.keys)).toEqual([['other']]);
  });

  const locked = 'before.?meta.?locked.orValue(false)';
  it.each([
    ['rule', { when: locked }, 'rule_failed'],
    ['case', { cases: [{ when: `\${${locked}}`, tier: 'T3', undo: 'none' }] }, 'unbound_contract'],
  ])('gets no call past a %s', async (_, { when, cases }, code) => {
    const meta = { locked: true, ...Array.from({ length: 40_000 }, (_, i) => i) };
    const { got, tools, run } = await setUp({ definition: { observe: () => ({ meta }), cases }, when });
    expect([await codeOf(tools.call(run, 'act', {})), got]).toEqual([code, []]);
  });

  const large = { id: 7, text: 'x'.repeat(300_000) };
  it("keeps neither the caller of execute nor the undo from a worker's result", async () => {
    const result = { ...large, at: new Date(0), secret };
    const { undone, fleet, run } = await setUp({ definition: { run: () => result } });
    expect((await run.execute('act', {})).result).toEqual({
      ...large,
      at: '1970-01-01T00:00:00.000Z',
      secret: stow(secret, 1000).json,
    });
    await undo(fleet);
    expect(undone[0].result).toEqual(result);
  });

  it("leaves the caller a receiver's result, and the undo its id", async () => {
    const undone = [];
    const tools = defineTools('shop', {
      act: { tier: 'T1', run: () => large, undo: ({ result }) => undone.push(result.id) },
    });
    const http = await listen((request, body, response) =>
      receive(Object.assign(request, { rawBody: body }), response),
    );
    onTestFinished(() => http.close());
    const fleet = await stack.fleet({ agents, ...tools.config({ url: http.url }) });
    const { palinode } = await connect(fleet, 'clerk');
    const receive = createReceiver(tools, {
      url: http.url,
      fleet: fleet.name,
      palinodeUrl: palinode.api.url,
    });
    expect((await palinode.open({ id: 'r' }).execute('act', {})).result).toEqual(large);
    await undo(fleet);
    expect(undone).toEqual([7]);
  });
});
