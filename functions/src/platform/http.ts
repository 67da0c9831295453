import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import readBody, { type RawBodyError } from 'raw-body';
import { ERROR_STATUS, PalinodeError } from '../protocol/errors.ts';
import { type Json, parseJson } from '../protocol/json.ts';
import { LIMITS } from '../protocol/limits.ts';
import { describeError, log } from './log.ts';
import { roomFor } from './room.ts';
import { hideKeys, openKeys, sealRequest } from './sealed-keys.ts';
import { span } from './telemetry.ts';

export type HttpRequest = IncomingMessage & { rawBody?: Buffer };
export type HttpHandler = (request: HttpRequest, response: ServerResponse) => Promise<void>;

/**
 * An instance takes 80 requests at once, and holds each body several times over. So a large one waits, unread,
 * until those being served leave room for it.
 */
const LARGE_BODY = 512 * 1024;
const LARGE_BODIES_AT_ONCE = 32_000_000;

/** Answers with what `handle` returns, unless it has answered itself, or with its error. */
export function serve(
  name: string,
  handle: (request: HttpRequest, response: ServerResponse) => Promise<unknown>,
): HttpHandler {
  const room = roomFor(LARGE_BODIES_AT_ONCE);
  return async (request, response) => {
    const follows = request.headers.traceparent?.toString();
    const bytes = Number(request.headers['content-length']);
    const work = (): Promise<unknown> => handle(request, response).catch(logAndThrow);
    try {
      const reply = await span(name, { follows }, bytes > LARGE_BODY ? () => room(bytes, work) : work);
      if (!response.headersSent) send(response, 200, reply);
    } catch (thrown) {
      const error = asPalinodeError(thrown);
      const status = ERROR_STATUS[error.code];
      if (response.headersSent) return void response.destroy();
      if (status === 429 || status === 503) response.setHeader('Retry-After', '1');
      if (status === 401) response.setHeader('WWW-Authenticate', 'Bearer');
      send(response, status, { error: { code: error.code, message: hideKeys(error.message) } });
    }
  };
}

/** A door for agents, whose reply tells only of the caller's own call. So a key in its result is opened. */
export function servePost(name: string, handle: (request: HttpRequest) => Promise<unknown>): HttpHandler {
  return serve(name, async (request, response) => {
    if (request.method === 'POST') return openKeys(await handle(request));
    response.setHeader('Allow', 'POST');
    throw new PalinodeError('method_not_allowed', 'This function takes POST.');
  });
}

function logAndThrow(thrown: unknown): never {
  const error = asPalinodeError(thrown);
  if (ERROR_STATUS[error.code] >= 500) log('ERROR', 'A request failed', describeError(thrown));
  throw error;
}

function asPalinodeError(cause: unknown): PalinodeError {
  if (cause instanceof PalinodeError) return cause;
  return typeof (cause as { code?: unknown } | undefined)?.code === 'number'
    ? new PalinodeError('unavailable', 'The ledger could not be reached. Send the same call again.')
    : new PalinodeError('internal', 'Palinode failed. Its log says where.');
}

function send(response: ServerResponse, status: number, reply: unknown): void {
  response.statusCode = status;
  response.setHeader('Content-Type', 'application/json; charset=utf-8');
  response.setHeader('Cache-Control', 'no-store');
  response.setHeader('X-Content-Type-Options', 'nosniff');
  response.end(JSON.stringify(reply));
}

/** Decodes the body as it arrives, so its bytes are never held whole, and stops at the limit. */
export async function bodyText(
  request: HttpRequest,
  maxBytes: number = LIMITS.requestBytes,
): Promise<string> {
  if ((request.headers['content-encoding'] ?? 'identity') !== 'identity') {
    throw new PalinodeError('invalid_request', 'Send the body uncompressed, with no Content-Encoding.');
  }
  // Under a debugger, the Functions emulator has read it already.
  const stream = request.rawBody ? Readable.from([request.rawBody]) : request;
  const options = { encoding: true, limit: maxBytes, length: request.headers['content-length'] } as const;
  return readBody(stream, options).catch(({ type }: RawBodyError) => {
    // Unless the rest is taken, a caller that is still sending may never read the answer.
    request.resume();
    throw type === 'entity.too.large'
      ? new PalinodeError('too_large', `The body is larger than the limit of ${maxBytes} bytes.`)
      : new PalinodeError('invalid_request', 'The body did not arrive whole.');
  });
}

/** An empty body is an empty object. Palinode's own keys in it are sealed. */
export async function bodyJson(request: HttpRequest, maxBytes?: number, lossy?: 'keep'): Promise<Json> {
  return sealRequest(parseJson((await bodyText(request, maxBytes)) || '{}', lossy));
}
