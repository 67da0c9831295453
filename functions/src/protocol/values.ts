// Two things that a worker puts into JSON: a value that JSON cannot hold, and one that stays on its machine.
import { isObject, type Json, mapValues } from './json.ts';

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
  return rewrite(json, (leaf) => leaf) as T;
}

/** As an expression sees it. A stand-in is `true`, so a rule that looks into one fails, and so denies. */
export function asSeen<T extends Json | undefined>(json: T): T {
  return rewrite(json, (leaf) => (digestIn(leaf) ? true : leaf)) as T;
}

function rewrite(json: Json | undefined, change: (leaf: Json | undefined) => Json | undefined): unknown {
  if (typeof json !== 'object' || json === null) return change(json);
  const whole = isTagged(json) ? json.value : json;
  if (typeof whole !== 'object' || whole === null) return change(whole);
  let changed = false;
  const visit = (child: Json): unknown => {
    const rewritten = rewrite(child, change);
    changed ||= rewritten !== child;
    return rewritten;
  };
  const copy = Array.isArray(whole) ? whole.map(visit) : mapValues(whole, visit);
  return changed ? copy : whole;
}
