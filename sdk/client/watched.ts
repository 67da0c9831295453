// Calls in shadow mode, which Palinode stops only by a pause, or because the agent has left that mode.
import { randomUUID } from 'node:crypto';
import type { InterceptReply, InterceptRequest, ReceiptRequest } from '../../functions/src/protocol/gate.ts';
import { jsonBytes } from '../../functions/src/protocol/json.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { ApiError } from '../api.ts';
import { notRecorded } from './backlog.ts';
import { type Call, look, type Performed, readOf, receiptOf, screen } from './call.ts';
import { type Acting, type Asking, intercept, performAndLook, performRead } from './intercepted.ts';
import { digestOf, keep } from './plain.ts';
import { postReceipt } from './receipts.ts';

type Own = Pick<InterceptRequest, 'attempt' | 'before'>;
/** Filled in once Palinode has answered. */
type Permit = Partial<Pick<InterceptReply, 'actionId' | 'capability'>>;

export async function watchRead<T>(call: Call<T>): Promise<T> {
  const performed = await performRead(call);
  const value = performed.value();
  if (call.known?.mustScreen(call.request.tool)) screenLater(call, value);
  else call.unsent.add(readOf(call, performed.result));
  return value;
}

/** Runs a call that Palinode allows or does not answer for. Gives nothing if it is to be treated as any active agent's. */
export async function watch<T>(call: Acting<T>, attempt: string): Promise<Performed<T> | undefined> {
  const { link, known, request } = call;
  const permit = await permitFor(call, { attempt, before: await look(call) });
  if (!permit) return undefined;
  const performed = await performAndLook(call, permit.actionId ?? digestOf(request.runId, request.callId));
  const reporting = report(call, receiptOf(performed, ''), permit);
  call.work.ended?.(performed.outcome);
  // Palinode reads what the call left, and should do so before the next call changes it.
  const isReadBack = known?.manifest(request.tool)?.observe && performed.after === undefined;
  if (isReadBack) await link.shadow.briefly(() => reporting);
  if (known?.mustScreen(request.tool) && performed.result) screenLater(call, performed.result);
  return performed;
}

async function permitFor<T>(call: Call<T>, own: Own): Promise<Permit | undefined> {
  const { shadow, registry } = call.link;
  const upTo = call.unsent.count;
  if (call.known?.onlyReads(call.request.tool)) return recordLater(call, own, { upTo, asked: false });
  let asked = false;
  const answer = await shadow
    .ask((signal) => {
      asked = true;
      return intercept(call, own, { upTo, signal, retries: 0 });
    })
    .catch((error: Error) => error);
  if (!answer) return shadow.applies ? recordLater(call, own, { upTo, asked }) : undefined;
  if (!(answer instanceof Error)) {
    if (answer.verdict === 'allow') return answer;
    registry.doubt();
    if (!hasRun(answer)) return undefined;
  }
  await shadow.refresh();
  if (!shadow.applies) return undefined;
  if (answer instanceof Error && !isConflict(answer)) {
    call.link.report(notRecorded(answer));
    return {};
  }
  // Shadow mode keeps no call from running twice, so one whose id has been used is recorded under another.
  call.request.callId = randomUUID();
  return permitFor(call, own);
}

function hasRun({ verdict, code, error }: InterceptReply): boolean {
  return verdict === 'done' || code === 'outcome_unknown' || error !== undefined;
}

function isConflict(error: unknown): boolean {
  return error instanceof ApiError && error.code === 'call_conflict';
}

/** Takes only what it needs of the call, so that a waiting record holds on to none of the agent's state. */
function recordLater(
  { link, unsent, request }: Asking,
  own: Own,
  { upTo, asked }: { upTo: number; asked: boolean },
): Permit {
  const permit: Permit = {};
  const body = { ...request };
  let mayBeKnown = asked;
  const tell = async (): Promise<void> => {
    const isFirst = !mayBeKnown;
    mayBeKnown = true;
    const sent = intercept({ link, unsent, request: body }, { ...own, ran: true }, { upTo, retries: 0 });
    const reply = await sent.catch((error) => (isConflict(error) ? undefined : Promise.reject(error)));
    permit.capability = reply?.capability;
    if (reply && (reply.capability || !isFirst)) return;
    // The id is an earlier call's.
    body.callId = randomUUID();
    return tell();
  };
  link.shadow.backlog.add(jsonBytes([body, own]), tell);
  return permit;
}

function report({ link }: Asking, receipt: ReceiptRequest, permit: Permit): Promise<void> {
  const sending = link.shadow.backlog.send(jsonBytes(receipt), async () => {
    const { capability } = permit;
    if (capability) await postReceipt(link, { ...receipt, capability });
  });
  link.later(sending);
  return sending;
}

function screenLater<T>(call: Call<T>, shown: unknown): void {
  const kept = keep(shown, LIMITS.requestBytes);
  call.link.later(call.link.shadow.backlog.send(jsonBytes(kept), () => screen(call, kept)));
}
