// A double holds every second integer past 2^53, so such an id may be the neighbour of the one that was given.
import type { Scope } from '../policy/expression.ts';
import { mentions, pathsUsed, stringsIn } from '../policy/template.ts';
import { isObject, type Json } from '../protocol/json.ts';
import type { UndoCall } from '../protocol/manifest.ts';
import { isBookkeeping, type Path, pathsTo, valueAt } from './footprint.ts';
import { isIdKey } from './ids.ts';

interface Sending {
  call: UndoCall;
  scope: Scope;
  written?: Record<string, Json>;
}

const EARLIER = /old|prev|prior|before|original|former/i;

export function holdsRounded(json: Json | undefined): boolean {
  if (typeof json === 'number') return Number.isInteger(json) && !Number.isSafeInteger(json);
  return typeof json === 'object' && json !== null && Object.values(json).some(holdsRounded);
}

/** Where in the result or the pre-state a call of an undo takes such an id from, if it does. */
export function roundedIdIn({ call, scope, written }: Sending): string | undefined {
  const ofResult = ['result', ...(mentions(call.each, 'result') ? ['item'] : [])];
  const roots = [...ofResult, 'before', ...(mentions(call.each, 'before') ? ['item'] : [])];
  const named = stringsIn(call.args).flatMap(({ text, path: to }) =>
    pathsUsed(text).map((path) => ({ path, as: to.findLast((key) => !/^\d+$/.test(key)) ?? '' })),
  );
  const restored = pathsTo(scope.before ?? null, new Map(Object.entries(written ?? {})));
  for (const { path, as } of [...named, ...restored.map((way) => ({ path: ['before', ...way], as: '' }))]) {
    const [root = ''] = path;
    if (!roots.includes(root)) continue;
    const value = valueAt(scope as Json, path);
    // What an undo picks from a result says which thing is meant, whatever its name, unless it is a value to put back.
    const isPicked = ofResult.includes(root) && !path.some((key) => EARLIER.test(key)) && fits64Bits(value);
    const found = find(value, path, isPicked || isIdKey(as) || isIdKey(path.at(-1) ?? ''));
    if (found) return found.join('.').slice(0, 200);
  }
  return undefined;
}

function fits64Bits(value: Json): boolean {
  return Array.isArray(value)
    ? value.every(fits64Bits)
    : typeof value === 'number' && Math.abs(value) <= 2 ** 64;
}

function find(value: Json, path: Path, isId: boolean): Path | undefined {
  if (!isObject(value) && !Array.isArray(value)) return isId && holdsRounded(value) ? path : undefined;
  for (const [key, child] of Object.entries(value)) {
    const found = Array.isArray(value)
      ? find(child, path, isId)
      : !isBookkeeping([key]) && find(child, [...path, key], isIdKey(key));
    if (found) return found;
  }
  return undefined;
}
