import { tryAgain } from '../tools.ts';
import { type Repo, refPath, statusOf } from './repo.ts';

export interface Commit {
  sha: string;
  message: string;
  tree: { sha: string };
  parents: { sha: string }[];
}

export function commitOf(repo: Repo, sha: string): Promise<Commit> {
  return repo.get(`/git/commits/${sha}`);
}

/** What a merge or a squash brought in is its difference from its first parent. */
export async function parentTreeOf(repo: Repo, { parents: [first] }: Commit): Promise<string | undefined> {
  return first && (await commitOf(repo, first.sha)).tree.sha;
}

export async function headOf(repo: Repo, branch: string): Promise<Commit | undefined> {
  const ref = await repo.find<{ object: { sha: string } }>(`/git/ref/${refPath(branch)}`, '/branches');
  return ref && commitOf(repo, ref.object.sha);
}

/** Makes a commit that no branch holds yet, which has no effect. */
export async function commitOn(
  repo: Repo,
  head: Commit,
  entries: object[],
  message: string,
): Promise<string> {
  const tree = await repo.send<{ sha: string }>('POST', '/git/trees', {
    base_tree: head.tree.sha,
    tree: entries,
  });
  const commit = await repo.send<Commit>('POST', '/git/commits', {
    message,
    tree: tree.sha,
    parents: [head.sha],
  });
  return commit.sha;
}

/** Only ever forwards, so it misses if anyone has pushed since `head` was read. Gives the words of a refusal. */
export async function advance(
  repo: Repo,
  branch: string,
  head: Commit,
  sha: string,
): Promise<string | undefined> {
  try {
    await repo.write('PATCH', `/git/refs/${refPath(branch)}`, { sha, force: false });
    return undefined;
  } catch (error) {
    const { message } = error as Error;
    const status = statusOf(error);
    if (status !== 409 && status !== 422 && !(status === 403 && /protected|rule/i.test(message))) throw error;
    // Branch protection and rulesets refuse with these same statuses, in words that vary.
    const moved = /fast.forward/i.test(message) || (await headOf(repo, branch))?.sha !== head.sha;
    return moved ? tryAgain(`The branch ${branch} moved.`) : message;
  }
}
