// A resource before an action, after it and now, and as it would be without the action.
import {
  type Asked,
  absenceAmong,
  byName,
  differences,
  isBookkeeping,
  orNull,
  valueAt,
} from '../executor/footprint.ts';
import { isIdKey } from '../executor/ids.ts';
import { follow, isAboutReply, opened, type Way, wayToFields } from '../executor/reply.ts';
import { redact } from '../policy/redaction.ts';
import { pathsUsed } from '../policy/template.ts';
import { isObject, isUnset, type Json, mapValues, own, sameJson } from '../protocol/json.ts';
import type { PlannedCall } from './calls.ts';
import type { Undoable } from './evidence.ts';
import type { Field } from './fields.ts';

/** The three states of a resource, as one call of an undo sees them. */
export interface States {
  was: Json;
  /** Absent where what the action left was never read. */
  left?: Json;
  is: Json;
  /** Where the resource is in a read, and how to take it out. */
  way: Way;
  find(reply: Json): Json;
}

export function statesOf(
  { written, raw }: PlannedCall,
  { contract, manifest, after }: Undoable,
  reply: Json,
): States {
  const { before = null } = contract;
  const now = redact(reply, manifest.redact);
  const way = written ? wayToFields(Object.keys(written), before, after ?? now) : [];
  const find = (read: Json): Json =>
    written ? follow(read, way) : absenceAmong(contract.before, after, now)(raw ? read : opened(read));
  // A product that did not show just after the call was not seen to be left at all.
  const unseen = after === undefined || (contract.before === undefined && orNull(after) === null);
  return { was: find(before), left: unseen ? undefined : find(after), is: find(now), way, find };
}

/** Whether the resource holds what the call asked for, as far as they share names. Those that identify it say nothing. */
export function agreesWithCall({ asked, manifest }: Undoable, resource: Json): boolean | undefined {
  const keys = pathsUsed(manifest.observe?.args).map((path) => path.at(-1));
  const shown = byName(resource);
  const spelt = (value: Json | undefined): string => {
    const text = typeof value === 'string' ? value.trim().toLowerCase() : JSON.stringify(value);
    return /^-?\d{1,12}(\.\d+)?$/.test(text) ? String(Number(text)) : text;
  };
  const shared = [...asked].filter(
    ([name, value]) => shown.has(name) && !keys.includes(name) && !isObject(value),
  );
  return shared.length === 0
    ? undefined
    : shared.every(([name, value]) => spelt(value) === spelt(shown.get(name)));
}

/** A field that was not there goes back to null, but only by a read that was of the resource at all. */
export function isNoPreState({ was, left, is }: States, asked: Asked): boolean {
  const later = left ?? is;
  if (was === null || !isObject(later)) return false;
  if (!isObject(was)) return true;
  const apart = (a: object, b: object): string[] =>
    Object.keys(a).filter((name) => !Object.hasOwn(b, name) && !asked.has(name) && !isBookkeeping([name]));
  const [lost, gained] = [apart(was, later), apart(later, was)];
  const sharesNothing = !Object.keys(was).some((name) => Object.hasOwn(later, name));
  return lost.some(isAboutReply) || (sharesNothing && lost.length + gained.length > 0);
}

/** An undo that takes items out of a list, or puts them back, leaves the other items alone. */
export function listState(was: Json, left: Json, now: Json): 'ours' | 'back' | undefined {
  const lists = [was ?? [], left, now];
  if (!lists.every(Array.isArray)) return undefined;
  const [before, after, current] = lists.map((list) => new Set(list.map((item) => JSON.stringify(item)))) as [
    Set<string>,
    Set<string>,
    Set<string>,
  ];
  const moved = [...before, ...after].filter((item) => before.has(item) !== after.has(item));
  if (moved.length === 0) return undefined;
  if (moved.every((item) => current.has(item) === after.has(item))) return 'ours';
  return moved.every((item) => current.has(item) === before.has(item)) ? 'back' : undefined;
}

/** The resource as it would be without the action: as it is now, with what is the action's put back. */
export function withoutAction(
  { was, is, left = is }: States,
  fields: readonly Field[],
  ignore: readonly string[] = [],
): Json {
  if (!isObject(is) || !isObject(was)) return fields.find(({ path }) => path.length === 0)?.restoreTo ?? was;
  const noise = differences(was, left).filter(
    (path) => isBookkeeping(path) || path.some((name) => ignore.includes(name)),
  );
  const put = [
    ...noise.map((path) => ({ path, restoreTo: valueAt(was, path) })),
    ...fields.filter(({ state }) => state === 'ours'),
  ];
  return spelledLike(was, withValues(is, was, put));
}

/** What is the same as before is sent as it was, with any -0 or undefined field. */
function spelledLike(was: Json | undefined, value: Json): Json {
  if (was !== undefined && sameJson(was, value)) return was;
  if (!isObject(was) || !isObject(value)) return value;
  const unset = Object.entries(was).filter(([, child]) => isUnset(child));
  return {
    ...Object.fromEntries(unset),
    ...mapValues(value, (child, name) => spelledLike(own(was, name), child)),
  };
}

/** A field that `was` lacks is left out rather than null. */
export function withValues(
  resource: Json,
  was: Json | undefined,
  values: readonly Pick<Field, 'path' | 'restoreTo'>[],
): Json {
  const whole = values.findLast(({ path }) => path.length === 0);
  if (whole) return whole.restoreTo;
  const entries = new Map(Object.entries(isObject(resource) ? resource : {}));
  for (const [name, inner] of Map.groupBy(values, ({ path }) => path[0] ?? '')) {
    const deeper = inner.map(({ path, restoreTo }) => ({ path: path.slice(1), restoreTo }));
    const value = withValues(entries.get(name) ?? null, valueAt(was, [name]), deeper);
    if (value === null && !(isObject(was) && Object.hasOwn(was, name))) entries.delete(name);
    else entries.set(name, value);
  }
  return Object.fromEntries(entries);
}

/** Of a resource that was never read once it was made: it has a field that neither the call nor its result gave. */
export function holdsMore({ asked, contract, manifest, checked, result }: Undoable, resource: Json): boolean {
  if (contract.before === undefined || orNull(checked) !== null) return false;
  const given = byName(opened(result ?? null));
  const isExplained = (name: string): boolean =>
    asked.has(name) ||
    given.has(name) ||
    isIdKey(name) ||
    isBookkeeping([name]) ||
    isAboutReply(name) ||
    /^created/i.test(name) ||
    Boolean(manifest.observe?.ignore?.includes(name));
  return [...byName(resource)].some(
    ([name, value]) => value !== null && !isObject(value) && !isExplained(name),
  );
}
