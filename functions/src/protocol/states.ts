import { z } from 'zod';

export const State = z.enum([
  'denied',
  'awaiting_approval',
  'held',
  'running',
  'cancelled',
  'executed',
  'failed',
  'unknown',
  'reversing',
  'unrecoverable',
  'reversed',
  'compensated',
  'unchanged',
  'conflict',
  'undo_failed',
]);
export type State = z.infer<typeof State>;

export const TRANSITIONS: Record<State | 'new', readonly State[]> = {
  new: ['denied', 'awaiting_approval', 'held', 'running'],
  awaiting_approval: ['held', 'running', 'cancelled'],
  held: ['running', 'awaiting_approval', 'cancelled'],
  running: ['executed', 'failed', 'unknown'],
  unknown: ['executed', 'failed'],
  failed: ['executed', 'unknown'],
  executed: ['reversing', 'unrecoverable'],
  reversing: ['reversed', 'compensated', 'unchanged', 'conflict', 'undo_failed', 'unrecoverable'],
  compensated: ['undo_failed'],
  conflict: ['reversing', 'unrecoverable'],
  undo_failed: ['reversing', 'unrecoverable'],
  // Only for a call that its agent made regardless.
  denied: ['running'],
  cancelled: ['running'],
  // Only for an undo that an approver declined.
  unrecoverable: ['reversing'],
  reversed: [],
  unchanged: [],
};

export const isWaiting = (state: State): boolean => state === 'held' || state === 'awaiting_approval';
export const isInFlight = (state: State): boolean => state === 'running' || state === 'unknown';
/** An undo was wanted, and nothing of the action is left. */
export const isUndone = (state: State): boolean =>
  state === 'reversed' || state === 'compensated' || state === 'unchanged';
export const hadNoEffect = (state: State): boolean =>
  state === 'denied' || state === 'cancelled' || state === 'failed';
/** An undo was wanted, and the effect is still there. */
export const stayedDone = (state: State): boolean =>
  state === 'unrecoverable' || state === 'conflict' || state === 'undo_failed';
export const tookEffect = (state: State): boolean =>
  !isWaiting(state) && !isInFlight(state) && !hadNoEffect(state);
