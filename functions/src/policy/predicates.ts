import Big from 'big.js';
import type { Finding } from '../protocol/action.ts';
import { isObject, type Json, own, sameJson } from '../protocol/json.ts';
import type { Predicate } from '../protocol/manifest.ts';
import { untagged } from '../protocol/values.ts';
import type { Check } from '../protocol/words.ts';
import { REDACTED } from './redaction.ts';
import { includesText } from './text-search.ts';
import { weigh } from './weight.ts';
import { WORK_LIMIT } from './work.ts';

const STEPS_PER_CHARACTER = 4;

/** Undefined is a state that could not be read. Null is a resource that does not exist. */
export interface States {
  before?: Json;
  after?: Json;
}

/** RFC 6901. Undefined where nothing is there. */
export function pointAt(root: Json | undefined, pointer: string): Json | undefined {
  // A resource that does not exist has no root either.
  let value: Json | undefined = root ?? undefined;
  for (const token of pointer.split('/').slice(1)) {
    const key = token.replaceAll('~1', '/').replaceAll('~0', '~');
    if (Array.isArray(value)) value = /^(0|[1-9]\d*)$/.test(key) ? value[Number(key)] : undefined;
    else if (isObject(value)) value = own(value, key);
    else return undefined;
  }
  return value;
}

/** Whether a predicate holds, or null where what was read cannot tell. */
export function holds(predicate: Predicate, states: States): boolean | null {
  const [before, after] = [untagged(states.before), untagged(states.after)];
  if (after === undefined) return null;
  const now = pointAt(after, predicate.path);
  const earlier = pointAt(before, predicate.path);
  switch (predicate.op) {
    case 'exists':
      return now !== undefined;
    case 'equals':
      // The root equal to null is how a manifest says that the resource is gone.
      return sameJson(predicate.path === '' ? after : now, predicate.value);
    case 'contains':
      return contains(now, predicate.value);
    case 'unchanged':
      return before === undefined ? null : isUnchanged(now, earlier);
    case 'changedTo':
      if (!sameJson(now, predicate.value)) return false;
      return before === undefined || isUnchanged(now, earlier) === null ? null : !sameJson(earlier, now);
    case 'deltaWithin':
      return before === undefined ? null : deltaWithin(earlier, now, predicate);
  }
}

/** The earlier state is stored without its redacted values, so whether one of those changed cannot be told. */
function isUnchanged(now: Json | undefined, earlier: Json | undefined): boolean | null {
  if (now === earlier) return true;
  if (typeof earlier === 'string') return now !== undefined && earlier.includes(REDACTED) ? null : false;
  if (!now || !earlier || typeof now !== 'object' || typeof earlier !== 'object') return false;
  const [nows, earliers] = [new Map(Object.entries(now)), Object.entries(earlier)];
  if (Array.isArray(now) !== Array.isArray(earlier) || nows.size !== earliers.length) return false;
  const parts = earliers.map(([key, value]) => isUnchanged(nows.get(key), value));
  return !parts.includes(false) && (parts.includes(null) ? null : true);
}

function contains(whole: Json | undefined, part: Json): boolean {
  if (typeof whole === 'string') return typeof part === 'string' && includesText(whole, part);
  if (Array.isArray(whole)) {
    // By size first, so that a large part is not gone through again for every small item.
    const { length } = JSON.stringify(part) ?? '';
    return whole.some((item) => JSON.stringify(item)?.length === length && sameJson(item, part));
  }
  if (!isObject(whole) || !isObject(part)) return false;
  return Object.entries(part).every(([key, value]) => sameJson(own(whole, key), value));
}

function deltaWithin(
  from: unknown,
  to: unknown,
  { min, max }: { min?: unknown; max?: unknown },
): boolean | null {
  const [earlier, now, least, most] = [from, to, min, max].map(decimal);
  if (!earlier || !now || (min !== undefined && !least) || (max !== undefined && !most)) return null;
  const delta = now.minus(earlier);
  return (!least || delta.gte(least)) && (!most || delta.lte(most));
}

function decimal(value: unknown): Big | undefined {
  const readable =
    typeof value === 'number' || (typeof value === 'string' && /^-?\d{1,100}(\.\d{1,100})?$/.test(value));
  return readable ? new Big(value) : undefined;
}

export function examine(
  predicates: readonly Predicate[] | undefined,
  { list, from }: Pick<Finding, 'list' | 'from'>,
  states: States,
): Finding[] {
  let left = WORK_LIMIT;
  return (predicates ?? []).map((predicate) => {
    const found = pointAt(states.after, predicate.path);
    // An agent can point every one of its predicates at the whole of a large resource.
    if (from === 'agent')
      left -= STEPS_PER_CHARACTER * (weigh(found) + weigh(pointAt(states.before, predicate.path)));
    if (left < 0) return { list, from, predicate, met: null };
    const held = holds(predicate, states);
    const met = held === null || list !== 'forbid' ? held : !held;
    return { list, from, predicate, met, found };
  });
}

/** A definite failure outweighs an unknown. */
export function conclude(findings: readonly Pick<Finding, 'met'>[]): Check {
  if (findings.length === 0) return 'unchecked';
  if (findings.some(({ met }) => met === false)) return 'mismatch';
  return findings.some(({ met }) => met === null) ? 'inconclusive' : 'verified';
}
