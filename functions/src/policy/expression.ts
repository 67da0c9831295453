import { type ASTNode, Environment, Optional, type ParseResult } from '@marcbachmann/cel-js';
import Big from 'big.js';
import { LRUCache } from 'lru-cache';
import { isObject, type Json, type JsonObject, mapValues, sameJson } from '../protocol/json.ts';
import { digestIn, escaped, untagged } from '../protocol/values.ts';
import { countSteps, meterEvaluator } from './expression-work.ts';
import { hide, hideKeys, standInOf } from './hidden.ts';
import { patternFault } from './pattern.ts';
import { weigh } from './weight.ts';
import { spend, TooMuchWork, withinLimit } from './work.ts';

/** What an expression can see. A name that is absent fails when it is used. */
export interface Scope {
  args?: JsonObject;
  before?: Json;
  result?: Json;
  action?: JsonObject;
  item?: Json;
}

/** Its message quotes the operator's expression, and never a value. */
export class ExpressionError extends Error {
  override readonly name = 'ExpressionError';
}

const cel = new Environment({ homogeneousAggregateLiterals: false, enableOptionalTypes: true });
for (const name of ['args', 'before', 'result', 'action', 'item']) cel.registerVariable(name, 'dyn');

// JSON numbers are doubles to CEL, and an operator writes `args.cents * 100` all the same.
// It is worked in decimals, since in binary 19.99 dollars are not a whole number of cents.
const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  '+': (a, b) => new Big(a).plus(b).toNumber(),
  '-': (a, b) => new Big(a).minus(b).toNumber(),
  '*': (a, b) => new Big(a).times(b).toNumber(),
  '/': (a, b) => a / b,
};
for (const [operator, apply] of Object.entries(ARITHMETIC)) {
  const mixed = (a: number | bigint, b: number | bigint): number => apply(Number(a), Number(b));
  cel.registerOperator(`double ${operator} int`, mixed).registerOperator(`int ${operator} double`, mixed);
}
meterEvaluator(cel);

const parsed = new LRUCache<string, ParseResult>({ max: 10_000, memoMethod: (source) => cel.parse(source) });
const converted = new WeakMap<object, unknown>();
const seenParts = new WeakMap<object, Json>();

/** Why this expression could never be evaluated, if so. */
export function expressionFault(source: string): string | undefined {
  const { valid, error } = cel.check(source);
  if (!valid) return `is not valid CEL: ${error?.summary}`;
  for (const pattern of patternsIn(parsed.memo(source).ast)) {
    const fault = patternFault(pattern, '');
    if (fault) return `${JSON.stringify(pattern)} ${fault}`;
  }
  return undefined;
}

/** The literals that are given to `matches`. */
function patternsIn(node: unknown): string[] {
  if (Array.isArray(node)) return node.flatMap(patternsIn);
  if (!isObject(node) || !('op' in node)) return [];
  const { op, args } = node as unknown as ASTNode;
  const given = op === 'rcall' && args[0] === 'matches' ? args[2][0] : undefined;
  const literal = given?.op === 'value' && typeof given.args === 'string' ? [given.args] : [];
  return [...literal, ...patternsIn(args)];
}

/** Undefined is an optional with no value, such as `args.?note`. It fails where it would look into a stand-in. */
export function evaluate(source: string, scope: Scope): Json | undefined {
  return run(source, mapValues(scope as JsonObject, seenOnce));
}

/** A tagged value that the expression only passes on comes out as it went in. */
export function evaluateExactly(source: string, scope: Scope): Json | undefined {
  const value = evaluate(source, scope);
  if (value === undefined || Object.values(scope).every((part) => seenOnce(part) === part)) return value;
  try {
    const exact = run(source, scope);
    return sameJson(untagged(exact), value) ? exact : escaped(value);
  } catch {
    return escaped(value);
  }
}

function seenOnce(part: Json): Json {
  if (typeof part !== 'object' || part === null) return part;
  if (!seenParts.has(part)) seenParts.set(part, untagged(part));
  return seenParts.get(part) as Json;
}

function run(source: string, scope: Scope): Json | undefined {
  try {
    return withinLimit(() => {
      const value = countSteps(parsed.memo(source))(toCel(scope as JsonObject) as Record<string, unknown>);
      // A list that holds one long text many times is cheap to make, and dear to write out.
      spend(weigh(value) * 2);
      return fromCel(value);
    });
  } catch (cause) {
    if (cause instanceof TooMuchWork)
      throw new ExpressionError(`\${${source}} cannot be evaluated (${cause.message})`);
    const code = (cause as { code?: string }).code ?? 'not_a_json_value';
    throw new ExpressionError(`\${${source}} cannot be evaluated (${code.replaceAll('_', ' ')})`);
  }
}

export function isTrue(source: string, scope: Scope): boolean {
  const value = evaluate(source, scope);
  if (typeof value !== 'boolean') throw new ExpressionError(`\${${source}} is neither true nor false`);
  return value;
}

/** The variables that an expression uses, with the fields it names in them: `result.id` is `['result', 'id']`. */
export function pathsIn(source: string): string[][] {
  const paths: string[][] = [];
  const visit = (node: unknown, fields: string[]): void => {
    if (Array.isArray(node)) for (const child of node) visit(child, []);
    if (!isObject(node) || !('op' in node)) return;
    const { op, args } = node as unknown as ASTNode;
    if (op === 'id') paths.push([args, ...fields]);
    else if (op === '.' || op === '.?') visit(args[0], [args[1], ...fields]);
    else if ((op === '[]' || op === '[?]') && args[1].op === 'value' && typeof args[1].args === 'string')
      visit(args[0], [args[1].args, ...fields]);
    else if (op !== 'value') visit(args, []);
  };
  visit(parsed.memo(source).ast, []);
  return paths;
}

/** As maps, objects can have any key, `constructor` included. */
function toCel(value: Json): unknown {
  if (typeof value === 'string' && digestIn(value)) return hide(value);
  if (typeof value !== 'object' || value === null) return value;
  if (!converted.has(value)) converted.set(value, Array.isArray(value) ? value.map(toCel) : mapOf(value));
  return converted.get(value);
}

function mapOf(object: JsonObject): object {
  const fields = Object.entries(object).filter(([, child]) => child !== undefined);
  const map = new Map(fields.map(([key, child]) => [key, toCel(child)]));
  return fields.some(([key]) => digestIn(key)) ? hideKeys(map) : map;
}

function fromCel(value: unknown): Json | undefined {
  if (standInOf(value)) return standInOf(value);
  if (value instanceof Optional) return value.hasValue() ? fromCel(value.value()) : undefined;
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map((item) => fromCel(item) ?? null);
  if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError('not finite');
  if (!isObject(value)) return value as Json;
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  const fields = entries.map(([key, child]) => [String(key), fromCel(child)]);
  return Object.fromEntries(fields.filter(([, child]) => child !== undefined));
}
