import { expect, it } from 'vitest';
import { callWithReads } from '../../sdk/tools/reads.ts';

const read = (answer, tool = 'get_customer', args: object = { id: 7 }) =>
  callWithReads(async () => answer(), 'palinode.read', { tool, args });
const throwing = (text) => () => Promise.reject(new Error(text));

it.each([
  ['Customer not found'],
  ['Customer 7 not found.'],
  ['Error executing tool get_customer: Customer with id "7" does not exist'],
  ['Not found: 7'],
  ['Client 7 not found'],
  ['CUSTOMER_NOT_FOUND'],
  ["No such customer: 'cus_1'", 'customers.retrieve', { id: 'cus_1' }],
  ['Ticket not found', 'details', { ticket_id: 'T-1' }],
  ['Issue 7 not found in repository shop', 'get_issue', { repo: 'shop', issue_number: 7 }],
  ["ENOENT: no such file or directory, open '/notes/a (1).txt'", 'read', { path: 'a (1).txt' }],
  ['Table users does not exist', 'describe_table', { name: 'users' }],
])('takes "%s" for absence', async (text, tool?, args?) => {
  expect(await read(throwing(text), tool, args)).toBeNull();
  expect(await read(() => ({ error: text }), tool, args)).toBeNull();
});

it.each([
  ['API key not found'],
  ['Key not found'],
  ['Workspace not found'],
  ['404 Not Found'],
  ['ENOENT: no such file or directory, open /data/db.json'],
  ['ENOENT: no such file or directory, open /data/7/db.json', 'get_file'],
  ['File not found: /data/db.json', 'get_file'],
  ['Error executing tool get_customer: API key not found'],
  ['Could not get customer 7: workspace not found'],
  ['Credentials for customer 7 not found'],
  ['Customer database not found'],
  ['Customer 77 not found'],
  ['Tool get_customer not found'],
  ['Route GET:/customers/7 not found'],
  ['Workspace w1 not found', 'get_customer', { workspace: 'w1', id: 7 }],
  ['Too many requests'],
])('takes "%s" for a read that failed', async (text, tool?, args?) => {
  await expect(read(throwing(text), tool, args)).rejects.toThrow(text);
  await expect(read(() => ({ success: false, message: text }), tool, args)).rejects.toThrow(text);
});

it.each([
  { id: 7, error: 'File not found' },
  { status: 'stopped', error: 'File not found' },
  { error: null },
])('keeps the record %j', async (record) => {
  expect(await read(() => record, 'get_file')).toEqual(record);
});

it.each([
  'Task not found',
  'Error: Task 7 does not exist.',
  { result: 'Task not found' },
  { result: '{"error": true, "code": "not_found", "message": "task \'7\' not registered"}' },
])('takes the result %j for absence', async (result) => {
  expect(await read(() => result, 'task_get')).toBeNull();
});

it.each(['Bug: task not found', 'Task not found\nSteps follow', 'Keys not found', { result: '{"id": 7}' }])(
  'keeps the text %j',
  async (result) => {
    expect(await read(() => result, 'task_get')).toEqual(result);
  },
);
