// A tool that stops after it has changed something is judged by what the resource holds.
import { Command, interrupt, MemorySaver } from '@langchain/langgraph';
import { createAgent } from 'langchain';
import { expect, it, onTestFinished, vi } from 'vitest';
import { listen } from '../../scripts/stack/loopback.ts';
import { supervise } from '../../sdk/adapters/langchain.ts';
import { defineTools, NoEffect } from '../../sdk/index.ts';
import { useStack } from '../stack/index.ts';
import { langchainModel, langchainTools } from './frameworks.ts';
import { call, connect } from './office.ts';
import { scratch, undo } from './proxied.ts';

const stack = useStack();
const agents = { clerk: { owner: 'office', tools: ['*'] } };
const statesIn = async (fleet) => (await fleet.run('r')).actions.map(({ state }) => state);
const refusal = Object.assign(new Error('Forbidden'), { status: 403 });

async function withWorker(row: Record<string, unknown> = { text: 'first', count: 0 }) {
  vi.stubEnv('PALINODE_STATE_DIR', scratch());
  const tools = defineTools('desk', {
    note: {
      tier: 'T0',
      resource: ['row'],
      run: () => {},
      observe: () => ({ ...row }),
      undo: ({ before }) => void Object.assign(row, before),
    },
  });
  const fleet = await stack.fleet({ agents, ...tools.config({ agents: ['clerk'] }) });
  const { palinode } = await connect(fleet, 'clerk');
  const worker = palinode.work(tools);
  onTestFinished(() => worker.stop());
  return { fleet, palinode, row };
}

async function withWebhook() {
  const row = { text: 'first', count: 0 };
  const http = await listen((_request, body, response) => {
    const { tool, args } = JSON.parse(String(body));
    if (tool === 'note') Object.assign(row, args);
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(row));
  });
  onTestFinished(() => http.close());
  const back = { tool: 'note', args: { text: '${before.text}' } };
  const fleet = await stack.fleet({
    agents,
    connectors: { desk: { type: 'webhook', url: http.url } },
    tools: { note: { tier: 'T0', connector: 'desk', observe: { tool: 'get' }, undo: back } },
  });
  return { fleet, row, ...(await connect(fleet, 'clerk')) };
}

it.each([
  ['the agent', withWorker],
  ['Palinode', withWebhook],
])('undoes what was written before a later request was refused, where %s reads', async (_, open) => {
  const { fleet, palinode, row } = await open();
  const run = palinode.open({ id: 'r' });
  const writes = ({ text }) => Object.assign(row, { text }) && Promise.reject(refusal);
  await expect(run.call('note', { text: 'a' }, () => Promise.reject(refusal))).rejects.toBe(refusal);
  await expect(run.call('note', { text: 'b' }, writes)).rejects.toBe(refusal);
  expect(await statesIn(fleet)).toEqual(['failed', 'executed']);
  await undo(fleet);
  expect(row.text).toBe('first');
});

it("leaves a person's change alone where the tool says that it did nothing", async () => {
  const { fleet, palinode, row } = await withWorker();
  const overtaken = () => Object.assign(row, { count: 1 }) && Promise.reject(new NoEffect('Busy.'));
  await expect(palinode.open({ id: 'r' }).call('note', { text: 'a' }, overtaken)).rejects.toThrow('Busy.');
  expect(await statesIn(fleet)).toEqual(['failed']);
});

it.each([
  ['nothing', () => ({}), 'failed'],
  ['what it was asked to', (text) => ({ text }), 'executed'],
  ['what no argument names', () => ({ count: 1 }), 'unknown', { count: 0 }],
])('resumes a tool that wrote %s before interrupt()', async (_, first, state, start?) => {
  const { fleet, palinode, row } = await withWorker(start);
  const note = ({ text }) => {
    Object.assign(row, first(text));
    Object.assign(row, { count: interrupt('How many?') });
    return 'Noted.';
  };
  const agent = createAgent({
    model: langchainModel([[call('a', 'note')]]),
    tools: langchainTools({ note }),
    middleware: [supervise({ palinode })],
    checkpointer: new MemorySaver(),
  });
  const invoke = (input) =>
    palinode.run({ id: 'r' }, () => agent.invoke(input, { configurable: { thread_id: 't' } }));
  await invoke({ messages: [{ role: 'user', content: 'Note it.' }] });
  expect(await statesIn(fleet)).toEqual([state]);
  await invoke(new Command({ resume: 5 }));
  expect([row.count, await statesIn(fleet)]).toEqual([5, [state, 'executed']]);
  if (state === 'unknown') return;
  await undo(fleet);
  expect(row).toEqual({ text: 'first', count: 0 });
});
