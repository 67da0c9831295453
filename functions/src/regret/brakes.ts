import type { Draft } from '../ledger/draft.ts';
import { document, type Ref } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import type { Config } from '../protocol/config.ts';
import { HOUR } from '../protocol/limits.ts';
import { addExposure, type Exposure, formatMoney } from '../protocol/money.ts';
import { isInFlight } from '../protocol/states.ts';
import { minorUnits } from '../registry/agents.ts';

interface Reservation {
  at: number;
  runs: number;
  actions: number;
  amounts: Exposure;
}

export function brakesRef(fleet: string): Ref<{ reserved: Reservation[] }> {
  return document(fleet, 'state', 'brakes');
}

function sizeOf(plan: readonly Action[], at: number): Reservation {
  const undone = plan.filter(
    ({ undoable, state }) => undoable && (state === 'executed' || isInFlight(state)),
  );
  const amounts = undone.reduce<Exposure>(
    (sum, { amount }) => (amount ? addExposure(sum, amount.currency, amount.minor) : sum),
    {},
  );
  return { at, runs: new Set(undone.map(({ runId }) => runId)).size, actions: undone.length, amounts };
}

/** Which cap these reservations would pass together, if any. */
function passedCap(reserved: readonly Reservation[], caps: Config['regret']): string | undefined {
  const total = (size: (one: Reservation) => number): number =>
    reserved.reduce((sum, one) => sum + size(one), 0);
  if (total(({ runs }) => runs) > caps.maxRunsPerHour) return `${caps.maxRunsPerHour} runs`;
  if (total(({ actions }) => actions) > caps.maxActionsPerHour) return `${caps.maxActionsPerHour} actions`;
  if (!caps.maxAmountPerHour) return undefined;
  const limits = minorUnits(caps.maxAmountPerHour);
  const currencies = reserved.flatMap(({ amounts }) => Object.keys(amounts));
  const currency = currencies.find((one) => total(({ amounts }) => amounts[one] ?? 0) > (limits[one] ?? 0));
  return currency && formatMoney({ minor: limits[currency] ?? 0, currency });
}

/** Reserves an automatic plan whole against the hourly caps, or says why it cannot be. */
export function reserve(draft: Draft, plan: readonly Action[], caps: Config['regret']): string | undefined {
  const wanted = sizeOf(plan, draft.now);
  if (wanted.actions === 0) return undefined;
  const earlier = draft.get(brakesRef(draft.fleet))?.reserved ?? [];
  const reserved = [...earlier.filter(({ at }) => at > draft.now - HOUR), wanted];
  const cap = passedCap(reserved, caps);
  if (cap)
    return `Automatic reversals would pass their cap of ${cap} an hour. An operator can resume this one.`;
  draft.put(brakesRef(draft.fleet), { reserved });
  return undefined;
}
