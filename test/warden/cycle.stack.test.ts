import { createPublicKey, verify } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { sha256 } from '../../functions/src/platform/digest.ts';
import { CHARGE, openShop, price, states, TOOLS, undo, WIRE } from '../shop.ts';
import { Refusal, startReceiver, useStack } from '../stack/index.ts';
import { NEVER_STORED } from '../stack/secrets.ts';

const stack = useStack();
const expectPrice = { expect: [{ path: '/price', op: 'changedTo', value: '${args.fields.price}' }] };

describe('an effect contract', () => {
  it('is read again through its window, and ends in a signed attestation', async () => {
    const { fleet, act, far, products } = await openShop(stack, {
      tools: { set_product: { effect: expectPrice } },
    });
    far.tools.set_product = () =>
      far.fail('get_product', { after: () => Object.assign(products, { p1: { price: 120 } }) });
    const { actionId, check } = await act('set_product', price(120));
    expect([check, far.calls('get_product').length]).toEqual(['verified', 3]);

    const { body, hash, sig } = (await fleet.get(`actions/${actionId}`)).attestation;
    const key = createPublicKey({ key: (await fleet.get('jwks.json')).keys[0], format: 'jwk' });
    expect(sha256(body) === hash && verify(null, Buffer.from(hash), key, Buffer.from(sig, 'base64url'))).toBe(
      true,
    );
    expect(JSON.parse(body)).toMatchObject({ actionId, set: { check: 'verified' } });
  });

  it('takes the word of an independent witness, and holds the resource until a person resolves it', async () => {
    const witness = await startReceiver({ get_product: () => ({ price: 100 }) });
    const { fleet, act, config } = await openShop(stack);
    const observe = { ...TOOLS.set_product.observe, connector: 'witness' };
    await fleet.configure({
      ...config,
      connectors: { ...config.connectors, witness: { type: 'webhook', url: witness.url } },
      tools: { set_product: { ...TOOLS.set_product, observe, effect: { ...expectPrice, windowSeconds: 0 } } },
    });
    expect(await act('set_product', price(120))).toMatchObject({ state: 'executed', check: 'mismatch' });
    const [{ id }] = (await fleet.get('incidents')).incidents;
    expect((await fleet.get(`incidents/${id}`)).content.findings).toMatchObject([
      { predicate: { value: 120 }, found: 100, met: false },
    ]);

    const next = () => fleet.agent('other').execute({ tool: 'set_product', args: price(90) });
    await fleet.post(`incidents/${id}`, { status: 'acknowledged' });
    expect((await next()).code).toBe('resource_held');
    await fleet.post(`incidents/${id}`, { status: 'resolved' });
    expect((await next()).state).toBe('executed');
  });

  it('is inconclusive, with an incident, when the effect cannot be read', async () => {
    const { fleet, act, far } = await openShop(stack);
    far.fail('find_charge', { before: 503, times: 100 });
    expect((await act('charge', CHARGE)).check).toBe('inconclusive');
    expect((await fleet.get('incidents')).incidents).toMatchObject([
      { kind: 'inconclusive', status: 'open' },
    ]);
  });
});

describe('policy', () => {
  const rules = [
    { name: 'small is fine', when: 'args.cents < 100', tools: ['charge'], verdict: 'allow' },
    {
      name: 'large waits',
      when: 'action.amount != null && action.amount.major >= 50',
      verdict: 'hold',
      holdSeconds: 60,
    },
    { name: 'broken', tools: ['book'], when: 'args.nothing > 1', verdict: 'allow' },
  ];

  it('names the rule that decided, and answers the same without recording', async () => {
    const { fleet, act } = await openShop(stack, { policy: { rules } });
    const calls = [
      ['charge', { ...CHARGE, cents: 5 }],
      ['charge', CHARGE],
      ['book', { what: 'room' }],
    ];
    const asked = await Promise.all(
      calls.map(([tool, args]) => fleet.post('simulate', { agent: 'clerk', tool, args })),
    );
    expect(asked.map(({ verdict, rule }) => `${verdict} ${rule}`)).toEqual([
      'allow small is fine',
      'hold large waits',
      'deny broken',
    ]);
    expect((await fleet.get('runs')).runs).toEqual([]);
    for (const [i, [tool, args]] of calls.entries()) expect((await act(tool, args)).rule).toBe(asked[i].rule);
  });

  it('binds the next decision after a new configuration or a pause, on a warm instance', async () => {
    const { fleet, clerk, config } = await openShop(stack);
    const elsewhere = clerk.at(await stack.spawn());
    const book = async () => (await elsewhere.execute({ tool: 'book', args: { what: 'room' } })).code;
    expect(await book()).toBe('executed');
    await fleet.post('pause', { agent: 'clerk' });
    await fleet.configure({ ...config, policy: { rules } });
    expect(await book()).toBe('agent_paused');
    await fleet.post('resume', { agent: 'clerk' });
    expect(await book()).toBe('rule_failed');
    await fleet.post('pause');
    expect(await book()).toBe('fleet_paused');
  });
});

