// Real MCP servers under unedited drafts. An agent makes random calls, a person edits between them, and the run is
// undone. Nothing that the person left may be lost, and whatever is called reversed must be as it was.
// PALINODE_TEST_ROUNDS=200 makes it long.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { parse, stringify } from 'yaml';
import { z } from 'zod';
import { listen } from '../../scripts/stack/loopback.ts';
import { draftConfig } from '../../sdk/cli/draft/document.ts';
import { proposeManifests } from '../../sdk/cli/draft/propose.ts';
import { listedTools } from '../../sdk/cli/draft/sources.ts';
import { envOf, palinode } from '../cli/palinode.ts';
import { useStack } from '../stack/index.ts';
import { connect } from './office.ts';
import { clientOf, FILESYSTEM, MEMORY, machineOf, proxied, scratch, TASKS, treeOf, undo } from './proxied.ts';

const stack = useStack();
const ROUNDS = Number(process.env.PALINODE_TEST_ROUNDS || 6);
const CALLS = 7;

async function dice(seed) {
  const rolls = await fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 500 });
  let count = 0;
  const pick = (choices) => choices[rolls.pop() % choices.length];
  return {
    pick,
    some: (make) => Array.from({ length: pick([1, 1, 2]) }, make),
    text: (who) => `${who} ${seed}.${count++}`,
  };
}

// Each world gives its state as a list of facts, read without the proxy.

function files(folder) {
  const at = (name) => join(folder, name);
  const names = ['a', 'b', 'c', 'd', 'd/a', 'd/e', 'd/e/b', 'link', './a', 'to-d/a'];
  return {
    server: [...FILESYSTEM, folder],
    reset() {
      for (const name of readdirSync(folder)) rmSync(at(name), { recursive: true });
      mkdirSync(at('d'));
      for (const name of ['a', 'd/a']) writeFileSync(at(name), `first ${name}\r\n`);
      symlinkSync('a', at('link'));
      symlinkSync('d', at('to-d'));
    },
    facts: () => Object.entries(treeOf(folder)).map((entry) => entry.join(' = ')),
    call({ pick, text }) {
      const path = pick([at, String])(pick(names));
      const edits = [{ oldText: pick(['first', 'agent', ' ']), newText: text('agent') }];
      return pick([
        ['write_file', { path, content: text('agent') }],
        ['write_file', { path, content: pick(['', 'same']) }],
        ['edit_file', { path, edits, dryRun: pick([false, false, true]) }],
        ['move_file', { source: path, destination: at(pick(names)) }],
        ['create_directory', { path }],
      ]);
    },
    edit({ pick, text }) {
      const name = pick(['a', 'b', 'c', 'd/a', 'd/e/b']);
      const isFolder = (path) => existsSync(path) && statSync(path).isDirectory();
      const path = isFolder(at(name)) ? at(`${name}/mine`) : at(name);
      if (isFolder(join(path, '..'))) writeFileSync(path, text('person'));
    },
    // A person's file goes along when a move is undone.
    essence: (fact) => fact.replace(/^.* = /s, ''),
  };
}

