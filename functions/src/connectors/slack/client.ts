import { LogLevel, WebAPIHTTPError, WebAPIPlatformError, WebClient } from '@slack/web-api';
import { z } from 'zod';
import { isObject, type Json, sameJson } from '../../protocol/json.ts';
import { outcomeOfStatus } from '../../protocol/outcome.ts';
import { retryAfterMs } from '../../protocol/retry-after.ts';
import { type Connector, type ConnectorHome, rateLimited } from '../connector.ts';
import {
  byName,
  conflict,
  connectorOf,
  fail,
  fetchWithin,
  firstOf,
  type Mishap,
  rehearse,
  type Tool,
  type ToolCall,
  Trace,
  tool,
  traceOf,
} from '../tools.ts';
import { argumentsOf, LONGEST_TEXT, type Settings } from './index.ts';
import {
  Content,
  contentOf,
  isAllText,
  isRestorable,
  type Message,
  messageAt,
  messagesOf,
  Place,
  threadMessage,
  unless,
} from './messages.ts';

const NAME = 'Slack';
/** Slack drops metadata whose type holds a dot, with only a warning. */
const EVENT_TYPE = 'palinode_action';
/** Nothing in the text becomes a mention, and Slack fetches no link in it. */
const AS_TEXT = { parse: 'none', link_names: false, unfurl_links: false, unfurl_media: false } as const;

/** The first release restored the text alone. */
const Restore = Place.extend({
  fields: z.union([z.object({ content: Content }), z.object({ text: z.string() })]),
}).transform(({ fields, ...place }) => ({
  place,
  content: 'content' in fields ? fields.content : { ...fields, blocks: [] },
}));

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
    return written(ts, message?.text ?? text, message);
  }

  const readable = new Set<string>();

  /** `chat:write` posts anywhere, but each kind of conversation has a scope of its own for reading back. */
  async function requireReadable(call: ToolCall, channel: string): Promise<void> {
    if (readable.has(channel)) return;
    await api(call).conversations.history({ channel, limit: 1 });
    readable.add(channel);
  }

  /** Slack puts a reply to a reply under their parent, and one to a message that has gone in the channel itself. */
  async function parentOf(call: ToolCall, channel: string, threadTs: string): Promise<string> {
    const found = await threadMessage(api(call), channel, threadTs);
    return found ? (found.thread_ts ?? found.ts) : fail('args.threadTs: the channel has no such message.');
  }

  /** Slack has no conditional write, so this looks just before it writes. */
  async function rewrite(
    call: ToolCall,
    place: Place,
    { text, blocks }: Content,
    expected: Json | undefined,
  ): Promise<Json> {
    requireUnedited(await messageAt(api(call), place), expected);
    call.commit();
    const { channel, ts } = place;
    const reply = await api(call).chat.update({
      ...{ channel, ts, text, parse: 'none', link_names: false },
      ...(blocks.length > 0 && { blocks: blocks as never }),
    });
    return written(ts, reply.text ?? text, reply.message);
  }

  const tools = {
    post: tool(Post, async ({ channel, text, threadTs }, call) => {
      const escaped = asText(text);
      if (threadTs === undefined) await requireReadable(call, channel);
      return post(call, channel, escaped, {
        thread_ts: threadTs && (await parentOf(call, channel, threadTs)),
      });
    }),
    update: tool(Update, ({ text, ...place }, call) =>
      rewrite(call, place, { text: asText(text), blocks: [] }, call.before),
    ),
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
            ts: args.threadTs && (await parentOf(call, args.channel, args.threadTs)),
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
      const content = contentOf(message);
      return { exists: true, text: content.text, content, plain: isRestorable(message) };
    }),

    restore: tool(Restore, ({ place, content }, call) => rewrite(call, place, content, call.expected)),
    delete: tool(Place, async (place, call) => {
      const message = await messageAt(api(call), place);
      if (!message) return { deleted: false };
      requireUnedited(message, call.expected);
      call.commit();
      const deleting = api(call).chat.delete({ channel: place.channel, ts: place.ts });
      return { deleted: (await unless('message_not_found', deleting)) !== undefined };
    }),
  };

  const rehearseAll: Tool = (rehearsal) => {
    const restored = new Map<string, Message>();
    const nameOf = ({ channel, ts }: Place): string => `${channel} ${ts}`;
    const read = async (place: Place) => restored.get(nameOf(place)) ?? messageAt(api(rehearsal), place);
    const play = byName(NAME, {
      restore: tool(Restore, async ({ place, content }, { expected }) => {
        requireUnedited(await read(place), expected);
        restored.set(nameOf(place), { ts: place.ts, edited: true, ...content });
        return null;
      }),
      delete: tool(Place, async (place, { expected }) => {
        const message = await read(place);
        if (message) requireUnedited(message, expected);
        return null;
      }),
    });
    return rehearse(rehearsal, interpret, play);
  };
  return connectorOf({ name: NAME, tools: { ...tools, rehearse: rehearseAll }, interpret, secrets: [token] });
}

function written(ts: string, text: string, message: { blocks?: object[] } | undefined): Json {
  return {
    ts,
    text,
    ...(message && { content: contentOf({ text, blocks: message.blocks as Message['blocks'] }) }),
  };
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

/** `expected` has the `content` or the `text` that Slack stored or, if its reply was lost, only the text `sent`. */
function requireUnedited(message: Message | undefined, expected: Json | undefined): void {
  if (!message) conflict('The message has been deleted.');
  if (!isObject(expected)) return;
  const { content, text, sent } = expected;
  const now = contentOf(message);
  // Slack rewrites links and emoji, so what it stored need not be what was sent. It does mark every edit of text.
  const isAsSent = isAllText(message) && (!message.edited || now.text === escapeMarkup(String(sent)));
  const isSame = content ? sameJson(content, now) : typeof text === 'string' ? text === now.text : isAsSent;
  if (!isSame) conflict('The message has been edited since.');
}

/** The client takes a 429 with no usable Retry-After for an error of no known kind. */
function withRetryAfter(response: Response): Response {
  if (response.status !== 429) return response;
  const seconds = Math.ceil(retryAfterMs(response.headers.get('retry-after'), Date.now()) / 1000);
  return new Response(response.body, { status: 429, headers: { 'retry-after': String(seconds) } });
}

/** Any code but these may follow a write that partly succeeded, as `fatal_error` and `internal_error` do. */
const REFUSALS =
  /^(invalid_|not_|no_|cant_|cannot_|missing_|token_|account_|restricted_|metadata_|ekm_|too_many_|is_|team_|access_denied|msg_|edit_window|compliance_|messages_tab|org_login|two_factor|block_mismatch)|_not_found$/;

function interpret(thrown: unknown): Mishap | undefined {
  const { retryAfter } = thrown as { retryAfter?: unknown };
  if (typeof retryAfter === 'number') return rateLimited('Slack answered 429.', retryAfter * 1000);
  if (thrown instanceof WebAPIHTTPError) {
    const { statusCode: status } = thrown;
    return { kind: outcomeOfStatus(status), error: `Slack answered ${status}.` };
  }
  if (!(thrown instanceof WebAPIPlatformError)) return undefined;
  const code = String(thrown.data.error);
  const { needed } = thrown.data as { needed?: string };
  const error = `Slack answered ${code}.${needed ? ` The token needs the scope ${needed}.` : ''}`;
  if (/^rate_?limited$/.test(code)) return rateLimited(error, 1000);
  return { kind: REFUSALS.test(code) ? 'failed' : 'unknown', error };
}
