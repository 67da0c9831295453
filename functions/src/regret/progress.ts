import { record } from '../ledger/actions.ts';
import { withdrawApproval } from '../ledger/approvals.ts';
import type { Draft } from '../ledger/draft.ts';
import { closeIncidentOf, openIncident } from '../ledger/incidents.ts';
import { notify, runLink } from '../ledger/notices.ts';
import { REGRET } from '../policy/rules.ts';
import type { Action, Reported, UndoProgress } from '../protocol/action.ts';
import { formatMoney } from '../protocol/money.ts';
import type { Step } from '../protocol/reversal.ts';
import { isInFlight, isUndone, type State } from '../protocol/states.ts';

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
  return { ...fresh, ...action.undo, reversalId };
}

export const undoneState = ({ tier }: Pick<Action, 'tier'>): State =>
  tier === 'T0' ? 'reversed' : 'compensated';

interface UndoEnding {
  state: State;
  undo: UndoProgress;
  /** Who was affected, for a disclosure. */
  parties: readonly string[];
  by?: string;
  reported?: Reported;
  /** When to read a compensation back again. */
  recheckAt?: number;
}

/** Ends an undo, one way or the other. What stayed done is disclosed, and what failed goes to a person. */
export function endUndo(draft: Draft, from: Action, ending: UndoEnding): Action {
  const { state, undo, parties, by = REGRET, reported } = ending;
  const wantedBy = undo.reversalId;
  const direct = state === 'unrecoverable' || from.state === 'reversing' || from.state === 'compensated';
  const reversing = direct
    ? from
    : record(draft, from, { kind: 'undo_wanted', by, set: { state: 'reversing', wantedBy } });
  withdrawApproval(draft, reversing, 'cancelled');
  const action = record(draft, reversing, {
    kind: 'undo_outcome',
    by,
    keep: reported && { content: reported, as: 'undoOutcome' },
    set: {
      state,
      wantedBy,
      checkUntil: null,
      undo: { ...undo, finishedAt: draft.now },
      dueAt: ending.recheckAt ?? null,
    },
  });
  closeIncidentOf(draft, action, ['conflict', 'undo_failed', 'left_behind'], by);
  if (isUndone(state)) return action;

  if (from.state !== 'conflict' && from.state !== 'undo_failed') disclose(draft, action, parties);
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
  const text = `${tool}${amount ? ` of ${formatMoney(amount)}` : ''} by ${agent}${who} stays done. ${undo?.note}`;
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
  };
}
