import type { UndoProgress } from '../protocol/action.ts';
import { HOUR, SECOND } from '../protocol/limits.ts';
import type { Check } from '../protocol/words.ts';
import type { Assessment } from './assess.ts';

/** All that bears on one call of an undo. */
interface Situation extends Pick<UndoProgress, 'intent' | 'acceptedAt'> {
  /** Absent where the look failed. */
  found?: Assessment;
  /** A read can show that the call has landed. */
  readable: boolean;
  restores: boolean;
  movesMoney: boolean;
  /** How long the receiver remembers an idempotency key. */
  deduplicatesMs: number;
  /** How long a send may take, and how long its effect may then take to show. */
  deadlineMs: number;
  windowMs: number;
  /** Sends in this turn. */
  sends: number;
  now: number;
}

export type Move =
  | { kind: 'landed'; check: Check }
  | { kind: 'pending' | 'forget' | 'lookAgain' | 'unreadable' }
  | { kind: 'lookLater'; at: number }
  | { kind: 'end'; state: 'conflict' | 'undo_failed'; note: string; check: Check }
  | Extract<Assessment, { kind: 'send' }>;

const MOST_SENDS = 3;
/** A longer wait is left to the timer. */
const LONGEST_WAIT = 15 * SECOND;

const NOT_SHOWN = 'The undo was accepted, but reading back does not show it.';
const LOST =
  'The reply to the undo was lost, and it cannot safely be sent again. Look, and resolve the action.';

/** The one place that decides whether a compensation is sent. */
export function nextMove(situation: Situation): Move {
  const { found, intent, acceptedAt, readable, restores } = situation;
  if (found?.kind === 'done') return { kind: 'landed', check: 'verified' };
  if (found?.kind === 'pending') return { kind: 'pending' };
  // What was pending was not this undo, which has still to be sent.
  if (found && intent?.sends === 0) return { kind: 'forget' };
  if (found && acceptedAt !== null && !readable) return { kind: 'landed', check: 'unchecked' };
  if (found?.kind === 'send' && (intent ? mayResend(situation, intent, found) : acceptedAt === null))
    return found;

  const conflict =
    found?.kind === 'conflict' &&
    ({ kind: 'end', state: 'conflict', note: found.note, check: 'mismatch' } as const);
  if (conflict && restores) return conflict;
  const wait = intent && (waitToResend(situation, intent) ?? waitToSee(situation, intent));
  if (wait) return wait;
  if (!found) return { kind: 'unreadable' };
  if (acceptedAt !== null) return { kind: 'end', state: 'undo_failed', note: NOT_SHOWN, check: 'mismatch' };
  return conflict || { kind: 'end', state: 'undo_failed', note: LOST, check: 'inconclusive' };
}

type Intent = NonNullable<UndoProgress['intent']>;

/** A call that may have landed is sent again only where landing twice does no harm, or it is known not to have. */
function mayResend(situation: Situation, intent: Intent, { expected }: { expected?: unknown }): boolean {
  const { acceptedAt, sends, now, restores, movesMoney, deduplicatesMs, deadlineMs, readable } = situation;
  const enough = sends >= MOST_SENDS || (sends > 0 && intent.sends >= MOST_SENDS);
  if (acceptedAt !== null || enough || now < intent.deadline) return false;
  if (expected !== undefined && (restores || !movesMoney)) return true;
  if (now + deadlineMs < intent.firstAt + deduplicatesMs) return true;
  const longGone = now > intent.deadline + Math.min(deduplicatesMs, HOUR);
  return deduplicatesMs > 0 && longGone && readable;
}

/** Sends in quick succession all meet the same outage, so more are spread over the window. */
function waitToResend(situation: Situation, intent: Intent): Move | undefined {
  const { found, now, windowMs } = situation;
  const until = intent.firstAt + windowMs;
  if (found?.kind !== 'send' || now >= until || !mayResend({ ...situation, sends: 0 }, intent, found))
    return undefined;
  return { kind: 'lookLater', at: Math.min(until, now + Math.max(SECOND, now - intent.firstAt)) };
}

/** A change may take a moment to show, and a request whose reply was lost may still be on its way. */
function waitToSee(
  { acceptedAt, readable, windowMs, now }: Situation,
  { deadline }: Intent,
): Move | undefined {
  const quietAt = (acceptedAt ?? deadline) + (readable ? windowMs : 0);
  if (now >= quietAt) return undefined;
  if (quietAt - now <= LONGEST_WAIT) return { kind: 'lookAgain' };
  return { kind: 'lookLater', at: Math.max(acceptedAt ?? deadline, now + 5 * SECOND) };
}
