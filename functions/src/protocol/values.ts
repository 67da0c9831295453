// Two things that a worker puts into JSON: a value that JSON cannot hold, and one that stays on its machine.
import { isObject, type Json, mapValues, parseJson, withoutUnset } from './json.ts';

/** `value` is the nearest JSON, such as a Date's ISO text, and `$palinode` says how to make it exact again. */
export type Tagged = { $palinode: string; value: Json };

export function isTagged(json: Json | undefined): json is Tagged {
  return (
    isObject(json) && typeof json.$palinode === 'string' && 'value' in json && Object.keys(json).length === 2
  );
}

const STAND_IN = /^\[kept by the worker, sha256 ([0-9a-f]{64})\]$/;

export function standInFor(digest: string): string {
  return `[kept by the worker, sha256 ${digest}]`;
}

/** The digest, if this is a stand-in. */
export function digestIn(json: Json | undefined): string | undefined {
  return typeof json === 'string' ? STAND_IN.exec(json)?.[1] : undefined;
}

export function holdsStandIn(json: Json | undefined): boolean {
  if (typeof json !== 'object' || json === null) return digestIn(json) !== undefined;
  return Object.entries(json).some(([key, child]) => digestIn(key) !== undefined || holdsStandIn(child));
}

/** With the nearest JSON in place of each tagged value. What holds none is given back itself. */
export function untagged<T extends Json | undefined>(json: T): T {
  const nearest: Json | undefined = isTagged(json) ? nearestTo(json) : json;
  return mapChildren(isObject(nearest) ? withoutUnset(nearest) : nearest, untagged) as T;
}

function nearestTo({ $palinode: kind, value }: Tagged): Json {
  return kind === 'object' && isPairs(value) ? Object.fromEntries(value) : value;
}

/** Plain JSON in which no object can be taken for a tag. `untagged` gives it back. */
export function escaped(json: Json): Json {
  const inner = mapChildren(json, escaped) as Json;
  return isTagged(inner) ? { $palinode: 'object', value: Object.entries(inner) } : inner;
}

function mapChildren(json: Json | undefined, map: (child: Json) => Json): Json | undefined {
  if (typeof json !== 'object' || json === null) return json;
  let changed = false;
  const visit = (child: Json): Json => {
    const mapped = map(child);
    changed ||= mapped !== child;
    return mapped;
  };
  const copy = Array.isArray(json) ? json.map(visit) : mapValues(json, visit);
  return changed ? copy : json;
}

function isPairs(json: Json): json is [string, Json][] {
  return Array.isArray(json) && json.every((pair) => Array.isArray(pair) && pair.length === 2);
}

const BYTES = /^(Buffer|ArrayBuffer|DataView|(Int|Uint|Float|BigInt|BigUint)\d+(Clamped)?Array)$/;

/** Whether the SDK could have written it, so that its `value` is true to what it becomes. */
export function isWellFormed(tag: Tagged): boolean {
  const { $palinode: kind, value } = tag;
  if (digestIn(value)) return BYTES.test(kind) || ['Set', 'Map', 'object'].includes(kind);
  if (kind === 'Set') return Array.isArray(value);
  if (kind === 'Map') return isPairs(value) || (isObject(value) && !isTagged(value));
  if (kind === 'object') return isPairs(value) && isTagged(nearestTo(tag));
  if (kind === '-0') return value === 0;
  if (typeof value !== 'string') return value === null && (kind === 'undefined' || kind === 'Date');
  if (kind === 'Date') return new Date(value).toJSON() === value;
  if (kind === 'URL') return URL.canParse(value) && new URL(value).href === value;
  if (kind === 'regexp') return /^\/.+\/[a-z]*$/.test(value);
  if (kind === 'bigint') return /^-?\d+$/.test(value);
  if (kind === 'number') return /^(NaN|-?Infinity)$/.test(value);
  if (kind === 'digits') return isJsonNumber(value) && parseJson(value, 'keep') === value;
  return BYTES.test(kind) && Buffer.from(value, 'base64').toString('base64') === value;
}

export function isJsonNumber(text: string): boolean {
  return /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(text);
}

/** The way to the first tag that fails this test, if any does. */
export function tagFailing(json: Json, passes: (tag: Tagged) => boolean): string[] | undefined {
  if (typeof json !== 'object' || json === null) return undefined;
  if (isTagged(json) && !passes(json)) return [];
  for (const [key, child] of Object.entries(json)) {
    const way = tagFailing(child, passes);
    if (way) return [key, ...way];
  }
  return undefined;
}
