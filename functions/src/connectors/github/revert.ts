// GitHub's REST API has no revert. Putting the old tree back would erase later commits, so this puts back paths.
import type { Json } from '../../protocol/json.ts';
import { conflict } from '../tools.ts';
import { advance, type Commit, commitOf, commitOn, headOf } from './commits.ts';
import type { Repo } from './repo.ts';
import { type Change, changesBetween, entryAt, sameEntry } from './trees.ts';

export interface Landed {
  branch: string;
  sha: string;
}

interface Standing {
  head: Commit;
  /** Its changes that the head still holds. */
  kept: Change[];
  /** Its paths that someone has changed again. */
  overwritten: string[];
}

interface Pull {
  number: number;
  state: string;
  merged_at: string | null;
}

export async function revertState(repo: Repo, landed: Landed): Promise<Json> {
  const standing = await standingOf(repo, landed);
  if (!standing) return { state: 'branch_gone' };
  const { kept, overwritten } = standing;
  if (kept.length + overwritten.length === 0) return { state: 'reverted' };
  const pull = await revertPullOf(repo, landed);
  if (pull?.state === 'open') return { state: 'in_review', pullRequest: pull.number };
  // Once the revert is merged, a later edit of the same file does not bring the action back.
  if (pull?.merged_at && kept.length === 0) return { state: 'reverted' };
  return { state: overwritten.length > 0 ? 'overwritten' : 'standing' };
}

export async function revert(repo: Repo, landed: Landed): Promise<Json> {
  const { branch, sha } = landed;
  const { head, kept, overwritten } =
    (await standingOf(repo, landed)) ?? conflict(`The branch ${branch} has gone.`);
  if (overwritten.length > 0) conflict(`Later commits changed ${overwritten.slice(0, 20).join(', ')}.`);
  if (kept.length === 0) return { sha: head.sha };

  // Nothing of the agent's message is quoted. GitHub would act on a mention, a "fixes #7" or a "[skip ci]" in it.
  const title = `Revert ${sha.slice(0, 12)}`;
  const body = `This reverts commit ${sha}, which Palinode has taken back.`;
  const entries = kept.map(({ path, from, to }) => ({ path, ...(from ?? { ...to, sha: null }) }));
  const reverting = await commitOn(repo, head, entries, `${title}\n\n${body}`);
  if ((await advance(repo, branch, head, reverting)) === undefined) return { sha: reverting };

  const earlier = await revertPullOf(repo, landed);
  if (earlier?.state === 'open') return { pullRequest: earlier.number };
  const side = sideBranch(landed);
  if (!(await headOf(repo, side)))
    await repo.write('POST', '/git/refs', { ref: `refs/heads/${side}`, sha: reverting });
  const pull = await repo.write<Pull>('POST', '/pulls', { title, body, head: side, base: branch });
  return { pullRequest: pull.number };
}

/** What a merge or a squash brought in is its difference from its first parent. */
async function standingOf(repo: Repo, { branch, sha }: Landed): Promise<Standing | undefined> {
  const head = await headOf(repo, branch);
  if (!head) return undefined;
  const commit = await commitOf(repo, sha);
  const parent = commit.parents[0] && (await commitOf(repo, commit.parents[0].sha));
  const standing: Standing = { head, kept: [], overwritten: [] };
  for await (const change of changesBetween(repo, parent?.tree.sha, commit.tree.sha)) {
    const now = await entryAt(repo, head.tree.sha, change.path);
    if (now !== 'blocked' && sameEntry(now, change.to)) standing.kept.push(change);
    else if (now === 'blocked' || !sameEntry(now, change.from)) standing.overwritten.push(change.path);
  }
  return standing;
}

function sideBranch({ sha }: Landed): string {
  return `palinode/revert-${sha.slice(0, 12)}`;
}

async function revertPullOf(repo: Repo, landed: Landed): Promise<Pull | undefined> {
  const head = `${repo.name.split('/')[0]}:${sideBranch(landed)}`;
  const pulls = await repo.get<Pull[]>('/pulls', { head, base: landed.branch, state: 'all' });
  return pulls.find(({ state }) => state === 'open') ?? pulls[0];
}
