import Big from 'big.js';
import { z } from 'zod';
import { PalinodeError } from './errors.ts';
import { LIMITS } from './limits.ts';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

// These pass the value through untouched: a copy would cost time and drop a key named `__proto__`.
export const Json = z.custom<Json>((value) => value !== undefined, 'is required');
export const JsonObject = z.custom<JsonObject>(isObject, 'must be an object').meta({ type: 'object' });

const SPELLINGS: unknown[] = ['undefined', '-0', 'digits'];

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** An own field of an object, never one inherited from its prototype. */
export function own<T>(record: Record<string, T> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** The tag of `undefined`. A field that holds it counts as not there, until an undo is given it back. */
export function isUnset(json: Json | undefined): boolean {
  return (
    isObject(json) && json.$palinode === 'undefined' && json.value === null && Object.keys(json).length === 2
  );
}

/** The object itself, where no field is unset. */
export function withoutUnset(object: JsonObject): JsonObject {
  if (!Object.values(object).some(isUnset)) return object;
  return Object.fromEntries(Object.entries(object).filter(([, child]) => !isUnset(child)));
}

export function sameJson(a: Json | undefined, b: Json | undefined): boolean {
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  }
  if (!isObject(a) || !isObject(b)) return bare(a) === bare(b);
  const [these, those] = [withoutUnset(a), withoutUnset(b)];
  const keys = Object.keys(these);
  return (
    keys.length === Object.keys(those).length && keys.every((key) => sameJson(these[key], own(those, key)))
  );
}

/** These tags say only how a value was spelt, which two reads of it need not agree on. */
function bare(json: Json | undefined): Json | undefined {
  return isObject(json) &&
    SPELLINGS.includes(json.$palinode) &&
    Object.keys(json).length === 2 &&
    'value' in json
    ? json.value
    : json;
}

export function mapValues<A, B>(
  record: Record<string, A>,
  map: (value: A, key: string) => B,
): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value, key)]));
}

export function jsonBytes(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length;
}

export function deeperThan(value: unknown, levels: number = LIMITS.depth): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => deeperThan(child, levels - 1));
}

const MAY_BE_LOSSY = /[\d.]{16}|\d[eE][+-]?\d{3}/;

/**
 * Parses JSON without ever rounding. A number that a double cannot hold is refused, or, in what has
 * already happened (a result, a snapshot), kept as a string of its digits.
 */
export function parseJson(text: string, lossy: 'refuse' | 'keep' = 'refuse'): Json {
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch (cause) {
    // The parser's own message quotes the text, which may hold a secret.
    const position = /position \d+/.exec(String(cause))?.[0];
    throw new PalinodeError(
      'malformed_json',
      `The text is not valid JSON${position ? ` at ${position}` : ''}.`,
    );
  }
  if (!MAY_BE_LOSSY.test(text)) return value;
  let exact = '';
  let copied = 0;
  for (const { 0: token, index } of numbersIn(text)) {
    if (!losesDigits(token)) continue;
    if (lossy === 'refuse') {
      const field = /"([^"]{1,80})"\s*:[\s[]*$/.exec(text.slice(Math.max(0, index - 120), index))?.[1];
      const where = field ? `in "${field}"` : `at position ${index}`;
      throw new PalinodeError('lossy_number', `The number ${where} would lose digits. Send it as a string.`);
    }
    exact += `${text.slice(copied, index)}"${token}"`;
    copied = index + token.length;
  }
  return copied === 0 ? value : JSON.parse(exact + text.slice(copied));
}

/** One pattern for a whole string would overflow its stack on millions of escapes. */
function* numbersIn(json: string): Generator<RegExpExecArray> {
  let inString = false;
  for (const match of json.matchAll(/\\.|"|-?\d[\d.eE+-]*/g)) {
    if (match[0] === '"') inString = !inString;
    else if (!inString) yield match;
  }
}

function losesDigits(token: string): boolean {
  const value = Number(token);
  return MAY_BE_LOSSY.test(token) && !(Number.isFinite(value) && new Big(token).eq(value));
}
