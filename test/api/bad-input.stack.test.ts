import { once } from 'node:events';
import { request } from 'node:http';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { openShop } from '../shop.ts';
import { useStack } from '../stack/index.ts';

const stack = useStack();
const call = (more) =>
  JSON.stringify({ runId: 'r', callId: 'c', tool: 'book', args: { what: 'room' }, ...more });
const nested = (levels) => JSON.parse(`${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`);
const argsOf = (bytes) => ({ what: 'x'.repeat(bytes - '{"what":""}'.length) });

it.each([
  ['malformed JSON', '{"runId": ', 400, 'malformed_json', 'not valid JSON'],
  ['a list for a body', '[]', 400, 'invalid_request', 'body'],
  ['a missing field', call({ callId: undefined }), 400, 'invalid_request', 'callId'],
  ['a wrong field', call({ args: 'room' }), 400, 'invalid_request', 'args'],
  [
    'an unknown operator',
    call({ effect: { expect: [{ path: '/a', op: 'eval' }] } }),
    400,
    'invalid_request',
    'effect.expect.0.op',
  ],
  ['the reserved run', call({ runId: '_fleet' }), 400, 'invalid_request', 'reserved'],
  ['an unknown cause', call({ causedBy: ['nothing'] }), 400, 'invalid_request', 'causedBy.0'],
  ['half a character', call({ args: { what: '\ud83d' } }), 400, 'invalid_request', 'surrogate'],
  ['arguments a byte over the limit', call({ args: argsOf(262_145) }), 413, 'too_large', '256 KB'],
  ['arguments a level over the limit', call({ args: nested(65) }), 400, 'too_deep', '64 levels'],
  [
    '100,000 levels',
    call({ args: 0 }).replace('"args":0', `"args":{"a":${'['.repeat(1e5)}${']'.repeat(1e5)}}`),
    400,
    'too_deep',
    '64 levels',
  ],
  ['an oversized body', call({ context: { task: 'x'.repeat(9e6) } }), 413, 'too_large', 'body'],
])('refuses %s by name, and changes nothing', async (_what, body, status, code, words) => {
  const { clerk, far, fleet } = await openShop(stack);
  const reply = await clerk.request('POST', 'execute', body);
  expect([reply.status, reply.body.error]).toEqual([
    status,
    { code, message: expect.stringContaining(words) },
  ]);
  expect([far.arrivals, (await fleet.get('runs')).runs]).toEqual([[], []]);
});

