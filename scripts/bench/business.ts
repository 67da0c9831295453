// The fleet that is measured, and its far end. Every setting that is not given here is the default.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { InterceptReply } from '../../functions/src/protocol/gate.ts';
import type { Caller, Fleet } from '../stack/fleet.ts';
import { Receiver } from '../stack/receiver.ts';
import type { ServedStack } from '../stack/served.ts';
import { waitFor } from '../stack/wait.ts';
import type { Bench } from './bench.ts';
import { insist } from './figures.ts';
import { post } from './served-function.ts';

export const UNDO_MS = 50;

const BOOK = {
  tier: 'T1',
  connector: 'shop',
  party: '${args.customer}',
  amount: { minor: '${args.cents}', currency: 'USD' },
  resource: ['booking', '${action.id}'],
  undo: { tool: 'unbook', args: { booking: '${action.id}' } },
};
const CHARGE = {
  ...BOOK,
  observe: { tool: 'find_charge', args: { actionId: '${action.id}' } },
  effect: { expect: [{ path: '/status', op: 'equals', value: 'paid' }] },
  undo: { tool: 'refund', args: {}, expect: [{ path: '/status', op: 'equals', value: 'refunded' }] },
};
const MAIL = { tier: 'T2', connector: 'shop', undo: 'none', holdSeconds: 1 };

export interface Business {
  stack: ServedStack;
  fleet: Fleet;
  agent: Caller;
  key: string;
  far: Receiver;
}

/** `book` has a party, an amount, a resource and an undo. `charge` is also read back. `mail` is held. */
export async function openBusiness(
  bench: Bench,
  stack: ServedStack,
  { tools = 10, agents = 5, more = {} } = {},
): Promise<Business> {
  const statuses = new Map<string, string>();
  const far = bench.own(
    await Receiver.start({
      book: () => ({ booked: true }),
      mail: () => ({ sent: true }),
      unbook: () => ({ booked: false }),
      charge: (_args, { actionId }) => void statuses.set(actionId, 'paid'),
      find_charge: (_args, { actionId }) =>
        statuses.has(actionId) ? { status: statuses.get(actionId) } : null,
      refund: (_args, { actionId }) => sleep(UNDO_MS).then(() => void statuses.set(actionId, 'refunded')),
    }),
  );
  const many = (count: number, name: string, value: object): object =>
    Object.fromEntries(Array.from({ length: count }, (_, i) => [i === 0 ? name : `${name}${i}`, value]));
  const fleet = await stack.fleet({
    // The rate limit is not what is measured.
    requestsPerSecond: 1_000_000,
    connectors: { shop: { type: 'webhook', url: far.url } },
    agents: many(agents, 'clerk', { owner: 'sales', tools: ['*'] }),
    tools: { ...many(tools - 2, 'book', BOOK), charge: CHARGE, mail: MAIL },
    ...more,
  });
  const agent = fleet.agent('clerk');
  return { stack, fleet, agent, key: await agent.key(), far };
}

export function callOf(runId: string, more: object = {}, tool = 'book') {
  const args = { customer: 'ann@client.example', cents: 5000, note: 'Two nights in May', ...more };
  return { runId, callId: randomUUID(), tool, args };
}

/** Returns the capability. */
export async function permitted(to: { url: string }, key: string, call: object): Promise<string | undefined> {
  const { verdict, capability } = await post<InterceptReply>(to, key, { ...call, attempt: randomUUID() });
  insist(verdict, 'allow', 'The verdict');
  return capability;
}

export async function settled(to: { url: string }, key: string, capability?: string, result: unknown = {}) {
  const { state } = await post<{ state: string }>(to, key, { capability, outcome: 'succeeded', result });
  insist(state, 'executed', 'The state after a receipt');
}

export async function executed(to: { url: string }, key: string, call: object): Promise<void> {
  insist((await post<{ state: string }>(to, key, call)).state, 'executed', 'The state after execute');
}

/** Does `work` many times, enough of them at once to share commits. */
export async function repeat(times: number, work: (i: number) => Promise<unknown>): Promise<void> {
  await pLimit(100).map(
    Array.from({ length: times }, (_, i) => i),
    work,
  );
}

export function fill({ stack, key }: Business, runId: string, times: number, tool = 'book'): Promise<void> {
  return repeat(times, () => executed({ url: `${stack.url}/execute` }, key, callOf(runId, {}, tool)));
}

/** Asks for an undo. Resolves when the API says that it is done. */
export async function undone({ fleet }: Business, runId: string): Promise<string> {
  const { reversalId } = await fleet.post<{ reversalId: string }>('undo', { runId });
  const giveUpAt = Date.now() + 200_000;
  for (;;) {
    const { status, note } = await fleet.get<{ status: string; note: string }>(
      `reversals/${reversalId}?limit=1`,
    );
    if (status === 'done') return reversalId;
    if (!['queued', 'running'].includes(status) || Date.now() > giveUpAt) {
      throw new Error(`The reversal is ${status}. ${note}`);
    }
    await sleep(20);
  }
}

/** Triggers that are still on their way would compete with what is measured next. */
export async function quiet({ stack: { deliveries } }: Business): Promise<void> {
  await waitFor(async () => {
    const { length } = deliveries.seen;
    await deliveries.idle();
    return deliveries.seen.length === length;
  });
}
