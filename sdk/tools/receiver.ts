import type { IncomingMessage, ServerResponse } from 'node:http';
import type { JobAnswer } from '../../functions/src/protocol/jobs.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { FleetName } from '../../functions/src/protocol/words.ts';
import { addressFault } from '../client/address.ts';
import { Answerer, NotGenuine } from './answerer.ts';
import type { ToolSource } from './source.ts';

export interface ReceiverOptions {
  /** This receiver's own URL, exactly as the configuration gives it. */
  url: string;
  /** By default `PALINODE_FLEET`. One key signs for every fleet of a project, so this is checked. */
  fleet?: string;
  /** By default `PALINODE_URL`. */
  palinodeUrl?: string;
}

/** Cloud Functions keep the body's bytes in `rawBody`, and `express.raw()` in `body`. */
type Request = IncomingMessage & { rawBody?: unknown; body?: unknown };
type Reply = [status: number, body: unknown];

const STATUS: Record<JobAnswer['outcome'], number> = {
  succeeded: 200,
  conflict: 412,
  failed: 422,
  retry: 429,
  unknown: 500,
};

/** A request handler, for `node:http`, Express or a Cloud Function, that serves tools to a webhook connector. */
export function createReceiver(
  source: ToolSource,
  { url, fleet = process.env.PALINODE_FLEET, palinodeUrl = process.env.PALINODE_URL }: ReceiverOptions,
): (request: Request, response: ServerResponse) => Promise<void> {
  if (!url) throw new Error("Pass url: the receiver's own URL, as the configuration gives it.");
  if (!palinodeUrl) throw new Error('Set PALINODE_URL, or pass palinodeUrl.');
  const fault = addressFault(palinodeUrl);
  if (fault) throw new Error(fault);
  if (!fleet || !FleetName.safeParse(fleet).success) {
    throw new Error('Set PALINODE_FLEET, or pass fleet, to the name of the fleet that may call these tools.');
  }
  const answerer = new Answerer(source, { palinodeUrl, audience: url, fleet });
  return async (request, response) => {
    const [status, body] = await reply(answerer, request).catch(
      (error): Reply => (error instanceof NotGenuine ? [401, error.message] : [400, 'The body was cut off.']),
    );
    response.writeHead(status, {
      'content-type': 'application/json; charset=utf-8',
      ...(status === 429 && { 'retry-after': '5' }),
      ...(status === 413 && { connection: 'close' }),
    });
    response.end(JSON.stringify(body ?? null));
  };
}

async function reply(answerer: Answerer, request: Request): Promise<Reply> {
  if (request.method !== 'POST') return [405, 'This receiver takes POST.'];
  const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
  if (!token) return [401, 'The call has no token.'];
  const kept = [request.rawBody, request.body].find((body) => Buffer.isBuffer(body));
  if (!kept && request.readableEnded) {
    return [400, 'The body was parsed before its signature could be checked. Mount the receiver first.'];
  }
  const body = kept ?? (await bytesOf(request));
  if (!body) return [413, `The body is larger than ${LIMITS.requestBytes} bytes.`];
  const { outcome, result, error } = await answerer.answer(token, body);
  return [STATUS[outcome], outcome === 'succeeded' ? result : error];
}

async function bytesOf(request: Request): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > LIMITS.requestBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
