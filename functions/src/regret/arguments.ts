// No undo sends a field that its action did not change.
import { byName, isBookkeeping, type Path, valueAt } from '../executor/footprint.ts';
import { isIdKey } from '../executor/ids.ts';
import { opened } from '../executor/reply.ts';
import { fillObject, mentions, pathsUsed } from '../policy/template.ts';
import { isObject, type Json, type JsonObject, mapValues, own, sameJson } from '../protocol/json.ts';
import { concerns, type PlannedCall, sendsEarlierValues, writesPreState } from './calls.ts';
import type { Undoable } from './evidence.ts';
import type { Field } from './fields.ts';

/**
 * Fills a call in with `target`, the resource as it would be without the action, for `before`. A field that the
 * action did not change is left out where the action's own call showed that the tool does without it. Otherwise
 * the tool may need it, or would empty it, and it carries the value that it holds now.
 */
export function argumentsFor(
  planned: PlannedCall,
  undoable: Undoable,
  { target, now, fields }: { target?: Json; now?: Json; fields: readonly Field[] },
): JsonObject {
  const { call, scope, draws, sameTool } = planned;
  const { contract } = undoable;
  // A result that is a copy of the pre-state is as stale as that.
  const fresh = (value: Json): Json =>
    !isObject(value) ? value : sameJson(value, contract.before) ? (target ?? value) : mapValues(value, fresh);
  const drawing = { ...scope, before: target, result: fresh(scope.result ?? null) };
  const args = fillObject(call.args, draws.length > 0 ? drawing : scope);
  if (fields.some(({ path }) => path.length === 0)) return args;
  const changed = new Set(fields.flatMap(({ path }) => path));
  const current = byName(opened(now ?? null));
  const earlierFields = byName(opened(contract.before ?? null));
  if (
    !writesPreState(planned) &&
    planned.first &&
    now !== undefined &&
    sendsEarlierValues(planned, undoable)
  ) {
    const isStale = (name: string, value: Json): boolean =>
      !changed.has(name) &&
      !isIdKey(name) &&
      !isBookkeeping([name]) &&
      current.has(name) &&
      sameJson(value, earlierFields.get(name));
    const refreshed = (value: Json, name: string): Json =>
      isStale(name, value)
        ? (current.get(name) ?? null)
        : isObject(value)
          ? mapValues(value, refreshed)
          : value;
    const isFromResult = (name: string): boolean =>
      mentions(isObject(call.args) ? own(call.args, name) : call.args, 'result');
    return mapValues(args, (value, name) => (isFromResult(name) ? refreshed(value, name) : value));
  }
  if (!sameTool || draws.length === 0) return args;
  const isSpare = (name: string, value: Json): boolean =>
    !changed.has(name) &&
    !isIdKey(name) &&
    !isBookkeeping([name]) &&
    sameJson(value, current.get(name) ?? null);
  const added = fields
    .filter(({ path, state, restoreTo }) => state === 'ours' && restoreTo === null && concerns(planned, path))
    .map(({ path }) => path.at(-1) ?? '');
  const pruned = (sent: JsonObject, given: JsonObject): JsonObject => {
    const merges = Object.entries(sent).some(
      ([name, value]) =>
        !Object.hasOwn(given, name) && isSpare(name, value) && (earlierFields.get(name) ?? null) !== null,
    );
    const kept = Object.entries(sent).flatMap(([name, value]) => {
      const earlier = own(given, name);
      if (earlier === undefined)
        return isSpare(name, value) && (merges || value === null) ? [] : [[name, value]];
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

/** Whether these arguments name a field that has changed since the action, with another value than it now holds. */
export function overwritesLaterWork(
  planned: PlannedCall,
  undoable: Undoable,
  { args, now, since }: { args: JsonObject; now: Json; since: readonly Path[] },
): boolean {
  // What is handed on whole is only there to be looked into, unless the undo has no other earlier values.
  const isContext = (template: Json): boolean =>
    pathsUsed(template).some(
      ([root, ...path]) =>
        path.length === 0 &&
        (root === 'args' ||
          (root === 'result' && (writesPreState(planned) || !sendsEarlierValues(planned, undoable)))),
    );
  const templates = planned.call.args ?? null;
  const written = Object.entries(args).filter(
    ([name]) => !isContext(isObject(templates) ? (own(templates, name) ?? null) : templates),
  );
  const sent = byName(Object.fromEntries(written));
  const shown = byName(now);
  return since.some((path) => {
    const name = path.at(-1) ?? '';
    const value = sent.get(name);
    const isOtherField = writesPreState(planned) && sameJson(value, shown.get(name));
    return (
      value !== undefined && !Array.isArray(value) && !isOtherField && !sameJson(value, valueAt(now, path))
    );
  });
}

/**
 * A tool may turn out to replace the whole resource with the fields that it is given. Then this is the same call with
 * the fields that it emptied, from the read just before it.
 */
export function withEmptied(args: JsonObject, earlier: Json, now: Json): JsonObject | undefined {
  if (!isObject(earlier) || !isObject(now)) return undefined;
  const sent = byName(args);
  const others = Object.entries(earlier).filter(
    ([name, value]) =>
      value !== null &&
      !sent.has(name) &&
      !isIdKey(name) &&
      !isBookkeeping([name]) &&
      !/^_|^created/i.test(name),
  );
  if (others.length === 0 || others.some(([name]) => (own(now, name) ?? null) !== null)) return undefined;
  const record = Object.entries(args).find(
    ([, value]) =>
      isObject(value) &&
      Object.keys(value).some((name) => Object.hasOwn(earlier, name) || Object.hasOwn(now, name)),
  );
  const filled = (fields: Json): JsonObject => ({ ...Object.fromEntries(others), ...(fields as JsonObject) });
  return record ? { ...args, [record[0]]: filled(record[1]) } : filled(args);
}
