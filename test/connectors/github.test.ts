import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type GithubServer, startGithub } from '../../scenarios/servers/github.ts';
import { answering, open, wireTo } from './direct.ts';

let server: GithubServer;
beforeAll(async () => {
  server = await startGithub();
});
afterAll(() => server.stop());

/** A new repository, and a connector whose calls all name it. */
async function setUp(files = { 'a.txt': 'a' }, url = server.settings.url) {
  const repo = await server.newRepo(files);
  const { call, must } = await open({ type: 'github', url, repos: [repo.name] }, server.secrets);
  const inRepo = (send) => (tool, args, rest) => send(tool, { repo: repo.name, ...args }, rest);
  const merge = async (changes, more) =>
    inRepo(must)('merge_pull_request', { number: await repo.openPull(changes), ...more });
  return { repo, call: inRepo(call), must: inRepo(must), merge };
}
const commitOf = (files) => ({
  branch: 'main',
  message: 'Change',
  files: Object.entries(files).map(([path, content]) => ({ path, content })),
});
const trace = (actionId = 'action') => ({ actionId, since: Date.now() });

describe('a revert', () => {
  it.each(['merge', 'squash'])(
    'of a %s puts back more files than one page lists, with their modes',
    async (method) => {
      const { repo, must, merge } = await setUp();
      await repo.push({ 'bin/run': '#!/bin/sh' }, 'main', '100755');
      const first = await repo.entries();
      const many = Object.fromEntries(
        Array.from({ length: 35 }, (_, n) => [`deep/${n % 3}/${n}.txt`, `${n}`]),
      );
      const landed = await merge({ ...many, 'bin/run': 'no longer a program', 'a.txt': null }, { method });
      await must('revert', landed);
      expect(await repo.entries()).toEqual(first);
      expect(await must('revert_state', landed)).toEqual({ state: 'reverted' });
    },
  );

  it('changes nothing if a later commit changed any one of its paths', async () => {
    const { repo, call, merge } = await setUp();
    const landed = await merge({ 'a.txt': 'b', 'new.txt': 'new' });
    await repo.push({ 'new.txt': 'better' });
    const head = await repo.head();
    expect(await call('revert', landed)).toEqual({
      kind: 'conflict',
      error: 'Later commits changed new.txt.',
    });
    expect(await repo.head()).toBe(head);
  });

  it.each([
    ['renamed it', [{ 'new.txt': null, 'docs/moved.txt': 'new' }]],
    ['renamed and edited it', [{ 'new.txt': null, 'moved.txt': 'new and better' }]],
    ['copied it, and later deleted it', [{ 'moved.txt': 'new' }, { 'new.txt': null }]],
  ])('does not count a new file as gone where someone %s', async (_, pushes) => {
    const { repo, call, must, merge } = await setUp();
    const landed = await merge({ 'new.txt': 'new' });
    for (const files of pushes) await repo.push(files);
    expect(await must('revert_state', landed)).toEqual({ state: 'overwritten' });
    expect(await call('revert', landed)).toEqual({
      kind: 'conflict',
      error: 'Later commits changed new.txt.',
    });
  });

  it('counts a new file as gone where someone only deleted it, or put a rename back', async () => {
    const { repo, must, merge } = await setUp();
    const landed = await merge({ 'new.txt': 'new', 'a.txt': null, 'b.txt': 'a' });
    await repo.push({ 'other.txt': 'other' });
    await repo.push({ 'new.txt': null, 'a.txt': 'a', 'b.txt': null });
    expect(await must('revert_state', landed)).toEqual({ state: 'reverted' });
  });

  it('is done, although someone has kept a copy of a file', async () => {
    const { repo, must, merge } = await setUp();
    const landed = await merge({ 'new.txt': 'new' });
    await repo.push({ 'copy.txt': 'new' });
    await must('revert', landed);
    expect(await must('revert_state', landed)).toEqual({ state: 'reverted' });
  });

  it("never takes back a commit that lacks the action's trailer", async () => {
    const { repo, call } = await setUp();
    await repo.push({ 'a.txt': 'by a person' });
    expect(await call('revert', { branch: 'main', sha: await repo.head() })).toMatchObject({
      kind: 'conflict',
    });
    expect(await repo.files()).toEqual({ 'a.txt': 'by a person' });
  });

  it('is rehearsed after those before it, and changes nothing', async () => {
    const { repo, must, merge } = await setUp();
    const planned = async (files) => ({ tool: 'revert', args: { repo: repo.name, ...(await merge(files)) } });
    const [first, second] = [await planned({ 'a.txt': 'b' }), await planned({ 'a.txt': 'c' })];
    const head = await repo.head();
    expect(await must('rehearse', { calls: [second, first] })).toEqual([null, null]);
    expect(await must('rehearse', { calls: [first] })).toMatchObject([{ kind: 'conflict' }]);
    expect(await repo.head()).toBe(head);
  });

  it('does not put a file back through one that has taken the place of its folder', async () => {
    const { repo, call, merge } = await setUp({ 'a.txt': 'a', 'docs/old.txt': 'old' });
    const landed = await merge({ 'docs/old.txt': null });
    await repo.push({ docs: 'now a file' });
    expect(await call('revert', landed)).toMatchObject({ kind: 'conflict' });
  });

  it('misses, and keeps the commit, when someone pushes just before it', async () => {
    let race: (() => unknown) | undefined;
    const wire = await wireTo(server.settings.url, ({ line }) => line.startsWith('PATCH') && race?.());
    const { repo, call, must, merge } = await setUp({ 'a.txt': 'a' }, `http://${wire.host}`);
    const landed = await merge({ 'a.txt': 'b' });
    race = () => repo.push({ 'late.txt': 'late' });
    expect(await call('revert', landed)).toMatchObject({ kind: 'retry' });
    race = undefined;
    await must('revert', landed);
    expect(await repo.files()).toEqual({ 'a.txt': 'a', 'late.txt': 'late' });
  });

  it('opens one pull request on a protected branch, and is not done when that is closed unmerged', async () => {
    const { repo, must, merge } = await setUp();
    const landed = await merge({ 'a.txt': 'b' });
    await repo.protect();
    const { pullRequest } = await must('revert', landed);
    expect(await must('revert', landed)).toEqual({ pullRequest });
    expect(await must('revert_state', landed)).toEqual({ state: 'in_review', pullRequest });
    await repo.api('PATCH', `/pulls/${pullRequest}`, { state: 'closed' });
    expect(await must('revert_state', landed)).toEqual({ state: 'standing' });
    expect(await repo.files()).toEqual({ 'a.txt': 'b' });
  });
});

