import type { Performed } from '../executor/perform.ts';
import type { Action } from '../protocol/action.ts';
import type { ExecuteReply, InterceptReply } from '../protocol/gate.ts';
import { SECOND } from '../protocol/limits.ts';
import { isInFlight, isWaiting, tookEffect } from '../protocol/states.ts';
import { untagged } from '../protocol/values.ts';

type Standing = Pick<
  InterceptReply,
  'actionId' | 'tier' | 'code' | 'reason' | 'rule' | 'retryAfterMs' | 'result' | 'error'
>;

export const LONGEST_POLL = 2 * SECOND;

function standingOf({ action, result, error }: Performed, now: number): Standing {
  const { id, tier, code, reason, rule } = action;
  return { actionId: id, tier, code, reason, rule, retryAfterMs: retryAfter(action, now), result, error };
}

/** When asking again could bring news. */
function retryAfter({ state, releaseAt = 0, via, dueAt }: Action, now: number): number | undefined {
  if (state === 'awaiting_approval') return LONGEST_POLL;
  if (state === 'held')
    return releaseAt >= now ? releaseAt - now : Math.min(LONGEST_POLL, Math.ceil((now - releaseAt) / 2));
  const settling = state === 'running' || (state === 'unknown' && dueAt !== null);
  return via === 'execute' && settling ? SECOND : undefined;
}

export function executeReply(performed: Performed, now: number): ExecuteReply {
  const { state, check } = performed.action;
  return { ...standingOf(performed, now), result: untagged(performed.result), state, check };
}

/** For a call that gets no capability. */
export function interceptReply(performed: Performed, now: number): InterceptReply {
  const standing = standingOf(performed, now);
  const { state } = performed.action;
  if (isWaiting(state)) return { ...standing, verdict: state === 'held' ? 'hold' : 'approval' };
  if (state === 'executed' || state === 'unrecoverable' || state === 'unchanged')
    return { ...standing, verdict: 'done' };
  if (tookEffect(state)) {
    return {
      ...standing,
      verdict: 'done',
      code: state,
      reason: 'It ran, and has since been, or is being, taken back.',
    };
  }
  if (state !== 'running' && state !== 'unknown') return { ...standing, verdict: 'deny' };
  const reason = 'An earlier attempt was allowed, and has not said how it ended. It must not run again.';
  return { ...standing, verdict: 'deny', code: 'outcome_unknown', reason };
}

/** For a call that has been made. Its capability is only for the receipt. */
export function ranReply(
  action: Action,
  capabilityFor: (action: Action) => string,
  now: number,
): InterceptReply {
  const open = isInFlight(action.state) || action.state === 'failed';
  return {
    ...standingOf({ action }, now),
    verdict: 'done',
    capability: open ? capabilityFor(action) : undefined,
  };
}

export function allowReply(action: Action, capability: string, now: number): InterceptReply {
  return { ...standingOf({ action }, now), verdict: 'allow', capability };
}
