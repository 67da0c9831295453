// How much of an action its read can show, and how much its undo writes.
import { changesBetween, valueAt } from '../executor/footprint.ts';
import { opened } from '../executor/reply.ts';
import { reachesBeyondRead, unseenArguments } from '../executor/unseen.ts';
import { pathsUsed } from '../policy/template.ts';
import { isObject, type Json } from '../protocol/json.ts';
import { altersWhatWasThere, concerns, type PlannedCall, toldBy, writesPreState } from './calls.ts';
import type { Undoable } from './evidence.ts';
import { NOTES } from './fields.ts';
import type { Conflict, Judged } from './situation.ts';

const UNCOVERED = 'Its undo does not write back what the call changed, so that stays.';
/** Whether a resource that has not changed means that this call has nothing to take back. */
export function isCoveredByRead(planned: PlannedCall, undoable: Undoable): boolean {
  const { action, contract, manifest, asked } = undoable;
  if (writesPreState(planned)) return true;
  if (
    reachesBeyondRead(action, contract) ||
    hasUnseenArguments(undoable) ||
    (planned.call.observe && !planned.first)
  )
    return false;
  const read = opened(contract.before ?? null);
  const spelt = (value: Json): string =>
    typeof read === 'string' && typeof value === 'string' ? value : JSON.stringify(value);
  const before = spelt(read);
  const wasThere = (value: Json): boolean =>
    before.includes(spelt(value)) ||
    (isObject(value) && Object.keys(value).length > 0 && Object.values(value).every(wasThere));
  const returned = pathsUsed(planned.call.args).filter(
    ([root, ...path]) => root === 'result' && path.length > 0,
  );
  // The call has made something new, which the read does not show.
  if (returned.some(([, ...path]) => !wasThere(valueAt(undoable.result, path)))) return false;
  if (manifest.tier === 'T0' || manifest.resource || returned.length > 0 || altersWhatWasThere(undoable))
    return true;
  return [...asked.values()].flat().every((value) => isObject(value) || wasThere(value));
}

export function hasUnseenArguments({ contract, after = null }: Undoable): boolean {
  return unseenArguments(contract, contract.before ?? null, after).length > 0;
}

/** What the action changed and no call of its undo writes. */
export function uncovered({ calls, fields }: Judged): Conflict | undefined {
  const apart = fields.filter(({ path }) => !calls.some((one) => concerns(one, path)));
  const left = apart.filter(
    ({ state, asked }) => state !== 'back' && (asked || apart.length === fields.length),
  );
  const unseen = left.some(({ note }) => note === NOTES.unseen);
  return left.length > 0 ? { note: unseen ? NOTES.unseen : UNCOVERED, overtakenBy: [] } : undefined;
}

/** Whether a read can show that this call has landed. */
export function canReadBack(planned: PlannedCall, undoable: Undoable): boolean {
  return Boolean(planned.call.expect?.length) || showsInFields(planned, undoable);
}

export function showsInFields(planned: PlannedCall, undoable: Undoable): boolean {
  const {
    contract: { before },
    manifest,
    after,
  } = undoable;
  if (planned.written || before === undefined) return planned.written !== undefined;
  const changed =
    after === undefined
      ? undefined
      : changesBetween(opened(before), opened(after), manifest.observe, undoable.asked);
  if (planned.draws.length > 0 && (changed ?? []).every((path) => path.length > 0)) return true;
  return (
    (manifest.tier === 'T0' || (changed ?? []).some((path) => toldBy(undoable).has(path.at(-1) ?? ''))) &&
    planned.last &&
    !planned.call.observe &&
    (changed?.length ? true : isCoveredByRead(planned, undoable))
  );
}
