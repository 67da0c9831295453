import { partyKey } from '../platform/digest.ts';
import { chunks, queryAll, read } from '../platform/firestore.ts';
import { signBody } from '../platform/keyring.ts';
import { type Action, isOnlyWatched, type PayloadRef } from '../protocol/action.ts';
import type { Entry } from '../protocol/entry.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { isInFlight, isWaiting, stayedDone } from '../protocol/states.ts';
import { actionIn, record } from './actions.ts';
import { eraseCase, refuseCasesUnderWay } from './cases.ts';
import { erasureStatement } from './chain.ts';
import { change } from './change.ts';
import { all, type RunKey, ref } from './documents.ts';
import { entryPages, parseIfReadable } from './entries.ts';

export interface Erased {
  payloads: number;
  /** Actions that could have been undone until now. */
  noLongerUndoable: string[];
  /** Every action that it covered, also those erased before. */
  actions: Action[];
}

const AT_ONCE = 200;

export async function eraseRun(run: RunKey, by: string): Promise<Erased> {
  const actions = await queryAll(all(run.fleet, 'actions').where('runId', '==', run.runId));
  refuseUnfinished(actions);
  return erase(run, actions, () => true, by);
}

/** A party's actions, and all else in their runs that belongs to no other action: tasks, reads and evidence. */
export async function eraseParty(fleet: string, party: string, by: string): Promise<Erased> {
  const key = partyKey(party);
  const actions = all(fleet, 'actions');
  const found = await Promise.all([
    queryAll(actions.where('partyKeys', 'array-contains', key)),
    queryAll(actions.where('payeeKey', '==', key)),
  ]);
  const distinct = new Map(found.flat().map((action) => [action.id, action]));
  refuseUnfinished([...distinct.values()]);
  const byRun = Map.groupBy(distinct.values(), (action) => action.runId);
  await refuseCasesUnderWay(fleet, [...byRun.keys()]);
  const total: Erased = { payloads: 0, noLongerUndoable: [], actions: [...distinct.values()] };
  for (const [runId, own] of byRun) {
    const erased = await erase(
      { fleet, runId },
      own,
      ({ actionId }) => actionId === undefined || distinct.has(actionId),
      by,
    );
    total.payloads += erased.payloads;
    total.noLongerUndoable.push(...erased.noLongerUndoable);
  }
  return total;
}

function refuseUnfinished(actions: readonly Action[]): void {
  const busy = actions.find(
    ({ state, tier, shadow, via, checkUntil }) =>
      isWaiting(state) ||
      state === 'reversing' ||
      (state === 'executed' && checkUntil) ||
      (isInFlight(state) && tier !== 'read' && !isOnlyWatched({ shadow, via })),
  );
  if (!busy) return;
  const doing = busy.state === 'executed' ? 'being read back' : busy.state;
  throw new PalinodeError(
    'wrong_state',
    `Action ${busy.id} is ${doing}, and needs its payloads. Nothing was erased.`,
  );
}

async function erase(
  run: RunKey,
  actions: readonly Action[],
  wanted: (entry: Entry) => boolean,
  by: string,
): Promise<Erased> {
  const { fleet, runId } = run;
  const head = await read(ref(fleet, 'runs', runId));
  if (!head) throw new PalinodeError('not_found', 'There is no such run in this fleet.');
  await eraseCase(run);
  let payloads = 0;
  for await (const page of entryPages(run, 1, head.seq, AT_ONCE)) {
    const entries = page.flatMap((stored) => parseIfReadable(stored) ?? []);
    const refs = entries.filter(wanted).flatMap(({ payload }) => payload ?? []);
    payloads += refs.length;
    if (refs.length > 0) await leaveTombstones(run, refs, by);
  }

  const ids = new Set(actions.map(({ id }) => id));
  const notices = await queryAll(all(fleet, 'notices').where('runId', '==', runId));
  const naming = notices.filter(({ actionId, parties }) => parties?.length && ids.has(actionId ?? ''));
  await Promise.all(
    naming.map(({ id, tool }) =>
      ref(fleet, 'notices', id).update({
        parties: [],
        text: `A disclosure about ${tool}. Its details have been erased.`,
      }),
    ),
  );
  for (const some of chunks(
    actions.filter(({ erased }) => !erased),
    AT_ONCE,
  )) {
    await change(run, {
      reads: some.map(({ id }) => ref(fleet, 'actions', id)),
      apply(draft) {
        for (const { id } of some)
          record(draft, actionIn(draft, id), { kind: 'erased', by, set: { erased: true } });
      },
    });
  }
  const lost = actions.filter(
    ({ undoable, state }) =>
      undoable && (state === 'executed' || (stayedDone(state) && state !== 'unrecoverable')),
  );
  return { payloads, noLongerUndoable: lost.map(({ id }) => id), actions: [...actions] };
}

function leaveTombstones(run: RunKey, payloads: PayloadRef[], by: string): Promise<void> {
  const tombstones = payloads.map((payload) => ({ id: payload.id, ...signBody(erasureStatement(payload)) }));
  return change(run, {
    apply(draft) {
      draft.append({ kind: 'erased', by, data: { payloads: payloads.map(({ id }) => id) } });
      for (const { id, sig, keyId } of tombstones)
        draft.replace(ref(run.fleet, 'payloads', id), { erased: true, sig, keyId });
    },
  });
}
