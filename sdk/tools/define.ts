import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { ConnectorSettings } from '../../functions/src/protocol/config.ts';
import { parseOrRefuse } from '../../functions/src/protocol/errors.ts';
import { type Json, type JsonObject, mapValues, own } from '../../functions/src/protocol/json.ts';
import { Manifest, type UndoCall } from '../../functions/src/protocol/manifest.ts';
import type { CallBody } from '../../functions/src/protocol/signed-call.ts';
import { Name } from '../../functions/src/protocol/words.ts';
import type { CallOptions, Started } from '../client/call.ts';
import { NoEffect } from '../client/failure.ts';
import type { Run } from '../client/run.ts';
import { encodeExactly } from './exact.ts';
import { argumentsOf } from './reads.ts';
import type { ToolSource } from './source.ts';

export interface ToolCall extends Started {
  /** In an undo that restores fields: what they must still hold. Throw `Conflict` if they do not. */
  expected?: Json;
}

/** What an undo is given. `args` and `before` are as they were. In `result`, an instance of a class is its JSON. */
export interface Done<A, R, S> {
  args: A;
  result: R;
  /** What `observe` gave just before the call. */
  before: S;
}

type Given<T> = T | PromiseLike<T>;

/** A tool beside its inverse. The other fields are those of a manifest. */
export interface ToolDefinition<A, R, S>
  extends Omit<Manifest, 'observe' | 'undo' | 'connector' | 'calls' | 'schema'> {
  input?: z.ZodType<A>;
  run(args: A, call: ToolCall): Given<R>;
  /** The resource as an object, or null if there is none. It is read before the call, after it, and around its undo. */
  observe?(args: A): Given<S>;
  /** For a tool that creates something: finds it by `call.actionId`, which also settles a lost reply. */
  find?(args: A, call: ToolCall): Given<unknown>;
  /** Fields of what is observed or found that change by themselves. */
  ignore?: string[];
  undo?: { undo(done: Done<A, R, S>, call: ToolCall): unknown }['undo'] | Manifest['undo'];
  /** For an undo that is a function: when it may run, and how to tell that it has landed. */
  undoChecks?: Pick<UndoCall, 'require' | 'expect' | 'pending' | 'withinDays' | 'recheckSeconds'>;
}

type AnyTool = ToolDefinition<unknown, unknown, unknown>;
type ArgsOf<T> = T extends { run(args: infer A, call: ToolCall): unknown } ? A : never;
type ResultOf<T> = T extends { run(...given: never[]): infer R } ? Awaited<R> : never;

/** Ties the types of `input`, `run`, `observe` and `undo` together. Put `undo` last. */
export function defineTool<A = JsonObject, R = unknown, S = undefined>(
  definition: ToolDefinition<A, R, S>,
): ToolDefinition<A, R, S> {
  return definition;
}

/** A connector's tools, each made with `defineTool`. */
export function defineTools<T extends Record<string, AnyTool>>(connector: string, tools: T): Toolbox<T> {
  return new Toolbox(connector, tools);
}

type Handler = { read: boolean; perform(args: JsonObject, call: ToolCall): unknown };

export class Toolbox<T extends Record<string, AnyTool>> implements ToolSource {
  readonly connector: string;
  readonly place = randomUUID();
  readonly manifests: Record<string, Manifest>;
  readonly #tools: T;
  readonly #handlers: Map<string, Handler>;

  constructor(connector: string, tools: T) {
    this.connector = parseOrRefuse(z.object({ connector: Name }), { connector }).connector;
    this.#tools = tools;
    const manifests = mapValues(tools, (tool, name) => manifestOf(connector, name, tool));
    this.manifests = parseOrRefuse(z.record(z.string(), Manifest), manifests, 'invalid_config');
    const handlers = Object.entries(tools).flatMap(([name, tool]) => handlersOf(name, tool));
    this.#handlers = new Map(handlers);
    if (this.#handlers.size < handlers.length) {
      throw new Error("A tool is named like another's observe, find or undo. Rename it.");
    }
  }

  /** The part of the configuration for these tools: served by these agents' workers, or by a receiver at `url`. */
  config(served: { agents: string[] } | { url: string; idempotent?: boolean }): {
    connectors: Record<string, ConnectorSettings>;
    tools: Record<string, Manifest>;
  } {
    const type = 'url' in served ? 'webhook' : 'worker';
    return { connectors: { [this.connector]: { type, ...served } }, tools: this.manifests };
  }

  /** Runs one of the tools in this process, under supervision. */
  async call<N extends keyof T & string>(
    run: Run,
    name: N,
    args: ArgsOf<T[N]>,
    options?: CallOptions,
  ): Promise<ResultOf<T[N]>> {
    const tool = own<AnyTool>(this.#tools, name);
    if (!tool) throw new Error(`The connector ${this.connector} has no tool ${name}.`);
    const perform = async (started: Started) => tool.run(argumentsFor(tool, args), started);
    return run.supervise(name, args, { perform, source: this }, options) as Promise<ResultOf<T[N]>>;
  }

  async perform({ tool, args, ...call }: CallBody): Promise<unknown> {
    const handler = this.#handlers.get(tool);
    if (!handler) throw new NoEffect(`The connector ${this.connector} has no tool ${tool}.`);
    return handler.perform(args, call);
  }

  isRead(tool: string): boolean {
    return this.#handlers.get(tool)?.read ?? false;
  }
}

function manifestOf(connector: string, name: string, tool: AnyTool): unknown {
  const { input, run: _run, observe, find, ignore, undo, undoChecks, ...stated } = tool;
  if (input && !('_zod' in input)) {
    throw new Error(`${name}: input must be a schema of zod 4. With zod 3.25, import { z } from 'zod/v4'.`);
  }
  if (observe && find) throw new Error(`${name}: give observe or find, not both.`);
  const looks = observe
    ? { tool: `${name}.observe`, args: { args: '${args}' } }
    : find && { tool: `${name}.find`, args: { args: '${args}', actionId: '${action.id}' } };
  const given = { args: '${args}', result: '${result}', ...(observe && { before: '${before}' }) };
  const manifest = {
    ...stated,
    connector,
    schema: input && z.toJSONSchema(input, { io: 'input', unrepresentable: 'any' }),
    observe: looks && { ...looks, ignore },
    undo: typeof undo === 'function' ? { tool: `${name}.undo`, args: given, ...undoChecks } : undo,
  };
  return JSON.parse(JSON.stringify(manifest));
}

function handlersOf(name: string, tool: AnyTool): [string, Handler][] {
  const { observe, find, undo } = tool;
  const inner = (given: JsonObject): unknown => argumentsFor(tool, given.args);
  const handlers: Record<string, Handler | undefined> = {
    [name]: { read: tool.tier === 'read', perform: (args, call) => tool.run(argumentsFor(tool, args), call) },
    [`${name}.observe`]: observe && {
      read: true,
      async perform(given) {
        const state = await observe(inner(given));
        if (undo && undo !== 'none') encodeExactly(state, 'before');
        return state;
      },
    },
    [`${name}.find`]: find && {
      read: true,
      perform: (given, call) => find(inner(given), { ...call, actionId: String(given.actionId) }),
    },
    [`${name}.undo`]:
      typeof undo === 'function'
        ? {
            read: false,
            perform: (given, call) =>
              undo({ args: inner(given), result: given.result, before: given.before }, call),
          }
        : undefined,
  };
  return Object.entries(handlers).flatMap(([key, handler]) => (handler ? [[key, handler]] : []));
}

function argumentsFor({ input }: AnyTool, args: unknown): unknown {
  return input ? argumentsOf(input, args) : args;
}
