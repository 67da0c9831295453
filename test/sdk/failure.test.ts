import { expect, it } from 'vitest';
import { callNamed } from '../../sdk/adapters/agent-tools.ts';
import { Conflict, outcomeOfThrow } from '../../sdk/client/failure.ts';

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
])('leaves the outcome unknown after %s', (thrown) => {
  expect(outcomeOfThrow(thrown)).toBe('unknown');
});

it.each([
  error('connect ECONNREFUSED 127.0.0.1:5432'),
  error('HTTP 404', { status: 404 }),
  error('The limit is 500 dollars.'),
  new Conflict('The timeout has been changed since.'),
  'The mailbox is full.',
  undefined,
  loop,
])('takes %s for a call with no effect', (thrown) => {
  expect(outcomeOfThrow(thrown)).toBe('failed');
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
