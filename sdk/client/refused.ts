import type { JsonObject } from '../../functions/src/protocol/json.ts';
import { ApiError } from '../api.ts';

export interface Refusal {
  /** `denied`: it did not run. `pending`: it has not run yet. `withheld`: it ran, and its result is kept back. */
  status: 'denied' | 'pending' | 'withheld';
  code: string;
  reason: string;
  tool: string;
  runId: string;
  /** To resume a pending call, from any process, make it again with this id in the same run. */
  callId: string;
  actionId?: string;
  /** For a model, where its status does not say what to do. */
  advice?: string;
}

const ADVICE: Record<Refusal['status'], string> = {
  denied: 'Do not repeat this call or reach its effect another way. Tell the user why it was refused.',
  pending: 'Tell the user that it is waiting. To continue later, make the same call with the same arguments.',
  withheld: 'The tool ran, but its result may not be shown. Carry on without it, and tell the user.',
};

/** Palinode did not let a call run, or not yet. */
export class Refused extends Error implements Refusal {
  override readonly name = 'Refused';
  declare readonly status: Refusal['status'];
  declare readonly code: string;
  declare readonly reason: string;
  declare readonly tool: string;
  declare readonly runId: string;
  declare readonly callId: string;
  declare readonly actionId?: string;
  declare readonly advice?: string;

  constructor(refusal: Refusal, options?: ErrorOptions) {
    super(`${refusal.tool} is ${refusal.status} (${refusal.code}): ${refusal.reason}`, options);
    Object.assign(this, refusal);
  }

  /** What a model is given in place of the tool's result. */
  forModel(): JsonObject {
    const { status, code, reason, actionId, advice = ADVICE[status] } = this;
    return { palinode: status, code, reason, ...(actionId && { actionId }), advice };
  }
}

export function isTakenBack(state: string): boolean {
  return ['reversing', 'reversed', 'compensated'].includes(state);
}

export type Which = Pick<Refusal, 'tool' | 'runId' | 'callId' | 'actionId'>;

/** A call that Palinode could not be asked about does not run. */
export function refusalFor(
  error: unknown,
  { tool, runId, callId, actionId }: Which,
  status: Refusal['status'] = 'denied',
): unknown {
  if (!(error instanceof ApiError)) return error;
  const { code, message: reason } = error;
  return new Refused({ status, code, reason, tool, runId, callId, actionId }, { cause: error });
}
