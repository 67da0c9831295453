import type { Action } from '@protocol/action.ts';
import type { Approval, Incident, Run } from '@protocol/records.ts';
import type { Case } from '@protocol/repair.ts';
import type { Reversal } from '@protocol/reversal.ts';
import { limit, orderBy, where } from 'firebase/firestore';
import { EVERY_SHARD, useLive } from '../backend/live.ts';
import type { Loading } from '../backend/loading.ts';
import {
  APPROVAL_STATUSES,
  CASE_STATUSES,
  INCIDENT_STATUSES,
  type Look,
  REVERSAL_STATUSES,
  RUN_STATUSES,
  STATES,
} from '../parts/badges.tsx';
import { pathTo, runPath } from '../parts/links.tsx';
import { toolAndAmount } from '../parts/words.ts';

export const QUEUES = {
  Approvals: 'An action waits here when a rule, a budget or Sentinel wants a person to decide.',
  Incidents: 'An incident opens when an effect is not what was expected, or the ledger is altered.',
  Conflicts: 'An undo stops here when someone else has changed the same thing since, or when it fails.',
  'Unknown outcomes': 'A call waits here when its reply was lost and Palinode cannot find out what happened.',
  Reversals: 'A reversal waits here when the brakes pause it, and a run when an alarm freezes it.',
  Repairs: 'A repair case waits here when no plan was accepted, or its plan did not work.',
};
export type Queue = keyof typeof QUEUES;

export interface Waiting {
  queue: Queue;
  title: string;
  text: string;
  at: number;
  href: string;
  look: Look;
}

export const INCIDENT_TITLES: Record<Incident['kind'], string> = {
  mismatch: 'The effect is not what was expected',
  inconclusive: 'The effect could not be confirmed',
  unknown_outcome: 'An outcome is unknown',
  conflict: 'An undo met later work',
  undo_failed: 'An undo failed',
  tampering: 'The ledger was altered',
  stuck: 'Work is stuck',
  left_behind: 'An undo left an action behind',
  ran_unasked: 'A call ran without permission',
};

export const UNSETTLED = ['unknown', 'conflict', 'undo_failed'];

/** Of each kind. More come into view as these are finished. */
export const SHOWN = 50;
export const tally = (found: number): string => (found < SHOWN ? `${found}` : `${found}+`);
const NEWEST = [orderBy('createdAt', 'desc'), limit(SHOWN)];

/** Everything that waits for a person, newest first. */
export function useQueues(): Loading<Waiting[]> {
  const approvals = useLive('approvals', where('status', '==', 'pending'), EVERY_SHARD, ...NEWEST);
  // One query cannot name two statuses in each of 30 shards.
  const open = useLive('incidents', where('status', '==', 'open'), EVERY_SHARD, ...NEWEST);
  const acknowledged = useLive('incidents', where('status', '==', 'acknowledged'), EVERY_SHARD, ...NEWEST);
  // Apart, so that many of one kind do not make the other's queue look empty.
  const unknown = useLive('actions', where('state', '==', 'unknown'), limit(SHOWN));
  const stuck = useLive('actions', where('state', 'in', ['conflict', 'undo_failed']), limit(SHOWN));
  const reversals = useLive('reversals', where('status', '==', 'paused'), limit(SHOWN));
  const runs = useLive('runs', where('status', '==', 'frozen'), limit(SHOWN));
  const cases = useLive('cases', where('status', '==', 'needs_person'), ...NEWEST);
  const sources = [approvals, open, acknowledged, unknown, stuck, reversals, runs, cases];

  // An incident that only says "this action is unsettled" is finished by settling the action.
  const isEcho = ({ kind, actionId }: Incident) =>
    ['unknown_outcome', 'conflict', 'undo_failed'].includes(kind) &&
    [unknown, stuck].some(({ data }) => data?.some(({ id }) => id === actionId));
  const isBeingReversed = (run: Run) =>
    reversals.data?.some(({ scope }) => scope.kind === 'run' && scope.runId === run.id);
  const all = [
    approvals.data?.map(fromApproval),
    ...[open, acknowledged].map(({ data }) =>
      data?.filter((incident) => !isEcho(incident)).map(fromIncident),
    ),
    unknown.data?.map(fromAction),
    stuck.data?.map(fromAction),
    reversals.data?.map(fromReversal),
    runs.data?.filter((run) => !isBeingReversed(run)).map(fromRun),
    cases.data?.map(fromCase),
  ];
  return {
    data: all.every((found) => found !== undefined) ? all.flat().sort((a, b) => b.at - a.at) : undefined,
    error: sources.find(({ error }) => error)?.error ?? null,
    refetch: () => sources.map((source) => source.refetch()),
  };
}

export function approvalTitle(approval: Approval): string {
  const what = toolAndAmount(approval);
  return approval.of === 'undo' ? `Undo ${what}?` : `Let ${approval.agent} run ${what}?`;
}

function fromApproval(approval: Approval): Waiting {
  const { id, reason: text, createdAt: at } = approval;
  const [title, href] = [approvalTitle(approval), pathTo('approvals', id)];
  return { queue: 'Approvals', title, text, at, href, look: APPROVAL_STATUSES.pending };
}

function fromIncident({ id, kind, status, summary: text, createdAt: at }: Incident): Waiting {
  const title = INCIDENT_TITLES[kind] + (status === 'acknowledged' ? ' (acknowledged)' : '');
  return {
    queue: 'Incidents',
    title,
    text,
    at,
    href: pathTo('incidents', id),
    look: INCIDENT_STATUSES[status],
  };
}

function fromAction(action: Action): Waiting {
  const { id, state, agent, runId, undo, updatedAt: at } = action;
  return {
    queue: state === 'unknown' ? 'Unknown outcomes' : 'Conflicts',
    title: `${STATES[state][0]}: ${toolAndAmount(action)}`,
    text: `By ${agent} in ${runId}. ${undo?.note ?? ''}`,
    at,
    href: pathTo('actions', id),
    look: STATES[state],
  };
}

function fromReversal({ id, scope, note: text, createdAt: at }: Reversal): Waiting {
  const href = pathTo('reversals', id);
  return {
    queue: 'Reversals',
    title: scope.kind === 'run' ? `Undoing ${scope.runId} is paused` : 'A reversal is paused',
    text,
    at,
    href,
    look: REVERSAL_STATUSES.paused,
  };
}

function fromRun({ id, frozen, updatedAt: at }: Run): Waiting {
  const [title, href] = [`${id} is frozen`, runPath(id)];
  return { queue: 'Reversals', title, text: frozen ?? '', at, href, look: RUN_STATUSES.frozen };
}

export const caseTitle = ({ source }: Case): string => `A failure in ${source}`;

export function fromCase(found: Case): Waiting {
  const { id, status, reason: text, createdAt: at } = found;
  return {
    queue: 'Repairs',
    title: caseTitle(found),
    text,
    at,
    href: pathTo('cases', id),
    look: CASE_STATUSES[status],
  };
}
