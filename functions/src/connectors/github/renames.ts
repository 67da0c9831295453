// Git records no renames. So a file that an action added, and that is no longer at its path, may still be there.
import { type Commit, commitOf, parentTreeOf } from './commits.ts';
import type { Repo } from './repo.ts';
import { type Change, changesBetween } from './trees.ts';

interface Vanished {
  commit: Commit;
  head: Commit;
  /** Every path that the commit changed. */
  paths: ReadonlySet<string>;
  /** Files that it added, and that the head lacks. */
  missing: readonly Change[];
}

/** Those that may have moved: their content is at a new path, or the commit that took them away added another file. */
export async function mayHaveMoved(
  repo: Repo,
  { commit, head, paths, missing }: Vanished,
): Promise<string[]> {
  if (missing.length === 0) return [];
  const addedBetween = async (from: string | undefined, to: string): Promise<Set<string | undefined>> => {
    const added = new Set<string | undefined>();
    for await (const change of changesBetween(repo, from, to))
      if (change.to && change.from?.type !== change.to.type && !paths.has(change.path))
        added.add(change.to.sha);
    return added;
  };

  const removals = new Map<Change, string | undefined>();
  for (const change of missing) {
    const [last] = await repo.get<{ sha: string; commit: { message: string } }[]>('/commits', {
      sha: head.sha,
      path: change.path,
      per_page: 1,
    });
    // Palinode reverts only when none has moved.
    if (last?.commit.message.includes(revertTitle(commit.sha))) return [];
    removals.set(change, last?.sha);
  }

  const addedSince = await addedBetween(commit.tree.sha, head.tree.sha);
  if (addedSince.size === 0) return [];
  const moved: string[] = [];
  for (const [sha, group] of Map.groupBy(missing, (change) => removals.get(change))) {
    const removal = sha === undefined ? undefined : await commitOf(repo, sha);
    const addsFiles =
      removal && (await addedBetween(await parentTreeOf(repo, removal), removal.tree.sha)).size > 0;
    for (const { path, to } of group) if (addsFiles || addedSince.has(to?.sha)) moved.push(path);
  }
  return moved;
}

export function revertTitle(sha: string): string {
  return `Revert ${sha.slice(0, 12)}`;
}
