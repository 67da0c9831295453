import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { listen } from '../../scripts/stack/loopback.ts';
import { defineTools } from '../../sdk/index.ts';
import { useStack } from '../stack/index.ts';
import { connect } from './office.ts';
import { machineOf, proxied, scratch, undo, undoing } from './proxied.ts';
import { AGENTS, answer, PERSONS } from './records-server.ts';

const stack = useStack();

async function hosted(file, type) {
  const http = await listen(({ method }, body, response) => {
    const text = method === 'POST' ? answer(String(body), file) : undefined;
    if (!text) return void response.writeHead(method === 'POST' ? 202 : 405).end();
    const event = `event: message\r\ndata: ${text.replace('"result":', '"result":\r\ndata: ')}\r\n\r\n`;
    response.writeHead(200, { 'content-type': type }).end(type === 'application/json' ? text : event);
  });
  onTestFinished(() => http.close());
  return [`${http.url}/mcp`];
}

it.each([
  ['a command', 'the proxy'],
  ['a command', '--worker'],
  ['application/json', 'the proxy'],
  ['text/event-stream', '--worker'],
])("removes the agent's record and not its neighbour, over %s and by %s", async (way, by) => {
  const file = join(scratch(), 'records');
  writeFileSync(file, PERSONS);
  const fleet = await stack.fleet({
    agents: { clerk: { owner: 'office', tools: ['add'] } },
    connectors: { records: { type: 'worker', agents: ['clerk'] } },
    tools: {
      add: { tier: 'T1', connector: 'records', undo: { tool: 'remove', args: { record: '${result.id}' } } },
    },
  });
  const env = await machineOf(fleet);
  const server =
    way === 'a command'
      ? [process.execPath, resolve('test/sdk/records-server.ts'), file]
      : await hosted(file, way);
  const { call, close } = await proxied(server, env);
  await call('add');
  expect(readFileSync(file, 'utf8')).toBe(`${PERSONS} ${AGENTS}`);
  if (by === '--worker') await close().then(() => undoing(server, env));
  expect([(await undo(fleet))[0].state, readFileSync(file, 'utf8')]).toEqual(['compensated', PERSONS]);
});

const agents = { clerk: { owner: 'office', tools: ['*'] } };

async function hooked(file) {
  const http = await listen((_request, body, response) => {
    const record = /"record":(\d+)/.exec(String(body))?.[1];
    const ids = readFileSync(file, 'utf8').split(' ');
    writeFileSync(file, (record ? ids.filter((id) => id !== record) : [...ids, AGENTS]).join(' '));
    response.end(`{"id":${AGENTS}}`);
  });
  onTestFinished(() => http.close());
  return [http.url];
}

it.each([
  ['mcp', 'application/json'],
  ['mcp', 'text/event-stream'],
  ['webhook', 'application/json'],
])("removes the agent's record through a connector of type %s, over %s", async (type, way) => {
  const file = join(scratch(), 'records');
  writeFileSync(file, PERSONS);
  const [url] = await (type === 'mcp' ? hosted(file, way) : hooked(file));
  const fleet = await stack.fleet({
    agents,
    connectors: { records: { type, url } },
    tools: {
      add: { tier: 'T1', connector: 'records', undo: { tool: 'remove', args: { record: '${result.id}' } } },
    },
  });
  const { result } = await fleet.agent('clerk').execute({ runId: 'r', tool: 'add', args: {} });
  expect([result, readFileSync(file, 'utf8')]).toEqual([{ id: AGENTS }, `${PERSONS} ${AGENTS}`]);
  expect([(await undo(fleet))[0].state, readFileSync(file, 'utf8')]).toEqual(['compensated', PERSONS]);
});

const rounded = JSON.parse(AGENTS);
const remove = (args, more) => ({ tool: 'remove', args, ...more });

it.each([
  ['result.id', { id: rounded }, remove({ id: '${result.id}' })],
  ['result.order', { order: rounded }, remove({ which: '${result.order}' })],
  ['result.row.id', { row: { id: rounded } }, remove({ all: '${result}' })],
  ['item', { made: [1, rounded] }, remove({ which: '${item}' }, { each: '${result.made}' })],
  ['before.owner_id', {}, remove({ owner: '${before.owner_id}' })],
  [
    undefined,
    { id: 1, trace_id: rounded, mass: 1e21, previous: 1e18 },
    remove({ all: '${result}', to: ['${result.mass}', '${result.previous}', '${before.mass}'] }),
  ],
])('sends no undo with an id that its tool has rounded: %s', async (where, result, undoCall) => {
  const [sent, row] = [[], { owner_id: rounded, mass: 1e21 }];
  const tools = defineTools('own', {
    add: {
      tier: 'T1',
      run: () => Object.assign(row, { owner_id: 1, mass: 1 }) && result,
      observe: () => row,
      undo: undoCall,
    },
    remove: { tier: 'T2', undo: 'none', run: (args) => void sent.push(args) },
  });
  const fleet = await stack.fleet({ agents, ...tools.config({ agents: ['clerk'] }) });
  const { palinode } = await connect(fleet, 'clerk');
  const worker = palinode.work(tools);
  onTestFinished(() => worker.stop());
  await tools.call(palinode.open({ id: 'r' }), 'add', {});
  const [action] = await undo(fleet);
  if (!where) return expect(sent).toEqual([{ all: result, to: [1e21, 1e18, 1e21] }]);
  expect([action.state, sent]).toEqual(['unrecoverable', []]);
  expect(JSON.stringify(action)).toContain(`${where} is too large an integer`);
});
