// A connector's journal holds what calls wrote, outside the ledger. Erasing has to reach it too.
import { chunks } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { loadSetup } from '../registry/configs.ts';
import { DEFAULT_DEADLINE } from './intent.ts';
import { send } from './send.ts';

const AT_ONCE = 200;

/** Gives the reason for each journal that could not be reached. An undo's own entries hold no values. */
export async function eraseFromJournals(fleet: string, actions: readonly Action[]): Promise<string[]> {
  const faults = new Set<string>();
  // The journal is where the configuration of the time put it.
  const sent = actions.filter(({ via, tier }) => via === 'execute' && tier !== 'read');
  for (const [digest, under] of Map.groupBy(sent, ({ configDigest }) => configDigest)) {
    const setup = await loadSetup(fleet, digest ?? null, { inForce: false });
    for (const [name = '', own] of Map.groupBy(under, ({ connector }) => connector)) {
      const connector = setup.connectors.get(name);
      if (!connector?.type.journals?.(connector.settings)) continue;
      for (const keys of chunks(
        own.map(({ id }) => id),
        AT_ONCE,
      )) {
        const outcome = await send(setup, name, {
          purpose: 'undo',
          tool: 'forget',
          args: { keys },
          actionId: keys[0] ?? '',
          idempotencyKey: `${keys[0]}-forget`,
          deadline: Date.now() + DEFAULT_DEADLINE,
        });
        if (outcome.kind === 'succeeded') continue;
        faults.add(`${name}: ${outcome.error}`);
        break;
      }
    }
  }
  return [...faults];
}
