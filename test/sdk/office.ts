// A small fleet whose agent runs its own tools, and a line to Palinode that a test can watch and cut.
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import type { ServedStack } from '../../scripts/stack/served.ts';
import { Palinode, type PalinodeOptions } from '../../sdk/index.ts';
import { type Fleet, waitFor } from '../stack/index.ts';

const seen = { tier: 'T2', undo: 'none' };

export const OFFICE = {
  agents: {
    clerk: { owner: 'office', tools: ['lookup', 'note', 'email', 'slow', 'wire', 'fetch_page', 'post'] },
    second: { owner: 'office', tools: ['note'] },
    trial: { owner: 'office', tools: ['lookup', 'note'], mode: 'shadow' },
  },
  policy: {
    rules: [
      { name: 'wires', tools: ['wire'], verdict: 'approval' },
      { name: 'no rivals', tools: ['email'], when: 'args.text == "rival"', verdict: 'deny' },
    ],
  },
  tools: {
    lookup: { tier: 'read', redact: ['pin'] },
    fetch_page: { tier: 'read', untrusted: true },
    payroll: { tier: 'read' },
    note: seen,
    email: seen,
    wire: seen,
    slow: { ...seen, holdSeconds: 0.4 },
  },
};

/** Returns a reply to stand in for Palinode's, or nothing to let the request through. */
type Tamper = (
  path: string,
  send: () => Promise<Response>,
  signal: AbortSignal,
) => Promise<Response> | Response | undefined;

export const DOWN: Tamper = () => Promise.reject(new TypeError('fetch failed'));

export const HUNG: Tamper = (_path, _send, signal) =>
  once(signal, 'abort').then(() => Promise.reject(signal.reason));

export async function connect(fleet: Fleet, agent: string, options: PalinodeOptions = {}, first?: Tamper) {
  const line = { paths: [] as string[], bodies: [] as string[], errors: [] as Error[], tamper: first };
  const palinode = new Palinode({
    url: fleet.url,
    key: await fleet.agent(agent).key(),
    onError: (error) => line.errors.push(error),
    fetch: async (address, init) => {
      const path = String(address).slice(fleet.url.length + 1);
      line.paths.push(path);
      line.bodies.push(String(init?.body));
      const send = () => fetch(address, init);
      return (await line.tamper?.(path, send, init.signal)) ?? send();
    },
    ...options,
  });
  onTestFinished(() => {
    line.tamper = undefined;
    return palinode.flush();
  });
  return { palinode, line };
}

export async function openOffice(stack: ServedStack, options: PalinodeOptions = {}, more: object = {}) {
  const fleet = await stack.fleet({ ...OFFICE, ...more });
  const client = await connect(fleet, 'clerk', options);
  await client.palinode.refresh();
  return { fleet, ...client };
}

export async function approveNext(fleet: Fleet, decision = 'approve') {
  const pending = async () => (await fleet.get<{ approvals: { id: string }[] }>('approvals')).approvals[0];
  const { id } = await waitFor(pending);
  await fleet.member('approver').post(`approvals/${id}`, { decision });
}

/** Each action of a run, by its call id. */
export async function ledgerOf(fleet: Fleet, runId: string) {
  const rows = (await fleet.run(runId)).actions.map(async ({ id, callId, state }) => {
    const { detail } = await fleet.get<{ detail: { result?: unknown } }>(`actions/${id}`);
    return [callId, { state, result: detail.result }] as const;
  });
  return Object.fromEntries(await Promise.all(rows));
}

/** The task and the reads that a run's entries hold, in order. */
export async function contextOf(fleet: Fleet, runId: string) {
  type Entry = { kind: string; content: { task?: string; reads: { tool?: string; result?: unknown }[] } };
  const { entries } = await fleet.get<{ entries: Entry[] }>(`runs/${runId}/entries?limit=500`);
  const parts = entries.filter(({ kind }) => kind === 'context').map(({ content }) => content);
  return { tasks: parts.flatMap(({ task }) => task ?? []), reads: parts.flatMap(({ reads }) => reads) };
}

export const call = (id, name, text = id) => ({ id, name, args: { text } });

export function countingTools() {
  const effects = [];
  const counted =
    (name) =>
    async ({ text }) => {
      effects.push(`${name} ${text}`);
      return { did: `${name} ${text}` };
    };
  return {
    effects,
    tools: Object.fromEntries(
      ['lookup', 'note', 'email', 'slow', 'wire', 'post'].map((name) => [name, counted(name)]),
    ),
  };
}

export async function runsOf(fleet) {
  return (await fleet.get('runs')).runs.filter(({ id }) => id !== '_fleet');
}
