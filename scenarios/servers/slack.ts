// Slack's Web API, as the `emulate` package serves it on loopback.
import { WebClient } from '@slack/web-api';
import { createEmulator } from 'emulate';
import { freePorts, LOOPBACK } from '../../scripts/stack/loopback.ts';
import { type Answer, type Asked, type Forward, startFront } from './front.ts';

export type SlackServer = Awaited<ReturnType<typeof startSlack>>;

export async function startSlack() {
  const { port } = await freePorts(['port']);
  const tokens = { 'xoxb-palinode': { login: 'admin' }, 'xoxp-person': { login: 'person' } };
  const seed = { tokens, slack: { users: [{ name: 'person' }] } };
  const emulator = await createEmulator({ service: 'slack', port, seed });
  const lacking: Lacking = new Map();
  const front = await startFront(`http://${LOOPBACK}:${port}`, (asked, forward) =>
    asSlack(asked, forward, lacking),
  );
  const url = `${front.url}/api/`;
  const clientOf = (token: string) => new WebClient(token, { slackApiUrl: url, retryConfig: { retries: 0 } });
  const [bot, person] = [clientOf('xoxb-palinode'), clientOf('xoxp-person')];

  return {
    /** For a `slack` connector. */
    settings: { type: 'slack', url },
    secrets: { SLACK_TOKEN: 'xoxb-palinode' },
    bot,
    person,

    async newChannel(): Promise<string> {
      const { channel } = await bot.conversations.create({ name: `c-${crypto.randomUUID().slice(0, 8)}` });
      const id = channel?.id ?? '';
      await person.conversations.join({ channel: id });
      return id;
    },

    /** Oldest first. */
    async texts(channel: string): Promise<string[]> {
      const { messages = [] } = await person.conversations.history({ channel, limit: 1000 });
      return messages.map(({ text = '' }) => text).reverse();
    },

    /** From now on, these methods lack the scope that they need in this conversation. */
    withhold(channel: string, scope: string, methods = ['history', 'replies']): void {
      for (const method of methods) lacking.set(`/api/conversations.${method} ${channel}`, scope);
    },

    stop: () => front.close().then(() => emulator.close()),
  };
}

/** The scope that is lacking, by method and channel. */
type Lacking = Map<string, string>;

interface Listing {
  messages?: { ts: string; thread_ts?: string }[];
}

async function asSlack({ path, body }: Asked, forward: Forward, lacking: Lacking): Promise<Answer> {
  const form = new URLSearchParams(body);
  const refusal = (error: string, more = {}): Answer => ({
    status: 200,
    body: { ok: false, error, ...more },
  });
  const needed = lacking.get(`${path} ${form.get('channel')}`);
  if (needed) return refusal('missing_scope', { needed });

  const threadTs = form.get('thread_ts');
  if (threadTs) {
    // A reply to a reply goes under its parent, and one to no message goes in the channel.
    const asked = new URLSearchParams({ channel: form.get('channel') ?? '', ts: threadTs });
    const thread = await forward({ path: '/api/conversations.replies', body: String(asked) });
    const [first] = (thread.body as Listing).messages ?? [];
    if (first) form.set('thread_ts', first.thread_ts ?? first.ts);
    else form.delete('thread_ts');
  }
  const text = form.get('text');
  if (path === '/api/chat.update' && Buffer.byteLength(text ?? '') > 4000) return refusal('msg_too_long');
  if (text && !form.has('blocks')) {
    const elements = [{ type: 'rich_text_section', elements: [{ type: 'text', text }] }];
    form.set(
      'blocks',
      JSON.stringify([{ type: 'rich_text', block_id: crypto.randomUUID().slice(0, 5), elements }]),
    );
  }

  const answer = await forward({ body: String(form) });
  const isEmptyThread =
    path === '/api/conversations.replies' && (answer.body as Listing).messages?.length === 0;
  return isEmptyThread ? refusal('thread_not_found') : answer;
}
