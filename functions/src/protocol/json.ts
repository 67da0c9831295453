import Big from 'big.js';
import { z } from 'zod';
import { PalinodeError } from './errors.ts';
import { LIMITS } from './limits.ts';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

// These pass the value through untouched: a copy would cost time and drop a key named `__proto__`.
export const Json = z.custom<Json>((value) => value !== undefined, 'is required');
export const JsonObject = z.custom<JsonObject>(isObject, 'must be an object').meta({ type: 'object' });

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** An own field of an object, never one inherited from its prototype. */
export function own<T>(record: Record<string, T> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

export function sameJson(a: Json | undefined, b: Json | undefined): boolean {
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  }
  if (!isObject(a) || !isObject(b)) return a === b;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => sameJson(a[key], own(b, key)));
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
