import type { Readable } from 'node:stream';
import { isObject, type JsonObject } from '../../functions/src/protocol/json.ts';
import { LongNumber, parseExactly, stringifyExactly } from '../../functions/src/protocol/long-number.ts';

/** As much of a JSON-RPC message as the proxy reads. The rest passes through as the text that it came in. */
export interface Message {
  id?: string | number | null;
  method?: string;
  params?: JsonObject;
  result?: JsonObject;
  error?: { code: number; message: string };
}

/** A message beside its text, in which no number has lost a digit. */
export interface Line {
  text: string;
  message: Message;
}

export const CODES = { parse: -32700, params: -32602, internal: -32603 } as const;

export function lineOf(message: Message): Line {
  return { message, text: stringifyExactly({ jsonrpc: '2.0', ...message }) };
}

/** A batch is taken apart, so that each call in it is decided. Undefined for what is not JSON-RPC. */
export function linesIn(text: string): Line[] | undefined {
  try {
    const value = parseExactly(text);
    if (isObject(value)) return [{ text, message: withPlainId(value) }];
    return Array.isArray(value) && value.every(isObject)
      ? value.map((one) => ({ ...lineOf(one), message: withPlainId(one) }))
      : undefined;
  } catch {
    return undefined;
  }
}

/** An id is looked up by its value. */
function withPlainId(message: Message): Message {
  const id: unknown = message.id;
  return id instanceof LongNumber ? { ...message, id: Number(id.digits) } : message;
}

/** Only at line feeds: `readline` also breaks at U+2028, which JSON leaves bare inside a string. */
export function eachLine(stream: Readable, take: (text: string) => void): void {
  let rest = '';
  stream.setEncoding('utf8').on('data', (chunk: string) => {
    const [first = '', ...others] = chunk.split('\n');
    const lines = [rest + first, ...others];
    rest = lines.pop() ?? '';
    for (const line of lines) if (line.trim()) take(line);
  });
}

export function textOf({ content }: JsonObject): string {
  const parts = Array.isArray(content) ? content : [];
  return parts
    .flatMap((part) => (isObject(part) && typeof part.text === 'string' ? [part.text] : []))
    .join('\n');
}

/** What manifests see as `result`: the structured content, or else the text, as JSON where it is that. */
export function resultOf(reply: JsonObject): unknown {
  if (reply.structuredContent != null) return reply.structuredContent;
  const text = textOf(reply);
  try {
    return /^\s*[[{]/.test(text) ? parseExactly(text) : text;
  } catch {
    return text;
  }
}
