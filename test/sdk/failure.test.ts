import { expect, it } from 'vitest';
import { z } from 'zod';
import { outcomeOfRpcError, outcomeOfToolError } from '../../functions/src/protocol/outcome.ts';
import { callNamed } from '../../sdk/adapters/agent-tools.ts';
import { Conflict, NoEffect, OutcomeUnknown, outcomeOfThrow } from '../../sdk/client/failure.ts';

const error = (message, fields = {}) => Object.assign(new Error(message), fields);
const loop = error('again');
loop.cause = loop;

it.each([
  error('read ETIMEDOUT'),
  error('fetch failed', { cause: error('other side closed', { code: 'UND_ERR_SOCKET' }) }),
  error('canceled', { code: 'ERR_CANCELED' }),
  error('Premature close'),
  error('4 DEADLINE_EXCEEDED: Deadline exceeded'),
  error('14 UNAVAILABLE: Connection dropped'),
  error('We encountered a problem', { $metadata: { httpStatusCode: 500 } }),
  error('No good', { response: { statusCode: 502 } }),
  error('HTTP 503'),
  error('502 Bad Gateway'),
  error('The CRM returned 500'),
  new AggregateError([error('No such row'), error('socket hang up')], 'Some writes failed'),
  'The request timed out.',
  ...['fetch failed', 'terminated', 'EOF', 'broken pipe', 'Connection error.'].map((text) => error(text)),
  error('The page was made, and then: HTTP 404'),
  error('Gave up', { status: 408 }),
  error('Bad gateway', { status: 502, cause: error('No', { code: 'ECONNREFUSED' }) }),
  new AggregateError([error('No', { status: 404 })], 'One write of five failed'),
  new OutcomeUnknown('The second step was refused.', { cause: error('No', { status: 403 }) }),
  z.object({ id: z.string() }).safeParse({}).error,
  'The mailbox is full.',
  undefined,
  loop,
])('leaves the outcome unknown after %s', (thrown) => {
  expect(outcomeOfThrow(thrown)).toBe('unknown');
});

it.each([
  error('fetch failed', { cause: error('connect', { code: 'ECONNREFUSED' }) }),
  error('No good', { response: { status: 422 } }),
  error('HTTP 404', { status: 404 }),
  new NoEffect('The limit is 500 dollars.'),
  new Conflict('The timeout has been changed since.'),
])('takes %s for a call with no effect', (thrown) => {
  expect(outcomeOfThrow(thrown)).toBe('failed');
});

it.each([
  ['MCP error -32602: Input validation error: Invalid arguments for tool save: id is required', 'failed'],
  ["Input validation error: 'id' is a required property", 'failed'],
  ['Error executing tool save: 1 validation error for saveArguments\nid\n  Field required', 'failed'],
  ['Unknown tool: save', 'failed'],
  ['Error executing tool save: 1 validation error for saveOutput\nid\n  Field required', 'unknown'],
  ['Input validation error: Invalid arguments for tool notify: to is required', 'unknown'],
  ['Output validation error: Invalid structured content for tool save', 'unknown'],
  ['EOF', 'unknown'],
])('takes the tool error %j for %s', (text, outcome) => {
  expect(outcomeOfToolError(text, 'save')).toBe(outcome);
});

it.each([
  [-32602, 'Unknown tool: save', 'failed'],
  [-32602, "Structured content does not match the tool's output schema", 'unknown'],
  [-32602, 'Invalid tools/call result: content is required', 'unknown'],
  [-32603, 'Broke.', 'unknown'],
])('takes the JSON-RPC error %i %j for %s', (code, message, outcome) => {
  expect(outcomeOfRpcError({ code, message })).toBe(outcome);
});

it('never chooses between two tools of one name', async () => {
  const tool = (origin) => ({
    name: 'save',
    origin,
    run: async () => ({ outcome: 'succeeded', result: origin }),
  });
  expect(await callNamed([tool('crm'), tool('crm')], 'save', {})).toBe('crm');
  await expect(callNamed([tool('crm'), tool('shop')], 'save', {})).rejects.toThrow(
    'Two tools are named save',
  );
});
