import { randomUUID } from 'node:crypto';
import { isObject, type JsonObject } from '../../functions/src/protocol/json.ts';
import { outcomeOfRpcError } from '../../functions/src/protocol/outcome.ts';
import { errorOf, NoEffect, OutcomeUnknown } from '../client/failure.ts';
import { type Line, lineOf } from './messages.ts';
import type { McpServer } from './source.ts';
import { followTask } from './tasks.ts';
import type { Upstream } from './upstream.ts';

const OWN_ID = `palinode-${randomUUID()}`;
const OWN_MS = 60_000;
const ENVELOPE = ['protocolVersion', 'clientInfo', 'clientCapabilities'].map(
  (name) => `io.modelcontextprotocol/${name}`,
);

/** Passes messages to a server, and picks out of its replies those that the proxy is waiting for. */
export class Relay implements McpServer {
  readonly #upstream: Upstream;
  readonly #awaited = new Map<unknown, (reply: Line | Error) => void>();
  /** What the client's requests say of themselves, in a protocol that has no `initialize`. */
  #envelope: JsonObject | undefined;
  #gone = false;

  constructor(upstream: Upstream) {
    this.#upstream = upstream;
    upstream.ended.then(() => {
      this.#gone = true;
      for (const settle of this.#awaited.values()) settle(noReply());
    });
  }

  /** Whether this message of the client's shows that the server will now take requests. */
  opens({ message: { method, params } }: Line): boolean {
    const meta = Object.entries(isObject(params?._meta) ? params._meta : {});
    const envelope = meta.filter(([key]) => ENVELOPE.includes(key));
    // Discovery may be a probe, after which the client falls back to `initialize`.
    const modern = envelope.length > 0 && method !== 'server/discover';
    if (modern) this.#envelope = Object.fromEntries(envelope);
    return modern || method === 'notifications/initialized';
  }

  /** Opens the server where no client will. One that refuses `initialize` speaks the protocol that has none. */
  async greet(): Promise<void> {
    const clientInfo = { name: 'palinode', version: '1' };
    try {
      await this.#ask('initialize', { protocolVersion: '2025-11-25', capabilities: {}, clientInfo });
      this.pass(lineOf({ method: 'notifications/initialized' }));
    } catch {
      const values = ['2026-07-28', clientInfo, {}];
      this.#envelope = Object.fromEntries(ENVELOPE.map((name, i) => [name, values[i] ?? null]));
      await this.#ask('server/discover', {});
    }
  }

  pass(line: Line): void {
    this.#upstream.send(line);
  }

  /** Whether a message of the server's was for the proxy, and so not for the client. */
  takes(line: Line, fault?: Error): boolean {
    const { id, method } = line.message;
    if (method !== undefined) return false;
    const settle = this.#awaited.get(id);
    settle?.(fault ?? line);
    return settle !== undefined || String(id).startsWith(OWN_ID);
  }

  exchange(line: Line, signal: AbortSignal): Promise<Line> {
    const { id } = line.message;
    return new Promise((resolve, reject) => {
      if (this.#gone || signal.aborted) return reject(new NoEffect('The call never reached the MCP server.'));
      const settle = (reply: Line | Error): void => {
        this.#awaited.delete(id);
        signal.removeEventListener('abort', giveUp);
        if (reply instanceof Error) reject(reply);
        else resolve(reply);
      };
      const giveUp = (): void => settle(noReply());
      signal.addEventListener('abort', giveUp);
      this.#awaited.set(id, settle);
      this.#upstream.send(line);
    });
  }

  async callTool(name: string, args: JsonObject): Promise<JsonObject> {
    return this.follow(await this.#ask('tools/call', { name, arguments: args }), AbortSignal.timeout(OWN_MS));
  }

  /** The tool's own reply, where the server may have answered with a task. */
  follow(reply: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    return followTask(reply, (method, params) => this.#ask(method, params), signal);
  }

  async toolNames(cursor?: string): Promise<string[]> {
    const { tools, nextCursor } = await this.#ask('tools/list', cursor ? { cursor } : {});
    const names = (tools as JsonObject[]).map(({ name }) => String(name));
    return nextCursor && nextCursor !== cursor
      ? [...names, ...(await this.toolNames(String(nextCursor)))]
      : names;
  }

  async #ask(method: string, given: JsonObject): Promise<JsonObject> {
    const params = { ...given, ...(this.#envelope && { _meta: this.#envelope }) };
    const line = lineOf({ id: `${OWN_ID}-${randomUUID()}`, method, params });
    const { result, error } = (await this.exchange(line, AbortSignal.timeout(OWN_MS))).message;
    if (!result) throw error ? errorOf(outcomeOfRpcError(error), error.message) : noReply();
    if (result.resultType === 'input_required')
      throw new NoEffect(`${given.name} asks for a person's input.`);
    return result;
  }
}

function noReply(): Error {
  return new OutcomeUnknown('The MCP server was sent the call, and gave no reply.');
}
