// The handlers run in this process, so that every request to Firestore can be counted.
import { Firestore } from '@google-cloud/firestore';
import { afterEach, expect, it, vi } from 'vitest';
import { sweep } from '../../functions/src/sweeper/sweep.ts';
import { CHARGE, openShop, WIRE } from '../shop.ts';
import { listen, uniqueName, useStack } from '../stack/index.ts';

const functions = await import('../../functions/src/index.ts');
const stack = useStack();
afterEach(() => vi.restoreAllMocks());

async function inProcess(caller, name, body) {
  const server = await listen((request, rawBody, response) =>
    functions[name](Object.assign(request, { rawBody }), response),
  );
  const { body: reply } = await caller.at(server).request('POST', name, body);
  await server.close();
  return reply;
}

/** The client sends everything through these two. */
async function roundTrips(work) {
  const spies = ['request', 'requestStream'].map((method) =>
    vi.spyOn(Firestore.prototype, method).mockClear(),
  );
  const reply = await work();
  return { reply, trips: spies.flatMap((spy) => spy.mock.calls.map(([method]) => method)).sort() };
}

async function warmIntercept({ clerk }, tool, args) {
  const intercept = (n) => {
    const context = { task: `Deal with ${JSON.stringify(args(n))}`, reads: ['a note'] };
    return inProcess(clerk, 'intercept', {
      runId: 'r',
      callId: uniqueName('call'),
      attempt: 'a',
      tool,
      args: args(n),
      context,
    });
  };
  await intercept(1);
  await stack.deliveries.idle();
  return roundTrips(() => intercept(2));
}

it('decides a warm T1 call in one read and one commit, authentication included', async () => {
  const { reply, trips } = await warmIntercept(await openShop(stack), 'charge', () => CHARGE);
  expect(reply.verdict).toBe('allow');
  expect(trips).toEqual(['batchGetDocuments', 'commit']);
});

it('still does with a budget, a unique key and 100 rules in force', async () => {
  const rules = Array.from({ length: 100 }, (_, i) => ({
    name: `rule ${i}`,
    when: `args.invoice == ${1000 + i}`,
    verdict: 'deny',
  }));
  const shop = await openShop(stack, {
    policy: { rules },
    tools: { wire: { unique: { key: ['${args.invoice}'] } } },
  });
  const { reply, trips } = await warmIntercept(shop, 'wire', (invoice) => ({ ...WIRE, invoice }));
  expect(reply.verdict).toBe('hold');
  expect(trips).toEqual(['batchGetDocuments', 'commit']);
});

it('takes a receipt in one read and one commit', async () => {
  const shop = await openShop(stack);
  const { capability } = (await warmIntercept(shop, 'book', () => ({ what: 'room' }))).reply;
  await stack.deliveries.idle();
  const { reply, trips } = await roundTrips(() =>
    inProcess(shop.clerk, 'receipt', { capability, outcome: 'succeeded' }),
  );
  expect(reply.state).toBe('executed');
  expect(trips).toEqual(['batchGetDocuments', 'commit']);
});

it('sweeps what has changed since the last sweep, and not the ledger', async () => {
  const { fleet, act } = await openShop(stack);
  await Promise.all(Array.from({ length: 30 }, (_, i) => act('book', { what: 'room' }, { runId: `r${i}` })));
  const sweepNow = () => sweep(fleet.name, Date.now() + 60_000);
  expect((await sweepNow()).runs).toBe(31);
  await expect.poll(async () => (await sweepNow()).runs, { timeout: 30_000, interval: 500 }).toBe(0);

  const { trips } = await roundTrips(sweepNow);
  // Two of its queries are asked once in each of four lanes.
  expect(trips.length).toBeLessThanOrEqual(16);
  await act('book', { what: 'car' }, { runId: 'r7' });
  expect(await sweepNow()).toMatchObject({ runs: 1, due: 0, complete: true });
});