describe('a manifest', () => {
  it('holds arguments to its schema, without quoting them', async () => {
    const schema = { type: 'object', properties: { what: { enum: ['room'] } }, required: ['what'] };
    const { act } = await openShop(stack, { tools: { book: { schema } } });
    const refused = await act('book', { what: 'yacht' });
    expect(refused).toMatchObject({
      code: 'invalid_arguments',
      reason: expect.stringContaining('args.what'),
    });
    expect(refused.reason).not.toContain('yacht');
    expect((await act('book', { what: 'room' })).state).toBe('executed');
  });

  it('cannot be made to stall the instance, by its schema or by a rule', async () => {
    const schema = { properties: { what: { pattern: '^(\\w+\\s?)*$' }, guests: { uniqueItems: true } } };
    const when = 'has(args.seats) && args.seats.exists(a, args.seats.filter(b, a == b).size() > 1)';
    const { fleet, act, config } = await openShop(stack, { tools: { book: { schema } } });
    await fleet.configure({ ...config, policy: { rules: [{ name: 'seats', when, verdict: 'deny' }] } });
    const numbers = Array.from({ length: 20_000 }, (_, i) => i);
    expect((await act('book', { what: `${'a'.repeat(64)}!` })).code).toBe('invalid_arguments');
    expect(await act('book', { what: 'room', seats: numbers })).toMatchObject({
      code: 'rule_failed',
      reason: expect.stringContaining('more than the limit of 20 million steps'),
    });
    expect((await act('book', { what: 'room', guests: numbers.map((i) => ({ i })) })).state).toBe('executed');
  });

  it('leaves alone what is past its undo window or no longer meets its precondition', async () => {
    const tools = {
      book: { undo: { ...TOOLS.book.undo, withinDays: 1e-9 } },
      set_product: {
        undo: { ...TOOLS.set_product.undo, require: [{ path: '/name', op: 'equals', value: 'Lamp' }] },
      },
    };
    const { fleet, act, products } = await openShop(stack, { tools });
    await act('book', { what: 'room' });
    await act('set_product', price(120));
    products.p1.name = 'Shipped';
    expect(states(await undo(fleet))).toEqual(['conflict', 'unrecoverable']);
    expect((await fleet.get('notices?kind=disclosure')).notices).toHaveLength(2);
  });
});

describe('a redacted argument', () => {
  const card = `4242-${NEVER_STORED}`;
  const tools = { charge: { redact: ['card'] }, email: { redact: ['card'] } };

  // The search of every document and log line runs at the end of this file, as of every other.
  it('reaches the tool, and no record, though it is echoed in a result, a read, an error and the task', async () => {
    const { fleet, clerk, act, far, charges } = await openShop(stack, { tools });
    const args = { ...CHARGE, payment: { card }, memo: `card ${card}` };
    const context = { task: `Charge ${card}.`, reads: [{ tool: 'wallet', result: { number: card } }] };
    far.tools.charge = (_args, { actionId }) =>
      charges.set(actionId, { chargeId: 'ch_1', status: 'paid', last: card }).get(actionId);
    await act('charge', args, { context });
    expect(far.effects('charge')[0].args).toEqual(args);

    far.fail('charge', { after: 'drop' });
    await act('charge', args, { runId: 'lost' });
    await fleet.waitForStates('lost', ['executed']);
    far.tools.charge = () => Promise.reject(new Refusal(402, `${card} was declined`));
    expect((await act('charge', args)).error).toContain('[redacted] was declined');

    const { capability } = await clerk.intercept({ runId: 'own', tool: 'charge', args });
    await clerk.receipt({ capability, outcome: 'failed', error: `${card} was declined` });
    const errors = [
      await clerk.request('POST', 'execute', `{"args":{"card":"${card}"`),
      await clerk.request('POST', 'execute', { tool: 'charge', args }),
    ];
    expect(states(await undo(fleet))).toEqual(['failed', 'compensated']);
    const shown = [
      Buffer.from(capability.split('.')[1], 'base64url'),
      JSON.stringify(errors),
      (await fleet.request('GET', 'api/export')).body,
    ];
    expect(shown.join()).not.toContain(NEVER_STORED);
  });

  it('leaves its hold only when the agent brings it again', async () => {
    const { fleet, act, far } = await openShop(stack, { tools });
    const args = { to: 'ann@client.example', card };
    await act('email', args, { callId: 'e' });
    await fleet.post('sweep');
    expect(far.arrivals).toEqual([]);
    expect((await act('email', args, { callId: 'e' })).state).toBe('executed');
    expect(far.effects('email')[0].args).toEqual(args);
  });
});

describe('shadow mode', () => {
  it('allows and records everything, says what it would have decided, and reverses nothing', async () => {
    const { fleet, clerk, far } = await openShop(stack, { agent: { mode: 'shadow' } });
    const calls = [
      ['unheard_of', {}, 'no_manifest'],
      ['wire', { ...WIRE, amount: 1e6 }, 'budget_exceeded'],
      ['book', { what: WIRE.account }, 'allowed'],
    ];
    for (const [tool, args, wouldBe] of calls) {
      const { verdict, capability, code } = await clerk.intercept({ runId: 'r', tool, args });
      expect([verdict, code]).toEqual(['allow', wouldBe]);
      await clerk.receipt({ capability });
    }
    await fleet.post('intel', { party: WIRE.account, source: 'bank' });
    await fleet.post('sweep');

    expect((await fleet.get('runs/r/sentinel')).alarm).toBe(true);
    expect(await fleet.run('r')).toMatchObject({
      status: 'active',
      actions: Array(3).fill({ state: 'executed', shadow: true }),
    });
    expect((await fleet.get('registry')).agents[0]).toMatchObject({ mode: 'shadow', spent: {} });
    expect(far.arrivals).toEqual([]);
  });

  it("lends no ungranted tool of Palinode's own connectors", async () => {
    const { act, far } = await openShop(stack, { agent: { mode: 'shadow', tools: [] } });
    expect((await act('wire', WIRE)).state).toBe('denied');
    expect(far.arrivals).toEqual([]);
  });
});