it('refuses a compressed body without inflating it', async () => {
  const { clerk } = await openShop(stack);
  const reply = await fetch(`${stack.url}/execute`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${await clerk.key()}`,
      'content-type': 'application/json',
      'content-encoding': 'gzip',
    },
    body: gzipSync(call({})),
  });
  expect([reply.status, (await reply.json()).error.message]).toEqual([
    400,
    expect.stringContaining('uncompressed'),
  ]);
});

it.each([
  ['a caller with no key', 'no key', 100, 401],
  ['a body that is announced as too long', undefined, 9e6, 413],
])('answers %s before the body has come', async (_what, key, length, status) => {
  const { clerk } = await openShop(stack);
  const authorization = `Bearer ${key ?? (await clerk.key())}`;
  const headers = { authorization, 'content-type': 'application/json', 'content-length': length };
  const sending = request(`${stack.url}/execute`, { method: 'POST', headers });
  sending.write('{');
  const [reply] = await once(sending, 'response');
  sending.on('error', () => {}).destroy();
  expect(reply.statusCode).toBe(status);
});

it('refuses a body of no announced length once it passes the limit', async () => {
  const { clerk } = await openShop(stack);
  const reply = await fetch(`${stack.url}/execute`, {
    method: 'POST',
    headers: { authorization: `Bearer ${await clerk.key()}` },
    body: new Blob([call({ context: { task: 'x'.repeat(9e6) } })]).stream(),
    duplex: 'half',
  });
  expect([reply.status, (await reply.json()).error.code]).toEqual([413, 'too_large']);
});

it('takes a body that begins with a byte-order mark', async () => {
  const { clerk } = await openShop(stack);
  expect((await clerk.request('POST', 'execute', `\ufeff${call({})}`)).body.state).toBe('executed');
});

it('takes arguments at the limits', async () => {
  const { act } = await openShop(stack);
  expect((await act('book', argsOf(262_144))).state).toBe('executed');
  expect((await act('book', { what: nested(63) })).state).toBe('executed');
});

it('refuses a new call in a run that is full, and still takes a receipt there', async () => {
  const { clerk, docs } = await openShop(stack);
  const { capability } = await clerk.intercept({ runId: 'r', tool: 'book', args: { what: 'room' } });
  stack.deliveries.interfere(() => 'drop');
  await stack.deliveries.idle();
  await docs('runs').doc('r').update({ seq: 99_999 });
  expect((await clerk.request('POST', 'intercept', call({ attempt: 'a' }))).status).toBe(200);
  expect(
    (await clerk.request('POST', 'intercept', call({ attempt: 'a', callId: 'd' }))).body.error.code,
  ).toBe('run_full');
  expect((await clerk.receipt({ capability })).state).toBe('executed');
});

it('never refuses a receipt for its size or its numbers, and keeps what the undo needs', async () => {
  const { fleet, clerk } = await openShop(stack, {
    tools: { book: { undo: { tool: 'unbook', args: { id: '${result.booking.id}' } } } },
  });
  const { capability, actionId } = await clerk.intercept({ runId: 'r', tool: 'book', args: {} });
  const result = `{"booking":{"id":1234567890123456789,"photo":"${'x'.repeat(12e6)}"}}`;
  const reply = await clerk.request(
    'POST',
    'receipt',
    `{"capability":"${capability}","outcome":"succeeded","result":${result}}`,
  );
  expect(reply.body.state).toBe('executed');
  const { detail } = await fleet.get(`actions/${actionId}`);
  expect([detail.result, detail.wholeDigest]).toEqual([
    { booking: { id: '1234567890123456789' } },
    expect.any(String),
  ]);
});

it('answers a wrong method, path, query or cursor with its cause', async () => {
  const { fleet, clerk } = await openShop(stack);
  expect((await clerk.request('GET', 'execute')).headers.get('allow')).toBe('POST');
  const wrong = {
    'POST status': 405,
    'GET nothing': 404,
    'GET runs/%00': 400,
    'GET runs?limit=0': 400,
    'GET runs?after=x': 400,
    'GET runs?since=soon': 400,
    'POST undo': 400,
  };
  for (const [line, status] of Object.entries(wrong)) {
    const reply = await fleet.api(...line.split(' '));
    expect([reply.status, typeof reply.body.error?.message], line).toEqual([status, 'string']);
  }
});

it('limits the rate of each principal apart, with Retry-After', async () => {
  const { fleet, clerk, config } = await openShop(stack);
  const other = fleet.agent('other');
  await Promise.all([clerk.key(), other.key()]);
  await fleet.configure({ ...config, requestsPerSecond: 0.01 });
  const [first, second] = [
    await clerk.request('POST', 'execute', call()),
    await clerk.request('POST', 'execute', call()),
  ];
  expect([first.status, second.status, second.headers.get('retry-after')]).toEqual([200, 429, '1']);
  expect((await other.request('POST', 'execute', call())).status).toBe(200);
});

it('pages and filters runs by agent, party and date', async () => {
  const { fleet, act } = await openShop(stack);
  for (const runId of ['a', 'b', 'c'])
    await act('charge', { customer: `${runId}@client.example`, cents: 1 }, { runId });
  await fleet.agent('other').execute({ runId: 'd', tool: 'book', args: { what: 'room' } });
  const ids = async (query) => (await fleet.get(`runs?${query}`)).runs.map(({ id }) => id).join('');
  const { next, runs } = await fleet.get('runs?limit=2');
  expect(await ids(`limit=2&after=${next}`)).toBe('ba');
  expect([
    await ids('agent=clerk'),
    await ids('party=B@Client.example'),
    await ids(`since=${runs[1].createdAt}`),
    await ids('until=2020-01-01'),
  ]).toEqual(['cba', 'b', 'dc', '']);
});
