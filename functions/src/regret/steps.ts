import pLimit, { type LimitFunction } from 'p-limit';
import { checkEffect } from '../executor/check.ts';
import { loadAction } from '../executor/load.ts';
import { attributesOf, record } from '../ledger/actions.ts';
import { reportTampering } from '../ledger/tripwire.ts';
import { withRoomFor } from '../ledger/weight.ts';
import { annotate, span } from '../platform/telemetry.ts';
import { ExpressionError } from '../policy/expression.ts';
import { REGRET } from '../policy/rules.ts';
import type { Action } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { HOUR, SECOND } from '../protocol/limits.ts';
import { isLeftToPerson } from '../protocol/run-status.ts';
import { isInFlight } from '../protocol/states.ts';
import { isOverdue } from '../protocol/waits.ts';
import { Compensation } from './compensate.ts';
import { readUndoable, wasDeclined, whyItStays } from './evidence.ts';
import { History } from './history.ts';
import { BLOCKED, blockedBy, planOf, type StepResult } from './plan.ts';
import { inPool } from './pool.ts';
import { endUndo, progressOf } from './progress.ts';
import { Moved, type Work, writeStep } from './work.ts';

export interface Walked {
  actions: Action[];
  results: StepResult[];
  /** Some step did not get its turn, or must start again from fresh entries. */
  unfinished: boolean;
  /** Some step changed its state. */
  advanced: boolean;
}

/** While some steps are at the connector, others are looking or being recorded. */
const STEPS_PER_CALL = 4;
/** Steps of one run share their commits. Past this many runs few do, and each commit under way costs memory. */
const FEW_RUNS = 16;
/** How many steps may be under way, or waiting for one that is. */
const STEPS_AHEAD = 512;

/** Takes each step as soon as those before it allow. An unexpected error stops new steps, and is thrown at the end. */
export async function walk(work: Work, actions: readonly Action[]): Promise<Walked> {
  const stepsPerCall = new Set(actions.map(({ runId }) => runId)).size > FEW_RUNS ? 1 : STEPS_PER_CALL;
  const limits = new Map<string | undefined, LimitFunction>();
  const limitOf = ({ connector }: Action): LimitFunction => {
    const limit =
      limits.get(connector) ??
      pLimit(stepsPerCall * (work.setup.connectors.get(connector ?? '')?.concurrency ?? 16));
    limits.set(connector, limit);
    return limit;
  };
  const walked: Walked = { actions: [], results: [], unfinished: false, advanced: false };
  const history = new History(work.setup, actions);
  const errors: unknown[] = [];
  const results = new Map<string, StepResult | Promise<StepResult>>();

  const attempt = async (action: Action, blocked: StepResult | undefined): Promise<[Action, StepResult]> => {
    try {
      if (errors.length > 0 || Date.now() > work.stopAt) throw new Moved();
      const after = await takeStep(work, history, action, blocked);
      const own = resultOf(after);
      // A block passes through what stays done, to whatever that depends on.
      return [after, own === 'failed' ? own : (blocked ?? own)];
    } catch (error) {
      if (error instanceof PalinodeError && error.code === 'record_altered') {
        await reportTampering(work.setup.fleet, action.runId, error.message).catch((failure) =>
          errors.push(failure),
        );
        return [action, 'failed'];
      }
      if (error instanceof Moved) walked.unfinished = true;
      else errors.push(error);
      return [action, 'waiting'];
    }
  };

  await inPool(planOf(actions), STEPS_AHEAD, async ({ action, after }) => {
    const earlier = after.map(async ({ id, kind }) => ({
      kind,
      result: await (results.get(id) as StepResult | Promise<StepResult>),
    }));
    const result = Promise.all(earlier).then(async (ends) => {
      const [now, end] = await withRoomFor(action, () =>
        limitOf(action)(() => attempt(action, blockedBy(ends))),
      );
      walked.advanced ||= now.state !== action.state;
      walked.actions.push(now);
      walked.results.push(end);
      return end;
    });
    results.set(action.id, result);
    results.set(action.id, await result);
  });
  if (errors.length > 0) throw errors[0];
  return walked;
}

