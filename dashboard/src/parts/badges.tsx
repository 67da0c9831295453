import type { Action } from '@protocol/action.ts';
import type { Approval, Incident, Run } from '@protocol/records.ts';
import type { CaseStatus } from '@protocol/repair.ts';
import type { Reversal } from '@protocol/reversal.ts';
import { isUndone, type State } from '@protocol/states.ts';
import type { Check, Mode, Tier } from '@protocol/words.ts';
import {
  Ban,
  CheckCheck,
  CircleDashed,
  CircleDot,
  CircleHelp,
  Eye,
  GitCompareArrows,
  Hand,
  Hourglass,
  LoaderCircle,
  type LucideIcon,
  OctagonAlert,
  Pause,
  Snowflake,
  Check as Tick,
  TriangleAlert,
  Undo2,
  Wrench,
  X,
} from 'lucide-react';
import type { Tone } from './layout.tsx';

/** Always a word and a shape, as well as a colour. */
export type Look = readonly [label: string, tone: Tone, icon: LucideIcon];

export const STATES: Record<State, Look> = {
  denied: ['Denied', 'plain', Ban],
  awaiting_approval: ['Awaiting approval', 'warn', Hand],
  held: ['Held', 'warn', Hourglass],
  running: ['Running', 'info', LoaderCircle],
  cancelled: ['Cancelled', 'plain', Ban],
  executed: ['Executed', 'good', Tick],
  failed: ['Failed', 'plain', X],
  unknown: ['Outcome unknown', 'bad', CircleHelp],
  reversing: ['Reversing', 'info', LoaderCircle],
  unrecoverable: ['Unrecoverable', 'bad', OctagonAlert],
  reversed: ['Reversed', 'back', Undo2],
  compensated: ['Compensated', 'back', Undo2],
  unchanged: ['Changed nothing', 'back', Undo2],
  conflict: ['Conflict', 'bad', GitCompareArrows],
  undo_failed: ['Undo failed', 'bad', TriangleAlert],
};

export const CHECKS: Record<Check, Look> = {
  verified: ['Verified', 'good', CheckCheck],
  mismatch: ['Mismatch', 'bad', TriangleAlert],
  inconclusive: ['Inconclusive', 'warn', CircleHelp],
  unchecked: ['Unchecked', 'plain', CircleDashed],
};

export const RUN_STATUSES: Record<Run['status'], Look> = {
  active: ['Active', 'plain', CircleDot],
  frozen: ['Frozen', 'warn', Snowflake],
  reversing: STATES.reversing,
  reversed: STATES.reversed,
  partly_reversed: ['Partly reversed', 'warn', OctagonAlert],
  closed: ['Closed', 'plain', Tick],
  needs_attention: ['Needs attention', 'bad', TriangleAlert],
};

export const REVERSAL_STATUSES: Record<Reversal['status'], Look> = {
  queued: ['Queued', 'info', Hourglass],
  running: STATES.running,
  paused: ['Paused', 'warn', Pause],
  done: ['Done', 'back', Tick],
  needs_attention: RUN_STATUSES.needs_attention,
};

export const APPROVAL_STATUSES: Record<Approval['status'], Look> = {
  pending: ['Pending', 'warn', Hand],
  approved: ['Approved', 'good', Tick],
  denied: STATES.denied,
  expired: ['Expired', 'plain', Hourglass],
  cancelled: STATES.cancelled,
};

export const INCIDENT_STATUSES: Record<Incident['status'], Look> = {
  open: ['Open', 'bad', TriangleAlert],
  acknowledged: ['Acknowledged', 'warn', Eye],
  resolved: ['Resolved', 'good', Tick],
};

export const CASE_STATUSES: Record<CaseStatus, Look> = {
  debating: ['Debating', 'info', LoaderCircle],
  running: STATES.running,
  awaiting_approval: STATES.awaiting_approval,
  rolling_back: ['Rolling back', 'info', Undo2],
  needs_person: ['Needs a person', 'warn', Wrench],
  repaired: ['Repaired', 'good', Tick],
  closed: ['Closed', 'plain', Tick],
};

export const MODES: Record<Mode | 'paused', Look> = {
  active: ['Active', 'good', CircleDot],
  propose_only: ['Propose only', 'warn', Hand],
  shadow: ['Shadow', 'plain', Eye],
  paused: REVERSAL_STATUSES.paused,
};

export const TIERS: Record<Tier, string> = {
  read: 'changes nothing',
  T0: 'has an exact inverse',
  T1: 'an API can return it',
  T2: 'a person has seen it',
  T3: 'nothing brings it back',
};

export function Badge({ look: [label, tone, Icon], bare }: { look: Look; bare?: boolean }) {
  return (
    <span className={`badge ${tone}${bare ? ' bare' : ''}`}>
      <Icon />
      {label}
    </span>
  );
}

export function TierTag({ tier, explained }: { tier: Tier; explained?: boolean }) {
  return (
    <span>
      <span className="tier" data-tier={tier} title={TIERS[tier]}>
        {tier}
      </span>
      {explained && <span className="muted"> {TIERS[tier]}</span>}
    </span>
  );
}

/** The check that speaks for the action as it stands: its undo's once undone, and none if it never ran. */
export function CheckMark({ action: { state, check, undo } }: { action: Action }) {
  const shown = isUndone(state)
    ? undo?.check
    : state === 'executed' || check !== 'unchecked'
      ? check
      : undefined;
  return shown && <Badge look={CHECKS[shown]} bare />;
}
