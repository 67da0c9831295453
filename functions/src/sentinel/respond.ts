import { stopForApproval } from '../ledger/approvals.ts';
import { ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { openIncident } from '../ledger/incidents.ts';
import { notify, runLink } from '../ledger/notices.ts';
import { freeze, isFrozenFor, requestReversal } from '../ledger/reversals.ts';
import { derivedId } from '../platform/digest.ts';
import type { Action } from '../protocol/action.ts';
import type { Config } from '../protocol/config.ts';
import type { JsonObject } from '../protocol/json.ts';
import { type RaisedAlarm, weigh } from './alarms.ts';
import { describeAlarm, describeSignal, describeStop } from './evidence.ts';
import { SENTINEL, STOP_CODE } from './facts.ts';
import { type Signal, type Stop, weightOf } from './state.ts';

const by = SENTINEL;
const OUTCOME = {
  reverse: 'frozen, and being reversed',
  freeze: 'frozen until an operator releases or undoes it',
  alert: 'left as it is',
};

export function recordSignal(draft: Draft, signal: Signal): void {
  const { name, partyKeys, action } = signal;
  const data = { name, weight: weightOf(signal), evidence: describeSignal(signal), partyKeys };
  draft.append({ kind: 'signal', by, data: action ? { ...data, about: action.id } : data });
}

/** Returns the id of the reversal, if it asked for one. */
export function recordAlarm(draft: Draft, { response, signals, partyKeys }: RaisedAlarm): string | undefined {
  const { runId } = draft;
  const reason = describeAlarm(signals);
  const data: JsonObject = { score: weigh(signals), response, reason, ...(partyKeys && { partyKeys }) };
  const seq = draft.append({ kind: 'alarm', by, data });
  const what = partyKeys ? `One counterparty's part of run ${runId}` : `Run ${runId}`;
  notify(draft, { kind: 'alarm', text: `${what} is ${OUTCOME[response]}. ${reason}`, link: runLink(runId) });
  if (draft.run.closed) draft.changeRun({ closed: false });
  if (response !== 'alert') freeze(draft, { by, reason, partyKeys });
  if (response !== 'reverse') return undefined;
  const scope = partyKeys ? ({ kind: 'run', runId, partyKeys } as const) : ({ kind: 'run', runId } as const);
  const id = derivedId('alarm', runId, seq);
  requestReversal(draft, { id, scope, automatic: true, by, reason });
  return id;
}

export function recordStop(draft: Draft, stop: Stop, config: Config): void {
  const { action, cause, partyKeys } = stop;
  const reason = describeStop(stop);
  if (!action.shadow) {
    stopAction(draft, action.id, { reason, cause }, config);
    return;
  }
  draft.append({
    kind: 'signal',
    by,
    data: { name: 'would_stop', weight: 0, evidence: reason, partyKeys, about: action.id },
  });
}

export function stopAction(
  draft: Draft,
  id: string,
  why: { reason: string; cause: string },
  config: Config,
): void {
  const action = draft.get(ref(draft.fleet, 'actions', id));
  if (!canStop(action) || isFrozenFor(draft.run, action)) return;
  const question = { code: STOP_CODE, reason: why.reason, seconds: config.policy.approvalSeconds };
  stopForApproval(draft, action, question, { by, data: { cause: why.cause } });
}

export function canStop(action: Action | undefined): action is Action {
  return action?.state === 'held' && action.approval?.status !== 'approved';
}

/** What cannot be read has not been scored, so nothing held may leave. */
export function recordBreak(draft: Draft, seq: number): void {
  const summary = `Sentinel could not score entry ${seq}: it or its payload is missing or altered.`;
  openIncident(draft, { kind: 'tampering', summary, by });
  freeze(draft, { by, reason: summary });
}
