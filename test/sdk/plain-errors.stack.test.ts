// Servers that return their errors as results, under unedited drafts.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { draftConfig } from '../../sdk/cli/draft/document.ts';
import { proposeManifests } from '../../sdk/cli/draft/propose.ts';
import { listedTools } from '../../sdk/cli/draft/sources.ts';
import { useStack } from '../stack/index.ts';
import { connect } from './office.ts';
import { clientOf, machineOf, proxied, scratch, undo } from './proxied.ts';

const stack = useStack();
const mine = { p: { name: 'p', path: '/mine' } };

function fleetFor(tools, edit = (_tools) => {}) {
  const config = draftConfig(proposeManifests(listedTools(tools), 'c'), 'c', ['clerk']);
  edit(config.tools);
  const agents = { clerk: { owner: 'office', tools: ['*'] } };
  return stack.fleet({ ...config, agents, policy: { holdSeconds: { T2: 0, T3: 0 } } });
}

async function openProjects(edit?) {
  const file = join(scratch(), 'projects.json');
  writeFileSync(file, JSON.stringify(mine));
  const server = [process.execPath, join(import.meta.dirname, 'plain-errors-server.ts'), file];
  const fleet = await fleetFor(await (await clientOf(server, {})).client.listTools(), edit);
  const { call } = await proxied(server, await machineOf(fleet));
  const register = (name, path) => call('project_register', { name, path });
  return { fleet, register, projects: () => JSON.parse(readFileSync(file, 'utf8')) };
}

const states = (actions) => actions.map(({ state }) => state);

it('removes the project that a call made, and not the one that it found there', async () => {
  // As an operator's yes would.
  const { fleet, register, projects } = await openProjects(
    (tools) => delete tools.project_register.undo.confirm,
  );
  expect(JSON.parse((await register('p', '/agent')).structuredContent.result).code).toBe('conflict');
  await register('q', 'relative');
  await register('r', '/agent');
  expect([states(await undo(fleet)), projects()]).toEqual([['unknown', 'failed', 'compensated'], mine]);
});

it('takes an error for no success where nothing is read, in a call or in its undo', async () => {
  const { fleet, register, projects } = await openProjects((tools) => {
    const undo = { tool: 'project_remove', args: { name: '${args.name}' } };
    tools.project_register = { tier: 'T1', connector: 'c', undo };
  });
  await register('p', '/agent');
  await register('pinned', '/agent');
  const [found, pinned] = states(await undo(fleet));
  expect([found, Object.keys(projects())]).toEqual(['unknown', ['p', 'pinned']]);
  expect(pinned).toMatch(/^undo_/);
});

it.each(['Task not found', 'Nothing with that id.'])(
  'lets the tool answer where its read says "%s"',
  async (text) => {
    const schema = (...fields) => ({
      properties: Object.fromEntries(fields.map((one) => [one, {}])),
      required: ['id'],
    });
    const fleet = await fleetFor([
      { name: 'task_get', inputSchema: schema('id'), outputSchema: schema('id', 'name') },
      { name: 'task_update', inputSchema: schema('id', 'name') },
    ]);
    const { palinode } = await connect(fleet, 'clerk');
    const worker = palinode.work({ connector: 'c', perform: async () => text, isRead: () => true });
    onTestFinished(() => worker.stop());
    const update = () => Promise.reject(new Error('Task with ID 99 not found'));
    await expect(
      palinode.open({ id: 'r' }).call('task_update', { id: 99, name: 'x' }, update),
    ).rejects.toThrow('Task with ID 99 not found');
  },
);

it('lets a creation run, with no undo, where its lookup fails in words that are not understood', async () => {
  const inputSchema = { properties: { name: {} }, required: ['name'] };
  const fleet = await fleetFor(
    ['tag_create', 'tag_get', 'tag_delete'].map((name) => ({ name, inputSchema })),
  );
  const { palinode } = await connect(fleet, 'clerk');
  const tags = new Set();
  const perform = async ({ tool, args }) =>
    tool === 'tag_delete' ? tags.delete(args.name) : Promise.reject(new Error('404'));
  const worker = palinode.work({ connector: 'c', perform, isRead: () => false });
  onTestFinished(() => worker.stop());
  await palinode.open({ id: 'r' }).call('tag_create', { name: 'a' }, ({ name }) => void tags.add(name));
  expect([states(await undo(fleet)), [...tags]]).toEqual([['unrecoverable'], ['a']]);
});
