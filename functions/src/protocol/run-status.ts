import type { Action } from './action.ts';
import type { Run, Tally } from './records.ts';
import { hadNoEffect, isInFlight, isUndone } from './states.ts';

export const NO_ACTIONS: Tally = { standing: 0, undoing: 0, stuck: 0, stayed: 0, takenBack: 0 };

/** The code of a held action that a reversal cancelled. */
export const REVERSED_BEFORE_SENT = 'reversed_before_sent';

/** A run's status follows from its actions and its freeze, and is set nowhere else. */
export function statusOf({ tally, lease, frozen, closed }: Run): Run['status'] {
  if (lease) return 'reversing';
  if (tally.stuck > 0) return 'needs_attention';
  if (tally.undoing > 0) return 'reversing';
  if (frozen !== null && tally.standing > 0 && !closed) return 'frozen';
  if (tally.stayed > 0) return 'partly_reversed';
  if (frozen === null) return 'active';
  if (tally.takenBack > 0 && tally.standing === 0) return 'reversed';
  return closed ? 'closed' : 'frozen';
}

export function withAction(tally: Tally, action: Action | undefined, count: 1 | -1 = 1): Tally {
  const share = action && shareOf(action);
  return share ? { ...tally, [share]: tally[share] + count } : tally;
}

/** Only a person can say whether it ran. */
export function isLeftToPerson({ state, incidentId, dueAt }: Action): boolean {
  return state === 'unknown' && Boolean(incidentId || dueAt === null);
}

function shareOf(action: Action): keyof Tally | undefined {
  const { tier, state, code, wantedBy, undo } = action;
  if (tier === 'read') return undefined;
  if (state === 'unrecoverable' || (state === 'compensated' && undo?.partial)) return 'stayed';
  if (isUndone(state) || code === REVERSED_BEFORE_SENT) return 'takenBack';
  if (hadNoEffect(state)) return undefined;
  if (state === 'conflict' || state === 'undo_failed') return 'stuck';
  if (!wantedBy) return 'standing';
  if (isLeftToPerson(action) || undo?.blocked) return 'stuck';
  return undo || isInFlight(state) ? 'undoing' : 'standing';
}
