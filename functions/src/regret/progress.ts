import { record } from '../ledger/actions.ts';
import { undoApprovalOf, withdrawApproval } from '../ledger/approvals.ts';
import type { Draft } from '../ledger/draft.ts';
import { closeIncidentOf, openIncident } from '../ledger/incidents.ts';
import { notify, runLink } from '../ledger/notices.ts';
import { REGRET } from '../policy/rules.ts';
import { type Action, type Reported, type UndoProgress, wholeIntent } from '../protocol/action.ts';
import { formatMoney } from '../protocol/money.ts';
import type { Step } from '../protocol/reversal.ts';
import { isInFlight, isUndone, type State, stayedDone } from '../protocol/states.ts';
import type { Check } from '../protocol/words.ts';

export function progressOf(action: Action, reversalId: string, now: number): UndoProgress {
  const fresh: UndoProgress = {
    reversalId,
    call: 0,
    round: 0,
    intent: null,
    acceptedAt: null,
    check: 'unchecked',
    note: '',
    since: now,
    finishedAt: null,
  };
  const { blocked: _blocked, intent, ...earlier } = action.undo ?? fresh;
  return { ...earlier, intent: intent && wholeIntent(intent), reversalId };
}

/** How an undo ends once all its calls have landed. Only what was read back as it was before is `reversed`. */
export function undoneAs(
  { tier, state: from }: Pick<Action, 'tier' | 'state'>,
  { calls, check, inexact }: { calls: number; check: Check; inexact?: string },
): { state: State; note: string } {
  if (calls === 0) return { state: 'unchanged', note: 'Its undo has nothing to do for these arguments.' };
  const state = tier === 'T0' && check === 'verified' && !inexact ? 'reversed' : 'compensated';
  const seen = from === 'reversing' ? 'Read back.' : 'Where the call wrote, it is already as it was.';
  return {
    state,
    note: inexact ?? (check === 'verified' ? seen : 'No read has shown it taken back.'),
  };
}

interface UndoEnding {
  state: State;
  undo: UndoProgress;
  /** Who was affected, for a disclosure. */
  parties: readonly string[];
  by?: string;
  reported?: Reported;
  overtakenBy?: string[];
  /** When to read a compensation back again. */
  recheckAt?: number;
}

/** Ends an undo, one way or the other. What stayed done is disclosed, and what failed goes to a person. */
export function endUndo(draft: Draft, from: Action, ending: UndoEnding): Action {
  const { state, undo, parties, by = REGRET, reported, overtakenBy = [] } = ending;
  const wantedBy = undo.reversalId;
  const direct = state === 'unrecoverable' || from.state === 'reversing' || from.state === 'compensated';
  const reversing = direct
    ? from
    : record(draft, from, { kind: 'undo_wanted', by, set: { state: 'reversing', wantedBy } });
  const { approval } = reversing;
  // An approval is for one try. A denial stays, as the reason why the action does.
  const lapsed = approval?.status === 'pending' && draft.now >= approval.expiresAt;
  const isSpent = approval?.status === 'pending' || (approval?.status === 'approved' && stayedDone(state));
  const spent =
    isSpent &&
    undoApprovalOf(reversing) &&
    withdrawApproval(draft, reversing, lapsed ? 'expired' : 'cancelled');
  const action = record(draft, reversing, {
    kind: 'undo_outcome',
    by,
    keep: reported && { content: reported, as: 'undoOutcome' },
    set: {
      state,
      wantedBy,
      checkUntil: null,
      undo: { ...undo, finishedAt: draft.now },
      ...spent,
      overtakenBy: overtakenBy.length > 0 || from.overtakenBy ? overtakenBy : undefined,
      // What a person settles is due once more, so that the steps which waited for it go on.
      putOff: by === REGRET ? { until: ending.recheckAt ?? null } : null,
    },
  });
  closeIncidentOf(draft, action, ['conflict', 'undo_failed', 'left_behind'], by);
  if (isUndone(state) && !undo.partial) return action;

  if (!stayedDone(from.state)) disclose(draft, action, parties);
  if (state !== 'conflict' && state !== 'undo_failed') return action;
  const summary = `${action.tool} by ${action.agent} could not be taken back. ${undo.note}`;
  return openIncident(draft, { kind: state, summary, by, action, detail: action.undoOutcome }) ?? action;
}

function disclose(
  draft: Draft,
  { id, runId, tool, agent, amount, undo }: Action,
  parties: readonly string[],
): void {
  const more = parties.length > 10 ? ` and ${parties.length - 10} others` : '';
  const who = parties.length > 0 ? `, affecting ${parties.slice(0, 10).join(', ')}${more},` : '';
  const text = `${tool}${amount ? ` of ${formatMoney(amount)}` : ''} by ${agent}${who} stays done${undo?.partial ? ' in part' : ''}. ${undo?.note}`;
  notify(draft, {
    kind: 'disclosure',
    text,
    link: runLink(runId),
    actionId: id,
    parties: [...parties],
    tool,
    amount,
  });
}

export function stepOf({
  id,
  runId,
  callId,
  agent,
  tool,
  tier,
  state,
  undo,
  amount,
  reason,
  wantedBy,
  approval,
}: Action): Step {
  const waiting = isInFlight(state) && wantedBy ? 'Waiting to learn whether it ran.' : '';
  const note = undo?.note ?? (state === 'cancelled' ? reason : waiting);
  return {
    actionId: id,
    runId,
    callId,
    agent,
    tool,
    tier,
    state,
    check: undo?.check ?? 'unchecked',
    note,
    amount,
    approvalId: wantedBy && approval?.status === 'pending' ? approval.id : undefined,
  };
}
