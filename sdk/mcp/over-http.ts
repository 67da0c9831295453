import { randomUUID } from 'node:crypto';
import {
  type JSONRPCMessage,
  SdkHttpError,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import { exactFetch } from '../../functions/src/protocol/exact-fetch.ts';
import { stringifyExactly } from '../../functions/src/protocol/long-number.ts';
import { errorOf, messageOf, outcomeOfThrow } from '../client/failure.ts';
import { CODES, type Line, lineOf, linesIn, type Message } from './messages.ts';
import type { Listener, Upstream } from './upstream.ts';

const VERSION = 'io.modelcontextprotocol/protocolVersion';

interface Asked {
  method: string;
  sessionless: boolean;
  cancel: AbortController;
  /** For a request of the proxy's own, whose reply the client never sees. */
  take?(reply: Message): void;
}

/** A server that speaks Streamable HTTP. */
export async function overHttp(
  url: URL,
  headers: Record<string, string>,
  { receive, warn }: Listener,
): Promise<Upstream> {
  const transport = new StreamableHTTPClientTransport(url, { requestInit: { headers }, fetch: exactFetch });
  const open = new Map<unknown, Asked>();
  /** The client's `initialize`, with which a session that the server has ended is replaced. */
  let greeting: Message | undefined;
  let renewal: Promise<void> | undefined;
  /** A request on another connection could overtake the end of the handshake. */
  let greeted: Promise<void> | undefined;

  function answer(line: Line, fault?: Error): void {
    const { id, method, result } = line.message;
    const asked = method === undefined ? open.get(id) : undefined;
    if (asked) open.delete(id);
    if (asked?.method === 'initialize' && result)
      transport.setProtocolVersion(String(result.protocolVersion));
    if (asked?.take) asked.take(line.message);
    else receive(line, fault);
  }

  async function send(message: Message, take?: Asked['take']): Promise<void> {
    const { id, method, params } = message;
    const cancel = new AbortController();
    const asks = method !== undefined && id !== undefined;
    if (asks) open.set(id, { method, cancel, take, sessionless: VERSION in Object(params?._meta) });
    const lost = (why: unknown): void => {
      const outcome = outcomeOfThrow(why);
      const said = why instanceof SdkHttpError ? `answered ${why.status}` : 'gave no reply';
      const error = { code: CODES.internal, message: `The MCP server ${said}: ${messageOf(why)}` };
      if (asks && open.has(id)) answer(lineOf({ id, error }), errorOf(outcome, error.message));
    };
    const post = (): Promise<void> =>
      transport.send({ jsonrpc: '2.0', ...message } as JSONRPCMessage, {
        requestSignal: cancel.signal,
        onRequestStreamEnd: () => lost('it closed the stream'),
      });
    if (method === 'initialize' || !asks) return post().catch(lost);
    await greeted;
    await renewal;
    const session = transport.sessionId;
    await post()
      .catch(async (error) => {
        // A server answers 404 for a session that it has ended, and has then done nothing with the request.
        if (!(error instanceof SdkHttpError && error.status === 404 && session)) throw error;
        if (transport.sessionId === session) {
          renewal ??= renew().finally(() => {
            renewal = undefined;
          });
        }
        await renewal;
        return post();
      })
      .catch(lost);
  }

  /** If this fails, the next request meets its own 404 and tries again. */
  async function renew(): Promise<void> {
    const id = `palinode-${randomUUID()}`;
    const { result } = await new Promise<Message>((resolve) => send({ ...greeting, id }, resolve));
    if (result) await send({ method: 'notifications/initialized' });
  }

  transport.onmessage = (message) => {
    for (const line of linesIn(stringifyExactly(message)) ?? []) answer(line);
  };
  transport.onerror = warn;
  const ended = new Promise<number>((resolve) => {
    transport.onclose = () => resolve(0);
  });
  await transport.start();
  return {
    ended,
    send({ message }) {
      const { method, params } = message;
      if (method === 'initialize') greeting = message;
      const cancelled = method === 'notifications/cancelled' ? open.get(params?.requestId) : undefined;
      // Without a session, a request is cancelled by closing its stream.
      if (cancelled?.sessionless) cancelled.cancel.abort(open.delete(params?.requestId));
      else if (method === 'notifications/initialized') greeted = send(message);
      else send(message);
    },
    async close() {
      await transport.terminateSession().catch(() => undefined);
      await transport.close();
    },
  };
}
