import { nextTime } from '../executor/check.ts';
import { look } from '../executor/observe.ts';
import { actionIn, record } from '../ledger/actions.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import { REGRET } from '../policy/rules.ts';
import { type Action, wholeIntent } from '../protocol/action.ts';
import { DAY, HOUR, SECOND } from '../protocol/limits.ts';
import { undoCalls } from '../protocol/manifest.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { assess } from './assess.ts';
import { callsOf } from './calls.ts';
import { readUndoable, type Undoable } from './evidence.ts';
import { lookAround } from './looks.ts';
import { endUndo } from './progress.ts';

/** A refund that has succeeded can still fail, for about 30 days. */
const MONEY_RECHECKS = [HOUR, DAY, 7 * DAY, 30 * DAY].map((wait) => wait / SECOND);

export function nextRecheck(
  { amount }: Action,
  { manifest }: Undoable,
  finishedAt: number,
  now: number,
): number | undefined {
  const stated = undoCalls(manifest).filter(({ recheckSeconds }) => recheckSeconds);
  const seconds =
    stated.length === 0 && amount
      ? MONEY_RECHECKS
      : stated.flatMap(({ recheckSeconds = [] }) => recheckSeconds);
  return nextTime(seconds, finishedAt, now);
}

/** Reads a compensation back again, and reopens it if it has since failed. It only reads, so it needs no lease. */
export async function recheck(setup: FleetSetup, seen: Action): Promise<Action> {
  const { fleet } = setup;
  const { id, runId, undo } = seen;
  const undoable = await readUndoable(fleet, seen);
  const calls = undoable ? callsOf(undoable) : [];
  const verdicts = await Promise.all(
    calls
      .filter(({ call, last }) => call.expect?.length && (last || call.each || call.recheckSeconds))
      .map(async (planned) => {
        const found =
          undoable &&
          (await lookAround((observe) => look(setup, { observe }, planned.scope), planned, undoable, true));
        if (!undoable || !found || 'failed' in found) return 'unreadable';
        return assess({ planned, calls, undoable, others: [], seen: found, sent: true }).kind;
      }),
  );
  return change(
    { fleet, runId },
    {
      reads: [ref(fleet, 'actions', id)],
      apply(draft) {
        const action = actionIn(draft, id);
        if (action.lastSeq !== seen.lastSeq || !undo) return action;
        if (undoable && verdicts.some((kind) => kind === 'send' || kind === 'conflict')) {
          const note = 'The undo had been read back, and has since failed.';
          // Marked as accepted, it is sent again only when a person says so.
          const intent = wholeIntent({ firstAt: draft.now, deadline: draft.now });
          const failed = {
            ...undo,
            call: 0,
            intent,
            acceptedAt: undo.finishedAt,
            check: 'mismatch',
            note,
          } as const;
          return endUndo(draft, action, {
            state: 'undo_failed',
            undo: failed,
            parties: undoable.contract.parties,
          });
        }
        const finishedAt = undo.finishedAt ?? draft.now;
        const unsure = verdicts.some((kind) => kind !== 'done') && draft.now < finishedAt + 60 * DAY;
        const next = undoable && nextRecheck(action, undoable, finishedAt, draft.now);
        const soon = draft.now + Math.min(6 * HOUR, Math.max(SECOND, draft.now - finishedAt));
        const until = unsure ? Math.min(next ?? soon, soon) : (next ?? null);
        return record(draft, action, {
          kind: 'undo_waiting',
          by: REGRET,
          data: { rechecked: !unsure },
          set: { putOff: { until } },
        });
      },
    },
  );
}
