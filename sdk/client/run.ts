import { randomUUID } from 'node:crypto';
import type { ExecuteReply } from '../../functions/src/protocol/gate.ts';
import { isObject, type JsonObject, sameJson } from '../../functions/src/protocol/json.ts';
import type { ScreenReply, ScreenRequest } from '../../functions/src/protocol/judgement.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { escaped, isTagged } from '../../functions/src/protocol/values.ts';
import { ApiError } from '../api.ts';
import type { Call, CallOptions, Started, Work } from './call.ts';
import { CallIds, type Turn } from './call-ids.ts';
import { type AdaptedWork, act, read, screened } from './intercepted.ts';
import { knownTo, type Link } from './link.ts';
import { digestOf, keep, labelFor, toJson } from './plain.ts';
import { asRecorded } from './recorded.ts';
import { Refused, refusalFor } from './refused.ts';
import { traced } from './tracing.ts';
import { Unsent } from './unsent.ts';
import { executeWaitsFor, waitOut } from './waiting.ts';
import { watch, watchRead } from './watched.ts';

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
  readonly #ids = new CallIds();
  /** Attempts that got no answer and did not run. Sent again, one gets the permission that was lost. */
  readonly #unanswered = new Map<string, string>();

  constructor(link: Link, id: string, onBehalfOf?: string) {
    this.id = id;
    this.onBehalfOf = onBehalfOf;
    this.#link = { ...link, api: traced(link.api, id) };
    this.#unsent = new Unsent(this.#link, id);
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
  async supervise<T>(
    tool: string,
    args: unknown,
    work: AdaptedWork<T>,
    options: CallOptions = {},
  ): Promise<T> {
    const plain = await this.#prepare(tool, args, work, options);
    const { shadow } = this.#link;
    options.signal?.throwIfAborted();
    if (plain.known?.isFreeRead(tool)) return shadow.applies ? watchRead(plain) : read(plain);
    const call = await asRecorded(plain, args);
    const { callId } = call.request;
    const attempt = this.#unanswered.get(callId) ?? randomUUID();
    this.#unanswered.delete(callId);
    const watched = shadow.applies && (await watch(call, attempt));
    if (watched) return watched.value();
    let started = false;
    const perform: Work<T>['perform'] = (given) => {
      started = true;
      return work.perform(given);
    };
    try {
      const unchanged = (): boolean => sameJson(argumentsOf(args), plain.request.args);
      return await act({ ...call, work: { ...work, perform } }, attempt, unchanged);
    } catch (error) {
      if (!started && error instanceof Refused && (error.status === 'pending' || error.cause)) {
        this.#unanswered.set(error.callId, attempt);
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
    if (reply.result === undefined) return reply;
    return { ...reply, result: await screened(call, reply.result) };
  }

  /**
   * Makes a model's call under the id that it should have: that of a pending call which it repeats, or one that
   * no other call has. Without a `turn`, `callId` is taken to name this call alone.
   */
  async resuming<T>(
    { tool, args, callId, turn }: { tool: string; args: unknown; callId?: string; turn?: Turn },
    make: (callId: string) => Promise<T>,
  ): Promise<T> {
    if (this.#link.registry.last?.isFreeRead(tool)) return make(callId || randomUUID());
    const what = digestOf(tool, argumentsOf(args) ?? null);
    const attempt = async (id: string, others: string[]): Promise<T> => {
      try {
        return await make(this.#ids.resume(id, what));
      } catch (error) {
        if (!(error instanceof Refused) || error.tool !== tool) throw error;
        const [next, ...rest] = others;
        if (next && error.code === 'call_conflict') return attempt(next, rest);
        const waits = error.status === 'pending' || (error.cause instanceof ApiError && error.cause.passing);
        if (waits && error.status !== 'withheld') this.#ids.leavePending(error.callId, what);
        throw error;
      }
    };
    const [first, ...others] = callId && turn ? this.#ids.candidates(callId, what, turn) : [callId];
    return attempt(first || randomUUID(), others as string[]);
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
    const { shadow, later, report } = this.#link;
    const unsent = this.#unsent;
    if (unsent.isEmpty) return;
    const upTo = unsent.count;
    const send = (): Promise<void> => unsent.send(upTo);
    const sending = shadow.applies ? shadow.backlog.send(0, send) : send().catch(report);
    later(sending);
    if (!shadow.applies) await sending;
  }

  async #prepare<T>(tool: string, given: unknown, work: Work<T>, options: CallOptions): Promise<Call<T>> {
    const link = this.#link;
    const { causedBy, effect, onBehalfOf = this.onBehalfOf } = options;
    const which = { runId: this.id, callId: labelFor(options.callId ?? randomUUID()), tool };
    const args = argumentsOf(given);
    const known = await knownTo(link).catch((error) => {
      throw refusalFor(error, which);
    });
    if (!args && !link.shadow.applies) {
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
    const args = escaped(toJson(given ?? {}));
    return isObject(args) && !isTagged(args) ? args : { input: args };
  } catch {
    return undefined;
  }
}
