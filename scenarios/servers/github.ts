// GitHub's REST API, as the `emulate` package serves it on loopback.
import { Octokit } from '@octokit/core';
import { createEmulator } from 'emulate';
import { freePorts, LOOPBACK } from '../../scripts/stack/loopback.ts';
import { type Answer, type Asked, type Forward, startFront } from './front.ts';

const OWNER = 'acme';
const TOKEN = 'ghp_palinode';

/** Null deletes a file. */
type Files = Record<string, string | null>;

export type GithubServer = Awaited<ReturnType<typeof startGithub>>;

export async function startGithub() {
  const { port } = await freePorts(['port']);
  const seed = {
    tokens: { [TOKEN]: { login: OWNER, scopes: ['repo'] } },
    github: { users: [{ login: OWNER }] },
  };
  const url = `http://${LOOPBACK}:${port}`;
  const emulator = await createEmulator({ service: 'github', port, seed, baseUrl: url });
  const octokit = new Octokit({ auth: TOKEN, baseUrl: url });
  const fates = new Map<string, Fate>();
  const front = await startFront(url, (asked, forward) => asGithub(asked, forward, fates));

  return {
    /** For a `github` connector, which also needs `repos`. */
    settings: { type: 'github', url: front.url },
    secrets: { GITHUB_TOKEN: TOKEN },

    /** A private repository whose main branch holds exactly these files. */
    async newRepo(files: Files): Promise<Repository> {
      const name = `repo-${crypto.randomUUID().slice(0, 8)}`;
      await octokit.request('POST /user/repos', { name, private: true, auto_init: true });
      const repo = new Repository(octokit, `${OWNER}/${name}`);
      await repo.push({ 'README.md': null, ...files });
      return repo;
    },

    /** The emulator can neither transfer nor delete an issue. */
    async takeIssueAway(repo: Repository, number: number, fate: Fate): Promise<void> {
      const path = `/issues/${number}`;
      for (const { id } of await repo.api<{ id: number }[]>('GET', `${path}/comments`))
        await repo.api('DELETE', `/issues/comments/${id}`);
      fates.set(`/repos/${repo.name}${path}`, fate);
    },

    stop: () => front.close().then(() => emulator.close()),
  };
}

/** What GitHub answers for an issue that has left its repository. */
const FATES = { transferred: 301, 'transferred out of sight': 404, deleted: 410 };
type Fate = keyof typeof FATES;

async function asGithub(
  { method, path }: Asked,
  forward: Forward,
  fates: Map<string, Fate>,
): Promise<Answer> {
  const fate = fates.get(/^.*\/issues\/\d+/.exec(path)?.[0] ?? '');
  if (fate) return { status: FATES[fate], body: { message: fate } };
  const answer = await forward();
  if (method !== 'PUT' || !path.endsWith('/merge') || answer.status === 200) return answer;
  // A second merge is reported to be answered like the first.
  const { body } = await forward({ method: 'GET', path: path.replace(/\/merge$/, ''), body: '' });
  const { merged, merge_commit_sha: sha } = body as { merged?: boolean; merge_commit_sha?: string };
  return merged
    ? { status: 200, body: { sha, merged, message: 'Pull Request successfully merged' } }
    : answer;
}

/** What a person does to a repository. */
export class Repository {
  readonly name: string;
  readonly #octokit: Octokit;

  constructor(octokit: Octokit, name: string) {
    this.#octokit = octokit;
    this.name = name;
  }

  async api<T>(method: string, path: string, parameters?: object): Promise<T> {
    return (await this.#octokit.request(`${method} /repos/${this.name}${path}`, { ...parameters })).data;
  }

  async head(branch = 'main'): Promise<string> {
    return (await this.api<{ object: { sha: string } }>('GET', `/git/ref/heads/${branch}`)).object.sha;
  }

  async branch(name: string, from = 'main'): Promise<void> {
    await this.api('POST', '/git/refs', { ref: `refs/heads/${name}`, sha: await this.head(from) });
  }

  async push(files: Files, branch = 'main', mode = '100644'): Promise<void> {
    const head = await this.head(branch);
    const { tree: base } = await this.api<{ tree: { sha: string } }>('GET', `/git/commits/${head}`);
    const entries = Object.entries(files).map(([path, content]) => ({
      ...{ path, mode, type: 'blob' },
      ...(content === null ? { sha: null } : { content }),
    }));
    const tree = await this.api<{ sha: string }>('POST', '/git/trees', {
      base_tree: base.sha,
      tree: entries,
    });
    const commit = { message: `Change ${Object.keys(files).length} files`, tree: tree.sha, parents: [head] };
    const { sha } = await this.api<{ sha: string }>('POST', '/git/commits', commit);
    await this.api('PATCH', `/git/refs/heads/${branch}`, { sha });
  }

  async openPull(files: Files, base = 'main'): Promise<number> {
    const head = `topic-${crypto.randomUUID().slice(0, 8)}`;
    await this.branch(head, base);
    await this.push(files, head);
    return (await this.api<{ number: number }>('POST', '/pulls', { title: 'A change', head, base })).number;
  }

  async entries(branch = 'main') {
    const path = `/git/trees/${await this.head(branch)}?recursive=1`;
    const { tree } = await this.api<{ tree: { path: string; type: string; mode: string; sha: string }[] }>(
      'GET',
      path,
    );
    return tree.filter(({ type }) => type === 'blob');
  }

  async files(branch = 'main'): Promise<Files> {
    const reading = (await this.entries(branch)).map(async ({ path, sha }) => {
      const { content } = await this.api<{ content: string }>('GET', `/git/blobs/${sha}`);
      return [path, Buffer.from(content, 'base64').toString()];
    });
    return Object.fromEntries(await Promise.all(reading));
  }

  /** From now on, the branch changes only by pull request. */
  async protect(branch = 'main'): Promise<void> {
    const reviews = { required_approving_review_count: 0 };
    await this.api('PUT', `/branches/${branch}/protection`, {
      ...{ required_status_checks: null, restrictions: null },
      ...{ enforce_admins: true, required_pull_request_reviews: reviews },
    });
  }
}
