// A step can hold up other reversals than its own. These find what it has set free, and make that due.
import pLimit from 'p-limit';
import { changeAction, putOff, record } from '../ledger/actions.ts';
import { all, ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { chunks, queryAll, readAll } from '../platform/firestore.ts';
import { REGRET } from '../policy/rules.ts';
import type { Action } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { hadNoEffect, isUndone, stayedDone } from '../protocol/states.ts';
import { isOverdue, waitOf } from '../protocol/waits.ts';
import { FLEET_RUN } from '../protocol/words.ts';
import { announce, totalExposure } from './finish.ts';
import { eachNaming } from './leads.ts';
import { gatherScope } from './scope.ts';
import { changeReversal, isStep, readPlan } from './store.ts';

const UNFINISHED = ['running', 'needs_attention'];

/** An action that waited for a person names one reversal, and may have held up others. Those fall due again. */
export async function wakeOthers(fleet: string, { id, wantedBy }: Action): Promise<void> {
  const unfinished = await queryAll(all(fleet, 'reversals').where('status', 'in', UNFINISHED));
  await pLimit(16).map(unfinished, async (reversal) => {
    if (reversal.id === wantedBy || !(await readPlan(fleet, reversal)).some((step) => step.id === id)) return;
    await changeReversal(fleet, reversal.id, ({ status, worker }, { now }) => {
      if (!UNFINISHED.includes(status)) return undefined;
      return worker ? { again: true } : { dueAt: now };
    });
  });
}

/**
 * An undo that another action had overtaken is tried again once that one's undo has ended. Both sides look after
 * their own commit, so one of the two sees the other.
 */
export async function wakeOvertaken(fleet: string, steps: readonly Action[]): Promise<void> {
  const ended = new Map(
    steps.filter(({ undo, resourceKey }) => undo?.finishedAt && resourceKey).map((step) => [step.id, step]),
  );
  const waiting = new Map(
    steps.filter(({ overtakenBy }) => overtakenBy?.length).map((step) => [step.id, step]),
  );
  const ahead = new Set([...waiting.values()].flatMap(({ overtakenBy = [] }) => overtakenBy));
  const [others] = await Promise.all([
    readAll([...ahead].map((id) => ref(fleet, 'actions', id))),
    eachNaming(fleet, 'overtakenBy', ended.keys(), (action) => waiting.set(action.id, action)),
  ]);
  for (const other of others) if (other) ended.set(other.id, other);
  const stillAhead = ({ overtakenBy = [], updatedAt }: Action): string[] =>
    overtakenBy.filter((id) => {
      const other = ended.get(id);
      return !other || !(isUndone(other.state) || (other.undo?.finishedAt ?? 0) > updatedAt);
    });
  const isFreed = (action: Action): boolean =>
    action.state === 'conflict' && stillAhead(action).length < (action.overtakenBy?.length ?? 0);
  // Each ending wakes it once, so a step that cannot be taken up does not wake itself for ever.
  await pLimit(32).map([...waiting.values()].filter(isFreed), (found) =>
    changeAction(fleet, found, (draft, action) => {
      const set = { overtakenBy: stillAhead(action), putOff: { until: draft.now } };
      if (isFreed(action)) record(draft, action, { kind: 'undo_wanted', by: REGRET, set });
    }),
  );
}

/** Ends each paused reversal of these runs whose work has been done another way. */
export async function endSpent(fleet: string, steps: readonly Action[]): Promise<void> {
  const runIds = [...new Set(steps.map(({ runId }) => runId))];
  // Only an alarm's reversal is ever paused, and that is of one run.
  const found = await pLimit(8).map(chunks(runIds, 30), (some) =>
    queryAll(all(fleet, 'reversals').where('scope.runId', 'in', some)),
  );
  const paused = found.flat().filter(({ status }) => status === 'paused');
  await pLimit(4).map(paused, async (reversal) => {
    const settled = await settledSteps(fleet, reversal);
    if (!settled) return;
    const ending = {
      status: 'done',
      note: 'Its work has been done another way.',
      exposure: totalExposure(settled),
    } as const;
    const end = (stored: Reversal, draft: Draft): Partial<Reversal> | undefined => {
      if (stored.status !== 'paused') return undefined;
      announce(draft, { ...stored, ...ending });
      return { ...ending, calledOff: true, pausedBy: null, finishedAt: draft.now };
    };
    await changeReversal(fleet, reversal.id, end, [ref(fleet, 'runs', FLEET_RUN)]);
  });
}

/** Nothing, while any of them is still to do. */
async function settledSteps(
  fleet: string,
  { scope, include, automatic }: Reversal,
): Promise<Action[] | undefined> {
  try {
    const { actions, broken } = await gatherScope(fleet, scope, include);
    const steps = actions.filter((action) => isStep(action) && !(automatic && action.shadow));
    const isSettled = ({ state }: Action): boolean =>
      hadNoEffect(state) || isUndone(state) || stayedDone(state);
    return broken.size === 0 && steps.every(isSettled) ? steps : undefined;
  } catch (error) {
    if (error instanceof PalinodeError && error.code === 'too_large') return undefined;
    throw error;
  }
}

/**
 * For an action that has just woken its reversal, and has nothing more to wake: its undo has ended, or the
 * reversal waits for a person. Whoever resumes that one takes up every step.
 */
export function clearIfSpent(fleet: string, woken: Action): Promise<unknown> {
  const reversal = ref(fleet, 'reversals', woken.wantedBy ?? '');
  return changeAction(fleet, woken, (draft, action) => {
    if (action.lastSeq !== woken.lastSeq || !isOverdue(action, draft.now) || waitOf(action).for !== 'undo')
      return undefined;
    const { status = '', worker, again } = draft.get(reversal) ?? {};
    const atWork = ['queued', 'running'].includes(status);
    // A conflict that has been set free is still to be looked at, by a turn that may not have begun.
    if (action.state === 'conflict' && action.overtakenBy && (atWork || again)) return undefined;
    const ended =
      isUndone(action.state) || action.state === 'unrecoverable' || (stayedDone(action.state) && !worker);
    return ended || !atWork ? putOff(draft, action, 'timer', null) : undefined;
  });
}
