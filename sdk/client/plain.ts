import { createHash } from 'node:crypto';
import canonicalize from 'canonicalize';
import { fit } from '../../functions/src/protocol/fit.ts';
import { type Json, parseJson } from '../../functions/src/protocol/json.ts';
import { untagged } from '../../functions/src/protocol/values.ts';
import { Label } from '../../functions/src/protocol/words.ts';
import { encode, salvage } from '../tools/exact.ts';

/** The nearest plain JSON: a bigint is its digits, a Set a list, and bytes are base64. Throws on a cycle. */
export function toJson(value: unknown): Json {
  return untagged(encode(value));
}

/** For what has already happened, which is never refused: plain JSON of about `maxBytes` at most. */
export function keep(value: unknown, maxBytes: number, deepest?: number): Json {
  return fit(untagged(salvage(value, { deepest })), maxBytes);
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
