import { type Action, intentOf } from './action.ts';
import { DAY, SECOND } from './limits.ts';

/** A hold that only its agent can collect is cancelled after this. */
export const COLLECT_WITHIN = DAY;
/** How long an agent has to report a call that is to be undone, before its trace is looked for. */
export const RECEIPT_GRACE = 5 * SECOND;
/** A check that its own invocation did not finish is taken up this long after its window. */
const CHECK_GRACE = 5 * SECOND;

export interface Wait {
  for: 'approval' | 'release' | 'outcome' | 'check' | 'recheck' | 'undo' | 'undoRecheck' | 'nothing';
  /** When Palinode looks at it unasked. Null: only an agent, a person or another step can move it. */
  at: number | null;
}

/** What an action waits for, and until when. Its `dueAt` is this time, and is set nowhere else. */
export function waitOf(action: Action): Wait {
  const { state, approval, putOff, wantedBy, updatedAt, checkUntil, recheckAt = null } = action;
  const unlessPutOff = (at: number | null): number | null => (putOff ? putOff.until : at);
  const ifWanted = wantedBy ? updatedAt : null;
  switch (state) {
    case 'awaiting_approval':
      return { for: 'approval', at: approval?.expiresAt ?? null };
    case 'held':
      return {
        for: 'release',
        at: Math.min(putOff?.until ?? heldUntil(action), approval?.expiresAt ?? Infinity),
      };
    case 'running':
      return { for: 'outcome', at: unlessPutOff(overdueAt(action)) };
    case 'unknown':
      return { for: 'outcome', at: unlessPutOff(action.tier === 'read' ? ifWanted : updatedAt) };
    case 'failed':
      return { for: 'outcome', at: unlessPutOff(ifWanted) };
    case 'denied':
    case 'cancelled':
      return { for: 'nothing', at: null };
  }
  if (checkUntil) return { for: 'check', at: ifWanted ?? checkUntil + CHECK_GRACE };
  if (!wantedBy) return { for: recheckAt === null ? 'nothing' : 'recheck', at: recheckAt };
  if (state === 'compensated' && action.undo?.check === 'verified')
    return { for: 'undoRecheck', at: unlessPutOff(null) };
  return { for: 'undo', at: unlessPutOff(approval?.status === 'pending' ? approval.expiresAt : updatedAt) };
}

export function isOverdue({ dueAt }: Pick<Action, 'dueAt'>, now: number): boolean {
  return dueAt !== null && dueAt <= now;
}

/** Whether a change is worth a look, however far the next had been put off. */
export function isNews(was: Action, is: Action): boolean {
  const awaitsReceipt = is.state === 'running';
  return (
    was.state !== is.state ||
    was.approval?.id !== is.approval?.id ||
    was.approval?.status !== is.approval?.status ||
    Boolean(was.checkUntil) !== Boolean(is.checkUntil) ||
    (awaitsReceipt && was.wantedBy !== is.wantedBy)
  );
}

function heldUntil({ via, approval, releaseAt = 0, updatedAt }: Action): number {
  const free = approval ? Math.max(releaseAt, updatedAt) : releaseAt;
  return via === 'execute' ? free : free + COLLECT_WITHIN;
}

/** An agent that has died sends no receipt, and its undo should not wait minutes for one. */
function overdueAt(action: Action): number | null {
  const { via, tier, shadow, wantedBy, updatedAt } = action;
  const { deadline } = intentOf(action);
  if (via === 'execute') return deadline;
  if (wantedBy) return Math.min(deadline, updatedAt + RECEIPT_GRACE);
  return tier === 'read' || shadow ? null : deadline;
}
