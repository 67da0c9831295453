// What a call changed is what differs between two reads. What it asked for only helps to tell whose a change is.
import { ExpressionError, type Scope } from '../policy/expression.ts';
import { fillObject } from '../policy/template.ts';
import { isObject, isUnset, type Json, type JsonObject, own, sameJson } from '../protocol/json.ts';
import { type Manifest, type Observe, undoCalls } from '../protocol/manifest.ts';
import { isTagged } from '../protocol/values.ts';
import { writtenFields } from './contract.ts';
import { isIdKey } from './ids.ts';
import { follow, isAbsent, opened, wayToFields } from './reply.ts';

/** The way to a field. An empty one is the resource itself. */
export type Path = readonly string[];

const BOOKKEEPING =
  /^((last_?)?(updated|modified|changed|fetched|retrieved)(_?(at|on|time|date))?|mtime|etag|version|rev(ision)?|(request|trace)_?id|server_?time|took|elapsed(_?ms)?)$/i;

/** It changes with every write or every read, and is nobody's work. */
export function isBookkeeping(path: Path): boolean {
  return path.some((name) => BOOKKEEPING.test(name));
}

/** A field that is not there is the same as a null one. */
export function valueAt(resource: Json | undefined, path: Path): Json {
  return path.reduce<Json>(
    (value, name) => (isObject(value) ? (own(value, name) ?? null) : null),
    resource ?? null,
  );
}

/** Objects are compared field by field, and anything else whole. */
export function differences(
  a: Json | undefined,
  b: Json | undefined,
  { ignore = [] }: Pick<Observe, 'ignore'> = {},
): Path[] {
  const paths: Path[] = [];
  const visit = (x: Json, y: Json, path: Path): void => {
    if (!hasFields(x) || !hasFields(y)) {
      if (!sameJson(x, y)) paths.push(path);
      return;
    }
    for (const name of new Set([...Object.keys(x), ...Object.keys(y)]))
      if (!ignore.includes(name)) visit(own(x, name) ?? null, own(y, name) ?? null, [...path, name]);
  };
  const resourceIn = absenceAmong(a, b);
  visit(resourceIn(a ?? null), resourceIn(b ?? null), []);
  return paths;
}

/** A tagged value, such as a Date, is one value. */
export function hasFields(value: Json): value is JsonObject {
  return isObject(value) && !isTagged(value);
}

export function orNull(reply: Json = null): Json {
  return isAbsent(reply) ? null : reply;
}

/** Turns a read of nothing into null. Where one of these reads is a bare null, an envelope round null is a resource. */
export function absenceAmong(...reads: (Json | undefined)[]): (reply: Json) => Json {
  return reads.includes(null) ? (reply) => reply : orNull;
}

/** The differences that are somebody's work. Bookkeeping is, only where the call set it. A version like 2.1 is none. */
export function changesBetween(
  a: Json | undefined,
  b: Json | undefined,
  observe: Observe | undefined,
  asked?: Asked,
): Path[] {
  const isRelease = (path: Path): boolean =>
    /^version$/i.test(path.at(-1) ?? '') &&
    [a, b].some((state) => /^v?\d{1,4}(\.\d{1,4})+\b/.test(String(valueAt(state, path))));
  const isGiven = (path: Path): boolean =>
    typeof valueAt(b, path) === 'string' && [...(asked?.values() ?? [])].includes(valueAt(b, path));
  return differences(a, b, observe).filter(
    (path) => !isBookkeeping(path) || askedAt(asked, path) !== undefined || isRelease(path) || isGiven(path),
  );
}

/** The values that a call asked for, by the name of the field. */
export type Asked = ReadonlyMap<string, Json>;

export function askedAt(asked: Asked | undefined, path: Path): Json | undefined {
  return path.length > 0 ? asked?.get(path.at(-1) ?? '') : undefined;
}

/** It is there, and holds nothing but its id and bookkeeping. */
export function isEmpty(reply: Json, { ignore = [] }: Pick<Observe, 'ignore'> = {}): boolean {
  const resource = orNull(opened(reply));
  const saysNothing = ([name, value]: [string, Json]): boolean =>
    value === null ||
    isUnset(value) ||
    hasFields(value) ||
    isIdKey(name) ||
    isBookkeeping([name]) ||
    ignore.includes(name);
  return hasFields(resource) && [...byName(resource)].every(saysNothing);
}

/** Where a resource has fields of these names. */
export function pathsTo(resource: Json, names: Asked): Path[] {
  return Object.entries(hasFields(resource) ? resource : {}).flatMap(([name, value]) =>
    names.has(name) && !hasFields(value) ? [[name]] : pathsTo(value, names).map((path) => [name, ...path]),
  );
}

/** The fields that its undo restores, or else all its arguments. */
export function askedBy(manifest: Manifest, scope: Scope): Asked {
  const written = writtenBy(manifest, scope);
  return written ? new Map(Object.entries(written)) : byName(scope.args ?? {});
}

/** Where several fields share a name, the outermost counts. */
export function byName(value: Json): Map<string, Json> {
  const named = new Map<string, Json>();
  const objects = [value];
  for (const object of objects) {
    for (const [name, child] of Object.entries(isObject(object) ? object : {})) {
      if (!named.has(name)) named.set(name, child);
      if (hasFields(child)) objects.push(child);
    }
  }
  return named;
}

/** Nothing, for a tool whose undo restores no fields, or where they cannot be worked out. */
export function writtenBy(manifest: Manifest, scope: Scope): JsonObject | undefined {
  const restores = undoCalls(manifest).filter(({ restore, each }) => restore && !each);
  try {
    return restores.length > 0
      ? Object.fromEntries(restores.flatMap((call) => Object.entries(fillObject(writtenFields(call), scope))))
      : undefined;
  } catch (error) {
    if (error instanceof ExpressionError) return undefined;
    throw error;
  }
}

/** What a read says of a call, against its pre-state. `unmoved`: what it asked to change is as it was. */
export function compareWithPreState(
  manifest: Manifest,
  scope: Scope,
  now: Json,
): { changed: boolean; moved: boolean; unmoved: boolean } {
  const { before = null } = scope;
  const written = writtenBy(manifest, scope);
  const asked = askedBy(manifest, scope);
  const way = written && wayToFields(Object.keys(written), before, now);
  const [was = null, is] = [before, now].map((reply) =>
    way ? follow(reply, way) : absenceAmong(scope.before, now)(opened(reply)),
  );
  const changes = changesBetween(was, is, manifest.observe, asked);
  const moved = changes.some((path) => path.length === 0 || path.some((name) => asked.has(name)));
  const shown = byName(was);
  const wanted = [...asked].some(
    ([name, value]) => (written || shown.has(name)) && !sameJson(value, shown.get(name) ?? null),
  );
  return { changed: changes.length > 0, moved, unmoved: wanted && !moved };
}