function resultOf(action: Action): StepResult {
  const { tier, state, undo, approval } = action;
  // A read changed nothing, however it ended.
  if (tier === 'read') return 'settled';
  if (state === 'conflict' || state === 'undo_failed' || isLeftToPerson(action)) return 'failed';
  if (isInFlight(state)) return 'pending';
  if (state !== 'executed' && state !== 'reversing') return 'settled';
  return undo?.acceptedAt || approval?.status === 'pending' ? 'pending' : 'waiting';
}

async function takeStep(
  work: Work,
  history: History,
  planned: Action,
  blocked: StepResult | undefined,
): Promise<Action> {
  const { setup, reversal } = work;
  if (planned.tier === 'read' || !isWanted(planned, reversal.retryAt ?? 0)) return planned;
  if (blocked && planned.undoable) return noteBlocked(work, planned, blocked);
  if (planned.checkUntil && planned.undoable) {
    await checkEffect(setup, await loadAction(setup.fleet, planned));
    throw new Moved();
  }

  return span('undo', { follows: planned.trace }, async () => {
    const after = await undo(work, history, planned);
    annotate(attributesOf(after));
    return after;
  });
}

async function undo(work: Work, history: History, planned: Action): Promise<Action> {
  const { setup, reversal } = work;
  const undoable = await readUndoable(setup.fleet, planned);
  const end = (state: 'unrecoverable' | 'undo_failed', note: string): Promise<Action> =>
    writeStep(work, planned, (draft) => {
      const undo = { ...progressOf(planned, reversal.id, draft.now), note };
      return endUndo(draft, planned, { state, undo, parties: undoable?.contract.parties ?? [] });
    });
  const stays = whyItStays(planned, undoable, Date.now());
  const underWay = Boolean(planned.undo?.intent);
  if (planned.state === 'unrecoverable' && (!undoable || stays)) return planned;
  if (!undoable || (stays && !underWay))
    return end(planned.state === 'reversing' ? 'undo_failed' : 'unrecoverable', stays ?? '');
  try {
    return await new Compensation(work, history, undoable).run();
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error;
    return planned.state === 'undo_failed'
      ? planned
      : end('undo_failed', `The undo cannot be worked out: ${error.message}.`);
  }
}

function isWanted(action: Action, retryAt: number): boolean {
  const { state, undo, dueAt, updatedAt } = action;
  const askedAgain = retryAt > (undo?.finishedAt ?? 0);
  if (wasDeclined(action)) return askedAgain;
  if (state === 'conflict' || state === 'undo_failed') return askedAgain || isOverdue(action, Date.now());
  if (state === 'reversing') return dueAt === null || isOverdue(action, Date.now()) || retryAt > updatedAt;
  return state === 'executed';
}

async function noteBlocked(work: Work, action: Action, blocked: StepResult): Promise<Action> {
  const overdue = isOverdue(action, Date.now()) && !action.checkUntil;
  const news = blocked === 'failed' && action.state === 'executed' && !action.undo?.blocked;
  if (!overdue && !news) return action;
  return writeStep(work, action, (draft) => {
    const undo = {
      ...progressOf(action, work.reversal.id, draft.now),
      ...(blocked === 'failed' && { note: BLOCKED, blocked: true }),
    };
    // Nothing else brings back a conflict that has been set free.
    const waited = draft.now - (action.undo?.finishedAt ?? draft.now);
    const isFreed = action.state === 'conflict' && blocked !== 'failed';
    const later = isFreed ? draft.now + Math.min(HOUR, Math.max(SECOND, Math.ceil(waited / 4))) : null;
    const set = { wantedBy: work.reversal.id, undo, putOff: { until: overdue ? later : action.dueAt } };
    return record(draft, action, { kind: 'undo_waiting', by: REGRET, set });
  });
}
