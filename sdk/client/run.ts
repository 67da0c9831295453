import { randomUUID } from 'node:crypto';
import type { ExecuteReply } from '../../functions/src/protocol/gate.ts';
import { isObject, type JsonObject, sameJson } from '../../functions/src/protocol/json.ts';
import type { ScreenReply, ScreenRequest } from '../../functions/src/protocol/judgement.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { ApiError } from '../api.ts';
import type { Call, CallOptions, Started, Work } from './call.ts';
import { act, read, screened } from './intercepted.ts';
import type { Link } from './link.ts';
import { digestOf, keep, labelFor, toJson } from './plain.ts';
import { Refused, refusalFor } from './refused.ts';
import { Shadow } from './shadow.ts';
import { traced } from './tracing.ts';
import { Unsent } from './unsent.ts';
import { executeWaitsFor, waitOut } from './waiting.ts';

export interface RunOptions {
  /** Random by default. Give one to resume a run, or to share it with another process. */
  id?: string;
  /** What the user asked for, in the user's words. */
  task?: string;
  onBehalfOf?: string;
}

/** One agent's part in one task. */
export class Run {
  readonly id: string;
  readonly onBehalfOf: string | undefined;
  readonly #link: Link;
  readonly #unsent: Unsent;
  readonly #shadow: Shadow;
  /** Attempts that got no answer and did not run. Sent again, one gets the permission that was lost. */
  readonly #unanswered = new Map<string, string>();
  /** The ids of pending calls, by tool and arguments; and later ids that took one of them over. */
  readonly #pending = new Map<string, string>();
  readonly #resumed = new Map<string, string>();

  constructor(link: Link, id: string, onBehalfOf?: string) {
    this.id = id;
    this.onBehalfOf = onBehalfOf;
    this.#link = { ...link, api: traced(link.api, id) };
    this.#unsent = new Unsent(this.#link, id);
    this.#shadow = new Shadow(this.#link);
  }

  /**
   * Runs `tool` if Palinode allows it, and gives its value or throws what it threw. Throws `Refused`
   * if it did not run. A call whose id has already run gives the stored result, as JSON.
   */
  call<A extends object, T>(
    tool: string,
    args: A,
    perform: (args: A, started: Started) => T | PromiseLike<T>,
    options?: CallOptions,
  ): Promise<T> {
    return this.supervise(tool, args, { perform: (started) => perform(args, started) }, options);
  }

