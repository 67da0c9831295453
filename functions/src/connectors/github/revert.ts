// GitHub's REST API has no revert. Putting the old tree back would erase later commits, so this puts back paths.
import type { Json } from '../../protocol/json.ts';
import { conflict } from '../tools.ts';
import { isTraced } from './code.ts';
import { advance, type Commit, commitOf, commitOn, headOf, parentTreeOf } from './commits.ts';
import { mayHaveMoved, revertTitle } from './renames.ts';
import type { Repo } from './repo.ts';
import { type Change, changesBetween, entryAt, sameEntry, type TreeEntry } from './trees.ts';

export interface Landed {
  branch: string;
  sha: string;
}

interface Standing {
  commit: Commit;
  head: Commit;
  /** Its changes that the head still holds. */
  kept: Change[];
  /** Its paths that someone has changed again, or moved. */
  overwritten: string[];
}

/** In a rehearsal: the paths of one branch that earlier reverts would have put back. */
export type Reverted = Map<string, TreeEntry | undefined>;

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

export async function revert(repo: Repo, trace: string, landed: Landed): Promise<Json> {
  const { branch, sha } = landed;
  const { head, kept } = await revertible(repo, trace, landed);
  if (kept.length === 0) return { sha: head.sha };

  // Nothing of the agent's message is quoted. GitHub would act on a mention, a "fixes #7" or a "[skip ci]" in it.
  const title = revertTitle(sha);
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

export async function rehearseRevert(
  repo: Repo,
  trace: string,
  landed: Landed,
  reverted: Reverted,
): Promise<void> {
  for (const { path, from } of (await revertible(repo, trace, landed, reverted)).kept)
    reverted.set(path, from);
}

async function revertible(repo: Repo, trace: string, landed: Landed, reverted?: Reverted): Promise<Standing> {
  const standing =
    (await standingOf(repo, landed, reverted)) ?? conflict(`The branch ${landed.branch} has gone.`);
  const { commit, overwritten } = standing;
  if (!isTraced(commit.message, trace)) conflict(`The commit ${landed.sha} was not made by this action.`);
  if (overwritten.length > 0) conflict(`Later commits changed ${overwritten.slice(0, 20).join(', ')}.`);
  return standing;
}

async function standingOf(
  repo: Repo,
  { branch, sha }: Landed,
  reverted?: Reverted,
): Promise<Standing | undefined> {
  const head = await headOf(repo, branch);
  if (!head) return undefined;
  const commit = await commitOf(repo, sha);
  const standing: Standing = { commit, head, kept: [], overwritten: [] };
  const paths = new Set<string>();
  const missing: Change[] = [];
  for await (const change of changesBetween(repo, await parentTreeOf(repo, commit), commit.tree.sha)) {
    const { path, from, to } = change;
    paths.add(path);
    const now = reverted?.has(path) ? reverted.get(path) : await entryAt(repo, head.tree.sha, path);
    if (now !== 'blocked' && sameEntry(now, to)) standing.kept.push(change);
    else if (now === 'blocked' || !sameEntry(now, from)) standing.overwritten.push(path);
    else if (now === undefined && !reverted?.has(path)) missing.push(change);
  }
  standing.overwritten.push(...(await mayHaveMoved(repo, { commit, head, paths, missing })));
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
