import { isObject, type JsonObject, parseJson } from '../../functions/src/protocol/json.ts';
import { MINUTE } from '../../functions/src/protocol/limits.ts';
import { stringifyExactly } from '../../functions/src/protocol/long-number.ts';
import { isTask, outcomeOfRpcError, outcomeOfToolError } from '../../functions/src/protocol/outcome.ts';
import type { Guard } from '../adapters/guard.ts';
import type { Ending } from '../client/call.ts';
import { messageOf, NoEffect } from '../client/failure.ts';
import { digestOf } from '../client/plain.ts';
import type { RunOptions } from '../client/run.ts';
import { CODES, type Line, lineOf, type Message, resultOf, textOf } from './messages.ts';
import type { Relay } from './relay.ts';
import { tellsOfError } from './told-error.ts';

const INPUT_MS = 10 * MINUTE;

export interface ToolCallsOptions {
  guard: Guard;
  relay: Relay;
  run: RunOptions;
  /** The name in the configuration of one of the server's tools. */
  nameOf(tool: string): Promise<string>;
  reply(line: Line): void;
}

/** One action. A server that asks for input makes it span several requests, of which `request` is the latest. */
interface Open {
  request: Line;
  /** The server's own words, to be passed on untouched. */
  answer?: Line;
  sent: boolean;
  /** The client has been handed the server's task, and follows it by itself. */
  handedOver?: boolean;
  cancel: AbortController;
  /** Set while the server's question is with the client. */
  asking?: { key: string; resume(request: Line | undefined): void };
}

/** Decides each `tools/call`, and forwards it only if it is allowed. */
export class ToolCalls {
  readonly #options: ToolCallsOptions;
  readonly #open = new Map<Open, Promise<void>>();

  constructor(options: ToolCallsOptions) {
    this.#options = options;
  }

  take(request: Line): void {
    const { id, params } = request.message;
    // Without an id it could not be answered, so neither could it be recorded.
    if (id === undefined) return;
    const resumes = params?.inputResponses !== undefined || params?.requestState !== undefined;
    const asked = resumes ? this.#find(({ asking }) => asking?.key === keyOf(params)) : undefined;
    if (asked?.asking) {
      asked.asking.resume(request);
      return;
    }
    const open: Open = { request, sent: false, cancel: new AbortController() };
    this.#open.set(
      open,
      this.#answer(open).finally(() => this.#open.delete(open)),
    );
  }

  cancel(id: unknown): void {
    this.#find(({ request }) => request.message.id === id)?.cancel.abort();
  }

  /** Gives up the calls that are still waiting, and lets those that the server has finish. */
  async finish(): Promise<void> {
    for (const open of this.#open.keys())
      if (!open.sent || open.asking || open.handedOver) open.cancel.abort();
    await Promise.all(this.#open.values());
  }

  #find(test: (open: Open) => boolean): Open | undefined {
    return [...this.#open.keys()].find(test);
  }

  async #answer(open: Open): Promise<void> {
    const message = await this.#decide(open).catch(
      (error): Message => ({ error: { code: CODES.internal, message: messageOf(error) } }),
    );
    if (open.cancel.signal.aborted || open.asking || open.handedOver) return;
    const own = (): Line => lineOf({ ...message, id: open.request.message.id });
    this.#options.reply(open.answer?.message === message ? open.answer : own());
  }

  async #decide(open: Open): Promise<Message> {
    const { guard, run, nameOf } = this.#options;
    const params = open.request.message.params ?? {};
    const { name, arguments: args } = params;
    const result = (text: string, isError: boolean): Message => ({
      result: {
        content: [{ type: 'text', text }],
        isError,
        ...('io.modelcontextprotocol/protocolVersion' in Object(params._meta) && { resultType: 'complete' }),
      },
    });
    if (typeof name !== 'string' || !(args == null || isObject(args))) {
      return {
        error: { code: CODES.params, message: 'tools/call needs a name, and arguments that are an object.' },
      };
    }
    const tool = await nameOf(name);
    try {
      // The server would get digits that Palinode never saw.
      if (!guard.palinode.isShadow && !guard.palinode.known?.isFreeRead(tool)) parseJson(open.request.text);
    } catch (error) {
      return result(messageOf(error), true);
    }
    return guard.call<Message>(
      { tool, args, callId: undefined, signal: open.cancel.signal, run: () => run },
      {
        perform: () => this.#forward(open),
        ending: (message) => ending(message, name, guard.palinode.known?.onlyReads(tool)),
        replay: (stored) => result(JSON.stringify(stored), false),
        refused: (refusal) => result(JSON.stringify(refusal.forModel()), true),
      },
    );
  }

  async #forward(open: Open): Promise<Message> {
    const { relay, reply } = this.#options;
    for (;;) {
      open.sent = true;
      open.answer = await relay.exchange(open.request, open.cancel.signal);
      const { result } = open.answer.message;
      if (result && isTask(result)) {
        open.handedOver = true;
        reply(open.answer);
        return { result: await relay.follow(result, open.cancel.signal) };
      }
      if (result?.resultType !== 'input_required') return open.answer.message;
      const resumed = resumption(open);
      reply(open.answer);
      const next = await resumed;
      if (!next) throw new NoEffect('The server asked for input, and was given none.');
      open.request = next;
    }
  }
}

function resumption(open: Open): Promise<Line | undefined> {
  const { signal } = open.cancel;
  return new Promise((resolve) => {
    const resume = (request: Line | undefined): void => {
      clearTimeout(timer);
      signal.removeEventListener('abort', giveUp);
      if (request) open.asking = undefined;
      resolve(request);
    };
    const giveUp = (): void => open.cancel.abort(resume(undefined));
    const timer = setTimeout(giveUp, INPUT_MS);
    signal.addEventListener('abort', giveUp);
    open.asking = { key: keyOf(open.request.message.params), resume };
  });
}

function keyOf({ name = null, arguments: args = null }: JsonObject = {}): string {
  return digestOf(name, args);
}

function ending({ result, error }: Message, tool: string, onlyReads = false): Ending {
  if (!result) return { outcome: error ? outcomeOfRpcError(error) : 'unknown', error: error?.message };
  if (result.isError) return { outcome: outcomeOfToolError(textOf(result), tool), error: textOf(result) };
  const value = resultOf(result);
  if (onlyReads || !tellsOfError(value)) return { outcome: 'succeeded', result: value };
  return { outcome: 'unknown', error: messageOf(textOf(result) || stringifyExactly(value)) };
}
