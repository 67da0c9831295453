import type { Query } from '@google-cloud/firestore';
import type { Performed } from '../executor/perform.ts';
import { actionIn, putOff } from '../ledger/actions.ts';
import { change } from '../ledger/change.ts';
import { all, type RunKey, ref } from '../ledger/documents.ts';
import { pages, read } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { SECOND } from '../protocol/limits.ts';
import type { Run } from '../protocol/records.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { watchRun } from '../sentinel/watch.ts';
import { START_WITHIN } from './capability.ts';
import type { Proposal } from './proposal.ts';
import { release } from './release.ts';
import { LONGEST_POLL } from './standing.ts';

/** What is left after this is handed to the next action's timer. */
const LONGEST_TURN = 20 * SECOND;
/** About as many milliseconds as it takes to collect one hold. */
const ONE_TURN = 100;

export const isDue = ({ state, releaseAt = 0 }: Action, now: number): boolean =>
  state === 'held' && releaseAt <= now;

/**
 * Releases a run's held actions in order, as far as they can go, and returns what became of each.
 * `repeat` is an agent's repeat of one of them. `due` is the one that the caller has come for.
 */
export async function releaseInOrder(
  setup: FleetSetup,
  { runId }: RunKey,
  { repeat, due, turnMs = LONGEST_TURN }: { repeat?: Proposal; due?: Action; turnMs?: number } = {},
): Promise<Map<string, Performed>> {
  const { fleet } = setup;
  const stopAt = Date.now() + turnMs;
  const released = new Map<string, Performed>();
  const ahead: Action[] = [];
  // Whoever comes for one action mostly finds another at the front, and needs to read no further.
  const pageSize = due && !due.approval ? 2 : 25;
  for await (const page of pages(queueOf({ fleet, runId }), pageSize)) {
    for (const snapshot of page) {
      let action = snapshot.data();
      if (isDue(action, Date.now()) && mayPass(action, ahead)) {
        if (Date.now() > stopAt) {
          await makeDue(fleet, action, SECOND);
          return released;
        }
        const performed = await releaseScored(setup, action, repeat?.id === action.id ? repeat : undefined);
        released.set(action.id, performed);
        action = performed.action;
        // The agent is waiting for its capability, and whatever follows has its own timer.
        if (action.id === repeat?.id && action.via === 'intercept') return released;
      }
      if (!action.queued || (await isAbandoned(fleet, action, Date.now()))) continue;
      // Nothing passes an action that is being sent, or whose own window is still open.
      if (action.state !== 'awaiting_approval' && !isDue(action, Date.now())) return released;
      ahead.push(action);
      // Only an approved action can pass, and it comes for itself, so no other reads the rest of the queue.
      if (!due || !mayPass(due, ahead)) return released;
    }
  }
  return released;
}

function queueOf({ fleet, runId }: RunKey): Query<Action> {
  return all(fleet, 'actions').where('runId', '==', runId).where('queued', '==', true).orderBy('seq');
}

/**
 * When an agent should come back for a hold that is due and not yet at the front. Each is collected only when
 * its agent asks, so a queue moves no faster than its agents come back.
 */
export async function turnComesIn(fleet: string, action: Action, run: Run, now: number): Promise<number> {
  const stillFor = now - Math.max(action.releaseAt ?? 0, run.updatedAt);
  if (stillFor >= 2 * LONGEST_POLL) return LONGEST_POLL;
  const ahead = queueOf({ fleet, runId: action.runId })
    .endBefore(action.seq)
    .limit(LONGEST_POLL / ONE_TURN);
  const { count } = (await ahead.count().get()).data();
  return Math.max(ONE_TURN, count * ONE_TURN, Math.ceil(stillFor / 2));
}

/** A held action that has had to wait looks again ever more rarely, unless it is told that its turn has come. */
export function makeDue(fleet: string, { id, runId }: Action, inMs = 0): Promise<void> {
  return change(
    { fleet, runId },
    {
      reads: [ref(fleet, 'actions', id)],
      apply(draft) {
        const action = actionIn(draft, id);
        if (action.state === 'held') putOff(draft, action, 'warden', draft.now + inMs);
      },
    },
  );
}

/** Nothing leaves a hold before Sentinel has scored all that its run has done. */
export async function releaseScored(
  setup: FleetSetup,
  action: Action,
  repeat?: Proposal,
): Promise<Performed> {
  if (action.via === 'intercept' && !repeat) return { action };
  await watchRun({ fleet: setup.fleet, runId: action.runId });
  return release(setup, action, repeat);
}

/** A person may let a payment go ahead of what is still undecided. A message always waits its turn. */
function mayPass(action: Action, ahead: readonly Action[]): boolean {
  const approved = action.approval?.status === 'approved' && action.tier !== 'T2';
  return ahead.length === 0 || (approved && ahead[0]?.state === 'awaiting_approval');
}

/** Its agent has not come back for it, though its turn came a while ago. */
async function isAbandoned(fleet: string, action: Action, now: number): Promise<boolean> {
  const { state, via, runId, seq, releaseAt = 0, updatedAt } = action;
  const longAgo = now - START_WITHIN;
  if (state !== 'held' || via !== 'intercept' || Math.max(releaseAt, updatedAt) >= longAgo) return false;
  const dequeued = (await read(ref(fleet, 'runs', runId)))?.dequeued;
  return !dequeued || dequeued.seq > seq || dequeued.at < longAgo;
}
