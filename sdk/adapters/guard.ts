import type { ExecuteReply } from '../../functions/src/protocol/gate.ts';
import type { Json } from '../../functions/src/protocol/json.ts';
import { isGranted } from '../../functions/src/protocol/manifest.ts';
import { isWaiting, tookEffect } from '../../functions/src/protocol/states.ts';
import type { CallOptions } from '../client/call.ts';
import type { Turn } from '../client/call-ids.ts';
import type { AdaptedWork } from '../client/intercepted.ts';
import { Palinode } from '../client/palinode.ts';
import { isTakenBack, Refused, type Which } from '../client/refused.ts';
import type { RunOptions } from '../client/run.ts';

export interface SuperviseOptions {
  /** By default, a client made from the environment. */
  palinode?: Palinode;
  /** Tools that Palinode runs through its connector, in place of their code here. `*` stands for any text. */
  execute?: string[];
  /** Tools that Palinode is never told of, such as one that only formats text. */
  except?: string[];
  /** More for one call, such as `causedBy` or `effect`. */
  callOptions?(call: { tool: string; args: unknown }): CallOptions | undefined;
}

export interface FrameworkCall {
  tool: string;
  args: unknown;
  callId: string | undefined;
  turn?: Turn;
  signal?: AbortSignal;
  /** The framework's idea of the run, for a call that is not inside `Palinode.run`. */
  run(): RunOptions;
}

export interface FrameworkWork<T> extends AdaptedWork<T> {
  /** A result that the tool's code did not give: a stored one, or that of a connector. */
  replay(stored: Json): T;
  refused(refusal: Refused): T;
}

/** A later turn may be another run, in which repeating a call that Palinode executes would make a second. */
const NOT_AGAIN =
  'It may have run, or may still run by itself. Do not repeat it. Tell the user where it stands.';

let fromEnvironment: Palinode | undefined;

export function clientOf({ palinode }: { palinode?: Palinode }): Palinode {
  if (palinode) return palinode;
  fromEnvironment ??= new Palinode();
  return fromEnvironment;
}

/** All that the adapters share. Each adds only how to get between its framework and a tool. */
export class Guard {
  readonly palinode: Palinode;
  readonly #options: SuperviseOptions;

  constructor(options: SuperviseOptions = {}) {
    this.palinode = clientOf(options);
    this.#options = options;
  }

  skips(tool: string): boolean {
    return isGranted(this.#options.except ?? [], tool);
  }

  /** Throws only what the tool throws. */
  async call<T>(call: FrameworkCall, work: FrameworkWork<T>): Promise<T> {
    const { tool, args, signal } = call;
    const { execute = [], callOptions } = this.#options;
    if (this.skips(tool)) return work.perform({ actionId: '', idempotencyKey: '' });
    const run = this.palinode.current() ?? this.palinode.open(call.run());
    const given = callOptions?.({ tool, args });
    const named = given?.callId ? { tool, args, callId: given.callId } : undefined;
    try {
      return await run.resuming(named ?? call, async (callId) => {
        const options = { signal, ...given, callId };
        if (!isGranted(execute, tool))
          return run.supervise(tool, args, { ...work, retriable: true }, options);
        const reply = await run.execute(tool, args as object, options);
        return work.replay(resultOf(reply, { tool, callId, runId: run.id }));
      });
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      const isPalinodes = error.status === 'pending' && isGranted(execute, tool);
      return work.refused(isPalinodes ? new Refused({ ...error, advice: NOT_AGAIN }) : error);
    }
  }
}

function resultOf({ state, result, error, actionId, code, reason }: ExecuteReply, which: Which): Json {
  if (isTakenBack(state)) {
    throw new Refused({
      ...which,
      status: 'denied',
      actionId,
      code: state,
      reason: 'It ran, and was taken back.',
    });
  }
  if (tookEffect(state)) return result ?? null;
  if (state === 'held') {
    return { palinode: 'held', actionId, reason, advice: 'It will be sent by itself. Do not repeat it.' };
  }
  if (state === 'failed') throw new Error(error ?? reason);
  const status = isWaiting(state) || state === 'running' || state === 'unknown' ? 'pending' : 'denied';
  throw new Refused({ ...which, status, actionId, code, reason });
}

/** Gives each object of a framework, such as a run's context, an id of its own. */
export function idsByObject(): (object: object) => string {
  const ids = new WeakMap<object, string>();
  return (object) => {
    const id = ids.get(object) ?? crypto.randomUUID();
    ids.set(object, id);
    return id;
  };
}

/** The words of a message whose content is text, or a list of parts. */
export function wordsOf(content: unknown): string | undefined {
  if (!Array.isArray(content)) return typeof content === 'string' ? content : undefined;
  return content.flatMap((part) => (typeof part?.text === 'string' ? [part.text] : [])).join('\n');
}
