import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { listen } from '../../scripts/stack/loopback.ts';
import { useStack } from '../stack/index.ts';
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
