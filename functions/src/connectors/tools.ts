// What the built-in connectors share: each is a table of tools, and a reading of its client's errors.
import { z } from 'zod';
import { derivedId } from '../platform/digest.ts';
import { describeError, log } from '../platform/log.ts';
import { describeIssues } from '../protocol/errors.ts';
import { Json, JsonObject, own } from '../protocol/json.ts';
import { MINUTE } from '../protocol/limits.ts';
import type { Predicate } from '../protocol/manifest.ts';
import { NOT_SENT } from '../protocol/outcome.ts';
import type { Connector, ConnectorCall, ConnectorHome, Outcome, Rehearsal } from './connector.ts';

export type Mishap = Exclude<Outcome, { kind: 'succeeded' }>;

/** Thrown by a tool that knows how its call has ended. */
export class Ended extends Error {
  readonly outcome: Mishap;

  constructor(outcome: Mishap) {
    super(outcome.error);
    this.outcome = outcome;
  }
}

export function fail(error: string): never {
  throw new Ended({ kind: 'failed', error });
}

export function conflict(error: string): never {
  throw new Ended({ kind: 'conflict', error });
}

export function tryAgain(error: string, afterMs = 200): never {
  throw new Ended({ kind: 'retry', error, afterMs });
}

export interface ToolCall extends ConnectorCall {
  /** Goes just before the one request that has the effect. Up to here, the call can safely be made again. */
  commit(): void;
}

export type Tool = (call: ToolCall) => Promise<Json>;

export function tool<S extends z.ZodType>(
  schema: S,
  run: (args: z.output<S>, call: ToolCall) => Promise<Json>,
): Tool {
  return async (call) => {
    const parsed = schema.safeParse(call.args);
    if (!parsed.success) fail(describeIssues(parsed.error.issues, ['args']).slice(0, 5).join('; '));
    return run(parsed.data, call);
  };
}

/** For a manifest, so that the Warden refuses what the tool would. */
export function schemaOf(args: z.ZodType): JsonObject {
  const { $schema: _draft, ...schema } = z.toJSONSchema(args, { io: 'input', unrepresentable: 'any' });
  return schema as JsonObject;
}

export interface Service {
  name: string;
  tools: Record<string, Tool> | Tool;
  /** What an error of its client means. Undefined where the service gave no answer. */
  interpret(error: unknown): Mishap | undefined;
  /** Removed from every error, because services quote the credential that they refuse. */
  secrets?: (string | undefined)[];
  /** Ends the connections that its client keeps between calls. */
  close?(): Promise<void>;
}

export function connectorOf(service: Service): Connector {
  const underWay = new Set<Promise<Outcome>>();
  return {
    call(call) {
      const outcome = callTool(service, call).finally(() => underWay.delete(outcome));
      underWay.add(outcome);
      return outcome;
    },
    async close() {
      await Promise.allSettled(underWay);
      await service.close?.();
    },
  };
}

/** The one tool that hands a call to the tool of its name. */
export function byName(service: string, tools: Record<string, Tool>): Tool {
  return async (call) =>
    (own(tools, call.tool) ?? fail(`The ${service} connector has no tool ${call.tool}.`))(call);
}

/** The arguments of `rehearse`. */
export const Plan = z.object({
  calls: z.array(z.object({ tool: z.string(), args: JsonObject, expected: Json.optional() })),
});
export type Planned = z.infer<typeof Plan>['calls'][number];

/** Why a planned call would be refused, or null. `play` must change nothing that lasts. */
export async function verdictOn(
  planned: Planned,
  rehearsal: ToolCall,
  interpret: Service['interpret'],
  play: (call: ToolCall) => Promise<unknown>,
): Promise<Rehearsal[number]> {
  try {
    await play({ ...rehearsal, ...planned });
    return null;
  } catch (thrown) {
    const mishap = thrown instanceof Ended ? thrown.outcome : interpret(thrown);
    if (mishap?.kind !== 'conflict' && mishap?.kind !== 'failed') throw thrown;
    return { kind: mishap.kind, error: mishap.error.slice(0, 2000) };
  }
}

