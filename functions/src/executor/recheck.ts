import { changeAction, record } from '../ledger/actions.ts';
import { readPayloads } from '../ledger/payloads.ts';
import { conclude } from '../policy/predicates.ts';
import type { Action, Observation } from '../protocol/action.ts';
import { DAY, HOUR } from '../protocol/limits.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { findingsOf, type Loaded, nextTime, reportCheck } from './check.ts';
import { scopeOf } from './contract.ts';
import { keepObservation } from './keep.ts';
import { look } from './observe.ts';

const by = 'executor';

/** Reads an effect that was verified again, since a payment can fail long after it was made. */
export async function recheckEffect(setup: FleetSetup, loaded: Loaded): Promise<Action> {
  const { action: due, contract, result } = loaded;
  const [seen, [first]] = await Promise.all([
    look(setup, contract.manifest ?? {}, scopeOf(due, contract, result)),
    readPayloads<[Observation]>(setup.fleet, [due.observation]),
  ]);
  const findings = findingsOf(loaded, seen);
  const check = conclude(findings);
  return changeAction(setup.fleet, due, (draft, action) => {
    if (action.lastSeq !== due.lastSeq) return action;
    const { now } = draft;
    const { checkedAt = now } = action;
    if (check !== 'mismatch') {
      const next = nextTime(contract.manifest?.effect?.recheckSeconds, checkedAt, now);
      const again = check === 'inconclusive' && now < checkedAt + 60 * DAY ? now + 6 * HOUR : undefined;
      const recheckAt = again && again < (next ?? Infinity) ? again : (next ?? null);
      return record(draft, action, {
        kind: 'postponed',
        by,
        data: { rechecked: check === 'verified' },
        set: { recheckAt },
      });
    }
    const left = first?.late ? undefined : (first?.left ?? first?.observed);
    const content = keepObservation(
      { ...seen, findings, left, late: left === undefined },
      contract,
      undefined,
    );
    const failed = record(draft, action, {
      kind: 'checked',
      by,
      data: { argsDigest: action.argsDigest },
      keep: { content, as: 'observation' },
      set: { check, checkedSeq: draft.run.seq + 1, recheckAt: null },
    });
    return reportCheck(
      draft,
      { action: failed, contract },
      check,
      'had been read back, and its effect no longer holds',
    );
  });
}
