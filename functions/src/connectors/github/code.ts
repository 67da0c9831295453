// Merges and commits. Each ends its commit message with a trace.
import type { Json } from '../../protocol/json.ts';
import { Ended, fail, firstOf } from '../tools.ts';
import { advance, commitOf, commitOn, headOf } from './commits.ts';
import { RESEND_MS } from './index.ts';
import { type Repo, statusOf } from './repo.ts';
import { entryAt } from './trees.ts';

interface Pull {
  merged: boolean;
  merge_commit_sha: string | null;
  base: { ref: string };
}

interface File {
  path: string;
  content: string | null;
}

const NOT_OURS = 'The pull request has already been merged, and not by this call.';

const trailer = (trace: string): string => `Palinode-Action: ${trace}`;

/** Only the last line counts, which an agent's own message never is. */
export function isTraced(message: string, trace: string): boolean {
  return (
    message
      .split('\n')
      .findLast((line) => line.startsWith(trailer('')))
      ?.trim() === trailer(trace)
  );
}

export async function merge(
  repo: Repo,
  trace: string,
  args: { number: number; sha?: string; method?: string },
): Promise<Json> {
  const { number, sha, method = 'merge' } = args;
  const pull = await repo.get<Pull>(`/pulls/${number}`);
  // GitHub may answer a second merge with 200 and the first one's commit, whoever made that.
  if (pull.merged) return (await ownMerge(repo, trace, pull)) ?? fail(NOT_OURS);
  let merged: { sha: string };
  try {
    merged = await repo.write('PUT', `/pulls/${number}/merge`, {
      sha,
      merge_method: method,
      commit_message: trailer(trace),
    });
  } catch (error) {
    // A first send of this very call may have landed meanwhile.
    const first = [405, 422].includes(statusOf(error) ?? 0) && (await findMerge(repo, trace, number));
    if (first) return first;
    throw error;
  }
  const { message } = await commitOf(repo, merged.sha).catch(() => {
    throw new Ended({ kind: 'unknown', error: 'The pull request is merged, but by whom could not be read.' });
  });
  return isTraced(message, trace) ? { sha: merged.sha, branch: pull.base.ref } : fail(NOT_OURS);
}

export async function findMerge(repo: Repo, trace: string, number: number): Promise<Json> {
  return ownMerge(repo, trace, await repo.get<Pull>(`/pulls/${number}`));
}

async function ownMerge(
  repo: Repo,
  trace: string,
  { merged, merge_commit_sha: sha, base }: Pull,
): Promise<Json> {
  // Before the merge, that id is a trial merge's.
  if (!merged || !sha) return null;
  return isTraced((await commitOf(repo, sha)).message, trace) ? { sha, branch: base.ref } : null;
}

export async function commitFiles(
  repo: Repo,
  trace: string,
  args: { branch: string; message: string; files: File[] },
): Promise<Json> {
  const { branch, message, files } = args;
  const head = (await headOf(repo, branch)) ?? fail(`There is no branch ${branch}.`);
  // A first send either shows from this head, or races this one for the branch. Only one can win.
  const first = await findCommit(repo, trace, { branch, from: head.sha, since: Date.now() - 2 * RESEND_MS });
  if (first) return first;

  const entries = [];
  for (const { path, content } of files) {
    const now = await entryAt(repo, head.tree.sha, path);
    const clashes = files.filter((other) => `${other.path}/`.startsWith(`${path}/`)).length > 1;
    if (clashes) fail(`${path} is given twice, or as both a file and a folder.`);
    if (now === 'blocked' || (now && now.type !== 'blob')) fail(`${path} is not a file.`);
    if (content === null && !now) fail(`There is no ${path} to delete.`);
    const mode = now?.mode === '100755' ? now.mode : '100644';
    entries.push({ path, mode, type: 'blob', ...(content === null ? { sha: null } : { content }) });
  }
  const sha = await commitOn(repo, head, entries, `${message.trimEnd()}\n\n${trailer(trace)}`);
  const refusal = await advance(repo, branch, head, sha);
  return refusal === undefined ? { sha, branch } : fail(`GitHub refused the commit: ${refusal}`);
}

export async function findCommit(
  repo: Repo,
  trace: string,
  range: { branch: string; from?: string; since: number },
): Promise<Json> {
  const { branch, from = branch, since } = range;
  const commits = repo.list<{ sha: string; commit: { message: string } }>('/commits', {
    sha: from,
    since: new Date(since).toISOString(),
  });
  const found = await firstOf(commits, ({ commit }) => isTraced(commit.message, trace));
  return found ? { sha: found.sha, branch } : null;
}
