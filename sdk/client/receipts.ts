import type { ReceiptReply, ReceiptRequest } from '../../functions/src/protocol/gate.ts';
import { ApiError, pause, waitAfter } from '../api.ts';
import { messageOf } from './failure.ts';
import type { Link } from './link.ts';

/** A tool ran, and Palinode has not been told how it ended. Until it is, the action counts as `unknown`. */
export class ReceiptUndelivered extends Error {
  override readonly name = 'ReceiptUndelivered';
  readonly actionId: string;
  /** False while the client is still trying. */
  readonly final: boolean;
  /** Pass to `Palinode.resend` at any later time. It holds the result, so logging the error leaves it out. */
  declare readonly receipt: ReceiptRequest;

  constructor(actionId: string, receipt: ReceiptRequest, final: boolean, cause: unknown) {
    const fate = final ? 'was given up' : 'is late, and is being sent again';
    super(`The receipt of action ${actionId} ${fate}: ${messageOf(cause)}`, { cause });
    this.actionId = actionId;
    this.final = final;
    Object.defineProperty(this, 'receipt', { value: receipt });
  }
}

export function postReceipt({ api }: Link, body: ReceiptRequest): Promise<ReceiptReply> {
  // Palinode answers once it has checked the effect, which may take the manifest's window.
  return api.send({ method: 'POST', path: 'receipt', body, retries: 0, timeoutMs: 60_000 });
}

/** Never throws, since the effect has happened. The agent waits for the first try only. */
export async function deliver(
  link: Link,
  actionId: string,
  receipt: ReceiptRequest,
): Promise<ReceiptReply | undefined> {
  try {
    return await postReceipt(link, receipt);
  } catch (error) {
    link.later(persist(link, actionId, receipt, error));
    return undefined;
  }
}

async function persist(link: Link, actionId: string, receipt: ReceiptRequest, first: unknown): Promise<void> {
  const until = Date.now() + link.receiptMs;
  let error = first;
  for (let tried = 0; error instanceof ApiError && error.passing; tried++) {
    const wait = waitAfter(error, tried);
    if (Date.now() + wait > until) break;
    if (tried === 1) link.report(new ReceiptUndelivered(actionId, receipt, false, error));
    await pause(wait);
    try {
      return void (await postReceipt(link, receipt));
    } catch (again) {
      error = again;
    }
  }
  throw new ReceiptUndelivered(actionId, receipt, true, error);
}
