import { createRequire } from 'node:module';
import { CancelTaskRequest, GetTaskRequest, SendMessageRequest, type Task, TaskState } from '@a2a-js/sdk';
import { ClientFactory, JsonRpcTransportFactory } from '@a2a-js/sdk/client';
import { TaskNotCancelableError, TaskNotFoundError } from '@a2a-js/sdk/errors';
import { InMemoryRunner, RemoteA2AAgent } from '@google/adk';
import { expect, it } from 'vitest';
import { Caller, Refusal, startReceiver, useStack, waitFor } from '../stack/index.ts';

const stack = useStack();

async function openShop() {
  const prices: Record<string, unknown> = { kettle: 49 };
  const receiver = await startReceiver({
    get: () => ({ price: prices.kettle }),
    set({ fields }) {
      prices.kettle = (fields as { price: number }).price;
      if (prices.kettle === 0) throw new Refusal(400);
      return { saved: true };
    },
    mail: (args) => args,
  });
  const fleet = await stack.fleet({
    policy: {
      rules: [{ name: 'dear', tools: ['set'], when: 'args.fields.price > 100', verdict: 'approval' }],
    },
    connectors: { shop: { type: 'webhook', url: receiver.url } },
    agents: { pricing: { owner: 'sales', tools: ['set', 'mail'] }, other: { owner: 'sales' } },
    tools: {
      set: {
        ...{ tier: 'T0', connector: 'shop', resource: ['kettle'], observe: { tool: 'get' } },
        effect: {
          windowSeconds: 0,
          expect: [{ path: '/price', op: 'equals', value: '${args.fields.price}' }],
        },
        undo: { tool: 'set', restore: 'fields' },
      },
      mail: { tier: 'T2', connector: 'shop', undo: 'none', holdSeconds: 0.3 },
      wipe: { tier: 'T3', connector: 'shop' },
    },
  });
  return { fleet, receiver, prices, client: await clientOf(fleet.agent('pricing')) };
}

function fetchAs(caller: Caller): typeof fetch {
  return async (url, init) => {
    const headers = new Headers(init?.headers);
    headers.set('authorization', `Bearer ${await caller.key()}`);
    return fetch(url, { ...init, headers });
  };
}

async function clientOf(caller: Caller) {
  const transports = [new JsonRpcTransportFactory({ fetchImpl: fetchAs(caller) })];
  const client = await new ClientFactory({ transports }).createFromUrl(`${caller.url}/a2a/`);
  return {
    send: (data: object, message: object = {}) =>
      client.sendMessage(
        SendMessageRequest.fromJSON({
          message: { messageId: crypto.randomUUID(), role: 'ROLE_USER', parts: [{ data }], ...message },
        }),
      ) as Promise<Task>,
    get: (id: string) => client.getTask(GetTaskRequest.fromJSON({ id })),
    cancel: (id: string) => client.cancelTask(CancelTaskRequest.fromJSON({ id })),
  };
}

const price = (to: number) => ({ tool: 'set', args: { fields: { price: to } } });
const standing = (state: TaskState, metadata: object) => ({ status: { state }, metadata });

it('runs and verifies an allowed proposal, once however often its message is sent', async () => {
  const { fleet, receiver, client } = await openShop();
  const message = { messageId: 'm1', contextId: 'reprice' };
  const tasks = await Promise.all([client.send(price(54), message), client.send(price(54), message)]);
  for (const task of tasks) {
    expect(task).toMatchObject(
      standing(TaskState.TASK_STATE_COMPLETED, { outcome: 'allowed', check: 'verified' }),
    );
    expect(task.artifacts[0]?.parts[0]?.content?.value).toEqual({ result: { saved: true } });
  }
  expect(receiver.calls('set')).toHaveLength(1);
  expect(await fleet.get('runs/reprice')).toMatchObject({
    actions: [{ id: tasks[0]?.id, agent: 'pricing' }],
  });
  await expect(client.send(price(55), message)).rejects.toThrow(/call_conflict/);
});