it("repeats nobody's words in a merge, a revert or its pull request, where GitHub would act on them", async () => {
  const words = '@acme/everyone fixes #1 [skip ci]';
  const { repo, must } = await setUp();
  const number = await repo.openPull({ 'a.txt': 'b' });
  await repo.api('PATCH', `/pulls/${number}`, { title: words });
  const messageOfHead = async () => (await repo.api('GET', `/git/commits/${await repo.head()}`)).message;
  await must('merge_pull_request', { number });
  expect(await messageOfHead()).not.toContain(words);

  const commit = (actionId) =>
    must('commit_files', { ...commitOf({ 'c.txt': 'c' }), message: words }, { actionId });
  const first = await commit('first');
  await must('revert', { ...first, actionId: 'first' });
  expect(await messageOfHead()).toBe(
    `Revert ${first.sha.slice(0, 12)}\n\nThis reverts commit ${first.sha}, which Palinode has taken back.`,
  );
  const second = { ...(await commit('second')), actionId: 'second' };
  await repo.protect();
  const { title, body } = await repo.api('GET', `/pulls/${(await must('revert', second)).pullRequest}`);
  expect(`${title} ${body}`).toMatch(/^Revert [^@#[]+$/);
});

describe('a merge', () => {
  it("is not found before it happens, nor in someone else's", async () => {
    const { repo, must, call } = await setUp();
    const number = await repo.openPull({ 'a.txt': 'b' });
    expect(await must('find_merge', { number, ...trace() })).toBeNull();
    await repo.api('PUT', `/pulls/${number}/merge`, { merge_method: 'merge' });
    expect(await must('find_merge', { number, ...trace() })).toBeNull();
    expect(await call('merge_pull_request', { number })).toMatchObject({ kind: 'failed' });
  });

  it("fails where a person merges just before it, although GitHub answers 200 with that person's commit", async () => {
    let race: (() => unknown) | undefined;
    const wire = await wireTo(
      server.settings.url,
      async ({ line }) => line.startsWith('PUT') && void (await race?.()),
    );
    const { repo, call } = await setUp({ 'a.txt': 'a' }, `http://${wire.host}`);
    const number = await repo.openPull({ 'a.txt': 'b' });
    race = () => repo.api('PUT', `/pulls/${number}/merge`, { merge_method: 'merge' });
    expect(await call('merge_pull_request', { number })).toEqual({
      kind: 'failed',
      error: expect.stringContaining('not by this call'),
    });
  });

  it('is unknown where its commit cannot then be read', async () => {
    const { url } = await answering(({ line }) =>
      line.includes('/git/commits/') ? [404, {}] : [200, { merged: false, base: {}, sha: 'f'.repeat(40) }],
    );
    const { call } = await open({ type: 'github', url, repos: ['acme/shop'] }, server.secrets);
    expect(await call('merge_pull_request', { repo: 'acme/shop', number: 1 })).toMatchObject({
      kind: 'unknown',
    });
  });

  it('gives its first result when it is sent again', async () => {
    const { repo, must } = await setUp();
    const number = await repo.openPull({ 'a.txt': 'b' });
    const first = await must('merge_pull_request', { number });
    expect(await must('merge_pull_request', { number })).toEqual(first);
  });

  it.each([{ sha: 'f'.repeat(40) }, { method: 'rebase' }, { repo: 'acme/another' }])(
    'is refused with %j',
    async (more) => {
      const { repo, call } = await setUp();
      expect(
        await call('merge_pull_request', { number: await repo.openPull({ 'a.txt': 'b' }), ...more }),
      ).toMatchObject({ kind: 'failed' });
      expect(await repo.files()).toEqual({ 'a.txt': 'a' });
    },
  );
});

describe('a commit', () => {
  it('lands once when it is sent again, and keeps a program executable', async () => {
    const { repo, must } = await setUp();
    await repo.push({ run: 'old' }, 'main', '100755');
    const first = await must('commit_files', commitOf({ run: 'new' }));
    await repo.push({ run: 'newer' }, 'main', '100755');
    expect(await must('commit_files', commitOf({ run: 'new' }))).toEqual(first);
    expect(await repo.files()).toMatchObject({ run: 'newer' });
    const { tree } = await repo.api('GET', `/git/trees/${first.sha}`);
    expect(tree.find(({ path }) => path === 'run').mode).toBe('100755');
  });

  it('names no path outside the repository, and replaces no folder', async () => {
    const { repo, call } = await setUp({ 'a.txt': 'a', 'docs/b.txt': 'b' });
    const head = await repo.head();
    for (const path of [
      '../x',
      'a/../../x',
      '/etc/x',
      './x',
      'a//b',
      'a/',
      '.git/config',
      'a/.GIT/x',
      '..\\x',
      'a\nb',
      'docs',
      'a.txt/x',
    ]) {
      expect(await call('commit_files', commitOf({ [path]: 'x' })), path).toEqual({
        kind: 'failed',
        error: expect.not.stringContaining('GitHub'),
      });
    }
    for (const branch of ['../../other', 'main?x=1', 'main#', 'a/../main']) {
      expect(await call('commit_files', { ...commitOf({ x: 'x' }), branch }), branch).toMatchObject({
        error: expect.stringMatching(/^args.branch/),
      });
    }
    expect(await repo.head()).toBe(head);
  });

  it('is refused by a protected branch', async () => {
    const { repo, call } = await setUp();
    await repo.protect();
    expect(await call('commit_files', commitOf({ x: 'x' }))).toEqual({
      kind: 'failed',
      error: expect.stringContaining('Protected branch'),
    });
  });
});

describe('an issue and its comment', () => {
  async function after(fate) {
    const { repo, ...connector } = await setUp();
    const { number } = await connector.must('open_issue', { title: 'Unpaid' });
    const { id } = await connector.must('comment', { number, body: 'Paid' });
    if (fate) await server.takeIssueAway(repo, number, fate);
    return { repo, number, id, ...connector };
  }

  it.each(['transferred', 'transferred out of sight'])('are still there once %s', async (fate) => {
    const { must, call, number, id } = await after(fate);
    expect(await must('issue', { number })).toEqual({ transferred: true });
    expect(await must('comment_exists', { id, number })).toEqual({ exists: true });
    expect(await call('close_issue', { number })).toMatchObject({ kind: 'conflict' });
    expect(await call('delete_comment', { id, number })).toMatchObject({ kind: 'conflict' });
  });

  it('are gone once it is deleted', async () => {
    const { must, number, id } = await after('deleted');
    expect(await must('issue', { number })).toEqual({ open: false });
    expect(await must('comment_exists', { id, number })).toEqual({ exists: false });
  });

  it('stay as they are in a rehearsal, which sees an edit after the marker', async () => {
    const { repo, must, number, id } = await after();
    const calls = [
      { tool: 'delete_comment', args: { repo: repo.name, id, number }, expected: { body: 'Paid' } },
      { tool: 'close_issue', args: { repo: repo.name, number } },
    ];
    expect(await must('rehearse', { calls })).toEqual([null, null]);
    const { body } = await repo.api('GET', `/issues/comments/${id}`);
    await repo.api('PATCH', `/issues/comments/${id}`, { body: `${body}\nIn part.` });
    expect(await must('rehearse', { calls })).toMatchObject([{ kind: 'conflict' }, null]);
    expect(await must('find_comment', { number, ...trace() })).toMatchObject({ id });
    expect(await must('issue', { number })).toEqual({ open: true });
  });
});

it('finds a comment on a later page', async () => {
  const { repo, must } = await setUp();
  const { number } = await repo.api('POST', '/issues', { title: 'Busy' });
  await Promise.all(
    Array.from({ length: 101 }, () => repo.api('POST', `/issues/${number}/comments`, { body: 'Paid' })),
  );
  const comment = await must('comment', { number, body: 'Paid' });
  expect(await must('find_comment', { number, ...trace() })).toEqual(comment);
  expect(await must('find_comment', { number, ...trace('another') })).toBeNull();
});

describe('an answer', () => {
  async function against(answer) {
    const { url, requests } = await answering(answer);
    return { requests, ...(await open({ type: 'github', url, repos: ['acme/shop'] }, server.secrets)) };
  }
  const inAnHour = String(Math.floor(Date.now() / 1000) + 3600);

  it.each([
    [403, 'Slow down', { 'retry-after': '7' }, { kind: 'retry', afterMs: 7000 }],
    [403, 'You have exceeded a secondary rate limit', {}, { kind: 'retry', afterMs: 60_000 }],
    [
      403,
      '',
      { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': inAnHour },
      { kind: 'retry', afterMs: expect.toSatisfy((ms) => ms > 1_800_000) },
    ],
    [403, 'Resource not accessible', {}, { kind: 'failed' }],
    [405, 'Not allowed', {}, { kind: 'failed' }],
    [409, 'Head branch was modified', {}, { kind: 'failed' }],
    [307, 'Moved', { location: '/elsewhere' }, { kind: 'failed' }],
    [502, 'Bad gateway', {}, { kind: 'unknown' }],
    [408, 'Request timeout', {}, { kind: 'unknown' }],
    [499, 'Client closed request', {}, { kind: 'unknown' }],
  ])(
    'of %i %j is read by its meaning, and never retried by the client',
    async (status, message, headers, outcome) => {
      const { call, requests } = await against(() => [status, { message }, headers]);
      expect(await call('open_issue', { repo: 'acme/shop', title: 'x' })).toMatchObject(outcome);
      expect(requests.map((request) => request.headers['x-github-api-version'])).toEqual(['2022-11-28']);
    },
  );

  it('of 404 to a token that may not look does not mean that the comment is gone', async () => {
    const { call } = await against(() => [404, { message: 'Not Found' }]);
    expect(await call('comment_exists', { repo: 'acme/shop', id: 1 })).toMatchObject({ kind: 'failed' });
  });

  it("that gives a trial merge's commit for an open pull request is not a trace", async () => {
    const { must, requests } = await against(() => [
      200,
      { merged: false, merge_commit_sha: 'f'.repeat(40), base: { ref: 'main' } },
    ]);
    expect(await must('find_merge', { repo: 'acme/shop', number: 1, ...trace() })).toBeNull();
    expect(requests).toHaveLength(1);
  });

  it("from one server never stands for another's tree of the same name and id", async () => {
    const sha = 'e'.repeat(40);
    const stateOn = async (tree) => {
      const { must } = await against(({ line }) => {
        if (line.includes('/git/trees/')) return [200, { tree }];
        return [200, line.includes('/pulls') ? [] : { object: { sha }, tree: { sha }, parents: [] }];
      });
      return must('revert_state', { repo: 'acme/shop', branch: 'main', sha });
    };
    expect(await stateOn([])).toEqual({ state: 'reverted' });
    expect(await stateOn([{ path: 'a.txt', mode: '100644', type: 'blob', sha }])).toEqual({
      state: 'standing',
    });
  });

  it('with a truncated tree stops a revert', async () => {
    const sha = 'f'.repeat(40);
    const { call } = await against(() => [
      200,
      { object: { sha }, tree: { sha }, parents: [], truncated: true },
    ]);
    expect(await call('revert', { repo: 'acme/shop', branch: 'main', sha })).toEqual({
      kind: 'failed',
      error: expect.stringContaining('more entries'),
    });
  });
});
