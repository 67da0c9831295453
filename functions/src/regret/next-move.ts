import { MOST_SENDS, mayResend, type Route } from '../executor/intent.ts';
import type { Intent, UndoProgress } from '../protocol/action.ts';
import { SECOND } from '../protocol/limits.ts';
import type { Check } from '../protocol/words.ts';
import type { Assessment } from './situation.ts';

/** All that bears on one call of an undo. */
interface Circumstances extends Pick<UndoProgress, 'intent' | 'acceptedAt'> {
  /** Absent where the look failed. */
  found?: Assessment;
  /** A read can show that the call has landed. */
  readable: boolean;
  restores: boolean;
  movesMoney: boolean;
  route: Route;
  /** How long a send's effect may take to show. */
  windowMs: number;
  /** Sends in this turn. */
  sends: number;
  /** One of them was to put back what another had emptied. */
  mended?: boolean;
  now: number;
}

export type Sendable = Extract<Assessment, { kind: 'send' }>;

export type Move =
  | { kind: 'landed'; check: Check; inexact?: string }
  | { kind: 'pending' | 'forget' | 'lookAgain' | 'unreadable' }
  | { kind: 'lookLater'; at: number }
  | { kind: 'end'; state: 'conflict' | 'undo_failed' | 'unchanged'; note: string; check: Check }
  | Extract<Assessment, { kind: 'send' | 'mend' }>;

/** A longer wait is left to the timer. */
const LONGEST_WAIT = 15 * SECOND;

const EMPTIED =
  'The undo emptied fields that it did not name, and sending them again did not bring them back.';
const NOT_SHOWN = 'The undo was accepted, but reading back does not show it.';
const LOST =
  'The reply to the undo was lost, and it cannot safely be sent again. Look, and resolve the action.';

/** The one place that decides whether a compensation is sent. */
export function nextMove(given: Circumstances): Move {
  const { found, intent, acceptedAt, restores } = given;
  const readable = found?.kind === 'send' ? found.shows || (given.readable && !found.blind) : given.readable;
  const known = { ...given, readable };
  if (found?.kind === 'nothing')
    return { kind: 'end', state: 'unchanged', note: found.note, check: 'unchecked' };
  if (found?.kind === 'mend')
    return given.mended ? { kind: 'end', state: 'undo_failed', note: EMPTIED, check: 'mismatch' } : found;
  if (found?.kind === 'done') return { kind: 'landed', check: found.check, inexact: found.inexact };
  if (found?.kind === 'pending') return { kind: 'pending' };
  // What was pending was not this undo, which has still to be sent.
  if (found && intent?.sends === 0) return { kind: 'forget' };
  if (found && acceptedAt !== null && !known.readable) return { kind: 'landed', check: 'unchecked' };
  if (found?.kind === 'send' && (intent ? isTimeToResend(known, intent, found) : acceptedAt === null))
    return found;

  const conflict =
    found?.kind === 'conflict' &&
    ({ kind: 'end', state: 'conflict', note: found.note, check: 'mismatch' } as const);
  if (conflict && (restores || found.final)) return conflict;
  const wait = intent && (waitToResend(known, intent) ?? waitToSee(known, intent));
  if (wait) return wait;
  if (!found) return { kind: 'unreadable' };
  if (acceptedAt !== null) return { kind: 'end', state: 'undo_failed', note: NOT_SHOWN, check: 'mismatch' };
  // A change that follows a send whose reply was lost may well be that send's.
  return (!intent && conflict) || { kind: 'end', state: 'undo_failed', note: LOST, check: 'inconclusive' };
}

function isTimeToResend(known: Circumstances, intent: Intent, { expected }: Sendable): boolean {
  const { acceptedAt, sends, now, restores, movesMoney, route, readable } = known;
  const enough = sends >= MOST_SENDS || (sends > 0 && intent.sends >= MOST_SENDS);
  if (acceptedAt !== null || enough || now < intent.deadline) return false;
  const conditional = expected !== undefined && (restores || !movesMoney);
  return mayResend(intent, route, { now, conditional, seenMissing: readable });
}

/** Sends in quick succession all meet the same outage, so more are spread over the window. */
function waitToResend(known: Circumstances, intent: Intent): Move | undefined {
  const { found, now, windowMs } = known;
  const until = intent.firstAt + windowMs;
  if (found?.kind !== 'send' || now >= until || !isTimeToResend({ ...known, sends: 0 }, intent, found))
    return undefined;
  return { kind: 'lookLater', at: Math.min(until, now + Math.max(SECOND, now - intent.firstAt)) };
}

/** A change may take a moment to show, and a request whose reply was lost may still be on its way. */
function waitToSee(
  { acceptedAt, readable, windowMs, now }: Circumstances,
  { deadline }: Intent,
): Move | undefined {
  const quietAt = (acceptedAt ?? deadline) + (readable ? windowMs : 0);
  if (now >= quietAt) return undefined;
  if (quietAt - now <= LONGEST_WAIT) return { kind: 'lookAgain' };
  return { kind: 'lookLater', at: Math.max(acceptedAt ?? deadline, now + 5 * SECOND) };
}
