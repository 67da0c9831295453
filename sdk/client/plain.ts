import { createHash } from 'node:crypto';
import canonicalize from 'canonicalize';
import { isObject, type Json, jsonBytes, mapValues, parseJson } from '../../functions/src/protocol/json.ts';
import { Label } from '../../functions/src/protocol/words.ts';

/** A copy as JSON, in which a bigint is a string of its digits. Throws on a cycle. */
export function toJson(value: unknown): Json {
  // A file's content need not be spelled out and read back to be copied.
  if (typeof value === 'string') return value;
  if (isFlatText(value)) return mapValues(value, (text) => text);
  const text = JSON.stringify(value, (_key, child) => (typeof child === 'bigint' ? String(child) : child));
  return JSON.parse(text ?? 'null');
}

function isFlatText(value: unknown): value is Record<string, string> {
  const isPlain = isObject(value) && Object.getPrototypeOf(value) === Object.prototype;
  return isPlain && Object.values(value).every((child) => typeof child === 'string');
}

/** For what has already happened, which is never refused: a copy of about `maxBytes` at most. */
export function keep(value: unknown, maxBytes: number): Json {
  try {
    const whole = toJson(value);
    let kept = whole;
    // Short fields, such as the ids that an undo needs, are the last to go.
    for (let most = maxBytes; jsonBytes(kept) > maxBytes; most = Math.floor(most / 2)) {
      if (most < 64) return '[too large to keep]';
      kept = shorten(whole, most);
    }
    return kept;
  } catch {
    return '[not JSON]';
  }
}

function shorten(value: Json, most: number): Json {
  if (typeof value === 'string')
    return value.length > most ? `${value.slice(0, most).toWellFormed()}…` : value;
  if (Array.isArray(value)) return value.slice(0, most).map((item) => shorten(item, most));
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
