// No undo sends a field that its action did not change.
import { byName, isBookkeeping, type Path, valueAt } from '../executor/footprint.ts';
import { isIdKey } from '../executor/ids.ts';
import { fillObject, pathsUsed } from '../policy/template.ts';
import { isObject, type Json, type JsonObject, own, sameJson } from '../protocol/json.ts';
import { concerns, type PlannedCall } from './calls.ts';
import type { Undoable } from './evidence.ts';
import type { Field } from './fields.ts';

/**
 * Fills a call in with `target`, the resource as it would be without the action, for `before`. A field that the
 * action did not change is left out where the action's own call showed that the tool does without it. Otherwise
 * the tool may need it, or would empty it, and it carries the value that it holds now.
 */
export function argumentsFor(
  planned: PlannedCall,
  { contract }: Undoable,
  { target, now, fields }: { target?: Json; now?: Json; fields: readonly Field[] },
): JsonObject {
  const { call, scope, draws, sameTool } = planned;
  const args = fillObject(call.args, draws.length > 0 ? { ...scope, before: target } : scope);
  if (!sameTool || draws.length === 0 || fields.some(({ path }) => path.length === 0)) return args;
  const changed = new Set(fields.flatMap(({ path }) => path));
  const current = byName(now ?? null);
  const isSpare = (name: string, value: Json): boolean =>
    !changed.has(name) &&
    !isIdKey(name) &&
    !isBookkeeping([name]) &&
    sameJson(value, current.get(name) ?? null);
  const added = fields
    .filter(({ path, state, restoreTo }) => state === 'ours' && restoreTo === null && concerns(planned, path))
    .map(({ path }) => path.at(-1) ?? '');
  const pruned = (sent: JsonObject, given: JsonObject): JsonObject => {
    const kept = Object.entries(sent).flatMap(([name, value]) => {
      const earlier = own(given, name);
      if (earlier === undefined) return isSpare(name, value) ? [] : [[name, value]];
      // An object that is itself a field is written whole.
      return [
        [name, isObject(value) && isObject(earlier) && !changed.has(name) ? pruned(value, earlier) : value],
      ];
    });
    // A tool that leaves alone what it is not given must be told to empty a field that the action added.
    const emptied =
      kept.length < Object.keys(sent).length ? added.filter((name) => Object.hasOwn(given, name)) : [];
    return Object.fromEntries([...emptied.map((name) => [name, null]), ...kept]);
  };
  return pruned(args, contract.args);
}

/** Whether a call whose values Palinode does not choose names a field that has changed since, with another value. */
export function overwritesLaterWork(
  { call, scope }: PlannedCall,
  now: Json | undefined,
  since: readonly Path[],
): boolean {
  if (since.length === 0 || pathsUsed(call.args).some((path) => path.length === 1 && path[0] !== 'item'))
    return false;
  const sent = byName(fillObject(call.args, scope));
  return since.some((path) => {
    const value = sent.get(path.at(-1) ?? '');
    return value !== undefined && !Array.isArray(value) && !sameJson(value, valueAt(now, path));
  });
}
