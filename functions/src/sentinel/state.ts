import type { PayloadRef } from '../protocol/action.ts';
import type { AgentSettings } from '../protocol/config.ts';
import type { Money } from '../protocol/money.ts';
import type { Sample } from './habits.ts';
import type { Origin } from './mentions.ts';

/** At 1, the alarm: two independent oddities, or one fact. */
const WEIGHTS = { flagged: 1.2, counterparty: 0.6, integrity: 0.6, amount: 0.5, irreversible: 0.5 };
/** A newcomer whom the operator's own records name is half expected: with one weak oddity, it makes no alarm. */
const RECORDED_NEWCOMER = 0.4;

export type Oddity =
  | { name: 'flagged'; flaggedAt: number }
  | { name: 'counterparty'; cause: 'changed' | Origin; payeeKey?: string }
  | { name: 'integrity'; cause: 'screening' | 'mismatch' }
  | { name: 'amount'; amount: Money; usual: Money; samples: number }
  | { name: 'irreversible' };

/** It stays for ever, so it holds keys and never names. */
export type Signal = Oddity & {
  /** Absent where it is about the run as a whole. */
  action?: { id: string; agent: string; tool: string; shadow: boolean };
  partyKeys: string[];
};

export function weightOf(oddity: Oddity): number {
  return oddity.name === 'counterparty' && oddity.cause === 'record'
    ? RECORDED_NEWCOMER
    : WEIGHTS[oddity.name];
}

export type Response = AgentSettings['onAlarm'];

export interface Alarm {
  response: Response;
  /** In a batch, whose actions it covers. Absent for the whole run. */
  partyKeys?: string[];
}

/** A held action that is to wait for a person. */
export interface Stop {
  action: NonNullable<Signal['action']>;
  partyKeys: string[];
  cause: 'nowhere' | 'changed' | 'document' | 'large';
}

/** The fold of a run. Each list is capped, so that it stays one small document. */
export interface RunState {
  /** The user's words were given, so a party's absence from them means something. */
  tasked: boolean;
  task: PayloadRef | null;
  erased: boolean;
  /** The latest reads, made as actions, of something that the user referred to. */
  referredReads: string[];
  /** The latest shadow actions that would have been stopped. Nobody approved them, so they teach nothing. */
  unvouched: string[];
  chain: 'empty' | 'reversible' | 'irreversible';
  /** For each tool, whom it served first, and whether it has served anyone else. */
  served: { tool: string; first: string[]; batch: boolean }[];
  signals: Signal[];
  /** At most one for each response, with all the parties that it has covered. */
  alarms: Alarm[];
  /** Flags that an operator has called a false alarm for this run. */
  excused: { partyKey: string; flaggedAt: number }[];
  /** What the run has added to history, so that it can be taken out, and put back. */
  taught: { habit: string; actionId: string; sample: Sample }[];
  /** Agents whose habits were too thin, and whose earlier runs have therefore been looked for. */
  lookedBack?: string[];
}

export function newRunState(): RunState {
  return {
    tasked: false,
    task: null,
    erased: false,
    referredReads: [],
    unvouched: [],
    chain: 'empty',
    served: [],
    signals: [],
    alarms: [],
    excused: [],
    taught: [],
  };
}

export function isAlarmed({ alarms }: Pick<RunState, 'alarms'>, partyKeys: readonly string[]): boolean {
  return alarms.some((alarm) => covers(alarm, partyKeys));
}

export function covers(alarm: Alarm, partyKeys: readonly string[]): boolean {
  return !alarm.partyKeys || partyKeys.some((key) => alarm.partyKeys?.includes(key));
}
