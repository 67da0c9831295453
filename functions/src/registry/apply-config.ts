import { fleetRef, ref } from '../ledger/documents.ts';
import { fleetAct } from '../ledger/fleet-acts.ts';
import { canonical, sha256 } from '../platform/digest.ts';
import type { JsonObject } from '../protocol/json.ts';
import type { Fleet } from '../protocol/records.ts';
import { checkConfig } from './check-config.ts';
import { appliedRef, type FleetSetup, loadSetup } from './configs.ts';

const MOST_REMEMBERED = 1000;

/** All of it binds every decision begun afterwards, or none of it does. */
export async function applyConfig(fleet: string, document: JsonObject, by: string): Promise<FleetSetup> {
  checkConfig(document);
  const json = canonical(document);
  const digest = sha256(json);
  const stored = ref(fleet, 'configs', digest);
  await fleetAct(
    fleet,
    { by, act: 'config_applied', data: { digest } },
    {
      reads: [fleetRef(fleet), stored, appliedRef(fleet)],
      apply(draft) {
        const earlier = draft.get(fleetRef(fleet))?.configDigest;
        const { applied = [] } = draft.get(appliedRef(fleet)) ?? {};
        if (earlier && earlier !== digest)
          draft.put(appliedRef(fleet), {
            applied: [...applied, { digest: earlier, until: draft.now }].slice(-MOST_REMEMBERED),
          });
        if (draft.get(stored)?.json !== json) draft.put(stored, { json });
        draft.put(fleetRef(fleet), { ...(draft.get(fleetRef(fleet)) as Fleet), configDigest: digest });
      },
    },
  );
  return loadSetup(fleet, digest);
}
