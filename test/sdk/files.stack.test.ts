// The real filesystem server behind the proxy, judged by what is on the disk.
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { stow } from '../../sdk/tools/stand-ins.ts';
import { useStack, waitFor } from '../stack/index.ts';
import { everythingIn, FILESYSTEM, machineOf, proxied, scratch, treeOf, undo, undoing } from './proxied.ts';

const stack = useStack();

async function setUp(files = {}, rules = []) {
  const folder = scratch();
  const at = (name) => join(folder, name);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(at(name)), { recursive: true });
    if (content.startsWith('-> ')) symlinkSync(content.slice(3), at(name));
    else writeFileSync(at(name), content);
  }
  const fleet = await stack.fleet({
    policy: { rules },
    connectors: { files: { type: 'worker', agents: ['clerk'], server: 'filesystem' } },
    agents: { clerk: { owner: 'office', tools: ['files.*'] } },
  });
  const [env, server] = [await machineOf(fleet), [...FILESYSTEM, folder]];
  const tree = () => treeOf(folder);
  return { fleet, at, env, server, tree, first: tree(), ...(await proxied(server, env)) };
}

const ends = (actions) => actions.map(({ state, undo }) => `${state} ${undo?.check}`);
const verified = (count) => Array(count).fill('reversed verified');
const plannedFor = async (fleet) =>
  (await fleet.post('undo', { runId: 'r', dryRun: true })).steps.map(({ will }) => will);

describe('what is new', () => {
  it('is removed, with the folders that one call made, and not those that were there', async () => {
    const { fleet, at, call, tree, first } = await setUp({ 'old/a.txt': 'a' });
    await call('create_directory', { path: at('old/x/y') });
    await call('create_directory', { path: at('old') });
    await call('write_file', { path: at('old/x/y/new.txt'), content: 'new' });
    await call('move_file', { source: at('old/a.txt'), destination: at('old/x/a.txt') });
    expect(await plannedFor(fleet)).toEqual(['undo', 'undo', 'nothing', 'undo']);
    const states = (await undo(fleet)).map(({ state }) => state);
    expect([states, tree()]).toEqual([['reversed', 'unchanged', 'reversed', 'reversed'], first]);
  });

  it("stays where a person's file is in it, or a person's link has its name", async () => {
    const { fleet, at, call, tree } = await setUp({ 'mine.txt': 'same' });
    await call('create_directory', { path: at('x/y') });
    writeFileSync(at('x/.mine'), 'mine');
    expect(await plannedFor(fleet)).toEqual(['conflict']);
    await call('write_file', { path: at('new.txt'), content: 'same' });
    rmSync(at('new.txt'));
    symlinkSync('mine.txt', at('new.txt'));
    const left = tree();
    expect([(await undo(fleet)).map(({ state }) => state), tree()]).toEqual([['conflict', 'conflict'], left]);
  });
});

describe('a move', () => {
  it.each([
    ['a file', { a: 'first' }, 'c', 'b'],
    ['a file, into another folder', { a: 'first', 'x/y/z': '' }, 'x/y/c', 'b'],
    ['a folder', { 'a/in': 'first' }, 'c', 'b'],
    ['a file, whose first name they use', { a: 'first' }, 'c', 'a'],
  ])("takes no file of a person's who has renamed %s", async (_, files, renamed, theirs) => {
    const { fleet, at, call, tree } = await setUp(files);
    await call('move_file', { source: at('a'), destination: at('b') });
    renameSync(at('b'), at(renamed));
    writeFileSync(at(theirs), 'mine');
    const left = tree();
    expect(await plannedFor(fleet)).toEqual(['conflict']);
    expect([(await undo(fleet))[0].state, tree()]).toEqual(['conflict', left]);
  });

  it("goes back after the agent's own write, and with a person's edit in place", async () => {
    const { fleet, at, call, tree } = await setUp({ a: 'first', c: 'second' });
    await call('move_file', { source: at('a'), destination: at('b') });
    await call('write_file', { path: at('b'), content: 'agent' });
    await call('move_file', { source: at('c'), destination: at('d') });
    writeFileSync(at('d'), 'edited');
    expect(await plannedFor(fleet)).toEqual(['undo', 'undo', 'undo']);
    expect([ends(await undo(fleet)), tree()]).toEqual([verified(3), { a: 'first', c: 'edited' }]);
  });

  it.each([
    ['a file', { a: 'first' }, (at) => writeFileSync(at('b'), 'mine')],
    ['a folder', { 'a/in': 'first' }, (at) => mkdirSync(at('b/mine'), { recursive: true })],
    ['a link to its twin', { a: 'first', twin: 'first' }, (at) => symlinkSync('twin', at('b'))],
  ])('leaves %s that a person has made in place of what they deleted', async (_, files, make) => {
    const { fleet, at, call, tree } = await setUp(files);
    await call('move_file', { source: at('a'), destination: at('b') });
    rmSync(at('b'), { recursive: true });
    make(at);
    const left = tree();
    expect(await plannedFor(fleet)).toEqual(['conflict']);
    expect([(await undo(fleet))[0].state, tree()]).toEqual(['conflict', left]);
  });
});

