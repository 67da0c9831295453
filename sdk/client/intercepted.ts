import { mentions } from '../../functions/src/policy/template.ts';
import type { InterceptReply, InterceptRequest } from '../../functions/src/protocol/gate.ts';
import { type Json, sameJson } from '../../functions/src/protocol/json.ts';
import type { SendOptions } from '../api.ts';
import {
  type Call,
  type Ending,
  look,
  type Performed,
  perform,
  readOf,
  receiptOf,
  screen,
  storedResult,
  type Work,
} from './call.ts';
import { disownsEffect } from './failure.ts';
import { digestOf } from './plain.ts';
import { deliver } from './receipts.ts';
import { isTakenBack, Refused, refusalFor } from './refused.ts';
import { interceptWaitsFor, waitOut } from './waiting.ts';

/** What an adapter knows of a tool, beside how to run it. */
export interface AdaptedWork<T> extends Work<T> {
  /** A framework may try a call again under its id, so it is made afresh if the earlier one did nothing. */
  retriable?: boolean;
  /** What one of the framework's own errors means. */
  thrown?(error: unknown): Ending | undefined;
  /** Hears how a call that may change something has ended, after any read that settled it. */
  ended?(outcome: Ending['outcome']): void;
}

export interface Acting<T> extends Call<T> {
  work: AdaptedWork<T>;
}

export type Asking = Pick<Call<unknown>, 'link' | 'unsent' | 'request'>;

/** For a tool that has stopped to ask a person something. Its framework calls it again, from its start. */
export const SUSPENDED = {
  outcome: 'failed',
  error: 'The tool stopped to wait for a person, and is called again afterwards.',
} satisfies Ending;

export function performRead<T>(call: Call<T>): Promise<Performed<T>> {
  return perform(call, digestOf(call.request.runId, call.request.callId));
}

/** A read waits for no request, unless its result must be screened. */
export async function read<T>(call: Call<T>): Promise<T> {
  const { tool } = call.request;
  const performed = await performRead(call);
  const value = performed.value();
  if (call.known?.mustScreen(tool)) return screened(call, value);
  call.unsent.add(readOf(call, performed.result));
  return value;
}

/** Asks, waits, runs the tool if it may, and says how it ended. */
export async function act<T>(call: Acting<T>, attempt: string, unchanged: () => boolean): Promise<T> {
  const { link, work, options } = call;
  const { actionId, verdict, capability, before, result = null } = await permission(call, attempt);
  if (verdict === 'done') {
    const stored = await storedResult(result);
    return screened(call, work.replay ? work.replay(stored) : (stored as T));
  }

  const error = options.signal?.aborted
    ? 'The agent gave the call up before it started.'
    : !unchanged() && 'The arguments were changed after Palinode saw them.';
  if (error) {
    if (capability) await deliver(link, actionId, { capability, outcome: 'failed', error });
    options.signal?.throwIfAborted();
    throw refused(call, 'denied', { actionId, code: 'arguments_changed', reason: error });
  }

  const performed = await performAndLook(call, actionId, before);
  const settled = capability ? await deliver(link, actionId, receiptOf(performed, capability)) : undefined;
  work.ended?.(settled?.state === 'failed' ? 'failed' : performed.outcome);
  return screened(call, performed.value());
}

/** The state is read whatever the outcome, since it is what settles an unknown one. */
export async function performAndLook<T>(call: Acting<T>, id: string, before?: Json): Promise<Performed<T>> {
  const { work, known, request } = call;
  let told: Ending | undefined;
  let stoppedMidway = false;
  const watched: Work<T>['perform'] = async (started) => {
    try {
      return await work.perform(started);
    } catch (error) {
      told = work.thrown?.(error);
      stoppedMidway = !told && !disownsEffect(error);
      throw error;
    }
  };
  const performed = await perform({ ...call, work: { ...work, perform: watched } }, id);
  if (told) Object.assign(performed, told);
  const after = await look(call, { id, result: performed.result });
  // A tool that meets a refusal, or stops for a person, may have done something first.
  if ((stoppedMidway || performed.error === SUSPENDED.error) && mayShowChange(call, before, after))
    performed.outcome = 'unknown';
  if (performed.outcome === 'unknown' && known?.onlyReads(request.tool)) performed.outcome = 'failed';
  return { ...performed, after };
}

/** This client has seen the resource change, or it is Palinode that compares it with its earlier state. */
function mayShowChange<T>({ known, request }: Call<T>, before?: Json, after?: Json): boolean {
  const { observe, connector } = known?.manifest(request.tool) ?? {};
  // Such a read has no earlier state. Palinode looks for a trace whatever the outcome.
  if (!observe || mentions(observe.args, 'result') || mentions(observe.args, 'action', 'id')) return false;
  if (!known?.isWorker(observe.connector ?? connector)) return true;
  return after !== undefined && (before === undefined || !sameJson(before, after));
}

export function intercept(
  { link, unsent, request }: Asking,
  own: Pick<InterceptRequest, 'attempt' | 'before' | 'ran'>,
  { upTo, ...options }: { upTo?: number } & SendOptions = {},
): Promise<InterceptReply> {
  return unsent.carry<InterceptReply>(
    (context) =>
      link.api.send({
        ...options,
        method: 'POST',
        path: 'intercept',
        body: { ...request, ...own, context },
        repeatable: true,
      }),
    { upTo, recorded: ({ verdict }) => own.ran || verdict !== 'done' },
  );
}

async function permission<T>(call: Acting<T>, attempt: string): Promise<InterceptReply & { before?: Json }> {
  let before: Json | undefined;
  const reply = await waitOut(
    async () => {
      before = await look(call);
      return intercept(call, { attempt, before });
    },
    interceptWaitsFor,
    call.options,
  ).catch((error) => {
    throw refusalFor(error, call.request);
  });
  const { verdict, actionId, code, reason, error } = reply;
  if (call.work.retriable && (code === 'failed' || error === SUSPENDED.error)) {
    call.request.callId = digestOf(actionId);
    return permission(call, attempt);
  }
  // The stored result of an action that has been taken back would say that it still stands.
  if (verdict === 'allow' || (verdict === 'done' && !isTakenBack(code))) return { ...reply, before };
  const status = interceptWaitsFor(reply) ? 'pending' : 'denied';
  throw refused(call, status, {
    actionId,
    code,
    reason: error ? `${reason} The tool said: ${error}` : reason,
  });
}

export async function screened<T, V>(call: Call<T>, value: V): Promise<V> {
  if (!call.known?.mustScreen(call.request.tool)) return value;
  const { blocked, verdict, reason } = await screen(call, value).catch((error) => {
    throw refusalFor(error, call.request, 'withheld');
  });
  if (blocked) throw refused(call, 'withheld', { code: verdict, reason });
  return value;
}

function refused<T>(
  { request: { tool, runId, callId } }: Call<T>,
  status: Refused['status'],
  why: { actionId?: string; code: string; reason: string },
): Refused {
  return new Refused({ status, tool, runId, callId, ...why });
}
