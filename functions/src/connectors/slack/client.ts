import { LogLevel, WebAPIHTTPError, WebAPIPlatformError, WebClient } from '@slack/web-api';
import { z } from 'zod';
import { isObject, type Json } from '../../protocol/json.ts';
import { retryAfterMs } from '../../protocol/retry-after.ts';
import { type Connector, type ConnectorHome, rateLimited } from '../connector.ts';
import {
  conflict,
  connectorOf,
  fail,
  fetchWithin,
  firstOf,
  type Mishap,
  type ToolCall,
  Trace,
  tool,
  traceOf,
} from '../tools.ts';
import { argumentsOf, LONGEST_TEXT, type Settings } from './index.ts';

interface Message {
  ts: string;
  text?: string;
  subtype?: string;
  blocks?: { type: string }[];
  attachments?: unknown[];
  metadata?: { event_type?: string; event_payload?: { trace?: string } };
}

/** Slack drops metadata whose type holds a dot, with only a warning. */
const EVENT_TYPE = 'palinode_action';
/** Nothing in the text becomes a mention, and Slack fetches no link in it. */
const AS_TEXT = { parse: 'none', link_names: false, unfurl_links: false, unfurl_media: false } as const;

const Place = z.object({ channel: z.string(), ts: z.string() });
type Place = z.infer<typeof Place>;

export async function openSlack(settings: Settings, home: ConnectorHome): Promise<Connector> {
  const token = await home.secret(settings.tokenSecret);
  const { Post, Update } = argumentsOf(settings);
  // By default it retries ten times in half an hour, and a post has no idempotency key.
  const api = (call: ToolCall): WebClient =>
    new WebClient(token, {
      slackApiUrl: settings.url,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
      logLevel: LogLevel.ERROR,
      fetch: async (url, init) => withRetryAfter(await fetchWithin(call)(url, init as RequestInit)),
    });

  async function post(
    call: ToolCall,
    channel: string,
    text: string,
    more: { thread_ts?: string; mrkdwn?: boolean },
  ): Promise<Json> {
    const metadata = { event_type: EVENT_TYPE, event_payload: { trace: traceOf(home, call.actionId) } };
    call.commit();
    const { ts = '', message } = await api(call).chat.postMessage({
      channel,
      text,
      metadata,
      ...more,
      ...AS_TEXT,
    });
    return { ts, text: message?.text ?? text };
  }

  /** Slack has no conditional write, so this looks just before it writes. */
  async function rewrite(
    call: ToolCall,
    place: Place,
    text: string,
    expected: Json | undefined,
  ): Promise<Json> {
    requireText((await messageAt(api(call), place)) ?? conflict('The message has been deleted.'), expected);
    call.commit();
    const reply = await api(call).chat.update({ ...place, text, parse: 'none', link_names: false });
    return { ts: place.ts, text: reply.text ?? text };
  }

  const tools = {
    post: tool(Post, ({ channel, text, threadTs }, call) =>
      post(call, channel, asText(text), { thread_ts: threadTs }),
    ),
    update: tool(Update, ({ text, ...place }, call) => rewrite(call, place, asText(text), call.before)),
    notice: tool(
      z.object({ channel: z.string(), text: z.string(), url: z.string() }),
      ({ channel, text, url }, call) => {
        const link = url && `\n<${escapeMarkup(url)}|Open in Palinode>`;
        const room = Math.max(0, LONGEST_TEXT - link.length - 1);
        const whole = escapeMarkup(text);
        const cut =
          whole.length > room ? `${whole.slice(0, room).replace(/&\w*$/, '').toWellFormed()}…` : whole;
        // A notice quotes what agents wrote, which must not strike out or restyle Palinode's own words.
        return post(call, channel, cut + link, { mrkdwn: false });
      },
    ),

    find_post: tool(
      Trace.extend({ channel: z.string(), threadTs: z.string().optional() }),
      async (args, call) => {
        const trace = traceOf(home, args.actionId);
        const found = await firstOf(
          messagesOf(api(call), {
            channel: args.channel,
            ts: args.threadTs,
            oldest: (args.since / 1000).toFixed(6),
          }),
          ({ metadata }) => metadata?.event_type === EVENT_TYPE && metadata.event_payload?.trace === trace,
        );
        return found ? { ts: found.ts } : null;
      },
    ),
    message: tool(Place, async (place, call): Promise<Json> => {
      const message = await messageAt(api(call), place);
      if (!message) return { exists: false };
      const { text = '', blocks = [], attachments = [] } = message;
      // Slack adds a rich_text block of its own to every plain message.
      return {
        exists: true,
        text,
        plain: attachments.length === 0 && blocks.every(({ type }) => type === 'rich_text'),
      };
    }),

    restore: tool(Place.extend({ fields: z.object({ text: z.string() }) }), ({ fields, ...place }, call) =>
      rewrite(call, place, fields.text, call.expected),
    ),
    delete: tool(Place, async (place, call) => {
      const message = await messageAt(api(call), place);
      if (!message) return { deleted: false };
      requireText(message, call.expected);
      call.commit();
      return { deleted: (await unless('message_not_found', api(call).chat.delete(place))) !== undefined };
    }),
  };
  return connectorOf({ name: 'Slack', tools, interpret, secrets: [token] });
}