function memory(folder) {
  const file = join(folder, 'memory.jsonl');
  const read = () => readFileSync(file, 'utf8').split('\n').filter(Boolean).map(JSON.parse);
  const write = (items) => writeFileSync(file, items.map((item) => JSON.stringify(item)).join('\n'));
  const names = ['ann', 'bo', 'cy', 'error'];
  return {
    server: MEMORY,
    env: { MEMORY_FILE_PATH: file },
    reset: () =>
      write([
        { type: 'entity', name: 'ann', entityType: 'user', observations: ['y', 'x'] },
        { type: 'entity', name: 'bo', entityType: 'user', observations: [] },
        { type: 'relation', from: 'ann', to: 'bo', relationType: 'knows' },
        { type: 'relation', from: 'ann', to: 'cy', relationType: 'knows' },
      ]),
    facts: () =>
      read().flatMap(({ name, entityType, observations, from, to, relationType }) =>
        name
          ? [`${name} is a ${entityType}`, ...observations.map((one) => `${name}: ${one}`)]
          : `${from} ${relationType} ${to}`,
      ),
    call({ pick, some }) {
      const texts = () => some(() => pick(['x', 'y', 'z']));
      const relations = some(() => ({ from: pick(['ann', 'cy']), to: pick(names), relationType: 'knows' }));
      return pick([
        [
          'create_entities',
          { entities: some(() => ({ name: pick(names), entityType: 'bot', observations: texts() })) },
        ],
        ['delete_entities', { entityNames: some(() => pick(names)) }],
        ['create_relations', { relations }],
        ['delete_relations', { relations }],
        ['add_observations', { observations: some(() => ({ entityName: pick(names), contents: texts() })) }],
        [
          'delete_observations',
          { deletions: some(() => ({ entityName: pick(names), observations: texts() })) },
        ],
      ]);
    },
    edit({ pick, text }) {
      const [items, name] = [read(), pick(names)];
      const entity = items.find((item) => item.name === name);
      if (!entity) items.push({ type: 'entity', name, entityType: text('person'), observations: [] });
      else if (pick([true, false])) entity.observations.push(text('person'));
      else items.push({ type: 'relation', from: pick(names), to: name, relationType: text('person') });
      write(items);
    },
  };
}

/** A task tracker that has no built-in manifests, and declares no results. */
async function tasks(folder) {
  const { client, call } = await clientOf(TASKS, { OHNO_DB_PATH: join(folder, 'tasks.db') });
  const ask = async (method, params) => client.request({ method, params }, z.any());
  // It holds its data in memory, so the agent and the person share one process of it, through a URL.
  const http = await listen(async ({ method: verb }, body, response) => {
    const { id, method, params } = verb === 'POST' ? JSON.parse(String(body)) : {};
    if (id === undefined) return void response.writeHead(verb === 'POST' ? 202 : 405).end();
    const hello = {
      protocolVersion: '2025-11-25',
      capabilities: { tools: {} },
      serverInfo: client.getServerVersion(),
    };
    const reply = await (method === 'initialize' ? Promise.resolve(hello) : ask(method, params)).then(
      (result) => ({ result }),
      ({ message }) => ({ error: { code: -32601, message } }),
    );
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
  });
  onTestFinished(() => http.close());
  const resultOf = async (reply) => JSON.parse((await reply).content[0].text);
  const open = async () =>
    (await resultOf(call('get_tasks', { fields: 'full', limit: 100 }))).tasks.filter(
      ({ status }) => status !== 'archived',
    );
  const fieldsOf = ({ pick, text }, who) =>
    pick([{ title: text(who) }, { description: text(who) }, { title: text(who), description: text(who) }]);
  let ids = [];
  return {
    server: [`${http.url}/mcp`],
    async inShadow(agent) {
      const { task_id } = await resultOf(agent('create_task', { title: 't', description: 'd' }));
      await agent('update_task', { task_id, title: 'u' });
      await agent('get_task', { task_id });
    },
    async reset() {
      for (const { id } of await open()) await call('archive_task', { task_id: id });
      for (const title of ['one', 'two']) await call('create_task', { title, description: 'first' });
    },
    async facts() {
      const all = (await open()).toSorted((a, b) => a.title.localeCompare(b.title));
      ids = all.map(({ id }) => id);
      return all.flatMap((task) =>
        ['title', 'description', 'status'].map((field) => `${task.id} ${field} ${task[field]}`),
      );
    },
    call: (die) =>
      die.pick([
        ['create_task', { title: die.text('agent'), description: die.text('agent') }],
        ['update_task', { task_id: die.pick(ids), ...fieldsOf(die, 'agent') }],
        ['update_task', { task_id: die.pick(ids), ...fieldsOf(die, 'agent') }],
        ['update_task_status', { task_id: die.pick(ids), status: die.pick(['todo', 'review']) }],
      ]),
    edit: (die) => call('update_task', { task_id: die.pick(ids), ...fieldsOf(die, 'person') }),
  };
}

