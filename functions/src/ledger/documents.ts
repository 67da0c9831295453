import type { CollectionReference } from '@google-cloud/firestore';
import { collection, document, firestore, type Ref } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { documentId } from '../protocol/addresses.ts';
import type { Signed, StoredEntry, StoredPayload } from '../protocol/entry.ts';
import type {
  AgentState,
  Approval,
  Fleet,
  HourlyExposure,
  Incident,
  KeyInfo,
  Member,
  Notice,
  Resource,
  Run,
} from '../protocol/records.ts';
import type { Case } from '../protocol/repair.ts';
import type { Reversal } from '../protocol/reversal.ts';
import type { Flag } from '../protocol/sentinel.ts';

/** What each collection under `fleets/{fleet}` holds. */
export interface Documents {
  actions: Action;
  agents: AgentState;
  approvals: Approval;
  cases: Case;
  checkpoints: Signed & { n: number; runIds: string[] };
  configs: { json: string };
  exposure: HourlyExposure;
  incidents: Incident;
  intel: Flag;
  keys: KeyInfo & { hash: string };
  members: Member;
  notices: Notice;
  payloads: StoredPayload;
  resources: Resource;
  reversals: Reversal;
  runs: Run;
  uniques: { actionId: string; at: number };
}

export interface RunKey {
  fleet: string;
  runId: string;
}

export function ref<C extends keyof Documents>(fleet: string, name: C, id: string): Ref<Documents[C]> {
  return document(fleet, name, id);
}

export function all<C extends keyof Documents>(fleet: string, name: C): CollectionReference<Documents[C]> {
  return collection(fleet, name);
}

export function fleetRef(fleet: string): Ref<Fleet> {
  return firestore().doc(`fleets/${fleet}`) as Ref<Fleet>;
}

/** Padded, so that ids sort as numbers do. */
export function sequenceId(n: number): string {
  return String(n).padStart(8, '0');
}

export function entryRef({ fleet, runId }: RunKey, seq: number): Ref<StoredEntry> {
  return document(fleet, `runs/${documentId(runId)}/ledger`, sequenceId(seq));
}
