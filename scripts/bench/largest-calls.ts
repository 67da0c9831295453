// Calls at the stated limits through every door, and all that can then become of them.
import { randomUUID } from 'node:crypto';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Verification } from '../../functions/src/protocol/entry.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { waitFor } from '../stack/wait.ts';
import { type Business, callOf, executed, permitted, quiet, settled, undone } from './business.ts';
import { insist } from './figures.ts';
import { post, type ServedFunction } from './served-function.ts';

export type Served = (name: string) => ServedFunction;

export const LARGE_TOOLS = 3000;
export const ROOM = 4096;
export const prose = (bytes: number): string => 'Two nights in May, with breakfast. '.repeat(bytes / 35);
export const LARGEST_ARGS = { note: prose(LIMITS.argsBytes - ROOM) };

const LARGEST_CONTEXT = { reads: Array.from({ length: 30 }, () => prose(LIMITS.keptBytes - ROOM)) };
const LARGE_ACTIONS = 60;

const largest = (runId: string, tool?: string) => ({
  ...callOf(runId, LARGEST_ARGS, tool),
  context: LARGEST_CONTEXT,
});

export async function makeLargestCalls(business: Business, at: Served): Promise<void> {
  const { key, fleet } = business;
  await sendReceipts(business, at('intercept'), at('receipt'), LIMITS.requestBytes, 'own');
  for (let round = 0; round < 3; round++) {
    await executed(at('execute'), key, largest('large'));
    await proposed(at('a2a'), key, largest('proposed'));
    await post(at('execute'), key, largest('held', 'mail'));
  }
  await fleet.waitForStates('held', ['executed', 'executed', 'executed']);
  for (let call = 0; call < LARGE_ACTIONS; call++)
    await executed(at('execute'), key, callOf('large', LARGEST_ARGS));
  await audit(business, at('api'), 'large');
  await quiet(business);
  await undone(business, 'large');
  await fleet.post('intel', { party: 'ann@client.example', source: 'bank' });
  await quiet(business);
  await waitFor(async () => (await fetch(at('sweeper').url, { method: 'POST' })).ok);
  await tamper(business);
}

/** Results of so many bytes: a text, and rows. */
export async function sendReceipts(
  { key }: Business,
  intercept: ServedFunction,
  receipt: ServedFunction,
  bytes: number,
  runId: string,
): Promise<void> {
  const rows = Array.from({ length: (bytes - ROOM) / 72 }, (_, id) => ({ id, note: `${prose(35)}${id}` }));
  for (const result of [prose(bytes - ROOM), rows, prose(bytes - ROOM)])
    await settled(receipt, key, await permitted(intercept, key, largest(runId)), result);
}

async function proposed(a2a: ServedFunction, key: string, data: object): Promise<void> {
  const message = { kind: 'message', messageId: randomUUID(), role: 'user', parts: [{ kind: 'data', data }] };
  const rpc = { jsonrpc: '2.0', id: 1, method: 'message/send', params: { message } };
  const { result } = await post<{ result?: { status: { state: string } } }>(a2a, key, rpc);
  insist(result?.status.state, 'completed', 'The state of the task');
}

async function audit({ fleet }: Business, api: ServedFunction, runId: string): Promise<void> {
  await post({ url: `${api.url}/undo` }, fleet.operatorKey, { runId, dryRun: true });
  const headers = { authorization: `Bearer ${fleet.operatorKey}` };
  const verified = await (await fetch(`${api.url}/runs/${runId}/verify`, { headers })).json();
  insist((verified as Verification).intact, true, 'Whether the run verifies');
  const { body } = await fetch(`${api.url}/export?payloads=true`, { headers });
  await pipeline(body ?? [], new Writable({ write: (_chunk, _encoding, next) => next() }));
}

/** An administrator fills an entry to the size of a document, and then deletes it. */
async function tamper({ stack, fleet }: Business): Promise<void> {
  const ledger = stack.db.collection(`fleets/${fleet.name}/runs/own/ledger`);
  for (const { ref } of (await ledger.limit(3).get()).docs) {
    await ref.update({ body: prose(LIMITS.storedBytes - ROOM) });
    await ref.delete();
  }
}
