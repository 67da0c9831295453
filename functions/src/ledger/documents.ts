import type { CollectionReference, Query } from '@google-cloud/firestore';
import { LANES } from '../platform/digest.ts';
import { collection, document, firestore, type Ref } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { documentId, SHARDS } from '../protocol/addresses.ts';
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

/** For a busy collection, whose times are indexed behind a shard. */
export function acrossShards<T>(query: Query<T>): Query<T> {
  return query.where('shard', 'in', SHARDS);
}

/** For an index that is written several times an action, and so has a lane as well. One query for each. */
export function acrossLanes<T>(query: Query<T>): Query<T>[] {
  return LANES.map((lane) => acrossShards(query).where('lane', '==', lane));
}

/** The actions in which it is a party, and those in which it is the payee. To be ordered by `createdAt`. */
export function dealingsWith(fleet: string, partyKey: string): Query<Action>[] {
  const actions = acrossShards(all(fleet, 'actions'));
  return [actions.where('partyKeys', 'array-contains', partyKey), actions.where('payeeKey', '==', partyKey)];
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
