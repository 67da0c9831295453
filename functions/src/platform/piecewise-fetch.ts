import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';
import { piecesOf } from './pieces.ts';

/**
 * A `fetch` for a text of many megabytes. Node's own copies the text whole, twice, and takes 20 MB more to
 * compile its parser. No redirect is followed, so a key in a header goes nowhere else.
 */
export async function piecewiseFetch(to: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const url = new URL(String(to));
  const text = String(init.body ?? '');
  const request = (url.protocol === 'https:' ? https : http).request(url, {
    method: init.method,
    headers: { ...Object.fromEntries(new Headers(init.headers)), 'content-length': Buffer.byteLength(text) },
    signal: init.signal ?? undefined,
  });
  Readable.from(piecesOf(text), { objectMode: false }).pipe(request);
  const [reply] = (await once(request, 'response')) as [IncomingMessage];
  // A later failure is the reply's to report.
  request.on('error', (error) => reply.destroy(error));
  return new Response(reply, { status: reply.statusCode, headers: reply.headers as Record<string, string> });
}