function escapeMarkup(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

function asText(text: string): string {
  const escaped = escapeMarkup(text);
  if (escaped.length > LONGEST_TEXT)
    fail(`The text is over ${LONGEST_TEXT} characters once &, < and > are escaped.`);
  return escaped;
}

function requireText({ text }: Message, expected: Json | undefined): void {
  if (isObject(expected) && expected.text !== undefined && expected.text !== text) {
    conflict('The message has been edited since.');
  }
}

/** A channel's history leaves out replies, so with `ts` this reads that thread. */
async function* messagesOf(
  slack: WebClient,
  range: { channel: string; ts?: string; oldest?: string },
): AsyncGenerator<Message> {
  const method = range.ts ? 'conversations.replies' : 'conversations.history';
  for await (const page of slack.paginate(method, { ...range, include_all_metadata: true, limit: 200 })) {
    yield* (page as { messages?: Message[] }).messages ?? [];
  }
}

/** A deleted message that has replies leaves a tombstone under its ts. */
async function messageAt(slack: WebClient, place: Place): Promise<Message | undefined> {
  const found = await unless(
    'thread_not_found',
    firstOf(messagesOf(slack, place), ({ ts }) => ts === place.ts),
  );
  return found?.subtype === 'tombstone' ? undefined : found;
}

function unless<T>(code: string, request: Promise<T>): Promise<T | undefined> {
  return request.catch((error) => {
    if (error instanceof WebAPIPlatformError && error.data.error === code) return undefined;
    throw error;
  });
}

/** The client takes a 429 with no usable Retry-After for an error of no known kind. */
function withRetryAfter(response: Response): Response {
  if (response.status !== 429) return response;
  const seconds = Math.ceil(retryAfterMs(response.headers.get('retry-after'), Date.now()) / 1000);
  return new Response(response.body, { status: 429, headers: { 'retry-after': String(seconds) } });
}

/** Any code but these may follow a write that partly succeeded, as `fatal_error` and `internal_error` do. */
const REFUSALS =
  /^(invalid_|not_|no_|cant_|cannot_|missing_|token_|account_|restricted_|metadata_|ekm_|too_many_|is_|team_|access_denied|msg_|edit_window|compliance_|messages_tab|org_login|two_factor)|_not_found$/;

function interpret(thrown: unknown): Mishap | undefined {
  const { retryAfter } = thrown as { retryAfter?: unknown };
  if (typeof retryAfter === 'number') return rateLimited('Slack answered 429.', retryAfter * 1000);
  if (thrown instanceof WebAPIHTTPError) {
    const { statusCode: status } = thrown;
    return { kind: status >= 400 && status < 500 ? 'failed' : 'unknown', error: `Slack answered ${status}.` };
  }
  if (!(thrown instanceof WebAPIPlatformError)) return undefined;
  const code = String(thrown.data.error);
  const error = `Slack answered ${code}.`;
  if (/^rate_?limited$/.test(code)) return rateLimited(error, 1000);
  return { kind: REFUSALS.test(code) ? 'failed' : 'unknown', error };
}
