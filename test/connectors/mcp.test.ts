import { afterAll, beforeAll, expect, it } from 'vitest';
import { z } from 'zod';
import { startMcp } from '../../scenarios/servers/mcp.ts';
import { answering, open } from './direct.ts';

let server: Awaited<ReturnType<typeof startMcp>>;
let routedRuns = 0;
beforeAll(async () => {
  server = await startMcp((mcp) => {
    const inputSchema = z.object({ reply: z.looseObject({}) });
    const routed = z.object({ region: z.string().meta({ 'x-mcp-header': 'Region' }) });
    mcp.registerTool('routed', { inputSchema: routed }, ({ region }) => text(`${region} ${++routedRuns}`));
    mcp.registerTool('misreports', { outputSchema: z.object({ id: z.number() }) }, () => text('Done.'));
    mcp.registerTool('counted', { inputSchema: z.object({ count: z.int() }) }, () => text('Done.'));
    mcp.registerTool('rambles', { inputSchema: z.object({ length: z.int() }) }, ({ length }) =>
      text('x'.repeat(length)),
    );
    mcp.registerTool('breaks', {}, () => Promise.reject(new Error('The bank did not answer.')));
    mcp.registerTool('say', { inputSchema }, ({ reply }) => ({ content: [], ...reply }));
  });
});
afterAll(() => server.stop());

const text = (words) => ({ content: [{ type: 'text', text: words }] });
const image = { content: [{ type: 'image', data: 'AA==', mimeType: 'image/png' }] };

it.each([
  [{ ...text('{}'), structuredContent: { id: 1 } }, { id: 1 }],
  [text('{"id": 9007199254740993}'), { id: { $palinode: 'digits', value: '9007199254740993' } }],
  [text('null'), null],
  [{}, null],
  [text('Done.'), 'Done.'],
  [image, image.content],
])('reads %j as %j', async (reply, result) => {
  expect(await (await open(server.settings, server.secrets)).must('say', { reply })).toEqual(result);
});

it.each(['failed', 'unknown'])('takes isError for %s where the operator says so', async (toolErrors) => {
  const { call } = await open({ ...server.settings, toolErrors }, server.secrets);
  expect(await call('say', { reply: { ...text('No stock.'), isError: true } })).toMatchObject({
    kind: toolErrors,
    error: expect.stringContaining('No stock.'),
  });
});

it('takes a reply of nearly 8 MB, and does not know the outcome of a longer one', async () => {
  const { call, must } = await open(server.settings, server.secrets);
  expect(await must('rambles', { length: 8_380_000 })).toHaveLength(8_380_000);
  expect(await call('rambles', { length: 8_390_000 })).toEqual({
    kind: 'unknown',
    error: 'The reply was over 8 MB.',
  });
});

it('does not know the outcome of a tool that threw, which may have got halfway', async () => {
  const { call } = await open(server.settings, server.secrets);
  expect(await call('breaks', {})).toMatchObject({ kind: 'unknown' });
  expect(await call('breaks', {}, { purpose: 'observe' })).toMatchObject({ kind: 'failed' });
});

it("fails on arguments that the server refused, and not on such words about another tool's", async () => {
  const { call } = await open(server.settings, server.secrets);
  const refused = await call('counted', { count: 'many' });
  expect(refused).toMatchObject({ kind: 'failed', error: expect.stringContaining('Input validation error') });
  const quoted = text(refused.error.slice(refused.error.indexOf('Input')));
  expect(await call('say', { reply: { ...quoted, isError: true } })).toMatchObject({ kind: 'unknown' });
});

it('does not know the outcome of a tool that ran and then broke its own output schema', async () => {
  const { call } = await open(server.settings, server.secrets);
  expect(await call('misreports', {})).toMatchObject({ kind: 'unknown' });
});

it('does not take prose for the trace of an action, though it may be a snapshot', async () => {
  const { call } = await open(server.settings, server.secrets);
  const look = (words, more) =>
    call('say', { reply: text(words), ...more }, { purpose: 'observe', actionId: 'a1b2' });
  expect(await look('Nothing was found.', { tag: 'a1b2' })).toMatchObject({ kind: 'failed' });
  expect(await look('null', { tag: 'a1b2' })).toEqual({ kind: 'succeeded', result: null });
  expect(await look('A page of notes.')).toEqual({ kind: 'succeeded', result: 'A page of notes.' });
});

it('repeats an argument as a header where the server asks for that, and the tool runs once', async () => {
  expect(await (await open(server.settings, server.secrets)).must('routed', { region: 'eu' })).toBe('eu 1');
});

it('fails on a tool that the server does not have', async () => {
  expect(await (await open(server.settings, server.secrets)).call('nothing', {})).toMatchObject({
    kind: 'failed',
  });
});

/** A server of the 2025 protocol, with sessions. */
async function olderServer(answerCall) {
  const { url, requests } = await answering(({ line, body }) => {
    if (!line.startsWith('POST')) return [405, null];
    const { id, method } = JSON.parse(body);
    if (id === undefined) return [202, null];
    const greeting = {
      protocolVersion: '2025-11-25',
      capabilities: { tools: {} },
      serverInfo: { name: 'old', version: '1' },
    };
    const answers = { initialize: { result: greeting }, 'tools/call': answerCall };
    const answer =
      method in answers ? answers[method] : { error: { code: -32601, message: 'Method not found' } };
    return answer && [200, { jsonrpc: '2.0', id, ...answer }, { 'mcp-session-id': 'session' }];
  });
  const calls = () => requests.filter(({ body }) => body.includes('tools/call'));
  return { requests, calls, ...(await open({ type: 'mcp', url })) };
}

it('speaks to a server of the older protocol, and ends its session', async () => {
  const { must, requests } = await olderServer({ result: text('7') });
  expect(await must('count', {})).toBe(7);
  expect(requests.at(-1)).toMatchObject({ line: 'DELETE /', headers: { 'mcp-session-id': 'session' } });
});

it.each([
  ['an internal error', { error: { code: -32603, message: 'Broke.' } }, 20_000],
  ['a task', { result: { content: [], task: { taskId: 't', status: 'working' } } }, 20_000],
  ['silence', undefined, 2000],
])('does not know the outcome after %s, and calls once', async (_, answer, withinMs) => {
  const { call, calls } = await olderServer(answer);
  expect(await call('charge', {}, { withinMs })).toMatchObject({ kind: 'unknown' });
  expect(calls()).toHaveLength(1);
});