/** A fleet whose manifests are what `palinode draft --write` wrote. */
async function draftedFor(world) {
  const file = join(scratch(), 'palinode.yaml');
  const clerk = { owner: 'office', mode: 'shadow', callsPerHour: 10_000, onAlarm: 'alert' };
  const start = { policy: { holdSeconds: { T2: 0, T3: 0 } }, agents: { clerk } };
  const fleet = await stack.fleet(start);
  const env = { ...(await machineOf(fleet)), ...world.env };
  if (world.inShadow) {
    const { call, close } = await proxied(world.server, env, 'trial');
    await world.inShadow(call);
    await close();
  }
  writeFileSync(file, stringify(start));
  const flags = ['--write', '--config', file, '--agent', 'clerk', ...(world.inShadow ? ['--shadow'] : [])];
  const drafted = await palinode(['draft', ...flags, '--', ...world.server], {
    env: { ...envOf(fleet), ...world.env },
  });
  expect(drafted.code, drafted.err).toBe(0);
  await fleet.configure(parse(readFileSync(file, 'utf8').replace('mode: shadow', 'mode: active')));
  return { fleet, env };
}

async function play(world, { fleet, env }, seed) {
  const [die, runId, events] = [await dice(seed), `round-${seed}`, []];
  await world.reset();
  const first = await world.facts();
  const { call, close } = await proxied(world.server, env, runId);
  const happen = async (event, act) => {
    await act();
    events.push({ ...event, was: events.at(-1)?.is ?? first, is: await world.facts() });
  };
  for (let n = 0; n < CALLS; n++) {
    const made = world.call(die);
    await happen({ n, made }, () => call(...made));
    if (seed % 3 > 0 && die.pick([true, false, false])) await happen({}, () => world.edit(die));
  }
  const { steps } = await fleet.post('undo', { runId, dryRun: true });
  const actions = await undo(fleet, runId);
  await close();
  expect(actions).toHaveLength(CALLS);
  const planned = (n) => steps.find(({ actionId }) => actionId === actions[n]?.id)?.will;
  return {
    first,
    last: await world.facts(),
    events: events.map((event) => ({ ...event, state: actions[event.n]?.state, will: planned(event.n) })),
  };
}

function judge({ essence = String }, { first, last, events }) {
  const story = JSON.stringify({ events, last }, null, 1);
  const isBack = ({ state }) => ['reversed', 'compensated', 'unchanged', 'failed', 'denied'].includes(state);
  const touches = ({ was, is }, fact) => was.includes(fact) !== is.includes(fact);
  const staying = events.filter((event) => !isBack(event));

  const conflicts = (list) => list.map(({ n }) => n);
  expect(conflicts(events.filter(({ will }) => will === 'conflict')), story).toEqual(
    conflicts(events.filter(({ state }) => state === 'conflict')),
  );

  const persons = events.flatMap(({ made, was, is }) =>
    made ? [] : is.filter((fact) => !was.includes(fact)),
  );
  const standing = events.at(-1).is.map(essence);
  for (const kept of persons.map(essence).filter((one) => standing.includes(one)))
    expect(last.map(essence), story).toContain(kept);

  // With nobody else at work, only a tool that has no undo may keep anything from going back.
  if (!staying.some(({ made, state }) => !made || state === 'unrecoverable'))
    expect(staying, story).toEqual([]);

  // Each fact ends as the last change that stays left it. A move that went back has taken later changes along.
  const move = events.findIndex(({ made, state }) => made?.[0] === 'move_file' && state === 'reversed');
  if (move >= 0 && events.slice(move).some((event) => !isBack(event))) return;
  for (const fact of new Set([...first, ...last, ...events.flatMap(({ is }) => is)])) {
    const expected = (staying.findLast((event) => touches(event, fact))?.is ?? first).includes(fact);
    expect(last.includes(fact), `${fact}\n${story}`).toBe(expected);
  }
}

