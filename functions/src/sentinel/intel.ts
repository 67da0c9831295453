import { ref } from '../ledger/documents.ts';
import { fleetAct } from '../ledger/fleet-acts.ts';
import { partyKey, shardOf } from '../platform/digest.ts';
import { readAll } from '../platform/firestore.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { normaliseParty, splitParties } from '../protocol/party.ts';
import type { Flag } from '../protocol/sentinel.ts';
import { History } from './history.ts';
import { callOffForFlag } from './lifted.ts';
import { recall } from './recall.ts';
import { stageHistory } from './store.ts';

export async function flagParty(
  fleet: string,
  { party, source, by }: { party: string; source: string; by: string },
  now?: number,
): Promise<Flag> {
  const key = keyOf(party, 'party');
  const flagRef = ref(fleet, 'intel', key);
  const act = { by, act: 'party_flagged', data: { partyKey: key }, content: { party, source } };
  const { flag, again } = await fleetAct(fleet, act, {
    now,
    reads: [flagRef],
    apply(draft) {
      const earlier = draft.get(flagRef);
      // Its time tells one flagging from the next, so no two may share one.
      const createdAt = Math.max(draft.now, (earlier?.createdAt ?? 0) + 1);
      const name = normaliseParty(party).toWellFormed();
      const flag = { key, party: name, source, by, createdAt, dueAt: draft.now, shard: shardOf(key) };
      draft.put(flagRef, flag);
      return { flag, again: earlier !== undefined };
    },
  });
  // Only a new document wakes the trigger.
  if (again) await recall(fleet, key, now);
  return flag;
}

/** `party` is its name in any spelling, or its key. Runs that the flag has frozen stay frozen. */
export async function unflagParty(fleet: string, party: string, by: string): Promise<void> {
  const keys = [partyKey(party), ...(/^[\da-f]{24}$/.test(party) ? [party] : [])];
  const flags = await readAll(keys.map((key) => ref(fleet, 'intel', key)));
  const key = flags.find((flag) => flag !== undefined)?.key;
  if (!key) throw new PalinodeError('not_found', 'That party is not flagged.');
  await fleetAct(
    fleet,
    { by, act: 'party_unflagged', data: { partyKey: key } },
    { apply: (draft) => draft.delete(ref(fleet, 'intel', key)) },
  );
  await callOffForFlag(fleet, key, by);
}

/** The vendor list. Returns how many different parties were named. */
export async function listParties(
  fleet: string,
  parties: readonly { party: string; payee?: string }[],
  by: string,
): Promise<number> {
  const history = new History();
  const partyKeys = new Set<string>();
  for (const [at, { party, payee }] of parties.entries()) {
    const key = keyOf(party, `parties.${at}.party`);
    partyKeys.add(key);
    history.list(key, payee === undefined ? undefined : keyOf(payee, `parties.${at}.payee`));
  }
  await fleetAct(
    fleet,
    { by, act: 'parties_listed', data: { partyKeys: [...partyKeys] }, content: { parties } },
    { apply: (draft) => stageHistory(draft, history) },
  );
  return partyKeys.size;
}

function keyOf(party: string, path: string): string {
  if (normaliseParty(party) === '') throw new PalinodeError('invalid_request', `${path}: names nobody`);
  if (splitParties(party).length > 1) {
    throw new PalinodeError('invalid_request', `${path}: names several addresses; give one at a time`);
  }
  return partyKey(party);
}
