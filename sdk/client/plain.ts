import { createHash } from 'node:crypto';
import canonicalize from 'canonicalize';
import { isObject, type Json, jsonBytes, mapValues, parseJson } from '../../functions/src/protocol/json.ts';
import { isTagged, untagged } from '../../functions/src/protocol/values.ts';
import { Label } from '../../functions/src/protocol/words.ts';
import { encode, salvage } from '../tools/exact.ts';

const TOO_LARGE = '[too large to keep]';

/** The nearest plain JSON: a bigint is its digits, a Set a list, and bytes are base64. Throws on a cycle. */
export function toJson(value: unknown): Json {
  return untagged(encode(value));
}

/** For what has already happened, which is never refused: plain JSON of about `maxBytes` at most. */
export function keep(value: unknown, maxBytes: number, deepest?: number): Json {
  return fit(untagged(salvage(value, deepest)), maxBytes);
}

/** Cuts long texts and lists. Short fields, such as the ids that an undo needs, are the last to go. */
export function fit(whole: Json, maxBytes: number): Json {
  let kept = whole;
  for (let most = maxBytes; jsonBytes(kept) > maxBytes; most = Math.floor(most / 2)) {
    if (most < 64) return TOO_LARGE;
    kept = shorten(whole, most);
  }
  return kept;
}

function shorten(value: Json, most: number): Json {
  if (typeof value === 'string')
    return value.length > most ? `${value.slice(0, most).toWellFormed()}…` : value;
  if (Array.isArray(value)) return value.slice(0, most).map((item) => shorten(item, most));
  // Part of a Buffer or a Set would pass for the whole.
  if (isTagged(value)) return jsonBytes(value.value) > most ? TOO_LARGE : value;
  return isObject(value) ? mapValues(value, (child) => shorten(child, most)) : value;
}

/** Frameworks hand results on as text. One that spells an object or a list is recorded as that. */
export function structured(text: string): Json {
  try {
    return /^\s*[[{]/.test(text) ? parseJson(text, 'keep') : text;
  } catch {
    return text;
  }
}

export function digestOf(...parts: Json[]): string {
  return createHash('sha256').update(sortedText(parts)).digest('hex').slice(0, 24);
}

/** RFC 8785 has no spelling for half a surrogate pair, which a model can still write. */
function sortedText(parts: Json[]): string {
  try {
    return canonicalize(parts) as string;
  } catch {
    return JSON.stringify(parts);
  }
}

/** Another system's id as it is where it fits, and otherwise its digest. */
export function labelFor(id: string): string {
  return Label.safeParse(id).success ? id : digestOf(id);
}
