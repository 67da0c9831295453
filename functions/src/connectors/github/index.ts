import { z } from 'zod';
import { HOUR } from '../../protocol/limits.ts';
import type { Manifest, UndoCall } from '../../protocol/manifest.ts';
import { SecretName } from '../../protocol/words.ts';
import type { ConnectorType } from '../connector.ts';
import { equals, schemaOf, TRACE_ARGS } from '../tools.ts';
import { WebhookUrl } from '../webhook.ts';

const Settings = z.strictObject({
  repos: z.array(z.string().regex(/^[\w-]+\/(?!\.+$)[\w.-]+$/, 'must be owner/name')).min(1),
  tokenSecret: SecretName.default('GITHUB_TOKEN'),
  url: WebhookUrl.default('https://api.github.com').describe(
    'For GitHub Enterprise Server: https://HOST/api/v3.',
  ),
});
export type Settings = z.infer<typeof Settings>;

/** For this long, a merge or a commit that is sent again finds its first self. */
export const RESEND_MS = HOUR;

export const Sha = z.string().regex(/^[\da-f]{40}([\da-f]{24})?$/, 'must be a whole commit id');
export const Serial = z.int().positive();
const Branch = z
  .string()
  .max(250)
  .regex(/^(?!.*\.\.)\w[\w.+@-]*(\/\w[\w.+@-]*)*$/, 'must be the name of a branch');
const PART = '(?!(?:\\.\\.?|\\.[gG][iI][tT])(?:/|$))[^/\\\\\\x00-\\x1f]+';
const Path = z
  .string()
  .max(1000)
  .regex(new RegExp(`^${PART}(?:/${PART})*$`), 'must be a path inside the repository, with no . or .. in it');
/** GitHub's limit is 65,536, and the trace takes some. */
const Body = z.string().max(65_000);

export function argumentsOf({ repos }: Settings) {
  const InRepo = z.strictObject({ repo: z.enum(repos) });
  const File = z.strictObject({
    path: Path,
    content: z.string().nullable().describe('Null deletes the file.'),
  });
  return {
    InRepo,
    Merge: InRepo.extend({
      number: Serial,
      sha: Sha.optional().describe('Merge only if this is still its head.'),
      // A rebase leaves several commits, and neither a trace nor a word of where they begin.
      method: z.enum(['merge', 'squash']).optional(),
    }),
    Commit: InRepo.extend({ branch: Branch, message: Body.min(1), files: z.array(File).min(1).max(100) }),
    Issue: InRepo.extend({ title: z.string().min(1).max(256), body: Body.optional() }),
    Comment: InRepo.extend({ number: Serial.describe('An issue or a pull request.'), body: Body.min(1) }),
  };
}

function manifests(settings: Settings): Record<string, Manifest> {
  const { Merge, Commit, Issue, Comment } = argumentsOf(settings);
  const repo = '${args.repo}';
  const number = '${args.number}';
  const traced = (tool: string, args: object, field: string): Partial<Manifest> => ({
    observe: { tool, args: { repo, ...args, ...TRACE_ARGS } },
    effect: { expect: [{ path: `/${field}`, op: 'exists' }] },
  });
  const commit = { repo, branch: '${result.branch}', sha: '${result.sha}' };
  // Each undo checks the thing itself. Looking for its trace again would read all that has happened since.
  const checksItself = { require: [] };
  const actionId = '${action.id}';
  const revert: UndoCall = {
    ...checksItself,
    tool: 'revert',
    args: { ...commit, actionId },
    expected: { state: 'standing' },
    observe: { tool: 'revert_state', args: commit },
    expect: equals('/state', 'reverted'),
    pending: equals('/state', 'in_review'),
  };
  const issue = { repo, number: '${result.number}' };
  const comment = { repo, number, id: '${result.id}' };
  return {
    merge_pull_request: {
      tier: 'T1',
      description: 'Merge a pull request.',
      schema: schemaOf(Merge),
      produces: ['${result.sha}'],
      ...traced('find_merge', { number }, 'sha'),
      undo: revert,
    },
    commit_files: {
      tier: 'T1',
      description: 'Write or delete text files on a branch, in one commit.',
      schema: schemaOf(Commit),
      produces: ['${result.sha}'],
      ...traced('find_commit', { branch: '${args.branch}' }, 'sha'),
      undo: revert,
    },
    open_issue: {
      tier: 'T2',
      description: 'Open an issue.',
      schema: schemaOf(Issue),
      ...traced('find_issue', {}, 'number'),
      undo: {
        ...checksItself,
        tool: 'close_issue',
        args: issue,
        expected: { open: true },
        observe: { tool: 'issue', args: issue },
        expect: equals('/open', false),
      },
    },
    comment: {
      tier: 'T2',
      description: 'Comment on an issue or a pull request.',
      schema: schemaOf(Comment),
      ...traced('find_comment', { number }, 'id'),
      undo: {
        ...checksItself,
        tool: 'delete_comment',
        args: { ...comment, actionId },
        expected: { body: '${args.body}' },
        observe: { tool: 'comment_exists', args: comment },
        expect: equals('/exists', false),
      },
    },
  };
}

export const github: ConnectorType<Settings> = {
  settings: Settings,
  // GitHub asks that one token's requests be made one at a time.
  concurrency: 1,
  manifests,
  deduplicatesMs: (_, tool) => (tool === 'merge_pull_request' || tool === 'commit_files' ? RESEND_MS : 0),
  rehearses: true,
  open: async (settings, home) => (await import('./client.ts')).openGithub(settings, home),
};
