import { FieldValue } from '@google-cloud/firestore';
import { type RunKey, ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { document, type Ref, snapshotsSoon } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { mapValues } from '../protocol/json.ts';
import { flaggableKeys } from './facts.ts';
import type { Sample } from './habits.ts';
import type { Acquaintance, History, Shelf, Witness } from './history.ts';
import type { StoredMentions } from './mentions.ts';
import { isAlarmed, newRunState, type RunState } from './state.ts';

/** `watches/{run}`. It is apart from the run, so that scoring does not contend with the Warden. */
export interface Watch {
  /** The last entry that has been scored. */
  cursor: number;
  /** The last head at which it was asked whether an alarm is due. */
  judged: number;
  /** Counts the writes, so that one based on an older reading can tell. */
  version: number;
  /** Held actions that wait for the model's review. */
  reviews: string[];
  /** The reversals that it has asked for since the last release. */
  reversals: string[];
  /** A RunState as JSON, which Firestore then does not index field by field. */
  state: string;
}

export const NEW_WATCH: Watch = {
  cursor: 0,
  judged: 0,
  version: 0,
  reviews: [],
  reversals: [],
  state: JSON.stringify(newRunState()),
};

export const stateOf = (watch: Watch | undefined): RunState => JSON.parse((watch ?? NEW_WATCH).state);
export const watchRef = ({ fleet, runId }: RunKey): Ref<Watch> => document(fleet, 'watches', runId);
export const mentionsRef = ({ fleet, runId }: RunKey): Ref<StoredMentions> =>
  document(fleet, 'mentions', runId);
export const habitRef = (fleet: string, id: string): Ref<{ items: Record<string, Sample> }> =>
  document(fleet, 'habits', id);
export const acquaintanceRef = (fleet: string, id: string): Ref<{ items: Acquaintance }> =>
  document(fleet, 'parties', id);

export function putWatch(draft: Draft, fields: Partial<Watch>): void {
  const watch = draft.get(watchRef(draft)) ?? NEW_WATCH;
  draft.put(watchRef(draft), { ...watch, ...fields, version: watch.version + 1 });
}

/** Reads documents of any kinds in one round trip, which runs that are scored at the same moment share. */
export async function readMixed(
  refs: readonly Ref<unknown>[],
): Promise<<T>(document: Ref<T>) => T | undefined> {
  const distinct = [...new Map(refs.map((one) => [one.path, one])).values()];
  const found = new Map(
    (await snapshotsSoon(distinct)).map((snapshot) => [snapshot.ref.path, snapshot.data()]),
  );
  return <T>({ path }: Ref<T>) => found.get(path) as T | undefined;
}

/** Whether each witness still stands, by action id. Asking when it is used means that none ever has to be withdrawn. */
export async function readStanding(fleet: string, witnesses: Witness[]): Promise<[string, boolean][]> {
  const actionOf = ({ actionId }: Witness): Ref<Action> => ref(fleet, 'actions', actionId);
  const get = await readMixed(
    witnesses.flatMap((one) => [actionOf(one), watchRef({ fleet, runId: one.runId })]),
  );
  return witnesses.map((witness) => {
    const action = get(actionOf(witness));
    const state = stateOf(get(watchRef({ fleet, runId: witness.runId })));
    const stands =
      action?.state === 'executed' && !action.wantedBy && !isAlarmed(state, flaggableKeys(action));
    return [witness.actionId, stands];
  });
}

/** Merges with no condition: runs that teach at the same moment do not make each other start again. */
export function stageHistory(draft: Draft, { habits, parties }: History): void {
  const stage = <T>(shelf: Shelf<T>, at: (fleet: string, id: string) => Ref<{ items: unknown }>): void => {
    for (const [id, items] of shelf.changes) {
      draft.merge(at(draft.fleet, id), { items: mapValues(items, (item) => item ?? FieldValue.delete()) });
    }
  };
  stage(habits, habitRef);
  stage(parties, acquaintanceRef);
}
