// JSON numbers that a double would round, such as the id 9007199254740993, on their way between two JSON texts.
import { randomUUID } from 'node:crypto';
import { isObject, type Json, mapValues, own, parseJson } from './json.ts';
import { isJsonNumber, isTagged } from './values.ts';

const NUMBER = String.raw`-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?`;
/** Random, so that no text from outside can pass for a number. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(${NUMBER})"`, 'g');
const MAY_BE_LONG = /[\d.]{16}|\d[eE][+-]?\d{3}/;

export class LongNumber {
  readonly digits: string;

  constructor(digits: string) {
    if (!isJsonNumber(digits)) throw new RangeError('These are not the digits of a number.');
    this.digits = digits;
  }

  /** A text that `unmark` turns into the number. Node 20 has no `JSON.rawJSON`. */
  toJSON(): string {
    return MARK + this.digits;
  }
}

/** As `JSON.parse`, with a `LongNumber` for each number that it would round. */
export function parseExactly(text: string): unknown {
  return parseWith(text, (digits) => new LongNumber(digits));
}

/** The same with a tag for each, as the ledger keeps it. `prepare` is given the JSON before those are put in. */
export function parseTagged(text: string, prepare?: (json: Json) => Json): Json {
  return parseWith(text, (digits) => ({ $palinode: 'digits', value: digits }), prepare) as Json;
}

function parseWith(
  text: string,
  revive: (digits: string) => unknown,
  prepare = (json: Json) => json,
): unknown {
  const compare = (rounded: Json | undefined, kept: Json): unknown => {
    if (typeof rounded === 'number' && typeof kept === 'string') return revive(kept);
    if (Array.isArray(kept)) return kept.map((item, i) => compare((rounded as Json[])[i], item));
    if (!isObject(kept) || !isObject(rounded)) return kept;
    return mapValues(kept, (child, key) => compare(own(rounded, key), child));
  };
  const parsed = prepare(JSON.parse(text));
  return MAY_BE_LONG.test(text) ? compare(parsed, prepare(parseJson(text, 'keep'))) : parsed;
}

/** A JSON text in which each tag of `parseTagged` is a number, once `unmark` has had it. */
export function markTagged(json: unknown): string {
  return JSON.stringify(json, (_key, child: Json) => {
    const digits = isTagged(child) && child.$palinode === 'digits' && String(child.value);
    return digits && isJsonNumber(digits) ? MARK + digits : child;
  });
}

export function stringifyExactly(value: unknown): string {
  return unmark(JSON.stringify(value));
}

/** A JSON text whose long numbers will outlast another parser. Any other text stays as it is. */
export function mark(text: string): string {
  try {
    return MAY_BE_LONG.test(text) ? JSON.stringify(parseExactly(text)) : text;
  } catch {
    return text;
  }
}

export function unmark(text: string): string {
  return text.replace(MARKED, '$1');
}