/** Plays a plan's calls one after another. */
export async function rehearse(
  rehearsal: ToolCall,
  interpret: Service['interpret'],
  play: (call: ToolCall) => Promise<unknown>,
): Promise<Json> {
  return tool(Plan, async ({ calls }) => {
    const verdicts: Rehearsal = [];
    for (const planned of calls) verdicts.push(await verdictOn(planned, rehearsal, interpret, play));
    return verdicts;
  })(rehearsal);
}

async function callTool(
  { name, tools, interpret, secrets = [] }: Service,
  call: ConnectorCall,
): Promise<Outcome> {
  const run = typeof tools === 'function' ? tools : byName(name, tools);
  let committed = false;
  const commit = (): void => {
    call.signal.throwIfAborted();
    if (Date.now() > call.deadline) fail('The deadline passed before the call was sent.');
    committed = true;
  };
  try {
    return { kind: 'succeeded', result: await run({ ...call, commit }) };
  } catch (thrown) {
    const mishap = thrown instanceof Ended ? thrown.outcome : (interpret(thrown) ?? silence(name, thrown));
    const error = secrets
      .reduce<string>((rest, secret) => (secret ? rest.replaceAll(secret, '[secret]') : rest), mishap.error)
      .slice(0, 2000);
    return mishap.kind === 'unknown' && !committed
      ? { kind: 'retry', error, afterMs: 1000 }
      : { ...mishap, error };
  }
}

function silence(service: string, error: unknown): Mishap {
  const codes = causesOf(error).flatMap(({ code }) => (typeof code === 'string' ? [code] : []));
  const unsent = codes.find((code) => NOT_SENT.includes(code));
  if (unsent) return { kind: 'retry', error: `${service} could not be reached (${unsent}).`, afterMs: 1000 };
  const code = codes.findLast((one) => /^[A-Z_]+$/.test(one));
  log('WARNING', 'A connector got no answer', { service, ...describeError(error) });
  return { kind: 'unknown', error: `${service} gave no reply${code ? ` (${code})` : ''}.` };
}

/** Each client wraps the socket's error under a name of its own. */
function causesOf(error: unknown, depth = 5): { code?: unknown }[] {
  if (!(error instanceof Error) || depth === 0) return [];
  const { cause, original, detail } = error as Error & { original?: unknown; detail?: unknown };
  return [error as { code?: unknown }, ...causesOf(cause ?? original ?? detail, depth - 1)];
}

/** What a call leaves on the service's side, so that it can be found again. Fleets may share an account. */
export function traceOf({ fleet }: ConnectorHome, actionId: string): string {
  return derivedId('trace', fleet, actionId);
}

/** The arguments of a tool that looks for a trace, and how a manifest gives them. */
export const Trace = z.object({
  actionId: z.string(),
  // The service's clock may be behind this one.
  since: z.number().transform((createdAt) => createdAt - 10 * MINUTE),
});
export const TRACE_ARGS = { actionId: '${action.id}', since: '${action.createdAt}' };

export async function firstOf<T>(
  items: AsyncIterable<T>,
  test: (item: T) => boolean,
): Promise<T | undefined> {
  for await (const item of items) if (test(item)) return item;
  return undefined;
}

export function equals(path: string, value: Json): Predicate[] {
  return [{ path, op: 'equals', value }];
}

/** A template for a field of the result. A person who settles a lost reply may give no result. */
export function resultOr(field: string, otherwise: string): string {
  return `\${result != null && has(result.${field}) ? result.${field} : ${otherwise}}`;
}

/** Palinode words a notice as one line. So what it quotes cannot pass for a line of Palinode's, or reorder one. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, ' ');
}

/** A `fetch` for a service's client, which ends with the call and follows no redirect. */
export function fetchWithin(call: ConnectorCall): typeof fetch {
  return (input, init) => {
    const signal = init?.signal ? AbortSignal.any([call.signal, init.signal]) : call.signal;
    // `fetch` adds a length of its own, and refuses the two together once the undici package has loaded.
    const headers = new Headers(init?.headers);
    headers.delete('content-length');
    return fetch(input, { ...init, headers, signal, redirect: 'manual' });
  };
}
