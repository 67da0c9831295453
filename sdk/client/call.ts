import { ExpressionError, type Scope } from '../../functions/src/policy/expression.ts';
import { redact, secretsIn } from '../../functions/src/policy/redaction.ts';
import { fillObject } from '../../functions/src/policy/template.ts';
import type {
  ExecuteRequest,
  InterceptRequest,
  Read,
  ReceiptRequest,
} from '../../functions/src/protocol/gate.ts';
import type { Json, JsonObject } from '../../functions/src/protocol/json.ts';
import type { ScreenReply } from '../../functions/src/protocol/judgement.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { untagged } from '../../functions/src/protocol/values.ts';
import { decode, NotExact } from '../tools/exact.ts';
import { type CallTool, callWithReads } from '../tools/reads.ts';
import type { ToolSource } from '../tools/source.ts';
import { unstow } from '../tools/stand-ins.ts';
import { messageOf, outcomeOfThrow } from './failure.ts';
import type { Link, Patience } from './link.ts';
import { keep, toJson } from './plain.ts';
import { refusalOf, resultToRecord, sourceOf, stateToRecord } from './recorded.ts';
import type { Known } from './registry.ts';
import type { Unsent } from './unsent.ts';

export interface CallOptions extends Patience, Pick<ExecuteRequest, 'causedBy' | 'effect' | 'onBehalfOf'> {
  /** A call with an id that has already run gives its stored result. Random by default. */
  callId?: string;
  /** Ends a wait. A tool that has started is not stopped. */
  signal?: AbortSignal;
}

export interface Started {
  /** In shadow mode, and for a read, a stand-in that is the same for the same call. */
  actionId: string;
  idempotencyKey: string;
}

export type Ending = Pick<ReceiptRequest, 'outcome' | 'error'> & { result?: unknown };

/** How to run a tool, and how its values map to what is stored. */
export interface Work<T> {
  perform(started: Started): T | PromiseLike<T>;
  /** By default a return is a success, and its value the result. */
  ending?(value: T): Ending;
  /** Stands for the value when the call has already run. By default the stored result itself. */
  replay?(stored: Json): T;
  /** Where to read the tool's state, if not from the client's own sources. */
  source?: ToolSource;
  /** Calls another of the agent's tools: how the state is read where the connector has no source. */
  beside?(tool: string, args: JsonObject): Promise<unknown>;
}

/** One call on its way. */
export interface Call<T> {
  link: Link;
  unsent: Unsent;
  known: Known | undefined;
  request: Omit<ExecuteRequest, 'context'> & Pick<InterceptRequest, 'machine'>;
  options: CallOptions;
  work: Work<T>;
}

export interface Performed<T> extends Omit<ReceiptRequest, 'capability'> {
  /** Gives the tool's value, or throws what it threw. */
  value(): T;
}

export async function perform<T>(call: Call<T>, actionId: string): Promise<Performed<T>> {
  const { work } = call;
  let value: T;
  try {
    value = await work.perform({ actionId, idempotencyKey: actionId });
  } catch (error) {
    const rethrow = (): never => {
      throw error;
    };
    return { outcome: outcomeOfThrow(error), error: messageOf(error), value: rethrow };
  }
  const { outcome, result, error } = work.ending?.(value) ?? { outcome: 'succeeded', result: value };
  const kept = outcome === 'succeeded' ? await resultToRecord(call, result) : undefined;
  return { outcome, result: kept, error, value: () => value };
}

export function receiptOf<T>({ value: _value, ...ending }: Performed<T>, capability: string): ReceiptRequest {
  return { ...ending, capability };
}

/** A stored result as plain JSON, with what this machine still keeps of it. */
export async function storedResult(result: Json): Promise<Json> {
  return untagged(await unstow(result).catch(() => result));
}

/**
 * The state of a worker connector's resource, which only this process can read: before the call, or with `id`
 * after it. Undefined where there is none to give, as before a call whose `observe` needs the result.
 * Throws `Refused` for an earlier state that could not be put back as it is.
 */
export async function look<T>(
  call: Call<T>,
  { id, result }: { id?: string; result?: Json } = {},
): Promise<Json | undefined> {
  const { link, known, request, work } = call;
  const { tool, args, runId, callId, onBehalfOf } = request;
  const { observe, connector: home } = known?.manifest(tool) ?? {};
  const connector = observe?.connector ?? home;
  if (!observe || !connector || !known?.isWorker(connector)) return undefined;
  const source = sourceOf(call, connector);
  const read: CallTool = async (name, given) => {
    if (source) return source.perform({ tool: name, args: given, actionId: id ?? '', idempotencyKey: '' });
    if (connector === home && work.beside) return work.beside(name, given);
    throw new Error(`This client was not given the tools of the connector ${connector}.`);
  };
  try {
    const action = toJson({ id, runId, callId, tool, onBehalfOf, agent: known.registry.agent });
    const scope = { args, action, ...(result !== undefined && { result }) } as Scope;
    const asked = decode(await unstow(fillObject(observe.args, scope))) as JsonObject;
    return await stateToRecord(call, await callWithReads(read, observe.tool, asked), id === undefined);
  } catch (cause) {
    if (cause instanceof NotExact && id === undefined && !link.shadow.applies) throw refusalOf(call, cause);
    if (!(cause instanceof ExpressionError)) {
      link.report(new Error(`The state of ${tool} could not be read: ${messageOf(cause)}`, { cause }));
    }
    return undefined;
  }
}

/** Only the tool and the agent see a read, so fields that are never stored are removed here. */
export function readOf<T>({ known, request: { tool, args } }: Call<T>, result: Json | undefined): Read {
  const fields = known?.manifest(tool)?.redact;
  const secrets = secretsIn([args, result ?? null], fields);
  const kept = (value: Json | undefined): Json => keep(redact(value, fields, secrets), LIMITS.keptBytes);
  return { tool, args: kept(args), result: kept(result) };
}

/** All that the agent would see is screened, so `shown` is the tool's own value and not its stored result. */
export async function screen<T>(call: Call<T>, shown: unknown): Promise<ScreenReply> {
  const { link, known, request } = call;
  const { runId, tool, args } = request;
  const fields = known?.manifest(tool)?.redact;
  const whole = keep(shown, Infinity);
  const text = textsIn(redact(whole, fields, secretsIn([args, whole], fields))).join('\n');
  if (!text.trim()) return { verdict: 'clean', blocked: false, reason: 'It holds no text.' };
  return link.api.send({ method: 'POST', path: 'screen', body: { runId, tool, text }, repeatable: true });
}

/** Without JSON's escapes, which would break up the words. */
function textsIn(value: Json): string[] {
  if (typeof value !== 'object') return [String(value)];
  if (Array.isArray(value)) return value.flatMap(textsIn);
  return Object.entries(value ?? {}).flatMap(([key, child]) => [key, ...textsIn(child)]);
}
