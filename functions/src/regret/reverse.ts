import pLimit from 'p-limit';
import { fleetRef } from '../ledger/documents.ts';
import { setTimer } from '../ledger/timers.ts';
import { reportTampering } from '../ledger/tripwire.ts';
import { randomId } from '../platform/digest.ts';
import { describeError, log } from '../platform/log.ts';
import { annotate, measureLag, span } from '../platform/telemetry.ts';
import type { Action } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { MINUTE, SECOND } from '../protocol/limits.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { currentSetup } from '../registry/configs.ts';
import { brakesRef, reserve } from './brakes.ts';
import { type Ending, endingOf, finish, pausedBy, reportIfStuck } from './finish.ts';
import { inOrder } from './graph.ts';
import { reportLatecomers } from './latecomers.ts';
import { Lease, LeaseLost } from './lease.ts';
import { keepReplay, type Replay, replayPlan } from './replay.ts';
import { type Gathered, gatherScope } from './scope.ts';
import { walk } from './steps.ts';
import { stopRuns } from './stop.ts';
import { changeReversal, isStep, membersDigest, storePlan } from './store.ts';
import { endSpent, wakeOvertaken } from './wake.ts';
import { Halted, Moved, type Work } from './work.ts';

/** Well inside the function's timeout, so that the steps under way can end. */
const TURN = 4 * MINUTE;
const MOST_PASSES = 4;
const MOST_READINGS = 5;
const LONG_REPLAY = 2000;

/**
 * Takes a reversal as far as it can go now. Any number of invocations may try at once: one works, and the
 * others leave word that it should look again. If it dies, its `dueAt` brings the next.
 */
export async function reverse(fleet: string, id: string, turnMs: number = TURN): Promise<void> {
  const stopAt = Date.now() + turnMs;
  const setup = await currentSetup(fleet);
  const leaseMs = setup.config.regret.leaseSeconds * SECOND;
  const wakeAt = (time: number): Promise<void> => setTimer(fleet, 'reversals', id, time);
  for (let pass = 1; ; pass++) {
    const invocation = randomId();
    const reversal = await claim(fleet, id, invocation, leaseMs);
    if (reversal.worker?.invocation !== invocation) return;
    const work: Work = { setup, reversal, invocation, lease: new Lease(fleet, id, leaseMs), stopAt };
    const watchdog = wakeAt(reversal.worker.until).catch((error) =>
      log('WARNING', 'No timer was set', describeError(error)),
    );
    const about = { follows: reversal.trace, attributes: { fleet, reversal: id } };
    const { dueAt } = await span('regret', about, async () => {
      if (reversal.stepCount === null) measureLag('regret', fleet, reversal.createdAt);
      const ending = await whileRenewing(work, leaseMs, () => takeTurn(work));
      annotate({ status: ending.status });
      return finish(work, ending);
    });
    await watchdog;
    if (dueAt === null) return;
    if (dueAt > Date.now() || Date.now() > stopAt) return wakeAt(dueAt);
    if (pass === MOST_PASSES) return wakeAt(Date.now() + SECOND);
  }
}

function claim(fleet: string, id: string, invocation: string, leaseMs: number): Promise<Reversal> {
  return changeReversal(fleet, id, (reversal, draft) => {
    const { status, stepCount, worker, again } = reversal;
    const { now } = draft;
    const calledOff = status !== 'queued' && status !== 'running' && stepCount === null;
    if (status === 'paused' || calledOff || worker?.invocation === invocation) return undefined;
    if (worker && worker.until > now) return again ? undefined : { again: true };
    // A worker that dies as it plans, every time, never gets to say so.
    if (worker && stepCount === null) reportIfStuck(draft, reversal, { interrupted: true });
    return {
      status: 'running',
      worker: { invocation, until: now + leaseMs },
      again: false,
      dueAt: now + leaseMs,
    };
  });
}

async function whileRenewing(work: Work, leaseMs: number, turn: () => Promise<Ending>): Promise<Ending> {
  const { setup, reversal, invocation, lease } = work;
  let renewing: Promise<unknown> = Promise.resolve();
  let runs: Promise<void> | undefined;
  const heartbeat = setInterval(() => {
    const own = changeReversal(setup.fleet, reversal.id, ({ worker }, { now }) =>
      worker?.invocation === invocation
        ? { worker: { invocation, until: now + leaseMs }, dueAt: now + leaseMs }
        : undefined,
    );
    // Renewing many runs can take longer than a beat.
    runs ??= lease.renew().finally(() => {
      runs = undefined;
    });
    // A renewal that fails needs no handling: the next write meets the fence.
    renewing = Promise.allSettled([renewing, own, runs]);
  }, leaseMs / 3);
  try {
    return await turn();
  } catch (error) {
    if (error instanceof Halted) return pausedBy('fleet');
    if (!(error instanceof LeaseLost))
      log('ERROR', 'A reversal was interrupted', { reversalId: reversal.id, ...describeError(error) });
    return { status: 'running', note: 'It was interrupted, and will carry on.', interrupted: true };
  } finally {
    clearInterval(heartbeat);
    await renewing;
  }
}