it.each([
  ['the filesystem server', files],
  ['the memory server', memory],
  ['a task tracker', tasks],
])(
  'loses nothing of a person, and reverses what it says, on %s',
  async (_, open) => {
    const world = await open(scratch());
    const setting = await draftedFor(world);
    const states = [];
    for (let seed = 1; seed <= ROUNDS; seed++) {
      const round = await play(world, setting, seed);
      judge(world, round);
      states.push(...round.events.map(({ state }) => state));
    }
    expect(states).toEqual(expect.arrayContaining(['reversed', 'conflict']));
  },
  60_000 + ROUNDS * 20_000,
);

async function openCrm() {
  const [customers, orders, service] = [new Map(), [], { fault: '' }];
  const handlers = {
    create_customer: ({ name }) => customers.set(name, { id: name, name }).get(name),
    get_customer: ({ id }) => customers.get(id) ?? Promise.reject(new Error(`Customer ${id} not found`)),
    delete_customer: ({ id }) => customers.delete(id),
    list_orders: ({ customer_id }) => ({ orders: orders.filter((one) => one.customer_id === customer_id) }),
  };
  const schema = (...required) => ({
    properties: Object.fromEntries(required.map((name) => [name, {}])),
    required,
  });
  const listed = listedTools([
    { name: 'create_customer', inputSchema: schema('name'), outputSchema: schema('id') },
    { name: 'get_customer', inputSchema: schema('id'), outputSchema: schema('id', 'name') },
    { name: 'delete_customer', inputSchema: schema('id') },
    { name: 'create_order', inputSchema: schema('customer_id') },
    { name: 'list_orders', inputSchema: schema('customer_id') },
  ]);
  const fleet = await stack.fleet({
    ...draftConfig(proposeManifests(listed, 'crm'), 'crm', ['clerk']),
    agents: { clerk: { owner: 'office', tools: ['*'] } },
  });
  const { palinode: client } = await connect(fleet, 'clerk');
  const worker = client.work({
    connector: 'crm',
    perform: async ({ tool, args }) =>
      service.fault ? Promise.reject(new Error(service.fault)) : handlers[tool](args),
    isRead: () => false,
  });
  onTestFinished(() => worker.stop());
  for (const name of ['ann', 'bo'])
    await client.open({ id: 'r' }).call('create_customer', { name }, handlers.create_customer);
  return { fleet, customers, orders, service };
}

it('does not take a lost API key for a deleted customer', async () => {
  const { fleet, customers, service } = await openCrm();
  service.fault = 'API key not found';
  const states = (await undo(fleet)).map(({ state }) => state);
  expect([states, customers.size]).toEqual([['undo_failed', 'undo_failed'], 2]);
});

it('brings no relation back to an entity that a person has since deleted', async () => {
  const world = memory(scratch());
  const { fleet, env } = await draftedFor(world);
  world.reset();
  const { call } = await proxied(world.server, env, 'r');
  await call('delete_entities', { entityNames: ['ann'] });
  writeFileSync(world.env.MEMORY_FILE_PATH, '');
  expect([(await undo(fleet))[0].state, world.facts()]).toEqual(['conflict', []]);
});

it("deletes a customer unattended, but not one with a person's order", async () => {
  const { fleet, customers, orders } = await openCrm();
  orders.push({ id: 'o1', customer_id: 'ann' });
  const [kept, gone] = await undo(fleet);
  expect([kept.state, gone.undo.check, [...customers.keys()]]).toEqual(['conflict', 'verified', ['ann']]);
});
