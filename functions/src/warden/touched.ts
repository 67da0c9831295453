import type { Bound } from '../executor/contract.ts';
import { ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { FREE_RESOURCE } from '../ledger/incidents.ts';
import { NEW_AGENT } from '../ledger/spending.ts';
import { canonical, derivedId, partyKey } from '../platform/digest.ts';
import type { Ref } from '../platform/firestore.ts';
import { keyedDigest } from '../platform/keyring.ts';
import type { Action } from '../protocol/action.ts';
import type { Json } from '../protocol/json.ts';
import { DAY } from '../protocol/limits.ts';
import { normaliseParty } from '../protocol/party.ts';
import type { Fleet } from '../protocol/records.ts';
import { hadNoEffect, isUndone } from '../protocol/states.ts';
import type { Setup } from '../registry/setup.ts';
import type { Touched, View } from './decide.ts';

/** The keys of the shared things that a call touches. */
export type Keys = Pick<Action, 'partyKeys' | 'payeeKey' | 'resourceKey' | 'uniqueKey'>;

export function keysOf(
  tool: string,
  { parties, payee, read, resource = read, unique, manifest }: Bound,
): Keys {
  const kind = manifest.unique?.name ?? tool;
  // Row 7 and row "7" are one resource; invoices "INV-7" and " inv-7" are one invoice.
  const spelt = (part: Json): string => (typeof part === 'string' ? part.toWellFormed() : canonical(part));
  return {
    partyKeys: parties.map(partyKey),
    payeeKey: payee && partyKey(payee),
    resourceKey: resource && derivedId('resource', resource.map(spelt)),
    uniqueKey: unique && keyedDigest(canonical([kind, unique.map(spelt).map(normaliseParty)])).slice(0, 32),
  };
}

const flaggable = ({ partyKeys, payeeKey }: Keys): string[] =>
  payeeKey ? [...partyKeys, payeeKey] : partyKeys;

export function readsOf(fleet: string, keys: Keys): Ref<unknown>[] {
  const { resourceKey, uniqueKey } = keys;
  return [
    ...flaggable(keys).map((key) => ref(fleet, 'intel', key)),
    ...(resourceKey ? [ref(fleet, 'resources', resourceKey)] : []),
    ...(uniqueKey ? [ref(fleet, 'uniques', uniqueKey)] : []),
  ];
}

export function viewIn(draft: Draft, setup: Setup, home: Fleet, agent: string): View {
  const state = draft.get(ref(draft.fleet, 'agents', agent)) ?? NEW_AGENT;
  return { setup, fleetPaused: home.paused, agent: state, run: draft.run, now: draft.now };
}

export function touchedIn(
  draft: Draft,
  id: string,
  keys: Keys,
  { manifest }: Bound,
  causes: Action[],
): Touched {
  const { fleet, run } = draft;
  if (manifest.tier === 'read') return { partyFrozen: false, partyFlagged: false };
  return {
    partyFrozen: keys.partyKeys.some((key) => run.frozenParties.includes(key)),
    partyFlagged: draft.getAll(flaggable(keys).map((key) => ref(fleet, 'intel', key))).some(Boolean),
    resourceHeldBy: keys.resourceKey && draft.get(ref(fleet, 'resources', keys.resourceKey))?.heldBy[0],
    duplicateOf: keys.uniqueKey && holderOf(draft, id, keys.uniqueKey, manifest.unique?.withinDays),
    undoneCause: causes.find((cause) => cause.wantedBy && !cause.shadow)?.id,
  };
}

/** A key is free again once its action never happened, or has been taken back. */
export function holderOf(
  draft: Draft,
  id: string,
  key: string,
  withinDays = Number.POSITIVE_INFINITY,
): string | undefined {
  const used = draft.get(ref(draft.fleet, 'uniques', key));
  if (!used || used.actionId === id || used.at + withinDays * DAY < draft.now) return undefined;
  const state = draft.get(ref(draft.fleet, 'actions', used.actionId))?.state;
  return state && (hadNoEffect(state) || isUndone(state)) ? undefined : used.actionId;
}

/** Gives an action its place in the order of effects, as it is decided and again as it starts. */
export function takePlace(
  draft: Draft,
  { id, resourceKey }: Pick<Action, 'id' | 'resourceKey'>,
  { causes, writes }: { causes: Action[]; writes: boolean },
): Pick<Action, 'order' | 'previousWriter'> {
  const document = writes && resourceKey ? ref(draft.fleet, 'resources', resourceKey) : undefined;
  const resource = (document && draft.get(document)) ?? FREE_RESOURCE;
  const earlier = [draft.run.order, resource.lastWriter?.order ?? 0, ...causes.map((cause) => cause.order)];
  const order = Math.max(draft.now, ...earlier.map((one) => one + 1));
  draft.changeRun({ order });
  if (document) draft.put(document, { ...resource, lastWriter: { actionId: id, order } });
  return { order, previousWriter: resource.lastWriter?.actionId };
}
