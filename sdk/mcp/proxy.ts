import { randomUUID } from 'node:crypto';
import type { Readable, Writable } from 'node:stream';
import { Guard } from '../adapters/guard.ts';
import type { Palinode } from '../client/palinode.ts';
import type { RunOptions } from '../client/run.ts';
import { connectorOf } from '../tools/connector-of.ts';
import type { Worker } from '../tools/worker.ts';
import { CODES, eachLine, type Line, lineOf, linesIn } from './messages.ts';
import { Relay } from './relay.ts';
import { type McpServer, mcpSource, registeredName } from './source.ts';
import type { Target } from './target.ts';
import { ToolCalls } from './tool-calls.ts';
import { openUpstream } from './upstream.ts';

export interface ProxyOptions {
  palinode: Palinode;
  target: Target;
  /** For a server at a URL. */
  headers?: Record<string, string>;
  /** The worker connector that this server stands behind. By default it is found by the server's tools. */
  connector?: string;
  run?: RunOptions;
  /** Ends the proxy, as the end of its input does. */
  signal: AbortSignal;
  warn(error: unknown): void;
}

const REBIND_MS = 15_000;

/** Stands between an MCP client, on these streams, and a server. Gives the exit code. */
export async function proxy(options: ProxyOptions, input: Readable, output: Writable): Promise<number> {
  const { palinode, target, headers = {}, signal, warn } = options;
  const reply = ({ text }: Line): void => void output.write(`${text}\n`);
  let relay: Relay | undefined;
  const upstream = await openUpstream(target, headers, {
    receive: (line, fault) => relay?.takes(line, fault) || reply(line),
    warn,
  });
  const server = new Relay(upstream);
  relay = server;
  const binding = new Binding(options, server);
  const calls = new ToolCalls({
    guard: new Guard({ palinode }),
    relay: server,
    run: { ...options.run, id: options.run?.id ?? `mcp-${randomUUID()}` },
    nameOf: (tool) => binding.nameOf(tool),
    reply,
  });

  eachLine(input, (text) => {
    const lines = linesIn(text);
    if (!lines)
      reply(lineOf({ id: null, error: { code: CODES.parse, message: 'The line is not JSON-RPC.' } }));
    for (const line of lines ?? []) {
      const { method, params } = line.message;
      const opens = server.opens(line);
      if (method === 'tools/call') calls.take(line);
      else server.pass(line);
      if (method === 'notifications/cancelled') calls.cancel(params?.requestId);
      if (opens) binding.start();
    }
  });

  const left = new Promise<number>((resolve) =>
    input.once('end', () => resolve(0)).once('error', () => resolve(1)),
  );
  const code = await Promise.race([upstream.ended, left, aborted(signal)]);
  await Promise.race([Promise.all([calls.finish(), binding.stop()]), aborted(signal)]);
  await upstream.close();
  await Promise.all([calls.finish(), binding.stop()]);
  await palinode.flush();
  return code;
}

/** Only takes the server's undo jobs, for when no MCP client has it open. Gives the exit code. */
export async function serveUndo(
  { palinode, target, headers = {}, connector, signal, warn }: ProxyOptions,
  onStart: (connector: string) => void,
): Promise<number> {
  let relay: Relay | undefined;
  const receive = (line: Line, fault?: Error): void => {
    const { id, method } = line.message;
    if (relay?.takes(line, fault) || method === undefined || id === undefined) return;
    const error = { code: -32601, message: 'No client is connected.' };
    relay?.pass(lineOf(method === 'ping' ? { id, result: {} } : { id, error }));
  };
  const upstream = await openUpstream(target, headers, { receive, warn });
  const server = new Relay(upstream);
  relay = server;
  const gone = upstream.ended.then(() => 1);
  try {
    await server.greet();
    const name = connector ?? (await connectorOf(await palinode.refresh(), server));
    if (!name) throw new Error("No worker connector has this server's tools. Pass --connector.");
    const worker = palinode.work(mcpSource(name, server, target));
    onStart(name);
    return await Promise.race([gone, aborted(signal)]).finally(() => worker.stop());
  } finally {
    await upstream.close();
  }
}

function aborted(signal: AbortSignal): Promise<number> {
  return new Promise((resolve) =>
    signal.aborted ? resolve(0) : signal.addEventListener('abort', () => resolve(0)),
  );
}

/** Finds the server's connector and works for it, trying again until Palinode and the configuration allow. */
class Binding {
  readonly #options: ProxyOptions;
  readonly #server: McpServer;
  #bound: { connector: string; worker: Worker } | undefined;
  #trying: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(options: ProxyOptions, server: McpServer) {
    this.#options = options;
    this.#server = server;
  }

  start(): void {
    if (this.#timer) return;
    this.#timer = setInterval(() => this.#try(), REBIND_MS).unref();
    this.#try();
  }

  async nameOf(tool: string): Promise<string> {
    const { palinode } = this.#options;
    const isFirst = !palinode.known;
    // The call itself meets and reports a failure.
    if (await palinode.ready().catch(() => undefined)) await (isFirst ? this.#try() : this.#trying);
    return registeredName(palinode.known, this.#bound?.connector, tool);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearInterval(this.#timer);
    await this.#bound?.worker.stop();
  }

  #try(): Promise<void> | undefined {
    if (this.#bound) return undefined;
    this.#trying ??= this.#bind()
      .catch((error) => this.#stopped || this.#options.warn(error))
      .then(() => {
        this.#trying = undefined;
      });
    return this.#trying;
  }

  async #bind(): Promise<void> {
    const { palinode, connector: given } = this.#options;
    const known = palinode.known ?? (await palinode.refresh());
    const connector = given ?? (await connectorOf(known, this.#server));
    if (!connector || this.#stopped) return;
    this.#bound = {
      connector,
      worker: palinode.work(mcpSource(connector, this.#server, this.#options.target)),
    };
  }
}