async function takeTurn(work: Work): Promise<Ending> {
  const { setup, reversal } = work;
  const { fleet } = setup;
  const planned = await (reversal.stepCount === null
    ? makePlan(work).catch(refuse)
    : replayPlan(fleet, reversal));
  if ('status' in planned) return planned;
  await pLimit(16).map(planned.broken, ([runId, what]) => reportTampering(fleet, runId, what));
  // A long replay is kept at once: the turn may not end, and its steps will need the memory.
  const long = planned.entries > LONG_REPLAY;
  if (long) await keepReplay(fleet, reversal.id, planned);
  const ending = await carryOut(work, planned);
  if (!long && ending.status !== 'done') await keepReplay(fleet, reversal.id, planned);
  return ending;
}

async function carryOut(work: Work, { actions, broken }: Replay): Promise<Ending> {
  const { setup, reversal, lease } = work;
  if (!(await lease.take([...new Set(actions.map(({ runId }) => runId))]))) {
    return { status: 'running', note: 'Waiting for another reversal of the same run.', soon: true };
  }
  // Once it is called off, only the steps that had begun are finished.
  const steps = reversal.calledOff ? actions.filter(({ wantedBy }) => wantedBy === reversal.id) : actions;
  const walked = await walk(work, steps);
  const ending = endingOf(walked, broken);
  if (walked.advanced || ending.status !== 'running') {
    await Promise.all([
      reversal.calledOff || reportLatecomers(setup.fleet, reversal, walked.actions),
      wakeOvertaken(setup.fleet, walked.actions),
      endSpent(setup.fleet, walked.actions),
    ]);
  }
  return ending;
}

/** Whoever asks for the reversal of a run freezes it in the same commit, so it stays frozen. */
function refuse(error: unknown): Ending {
  if (!(error instanceof PalinodeError && error.code === 'too_large')) throw error;
  return { status: 'needs_attention', note: error.message, refused: true };
}

/** Freezes, cancels, reserves against the brakes, and fixes which actions are in the plan. */
async function makePlan({ setup, reversal, invocation }: Work): Promise<Replay | Ending> {
  const { fleet } = setup;
  let gathered: Gathered;
  let actions: Action[] | undefined;
  let readings = 0;
  do {
    if (++readings > MOST_READINGS) throw new Moved('The scope changed each time that it was read.');
    gathered = await gatherScope(fleet, reversal.scope, reversal.include);
    if (reversal.boundTo !== null && reversal.boundTo !== membersDigest(gathered.actions)) {
      return {
        status: 'needs_attention',
        note: 'The plan has changed since its dry run, so nothing was undone.',
      };
    }
    // Nothing that shadow mode saw is reversed unless a person asks.
    const wanted = gathered.actions.filter(({ shadow }) => !(shadow && reversal.automatic));
    actions = await stopRuns(fleet, reversal, { ...gathered, actions: wanted });
  } while (!actions);

  const steps = inOrder(actions).reverse();
  let paused: Ending | undefined;
  await changeReversal(
    fleet,
    reversal.id,
    ({ worker, cleared, automatic }, draft) => {
      if (worker?.invocation !== invocation) throw new LeaseLost();
      paused = automatic && draft.get(fleetRef(fleet))?.paused ? pausedBy('fleet') : undefined;
      const cap = cleared || paused ? undefined : reserve(draft, steps, setup.config.regret);
      if (cap) paused = pausedBy('brakes', cap);
      if (paused) return undefined;
      const shown = steps.filter(isStep);
      storePlan(draft, reversal.id, [...shown, ...steps.filter((step) => !isStep(step))]);
      return { cleared: true, stepCount: shown.length, planLength: steps.length };
    },
    [...(reversal.automatic ? [fleetRef(fleet)] : []), ...(reversal.cleared ? [] : [brakesRef(fleet)])],
  );
  return paused ?? { ...gathered, actions: steps };
}
