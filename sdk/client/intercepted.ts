import type { InterceptReply, InterceptRequest } from '../../functions/src/protocol/gate.ts';
import { type Call, look, type Performed, perform, readOf, receiptOf, screen } from './call.ts';
import { digestOf } from './plain.ts';
import { deliver } from './receipts.ts';
import { isTakenBack, Refused, refusalFor } from './refused.ts';
import { interceptWaitsFor, waitOut } from './waiting.ts';

/** A read waits for no request, unless its result must be screened. */
export async function read<T>(call: Call<T>): Promise<T> {
  const { runId, callId, tool } = call.request;
  const performed = await perform(call, digestOf(runId, callId));
  const value = performed.value();
  if (call.known?.mustScreen(tool)) return screened(call, value);
  call.unsent.add(readOf(call, performed.result));
  return value;
}

/** Asks, waits, runs the tool if it may, and says how it ended. */
export async function act<T>(call: Call<T>, attempt: string, unchanged: () => boolean): Promise<T> {
  const { link, work, options } = call;
  const { actionId, verdict, capability, result = null } = await permission(call, attempt);
  if (verdict === 'done') return screened(call, work.replay ? work.replay(result) : (result as T));

  const error = options.signal?.aborted
    ? 'The agent gave the call up before it started.'
    : !unchanged() && 'The arguments were changed after Palinode saw them.';
  if (error) {
    if (capability) await deliver(link, actionId, { capability, outcome: 'failed', error });
    options.signal?.throwIfAborted();
    throw refused(call, 'denied', { actionId, code: 'arguments_changed', reason: error });
  }

  const performed = await performAndLook(call, actionId);
  if (capability) await deliver(link, actionId, receiptOf(performed, capability));
  return screened(call, performed.value());
}

export async function performAndLook<T>(call: Call<T>, id: string): Promise<Performed<T>> {
  const performed = await perform(call, id);
  return { ...performed, after: await look(call, { id, result: performed.result }) };
}

export function intercept<T>(
  { link, unsent, request }: Call<T>,
  own: Pick<InterceptRequest, 'attempt' | 'before'>,
  upTo?: number,
): Promise<InterceptReply> {
  return unsent.carry<InterceptReply>(
    (context) =>
      link.api.send({
        method: 'POST',
        path: 'intercept',
        body: { ...request, ...own, context },
        repeatable: true,
      }),
    { upTo, recorded: ({ verdict }) => verdict !== 'done' },
  );
}

async function permission<T>(call: Call<T>, attempt: string): Promise<InterceptReply> {
  const reply = await waitOut(
    async () => intercept(call, { attempt, before: await look(call) }),
    interceptWaitsFor,
    call.options,
  ).catch((error) => {
    throw refusalFor(error, call.request);
  });
  const { verdict, actionId, code, reason, error } = reply;
  // The stored result of an action that has been taken back would say that it still stands.
  if (verdict === 'allow' || (verdict === 'done' && !isTakenBack(code))) return reply;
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
