import { z } from 'zod';
import type { Manifest } from '../../protocol/manifest.ts';
import { SecretName } from '../../protocol/words.ts';
import type { ConnectorType } from '../connector.ts';
import { equals, oneLine, resultOr, schemaOf, TRACE_ARGS } from '../tools.ts';
import { WebhookUrl } from '../webhook.ts';

const Channel = z.string().regex(/^[CDG][A-Z\d]{2,30}$/, 'must be a channel id, such as C0123ABCD');
const Ts = z
  .string()
  .regex(/^\d{1,12}\.\d{6}$/, 'must be a message\'s ts, as a string such as "1700000000.000100"');

const Settings = z.strictObject({
  tokenSecret: SecretName.default('SLACK_TOKEN'),
  channels: z
    .array(Channel)
    .min(1)
    .optional()
    .describe('Agents may write only in these. Otherwise, wherever the bot is.'),
  url: WebhookUrl.default('https://slack.com/api/'),
});
export type Settings = z.infer<typeof Settings>;

/** Slack splits a longer post, and one delete would then leave part of it. */
export const LONGEST_TEXT = 4000;

export function argumentsOf({ channels }: Settings) {
  const Said = z.strictObject({
    channel: channels ? z.enum(channels) : Channel,
    text: z.string().min(1).max(LONGEST_TEXT).describe('Mentions and link markup are shown as plain text.'),
  });
  return { Post: Said.extend({ threadTs: Ts.optional() }), Update: Said.extend({ ts: Ts }) };
}

function manifests(settings: Settings): Record<string, Manifest> {
  const { Post, Update } = argumentsOf(settings);
  const posted = { channel: '${args.channel}', ts: '${result.ts}', inThread: '${has(args.threadTs)}' };
  const updated = { channel: '${args.channel}', ts: '${args.ts}' };
  const written = resultOr('text', 'args.text');
  return {
    post: {
      tier: 'T2',
      description: 'Post a message to a Slack channel or thread.',
      schema: schemaOf(Post),
      produces: ['${result.ts}'],
      observe: {
        tool: 'find_post',
        args: { channel: '${args.channel}', threadTs: '${args.?threadTs}', ...TRACE_ARGS },
      },
      effect: { expect: [{ path: '/ts', op: 'exists' }] },
      undo: {
        tool: 'delete',
        args: posted,
        // The trace does not show edits, so `delete` looks for those itself.
        require: [],
        expected: { content: '${result.?content}', text: '${result.?text}', sent: '${args.text}' },
        observe: { tool: 'message', args: posted },
        expect: equals('/exists', false),
      },
    },
    update: {
      tier: 'T2',
      description: "Replace the text of one of the bot's own messages.",
      schema: schemaOf(Update),
      resource: ['message', '${args.channel}', '${args.ts}'],
      observe: { tool: 'message', args: updated },
      // Only a message that an edit could bring back.
      effect: { require: equals('/plain', true), expect: equals('/text', written) },
      undo: {
        tool: 'restore',
        args: updated,
        restore: 'fields',
        fields: { content: resultOr('content', `{'text': dyn(args.text), 'blocks': dyn([])}`) },
      },
    },
  };
}

export const slack: ConnectorType<Settings> = {
  settings: Settings,
  concurrency: 2,
  manifests,
  notice: ({ text, url }, to) => ({
    tool: 'notice',
    args: { channel: to ?? '', text: oneLine(text), url: url ?? '' },
  }),
  rehearses: true,
  open: async (settings, home) => (await import('./client.ts')).openSlack(settings, home),
};
