// Issues and comments. Each holds a trace that the page does not show.
import { isObject, type Json } from '../../protocol/json.ts';
import { conflict, firstOf } from '../tools.ts';
import { Moved, type Repo, statusOf } from './repo.ts';

/** An issue or a comment. */
interface Written {
  id: number;
  number: number;
  html_url: string;
  state: string;
  body: string | null;
}

/** `number` is its issue's. */
interface CommentAt {
  id: number;
  number?: number;
}

const marker = (trace: string): string => `<!-- palinode:${trace} -->`;
const issueSummary = ({ number, html_url }: Written): Json => ({ number, url: html_url });
const commentSummary = ({ id, html_url }: Written): Json => ({ id, url: html_url });

const TRANSFERRED = 'The issue has been transferred to another repository.';

export async function openIssue(
  repo: Repo,
  trace: string,
  { title, body = '' }: { title: string; body?: string },
): Promise<Json> {
  return issueSummary(await repo.write('POST', '/issues', { title, body: `${body}\n\n${marker(trace)}` }));
}

export async function findIssue(repo: Repo, trace: string, { since }: { since: number }): Promise<Json> {
  const found = await findMarked(repo, '/issues', trace, since, { state: 'all' });
  return found ? issueSummary(found) : null;
}

export async function issueState(repo: Repo, number: number): Promise<Json> {
  const state = await stateOf(repo, number);
  return state === 'transferred' ? { transferred: true } : { open: state === 'open' };
}

export async function closeIssue(repo: Repo, number: number): Promise<Json> {
  const state = await stateOf(repo, number);
  if (state === 'transferred') conflict(TRANSFERRED);
  if (state !== 'open') return { number };
  return issueSummary(
    await repo.write('PATCH', `/issues/${number}`, { state: 'closed', state_reason: 'not_planned' }),
  );
}

/** A deleted issue answers 410. A transferred one answers 301, or 404 if the token may not read its new home. */
async function stateOf(repo: Repo, number: number): Promise<string> {
  try {
    return (await repo.get<Written>(`/issues/${number}`)).state;
  } catch (error) {
    const status = statusOf(error);
    if (status !== 404 && status !== 410 && !(error instanceof Moved)) throw error;
    // A whole repository that is out of sight, or has moved, answers in the same ways.
    await repo.get('/issues', { per_page: 1 });
    return status === 410 ? 'deleted' : 'transferred';
  }
}

export async function comment(
  repo: Repo,
  trace: string,
  { number, body }: { number: number; body: string },
): Promise<Json> {
  return commentSummary(
    await repo.write('POST', `/issues/${number}/comments`, { body: `${body}\n\n${marker(trace)}` }),
  );
}

export async function findComment(
  repo: Repo,
  trace: string,
  { number, since }: { number: number; since: number },
): Promise<Json> {
  const found = await findMarked(repo, `/issues/${number}/comments`, trace, since);
  return found ? commentSummary(found) : null;
}

export async function commentExists(repo: Repo, at: CommentAt): Promise<Json> {
  return { exists: (await commentAt(repo, at)) !== undefined };
}

export async function deleteComment(repo: Repo, trace: string, at: CommentAt): Promise<Json> {
  const found = await commentAt(repo, at);
  if (!found) return { deleted: false };
  if (found === 'transferred') conflict(TRANSFERRED);
  const { expected } = repo.call;
  const words = (body: unknown): string =>
    String(body).replace(marker(trace), '').replaceAll('\r\n', '\n').trim();
  if (isObject(expected) && words(found.body) !== words(expected.body))
    conflict('The comment has been edited since.');
  await repo.write('DELETE', `/issues/comments/${at.id}`);
  return { deleted: true };
}

/** Comments go with their issue to its new repository. */
async function commentAt(
  repo: Repo,
  { id, number }: CommentAt,
): Promise<Written | 'transferred' | undefined> {
  if (number !== undefined && (await stateOf(repo, number)) === 'transferred') return 'transferred';
  return repo.find<Written>(`/issues/comments/${id}`, '/issues');
}

/** Oldest first, so that a reply which quotes it is not taken for it. An edit may have added words after the marker. */
function findMarked(
  repo: Repo,
  path: string,
  trace: string,
  since: number,
  filter = {},
): Promise<Written | undefined> {
  const written = repo.list<Written>(path, {
    ...filter,
    direction: 'asc',
    since: new Date(since).toISOString(),
  });
  return firstOf(written, ({ body }) => body?.includes(marker(trace)) ?? false);
}
