import { LRUCache } from 'lru-cache';
import { fleetRef, ref } from '../ledger/documents.ts';
import { sha256 } from '../platform/digest.ts';
import { document, type Ref, read } from '../platform/firestore.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { JsonObject } from '../protocol/json.ts';
import type { Fleet } from '../protocol/records.ts';
import { buildSetup, type Setup } from './setup.ts';

/** One applied configuration of one fleet. It never changes, so it can be kept in memory. */
export interface FleetSetup extends Setup {
  fleet: string;
  /** Null before the first is applied. */
  digest: string | null;
  document: JsonObject;
}

const loaded = new LRUCache<string, FleetSetup, { fleet: string; digest: string | null }>({
  max: 50,
  ignoreFetchAbort: true,
  async fetchMethod(_key, _stale, { context: { fleet, digest } }) {
    const json = digest === null ? '{}' : (await read(ref(fleet, 'configs', digest)))?.json;
    if (json === undefined || (digest !== null && sha256(json) !== digest)) {
      throw new PalinodeError('misconfigured', `The stored configuration ${digest} is missing or altered.`);
    }
    const parsed = JSON.parse(json);
    return { ...buildSetup(parsed), fleet, digest, document: parsed };
  },
});
const latest = new LRUCache<string, FleetSetup>({ max: 1000 });

export async function loadSetup(
  fleet: string,
  digest: string | null,
  { inForce = true } = {},
): Promise<FleetSetup> {
  const setup = await loaded.forceFetch(`${fleet}/${digest}`, { context: { fleet, digest } });
  if (inForce) latest.set(fleet, setup);
  return setup;
}

/** The configurations that were in force before this one, oldest first. */
export function appliedRef(fleet: string): Ref<{ applied: { digest: string; until: number }[] }> {
  return document(fleet, 'state', 'configs');
}

export async function readFleet(fleet: string): Promise<Fleet> {
  const stored = await read(fleetRef(fleet));
  if (!stored) throw new PalinodeError('not_found', `There is no fleet ${fleet}.`);
  return stored;
}

/** The configuration in force. One read. */
export async function currentSetup(fleet: string): Promise<FleetSetup> {
  return loadSetup(fleet, (await readFleet(fleet)).configDigest);
}

/** The one last seen, with no read. Whoever acts on it compares its digest with the fleet's. */
export async function likelySetup(fleet: string): Promise<FleetSetup> {
  return latest.get(fleet) ?? currentSetup(fleet);
}
