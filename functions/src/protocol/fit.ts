import { isObject, type Json, jsonBytes, mapValues } from './json.ts';
import { isTagged } from './values.ts';

const TOO_LARGE = '[too large to keep]';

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
