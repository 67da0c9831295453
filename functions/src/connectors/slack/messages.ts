// Reading messages back.
import { WebAPIPlatformError, type WebClient } from '@slack/web-api';
import { z } from 'zod';
import { JsonObject } from '../../protocol/json.ts';
import { firstOf } from '../tools.ts';
import { LONGEST_TEXT } from './index.ts';

export interface Message {
  ts: string;
  thread_ts?: string;
  text?: string;
  subtype?: string;
  edited?: unknown;
  blocks?: JsonObject[];
  attachments?: unknown[];
  metadata?: { event_type?: string; event_payload?: { trace?: string } };
}

export const Place = z.object({
  channel: z.string(),
  ts: z.string(),
  inThread: z.boolean().optional().describe('Where it is known.'),
});
export type Place = z.infer<typeof Place>;

/** What a message shows. Its text is only the fallback for its blocks, so the two are restored as one. */
export const Content = z.object({ text: z.string(), blocks: z.array(JsonObject) });
export type Content = z.infer<typeof Content>;

export function contentOf({ text = '', blocks = [] }: Pick<Message, 'text' | 'blocks'>): Content {
  // Slack gives a block a new id at each edit.
  return { text, blocks: blocks.map(({ block_id: _id, ...block }) => block) };
}

/** Slack makes a rich_text block of every message's text. It may refuse to put any other kind in place of that. */
export function isAllText({ blocks = [] }: Message): boolean {
  return blocks.every(({ type }) => type === 'rich_text');
}

/** Whether an edit could bring it back. An edit's text is limited in bytes, where a post's is in characters. */
export function isRestorable(message: Message): boolean {
  const { text = '', attachments = [] } = message;
  return isAllText(message) && attachments.length === 0 && Buffer.byteLength(text) <= LONGEST_TEXT;
}

/** A channel's history leaves out replies, so with `ts` this reads that thread. */
export async function* messagesOf(
  slack: WebClient,
  range: { channel: string; ts?: string; oldest?: string; latest?: string; inclusive?: boolean },
): AsyncGenerator<Message> {
  const method = range.ts ? 'conversations.replies' : 'conversations.history';
  for await (const page of slack.paginate(method, { ...range, include_all_metadata: true, limit: 200 })) {
    yield* (page as { messages?: Message[] }).messages ?? [];
  }
}

/** History is asked first, since not every token may read a channel's threads. A deleted parent leaves a tombstone. */
export async function messageAt(
  slack: WebClient,
  { channel, ts, inThread }: Place,
): Promise<Message | undefined> {
  const inHistory = messagesOf(slack, { channel, oldest: ts, latest: ts, inclusive: true });
  let found = inThread ? undefined : await firstOf(inHistory, (message) => message.ts === ts);
  if (inThread !== false) found ??= await threadMessage(slack, channel, ts);
  return found?.subtype === 'tombstone' ? undefined : found;
}

/** A parent, its tombstone or a reply. */
export function threadMessage(slack: WebClient, channel: string, ts: string): Promise<Message | undefined> {
  return unless(
    'thread_not_found',
    firstOf(messagesOf(slack, { channel, ts }), (message) => message.ts === ts),
  );
}

export function unless<T>(code: string, request: Promise<T>): Promise<T | undefined> {
  return request.catch((error) => {
    if (error instanceof WebAPIPlatformError && error.data.error === code) return undefined;
    throw error;
  });
}