it('follows a proposal that needs approval to its verified end, from another instance', async () => {
  const { fleet, prices, client } = await openShop();
  const task = await client.send(price(540));
  expect(task).toMatchObject(standing(TaskState.TASK_STATE_AUTH_REQUIRED, { outcome: 'approval_required' }));
  await expect(client.send({ approved: true }, { taskId: task.id })).rejects.toThrow(/Only an approver/);
  expect(prices.kettle).toBe(49);

  const second = await stack.spawn();
  await stack.main.kill();
  const elsewhere = await clientOf(fleet.agent('pricing').at(second));
  await fleet.at(second).post(`approvals/${task.metadata?.approvalId}`, { decision: 'approve' });
  await waitFor(async () => (await elsewhere.get(task.id)).status?.state === TaskState.TASK_STATE_COMPLETED);
  expect([(await elsewhere.get(task.id)).metadata?.check, prices.kettle]).toEqual(['verified', 540]);
});

it("keeps Palinode's key out of the ledger, and masks a result in all but the reply to its call", async () => {
  const { fleet, receiver, client } = await openShop();
  const args = { key: fleet.operatorKey, password: 'hunter2' };
  const text = JSON.stringify({ tool: 'mail', args }).replace('pal_', '\\u0070al_');
  const task = await client.send({}, { parts: [{ text }], contextId: args.key });
  expect(receiver.calls('mail')[0]?.args).toEqual(args);
  expect(task.artifacts[0]?.parts[0]?.content?.value).toEqual({ result: args });
  expect(JSON.stringify(await client.get(task.id))).not.toMatch(new RegExp(`hunter2|${args.key}`));
});

it('rejects and records a blocked proposal', async () => {
  const { fleet, client } = await openShop();
  const task = await client.send({ tool: 'wipe', args: {} });
  expect(task).toMatchObject(
    standing(TaskState.TASK_STATE_REJECTED, { outcome: 'blocked', code: 'not_granted' }),
  );
  expect(await fleet.get(`actions/${task.id}`)).toMatchObject({ state: 'denied' });
});

it('waits out a hold, and fails a task only if its call had no effect', async () => {
  const { client } = await openShop();
  expect(await client.send({ tool: 'mail', args: {} })).toMatchObject(
    standing(TaskState.TASK_STATE_COMPLETED, { check: 'unchecked' }),
  );
  expect(await client.send(price(0))).toMatchObject(
    standing(TaskState.TASK_STATE_FAILED, { state: 'failed' }),
  );
  const effect = { expect: [{ path: '/currency', op: 'exists' }] };
  expect(await client.send({ ...price(5), effect })).toMatchObject(
    standing(TaskState.TASK_STATE_COMPLETED, { state: 'executed', check: 'mismatch' }),
  );
});

it('lets an agent withdraw its own proposal until it has left, and shows it to no other', async () => {
  const { fleet, client } = await openShop();
  const { id } = await client.send(price(540));
  for (const stranger of [fleet.agent('other'), (await openShop()).fleet.agent('pricing')]) {
    const theirs = await clientOf(stranger);
    await expect(theirs.get(id)).rejects.toBeInstanceOf(TaskNotFoundError);
    await expect(theirs.cancel(id)).rejects.toBeInstanceOf(TaskNotFoundError);
  }
  await expect(client.get('../keys/x')).rejects.toBeInstanceOf(TaskNotFoundError);
  expect((await client.cancel(id)).status?.state).toBe(TaskState.TASK_STATE_CANCELED);
  expect(await fleet.get('approvals')).toMatchObject({ approvals: [] });
  await expect(client.cancel((await client.send(price(5))).id)).rejects.toBeInstanceOf(
    TaskNotCancelableError,
  );
});

