import { Octokit } from '@octokit/core';
import { z } from 'zod';
import { isObject, type Json } from '../../protocol/json.ts';
import { MINUTE } from '../../protocol/limits.ts';
import { retryAfterMs } from '../../protocol/retry-after.ts';
import { type Connector, type ConnectorHome, rateLimited } from '../connector.ts';
import { conflict, connectorOf, firstOf, type Mishap, type Tool, Trace, tool, traceOf } from '../tools.ts';
import { commitFiles, findCommit, findMerge, merge } from './code.ts';
import { argumentsOf, Serial, type Settings, Sha } from './index.ts';
import { Repo, statusOf } from './repo.ts';
import { revert, revertState } from './revert.ts';

/** An issue or a comment. */
interface Written {
  id: number;
  number: number;
  html_url: string;
  state: string;
  body: string | null;
}

/** A trace that the page does not show. */
const marker = (trace: string): string => `<!-- palinode:${trace} -->`;

export async function openGithub(settings: Settings, home: ConnectorHome): Promise<Connector> {
  const auth = await home.secret(settings.tokenSecret);
  // The core client, because the full one comes with a plugin that retries.
  const octokit = new Octokit({ auth, baseUrl: settings.url.replace(/\/$/, ''), userAgent: 'palinode' });
  const { InRepo, Merge, Commit, Issue, Comment } = argumentsOf(settings);

  const inRepo = <S extends z.ZodType<{ repo: string; actionId?: string }>>(
    schema: S,
    run: (repo: Repo, trace: string, args: z.output<S>) => Promise<Json>,
  ): Tool =>
    tool(schema, (args, call) =>
      run(new Repo(octokit, args.repo, call), traceOf(home, args.actionId ?? call.actionId), args),
    );
  const Traced = InRepo.extend(Trace.shape);
  const Landed = InRepo.extend({ branch: z.string(), sha: Sha });
  const [IssueAt, CommentAt] = [InRepo.extend({ number: Serial }), InRepo.extend({ id: Serial })];

  const tools = {
    merge_pull_request: inRepo(Merge, merge),
    find_merge: inRepo(Traced.extend({ number: Serial }), (repo, trace, { number }) =>
      findMerge(repo, trace, number),
    ),
    commit_files: inRepo(Commit, commitFiles),
    find_commit: inRepo(Traced.extend({ branch: z.string() }), findCommit),
    revert: inRepo(Landed, (repo, _, landed) => revert(repo, landed)),
    revert_state: inRepo(Landed, (repo, _, landed) => revertState(repo, landed)),

    open_issue: inRepo(Issue, async (repo, trace, { title, body = '' }) =>
      issueSummary(await repo.write('POST', '/issues', { title, body: `${body}\n\n${marker(trace)}` })),
    ),
    find_issue: inRepo(Traced, async (repo, trace, { since }) => {
      const found = await findMarked(repo, '/issues', trace, since, { state: 'all' });
      return found ? issueSummary(found) : null;
    }),
    issue: inRepo(IssueAt, async (repo, _, { number }) => ({
      open: (await repo.find<Written>(`/issues/${number}`, '/issues'))?.state === 'open',
    })),
    close_issue: inRepo(IssueAt, async (repo, _, { number }) =>
      issueSummary(
        await repo.write('PATCH', `/issues/${number}`, { state: 'closed', state_reason: 'not_planned' }),
      ),
    ),

    comment: inRepo(Comment, async (repo, trace, { number, body }) =>
      commentSummary(
        await repo.write('POST', `/issues/${number}/comments`, { body: `${body}\n\n${marker(trace)}` }),
      ),
    ),
    find_comment: inRepo(Traced.extend({ number: Serial }), async (repo, trace, { number, since }) => {
      const found = await findMarked(repo, `/issues/${number}/comments`, trace, since);
      return found ? commentSummary(found) : null;
    }),
    comment_exists: inRepo(CommentAt, async (repo, _, { id }) => ({
      exists: (await commentAt(repo, id)) !== undefined,
    })),
    delete_comment: inRepo(CommentAt, async (repo, trace, { id }) => {
      const found = await commentAt(repo, id);
      if (!found) return { deleted: false };
      const { expected } = repo.call;
      const words = (body: unknown): string =>
        String(body).replace(marker(trace), '').replaceAll('\r\n', '\n').trim();
      if (isObject(expected) && words(found.body) !== words(expected.body))
        conflict('The comment has been edited since.');
      await repo.write('DELETE', `/issues/comments/${id}`);
      return { deleted: true };
    }),
  };
  return connectorOf({ name: 'GitHub', tools, interpret, secrets: [auth] });
}

const issueSummary = ({ number, html_url }: Written): Json => ({ number, url: html_url });
const commentSummary = ({ id, html_url }: Written): Json => ({ id, url: html_url });

function commentAt(repo: Repo, id: number): Promise<Written | undefined> {
  return repo.find(`/issues/comments/${id}`, '/issues');
}

/** Oldest first, so that a reply which quotes it is not taken for it. */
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
  return firstOf(written, ({ body }) => body?.trimEnd().endsWith(marker(trace)) ?? false);
}

/** https://docs.github.com/rest/using-the-rest-api/best-practices-for-using-the-rest-api */
function interpret(thrown: unknown): Mishap | undefined {
  const status = statusOf(thrown);
  if (status === undefined) return undefined;
  const { message, response } = thrown as Error & {
    response: { headers: Record<string, string | undefined> };
  };
  const {
    'retry-after': after,
    'x-ratelimit-remaining': left,
    'x-ratelimit-reset': reset,
  } = response.headers;
  const error = `GitHub answered ${status}: ${message}`;
  // A rate limit may come as a 403, and with no header.
  if (status === 429 || (status === 403 && (after || left === '0' || /rate limit/i.test(message)))) {
    const untilReset = left === '0' && reset ? Math.max(1000, Number(reset) * 1000 - Date.now()) : MINUTE;
    return rateLimited(error, after ? retryAfterMs(after, Date.now()) : untilReset);
  }
  return { kind: status < 500 ? 'failed' : 'unknown', error };
}
