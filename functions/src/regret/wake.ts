import pLimit from 'p-limit';
import { actionIn, record } from '../ledger/actions.ts';
import { change } from '../ledger/change.ts';
import { all, ref } from '../ledger/documents.ts';
import { queryAll } from '../platform/firestore.ts';
import { wakeAt } from '../platform/tasks.ts';
import type { Action } from '../protocol/action.ts';
import { isInFlight, isUndone, stayedDone } from '../protocol/states.ts';
import { changeReversal, readPlan } from './store.ts';

const UNFINISHED = ['running', 'needs_attention'];

/** An action that waited for a person names one reversal, and may have held up others. Those fall due again. */
export async function wakeOthers(fleet: string, { id, wantedBy }: Action): Promise<void> {
  const unfinished = await queryAll(all(fleet, 'reversals').where('status', 'in', UNFINISHED));
  await pLimit(16).map(unfinished, async (reversal) => {
    if (reversal.id === wantedBy || !(await readPlan(fleet, reversal)).some((step) => step.id === id)) return;
    const { dueAt } = await changeReversal(fleet, reversal.id, ({ status, worker }, { now }) => {
      if (!UNFINISHED.includes(status)) return undefined;
      return worker ? { again: true } : { dueAt: now };
    });
    if (dueAt !== null) await wakeAt(ref(fleet, 'reversals', reversal.id).path, dueAt);
  });
}

/**
 * For an action that has just woken its reversal, and has nothing more to wake: its undo has ended, or the
 * reversal waits for a person. Whoever resumes that one takes up every step.
 */
export function clearIfSpent(fleet: string, { id, runId, lastSeq, wantedBy }: Action): Promise<void> {
  const reversal = ref(fleet, 'reversals', wantedBy ?? '');
  return change(
    { fleet, runId },
    {
      reads: [ref(fleet, 'actions', id)],
      besideRun: true,
      apply(draft) {
        const action = actionIn(draft, id);
        const { state, dueAt, checkUntil } = action;
        if (action.lastSeq !== lastSeq || dueAt === null || dueAt > draft.now) return;
        if (isInFlight(state) || state === 'failed' || checkUntil) return;
        const ended = isUndone(state) || stayedDone(state);
        if (!ended && ['queued', 'running'].includes(draft.get(reversal)?.status ?? '')) return;
        record(draft, action, { kind: 'postponed', by: 'timer', set: { dueAt: null } });
      },
    },
  );
}