it('keeps a read from the agent where a rule denies it', async () => {
  const when = 'args.path.endsWith("private")';
  const rule = { name: 'r', tools: ['files.read_text_file'], when, verdict: 'deny' };
  const { at, call } = await setUp({ private: 'hush', open: 'fine' }, [rule]);
  const read = async (name) => (await call('read_text_file', { path: at(name) })).content[0].text;
  expect([await read('open'), JSON.parse(await read('private')).code]).toEqual(['fine', 'policy_denied']);
});

describe('a path', () => {
  it.each([
    ['d/a', '../e/a'],
    ['d', 'e'],
  ])('is not followed to another file with the same text, once %s has become a link', async (name, to) => {
    const { fleet, at, call, tree } = await setUp({ 'd/a': 'first', 'e/a': 'same' });
    await call('write_file', { path: at('d/a'), content: 'same' });
    rmSync(at(name), { recursive: true });
    symlinkSync(to, at(name));
    const left = tree();
    expect([(await undo(fleet))[0].state, tree()]).toEqual(['conflict', left]);
  });

  it('that is a link is followed as the server follows it', async () => {
    const { fleet, at, call, tree, first } = await setUp({
      'd/a.txt': 'a',
      link: '-> d/a.txt',
      folder: '-> d',
    });
    await call('write_file', { path: at('link'), content: 'through' });
    await call('write_file', { path: at('folder/b.txt'), content: 'b' });
    await call('move_file', { source: at('link'), destination: at('moved') });
    await call('move_file', { source: at('folder'), destination: at('e') });
    expect(tree()).toMatchObject({ moved: 'through', 'e/b.txt': 'b' });
    expect([ends(await undo(fleet)), tree()]).toEqual([verified(4), first]);
  });

  it('is one file however it is spelt, so runs are undone in any order', async () => {
    const { fleet, at, env, server, call, tree, first } = await setUp({ 'd/é.txt': '0', link: '-> d' });
    await call('write_file', { path: 'd/./é.txt', content: 'A', real: { path: at('other') } });
    const second = await proxied(server, env, 's');
    await second.call('write_file', { path: at('link/e\u0301.txt'), content: 'B' });
    await undo(fleet, 'r');
    expect(tree()['d/é.txt']).toBe('B');
    await undo(fleet, 's');
    await fleet.waitForStates('r', ['reversed']);
    expect(tree()).toEqual(first);
  });

  it('that one run made and another wrote is gone once both are undone, the first one first', async () => {
    const { fleet, at, env, server, call, tree } = await setUp();
    await call('write_file', { path: at('a'), content: 'A' });
    await (await proxied(server, env, 's')).call('write_file', { path: at('a'), content: 'B' });
    await undo(fleet, 'r');
    await undo(fleet, 's');
    await fleet.waitForStates('r', ['reversed']);
    expect(tree()).toEqual({});
  });
});

