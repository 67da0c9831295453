import pLimit from 'p-limit';
import { callOff, unmarkElsewhere } from '../ledger/call-off.ts';
import { change } from '../ledger/change.ts';
import { all, ref } from '../ledger/documents.ts';
import { queryAll } from '../platform/firestore.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { wouldAlarm } from './alarms.ts';
import { stateOf, watchRef } from './store.ts';

/** Calls off each paused reversal that has no ground left now that this flag is lifted. Its run stays frozen. */
export async function callOffForFlag(fleet: string, partyKey: string, by: string): Promise<void> {
  const paused = await queryAll(all(fleet, 'reversals').where('status', '==', 'paused'));
  await pLimit(16).map(paused, (reversal) => callOffIfGroundless(fleet, reversal, partyKey, by));
}

async function callOffIfGroundless(
  fleet: string,
  { id, scope }: Reversal,
  partyKey: string,
  by: string,
): Promise<void> {
  if (scope.kind !== 'run') return;
  const run = { fleet, runId: scope.runId };
  const marked = await queryAll(all(fleet, 'actions').where('wantedBy', '==', id));
  const wanted = marked
    .filter(({ runId }) => runId === run.runId)
    .map((one) => ref(fleet, 'actions', one.id));
  const calledOff = await change(run, {
    reads: [watchRef(run), ref(fleet, 'reversals', id), ...wanted],
    apply(draft) {
      const reversal = draft.get(ref(fleet, 'reversals', id));
      const state = stateOf(draft.get(watchRef(run)));
      const flagged = state.signals.flatMap(({ name, partyKeys }) => (name === 'flagged' ? partyKeys : []));
      if (reversal?.status !== 'paused' || !reversal.automatic || !flagged.includes(partyKey))
        return undefined;
      const flags = draft.getAll(flagged.map((key) => ref(fleet, 'intel', key)));
      const signals = state.signals.filter(
        ({ name, partyKeys }) =>
          name !== 'flagged' || flags.some((flag) => flag && partyKeys.includes(flag.key)),
      );
      if (wouldAlarm({ ...state, signals }, scope.partyKeys)) return undefined;
      const note = `Called off, because ${by} lifted the flag.`;
      draft.append({ kind: 'reversal_ended', by, data: { reversalId: id, status: 'done', note } });
      callOff(draft, reversal, draft.getAll(wanted), by, note);
      return reversal;
    },
  });
  if (calledOff) await unmarkElsewhere(run, [id], marked, by);
}