it('gives a caller with no key the card, and nothing else', async () => {
  const { fleet, client } = await openShop();
  const { id } = await client.send(price(54));
  const card = await (await fetch(`${stack.url}/a2a/.well-known/agent-card.json`)).text();
  expect(card).toContain('Palinode Warden');
  expect(card).not.toContain(fleet.name);
  for (const method of [
    'SendMessage',
    'GetTask',
    'ListTasks',
    'GetExtendedAgentCard',
    'tasks/get',
    'message/send',
  ]) {
    const body = { jsonrpc: '2.0', id: 1, method, params: { id } };
    const bare = await fetch(`${stack.url}/a2a`, { method: 'POST', body: JSON.stringify(body) });
    const wrong = await new Caller(stack.url, async () => 'wrong').request('POST', 'a2a', body);
    const person = await fleet.request('POST', 'a2a', body);
    expect([bare.status, wrong.status, person.status]).toEqual([401, 401, 403]);
  }
  expect((await fetch(`${stack.url}/a2a/tasks/${id}`)).status).toBe(405);
});

it('names what is wrong with a request, and runs nothing', async () => {
  const { fleet, receiver, client } = await openShop();
  const sending = (parts: object[]) => client.send({}, { parts });
  await expect(sending([{ text: 'Raise the price' }])).rejects.toThrow(/exactly one proposal/);
  await expect(sending([{ data: price(1) }, { data: price(2) }])).rejects.toThrow(/exactly one proposal/);
  await expect(client.send({ ...price(1), tier: 'read' })).rejects.toThrow(/tier/);
  const long = '{"tool": "set", "args": {"fields": {"price": 9007199254740993}}}';
  await expect(sending([{ text: long }])).rejects.toThrow(/lossy_number/);

  const post = (body: unknown, version = '1.0') =>
    fleet.agent('pricing').request('POST', 'a2a', body, { 'a2a-version': version });
  const rpc = (method: string, params = '{}') =>
    `{"jsonrpc": "2.0", "id": 1, "method": "${method}", "params": ${params}}`;
  const errors = await Promise.all([
    post('{'),
    post(rpc('SendMessage', `{"message": {"messageId": "m", "parts": [{"data": ${long}}]}}`)),
    post(rpc('SendMessage', `${'['.repeat(5000)}${']'.repeat(5000)}`)),
    post(rpc('GetTask'), '2.0'),
    post(rpc('SendStreamingMessage')),
    post(rpc('Nothing')),
  ]);
  expect(errors.map(({ body }) => (body as { error: { code: unknown } }).error.code)).toEqual([
    ...['malformed_json', 'lossy_number', 'too_deep'],
    ...[-32009, -32004, -32601],
  ]);
  expect(receiver.calls('set')).toEqual([]);
});

it("gives ADK's client, which speaks 0.3, each of the three outcomes", async () => {
  const { fleet, prices } = await openShop();
  // ADK brings its own, older copy of the A2A client.
  const adks = createRequire(import.meta.resolve('@google/adk'))('@a2a-js/sdk/client');
  const transports = [new adks.JsonRpcTransportFactory({ fetchImpl: fetchAs(fleet.agent('pricing')) })];
  const agent = new RemoteA2AAgent({
    name: 'warden',
    agentCard: `${stack.url}/a2a/`,
    clientFactory: new adks.ClientFactory({ transports }),
  });
  const runner = new InMemoryRunner({ agent, appName: 'shop' });
  const ask = async (proposal: object) => {
    const { id: sessionId } = await runner.sessionService.createSession({ appName: 'shop', userId: 'u' });
    const newMessage = { role: 'user', parts: [{ text: JSON.stringify(proposal) }] };
    const events = await Array.fromAsync(runner.runAsync({ userId: 'u', sessionId, newMessage }));
    return events
      .flatMap(({ content, errorMessage }) => errorMessage ?? content?.parts?.map(({ text }) => text))
      .join();
  };
  expect(await ask(price(54))).toContain('"outcome":"allowed"');
  expect(await ask(price(540))).toContain('"outcome":"approval_required"');
  expect(await ask({ tool: 'wipe', args: {} })).toContain('"outcome":"blocked"');
  expect(prices.kettle).toBe(54);
});