describe('what stays with the worker', () => {
  const large = (letter) => `${letter}é\r\n`.repeat(150_000);

  it('lets a large file be overwritten, edited and written, and a later process undo that', async () => {
    const { fleet, at, env, server, call, close, tree, first } = await setUp({
      'big.txt': large('a'),
      b: 'b',
    });
    await call('edit_file', { path: at('big.txt'), edits: [{ oldText: 'a', newText: 'z' }] });
    await call('write_file', { path: at('big.txt'), content: '' });
    await call('write_file', { path: at('b'), content: large('b') });
    await call('write_file', { path: at('c'), content: large('c') });
    expect(readFileSync(at('c'), 'utf8') === large('c')).toBe(true);
    await close();
    await undoing(server, { ...env, TERM: 'another' });
    expect(ends(await undo(fleet))).toEqual(verified(4));
    expect(JSON.stringify(tree()) === JSON.stringify(first)).toBe(true);
  });

  it('brings back a file that is larger than the server takes in one message', async () => {
    const { fleet, at, call, tree, first } = await setUp({ a: 'x'.repeat(11_000_000) });
    await call('write_file', { path: at('a'), content: '' });
    expect([ends(await undo(fleet)), tree().a === first.a]).toEqual([verified(1), true]);
  });

  it('is not a way round a rule that reads it', async () => {
    const rule = {
      name: 'r',
      tools: ['files.write_file'],
      when: 'args.content.contains("rival")',
      verdict: 'deny',
    };
    const { at, call, tree } = await setUp({}, [rule]);
    const reply = await call('write_file', { path: at('a'), content: `rival${large('a')}` });
    expect([reply.content[0].text, tree()]).toEqual([expect.stringContaining('rule_failed'), {}]);
  });

  it('keeps a key out of the database and its jobs, and puts the exact bytes back', async () => {
    const { fleet, at, call } = await setUp();
    const secret = `\uFEFFPALINODE_KEY=${fleet.operatorKey}\r\nNOTE=beside the key\n`;
    writeFileSync(at('.env'), secret);
    await call('write_file', { path: at('.env'), content: `${secret}MORE=1\n` });
    await call('edit_file', { path: at('.env'), edits: [{ oldText: 'MORE', newText: 'LESS' }] });
    const jobs = [];
    await fleet.post('undo', { runId: 'r' });
    const actions = await waitFor(async () => {
      const { docs } = await stack.db.collection(`fleets/${fleet.name}/jobs`).get();
      jobs.push(...docs.map((job) => JSON.stringify(job.data())));
      const { actions } = await fleet.run('r');
      return actions.every(({ state }) => state === 'reversed') && actions;
    });
    expect([ends(actions), readFileSync(at('.env'), 'utf8')]).toEqual([verified(2), secret]);
    const stored = jobs.join() + (await everythingIn(stack.db.doc(`fleets/${fleet.name}`)));
    expect(stored).toContain('kept by the worker');
    for (const text of [fleet.operatorKey.slice(-48), 'beside the key']) expect(stored).not.toContain(text);
  });

  it('is not reached by a text that imitates its stand-in', async () => {
    const { fleet, at, call, tree } = await setUp();
    writeFileSync(at('.env'), fleet.operatorKey);
    const imitation = stow(fleet.operatorKey, 1000).json;
    writeFileSync(at('a'), imitation);
    await call('write_file', { path: at('.env'), content: imitation });
    await call('write_file', { path: at('a'), content: '' });
    const args = { path: at('b'), content: imitation };
    expect(await fleet.agent('clerk').execute({ tool: 'files.write_file', args })).toMatchObject({
      state: 'failed',
    });
    expect(tree()).toEqual({ '.env': imitation, a: '' });
    expect([ends(await undo(fleet)), tree()]).toEqual([
      verified(2),
      { '.env': fleet.operatorKey, a: imitation },
    ]);
  });

  it('is never written from an altered copy', async () => {
    const { fleet, at, env, call, tree } = await setUp({ a: large('a') });
    await call('write_file', { path: at('a'), content: 'short' });
    const kept = join(env.PALINODE_STATE_DIR, 'kept');
    for (const name of readdirSync(kept)) writeFileSync(join(kept, name), '"forged"');
    expect([(await undo(fleet))[0].state, tree()]).toEqual(['undo_failed', { a: 'short' }]);
  });
});

it('waits for the machine that made the change, although another has the same file', async () => {
  const { fleet, env, server, call, close, tree } = await setUp();
  await call('write_file', { path: 'a', content: 'new' });
  await close();
  // On one host the two share a disk, so the other would succeed if it were asked.
  await undoing(server, await machineOf(fleet));
  const { reversalId } = await fleet.post('undo', { runId: 'r' });
  await waitFor(async () => (await fleet.run('r')).actions[0].undo?.note === 'waiting for worker');
  expect(tree()).toEqual({ a: 'new' });
  await undoing(server, env);
  await fleet.post(`reversals/${reversalId}/resume`);
  await fleet.waitForStates('r', ['reversed']);
  expect(tree()).toEqual({});
});
