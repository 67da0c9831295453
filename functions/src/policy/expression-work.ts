// The CEL library has no limit on cost, and cannot have a function replaced. So its evaluator is wrapped here,
// and each operation is paid for before it is done. test/policy/work.test.ts fails if an upgrade slips past.
import type { Environment, ParseResult } from '@marcbachmann/cel-js';
import { refuseHidden } from './hidden.ts';
import { compileUntrusted, matchesPattern } from './pattern.ts';
import { includesText } from './text-search.ts';
import { lengthOf, weigh } from './weight.ts';
import { afterWork, spend, TooMuchWork } from './work.ts';

interface Node {
  op: string;
  args: unknown;
  meta: { alternate?: Node };
  evaluate(evaluator: Evaluator, node: Node, context: unknown): unknown;
  /** Does the operation, given the values of its operands. */
  handle?: (first: unknown, second: unknown, third: unknown, fourth: unknown) => unknown;
  isCounted?: true;
}

interface Evaluator {
  run(node: Node, context: unknown): unknown;
  tryEval(node: Node, context: unknown): unknown;
  debugType(value: unknown): unknown;
  debugTypeDeep(value: unknown): unknown;
}

const STEPS = { node: 4, error: 400, decimal: 60, timeZone: 5000 };
const TYPE_DEPTH = 3;

export function meterEvaluator(cel: Environment): void {
  const probe = cel.parse('0');
  (probe.ast as unknown as Node).evaluate = (evaluator) => evaluator;
  const evaluator: Evaluator = probe({});
  const { run, tryEval, debugTypeDeep } = evaluator;

  evaluator.run = (node, context) => {
    spend(STEPS.node);
    if (!node.isCounted) count(node);
    return run.call(evaluator, node, context);
  };
  // `||`, `&&`, `all` and `exists` carry on after an error, which they must not do after this one.
  evaluator.tryEval = (node, context) => {
    const value = tryEval.call(evaluator, node, context);
    if (value instanceof TooMuchWork) throw value;
    if (value instanceof Error) spend(STEPS.error);
    return value;
  };
  // The library keeps every type that it meets for good, and nested values have more types than there is memory.
  let depth = 0;
  evaluator.debugTypeDeep = (value) => {
    if (typeof value !== 'object' || depth === TYPE_DEPTH) return evaluator.debugType(value);
    depth++;
    try {
      return debugTypeDeep.call(evaluator, value);
    } finally {
      depth--;
    }
  };
}

/** The evaluator runs every node but the root. */
export function countSteps(expression: ParseResult): ParseResult {
  const root = expression.ast as unknown as Node;
  if (!root.isCounted && expression.check().valid) count(root);
  return expression;
}

function count(node: Node): void {
  node.isCounted = true;
  if (node.meta.alternate) count(node.meta.alternate);
  const { op, handle } = node;
  if (!handle) return;
  const [name, , given] = op === 'call' || op === 'rcall' ? (node.args as [string, unknown, Node[]?]) : [];
  const replacement =
    name === 'contains' ? includesText : name === 'matches' ? matcher(given?.[0]) : undefined;
  node.handle = (first, second, third, fourth) => {
    const operands = name ? (first as unknown[]) : [];
    refuseHidden(op, name ? operands : [first, second]);
    spend(name ? callSteps(name, operands) : operatorSteps(op, first, second));
    const [text, other] = operands;
    if (replacement && typeof text === 'string' && typeof other === 'string') return replacement(text, other);
    return handle(first, second, third, fourth);
  };
}

function matcher(pattern: Node | undefined): (text: string, source: string) => boolean {
  const tests = new Map<string, (text: string) => boolean>();
  const forget = (): void => tests.clear();
  return (text, source) => {
    try {
      if (pattern?.op === 'value') return matchesPattern(text, source, '');
      const test = tests.get(source) ?? compileUntrusted(source);
      tests.set(source, test);
      afterWork(forget);
      return test(text);
    } catch (cause) {
      if (cause instanceof TooMuchWork) throw cause;
      throw Object.assign(new Error('invalid pattern'), { code: 'invalid_regular_expression' });
    }
  };
}

function operatorSteps(op: string, left: unknown, right: unknown): number {
  switch (op) {
    case 'comprehension':
      return Array.isArray(left) ? 0 : left instanceof Map ? left.size : weigh(left);
    case 'in':
      if (!Array.isArray(right)) return lengthOf(left) / 16;
      return typeof left === 'object' ? weigh(right) : right.length * (1 + lengthOf(left) / 64);
    case '[]':
    case '[?]':
      return lengthOf(right) / 16;
    case '==':
    case '!=':
    case '<':
    case '<=':
    case '>':
    case '>=':
      return Math.min(weigh(left), weigh(right)) / (typeof left === 'string' ? 16 : 1);
    case '+':
    case '-':
    case '*':
      return typeof left === typeof right ? lengthOf(left) + lengthOf(right) : STEPS.decimal;
    default:
      return 0;
  }
}

function callSteps(name: string, [first, second]: unknown[]): number {
  const [length, other] = [lengthOf(first), lengthOf(second)];
  if (first instanceof Date) return second === undefined ? 0 : STEPS.timeZone + other;
  switch (name) {
    case 'size':
      return typeof first === 'string' ? length / 2 : 0;
    case 'startsWith':
    case 'endsWith':
      return other;
    case 'contains':
      return (length + other) / 2;
    case 'join':
      return weigh(first) + length * other;
    case 'indexOf':
    case 'lastIndexOf':
    case 'split':
      return length + (Math.max(0, length - other) * other) / 8;
    case 'duration':
      return length ** 3;
    default:
      return length + other;
  }
}