  /** As `call`, for a tool whose values need translating: the base of every adapter. */
  async supervise<T>(tool: string, args: unknown, work: Work<T>, options: CallOptions = {}): Promise<T> {
    const call = await this.#prepare(tool, args, work, options);
    if (call.known?.shadow ?? this.#link.shadow) return this.#shadow.watch(call);
    options.signal?.throwIfAborted();
    if (call.known?.isFreeRead(tool)) return read(call);
    const { callId } = call.request;
    const attempt = this.#unanswered.get(callId) ?? randomUUID();
    this.#unanswered.delete(callId);
    let started = false;
    const perform: Work<T>['perform'] = (given) => {
      started = true;
      return work.perform(given);
    };
    try {
      const unchanged = (): boolean => sameJson(argumentsOf(args), call.request.args);
      return await act({ ...call, work: { ...work, perform } }, attempt, unchanged);
    } catch (error) {
      if (!started && error instanceof Refused && (error.status === 'pending' || error.cause)) {
        this.#unanswered.set(callId, attempt);
      }
      throw error;
    }
  }

  /**
   * Has Palinode make the call, with credentials that the agent never sees, and gives where it stands.
   * A denial is a reply like any other. By default nothing is waited for: a held call leaves by itself.
   */
  async execute(tool: string, args: object, options: CallOptions = {}): Promise<ExecuteReply> {
    const call = await this.#prepare(tool, args, { perform: () => undefined }, options);
    const send = (context: unknown): Promise<ExecuteReply> => {
      const body = { ...call.request, context };
      return this.#link.api.send({
        method: 'POST',
        path: 'execute',
        body,
        repeatable: true,
        timeoutMs: 120_000,
      });
    };
    const reply = await waitOut(() => this.#unsent.carry(send), executeWaitsFor, {
      ...options,
      holdMs: options.holdMs ?? 0,
      approvalMs: options.approvalMs ?? 0,
    }).catch((error) => {
      // With no answer it may have run, so it is resumed and never made afresh.
      throw refusalFor(
        error,
        call.request,
        error instanceof ApiError && error.passing ? 'pending' : 'denied',
      );
    });
    if (reply.result !== undefined) await screened(call, reply.result);
    return reply;
  }

  /**
   * A model cannot repeat a call's id. So a call with the tool and arguments of one that was handed back
   * as pending takes that one's id, and with it the approval.
   */
  async resuming<T>(
    { tool, args, callId = randomUUID() }: { tool: string; args: unknown; callId?: string },
    make: (callId: string) => Promise<T>,
  ): Promise<T> {
    const keyOf = (): string => digestOf(tool, argumentsOf(args) ?? null);
    const id =
      this.#resumed.get(callId) ?? (this.#pending.size > 0 ? this.#takePending(keyOf(), callId) : callId);
    try {
      return await make(id);
    } catch (error) {
      const waits =
        error instanceof Refused &&
        (error.status === 'pending' || (error.cause instanceof ApiError && error.cause.passing));
      if (waits) this.#pending.set(keyOf(), id);
      throw error;
    }
  }

  setTask(task: string | undefined): void {
    this.#unsent.setTask(task);
  }

  /** Notes something that the agent read other than through a supervised tool. */
  saw(content: unknown, tool?: string): void {
    this.#unsent.add({ tool: tool && labelFor(tool), result: keep(content, LIMITS.keptBytes) });
  }

  /** Screens a text or a document before the agent reads it. Keep it from the agent if `blocked`. */
  screen(content: Omit<ScreenRequest, 'runId'>): Promise<ScreenReply> {
    const body = { ...content, runId: this.id };
    return this.#link.api.send({
      method: 'POST',
      path: 'screen',
      body,
      repeatable: true,
      timeoutMs: 120_000,
    });
  }

  /** Sends the reads that no action followed. It never throws, and in shadow mode never waits. */
  async end(): Promise<void> {
    const sending = this.#shadow.drained().then(() => this.#unsent.send());
    this.#link.later(sending);
    if (!(this.#link.registry.peek()?.shadow ?? this.#link.shadow)) await sending;
  }

  #takePending(key: string, callId: string): string {
    const earlier = this.#pending.get(key);
    if (earlier === undefined) return callId;
    this.#pending.delete(key);
    this.#resumed.set(callId, earlier);
    return earlier;
  }

  async #prepare<T>(tool: string, given: unknown, work: Work<T>, options: CallOptions): Promise<Call<T>> {
    const link = this.#link;
    const { causedBy, effect, onBehalfOf = this.onBehalfOf } = options;
    const which = { runId: this.id, callId: labelFor(options.callId ?? randomUUID()), tool };
    const args = argumentsOf(given);
    let known = link.registry.peek();
    if (!known && !link.shadow) {
      known = await link.registry.load().catch((error) => {
        throw refusalFor(error, which);
      });
    }
    if (!args && !(known?.shadow ?? link.shadow)) {
      const reason = 'The arguments cannot be written as JSON.';
      throw new Refused({ ...which, status: 'denied', code: 'invalid_request', reason });
    }
    const request = { ...which, args: args ?? {}, causedBy, effect, onBehalfOf };
    return { link, unsent: this.#unsent, known, request, work, options: { ...link.patience, ...options } };
  }
}

/** A tool that takes one bare value is recorded as taking `input`. */
function argumentsOf(given: unknown): JsonObject | undefined {
  try {
    const args = toJson(given ?? {});
    return isObject(args) ? args : { input: args };
  } catch {
    return undefined;
  }
}
