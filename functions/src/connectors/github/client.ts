import { Octokit } from '@octokit/core';
import { z } from 'zod';
import type { Json } from '../../protocol/json.ts';
import { MINUTE } from '../../protocol/limits.ts';
import { outcomeOfStatus } from '../../protocol/outcome.ts';
import { retryAfterMs } from '../../protocol/retry-after.ts';
import { type Connector, type ConnectorHome, rateLimited } from '../connector.ts';
import { byName, connectorOf, type Mishap, rehearse, type Tool, Trace, tool, traceOf } from '../tools.ts';
import { commitFiles, findCommit, findMerge, merge } from './code.ts';
import { argumentsOf, Serial, type Settings, Sha } from './index.ts';
import {
  closeIssue,
  comment,
  commentExists,
  deleteComment,
  findComment,
  findIssue,
  issueState,
  openIssue,
} from './issues.ts';
import { Repo, statusOf } from './repo.ts';
import { type Reverted, rehearseRevert, revert, revertState } from './revert.ts';

const NAME = 'GitHub';

/** Ends a rehearsed call where it would have had its effect. */
class WouldWrite extends Error {}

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
  // A rehearsal is one call for many actions.
  const ofAction = { actionId: z.string().optional() };
  const Landed = InRepo.extend({ branch: z.string(), sha: Sha, ...ofAction });
  const IssueAt = InRepo.extend({ number: Serial });
  const CommentAt = InRepo.extend({ id: Serial, number: Serial.optional(), ...ofAction });

  const tools = {
    merge_pull_request: inRepo(Merge, merge),
    find_merge: inRepo(Traced.extend({ number: Serial }), (repo, trace, { number }) =>
      findMerge(repo, trace, number),
    ),
    commit_files: inRepo(Commit, commitFiles),
    find_commit: inRepo(Traced.extend({ branch: z.string() }), findCommit),
    revert: inRepo(Landed, revert),
    revert_state: inRepo(Landed, (repo, _, landed) => revertState(repo, landed)),

    open_issue: inRepo(Issue, openIssue),
    find_issue: inRepo(Traced, findIssue),
    issue: inRepo(IssueAt, (repo, _, { number }) => issueState(repo, number)),
    close_issue: inRepo(IssueAt, (repo, _, { number }) => closeIssue(repo, number)),

    comment: inRepo(Comment, comment),
    find_comment: inRepo(Traced.extend({ number: Serial }), findComment),
    comment_exists: inRepo(CommentAt, (repo, _, at) => commentExists(repo, at)),
    delete_comment: inRepo(CommentAt, deleteComment),
  };

  const rehearseAll: Tool = (rehearsal) => {
    const branches = new Map<string, Reverted>();
    const play = byName(NAME, {
      close_issue: tools.close_issue,
      delete_comment: tools.delete_comment,
      revert: inRepo(Landed, async (repo, trace, landed) => {
        const branch = `${repo.name} ${landed.branch}`;
        const reverted = branches.get(branch) ?? new Map();
        branches.set(branch, reverted);
        await rehearseRevert(repo, trace, landed, reverted);
        return null;
      }),
    });
    const commit = (): never => {
      throw new WouldWrite();
    };
    return rehearse(rehearsal, interpret, (call) =>
      play({ ...call, commit }).catch((error) => {
        if (!(error instanceof WouldWrite)) throw error;
      }),
    );
  };
  return connectorOf({ name: NAME, tools: { ...tools, rehearse: rehearseAll }, interpret, secrets: [auth] });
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
  return { kind: outcomeOfStatus(status), error };
}
