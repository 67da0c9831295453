import { type Context, createContext, Script } from 'node:vm';
import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { type Search, toSearches, withHalvesApart } from './re2-syntax.ts';
import { afterWork, spend, WORK_LIMIT } from './work.ts';

/** JSON Schema reads a pattern with ECMAScript's `u` flag, and CEL's `matches` with none. */
export type Flags = 'u' | '';

type Test = (text: string) => boolean;

/** The parts of the engine that are counted and reset. It offers no hook for either. */
interface Engine {
  prog: { inst: unknown[]; getInst(at: number): unknown };
  lazyDFA: unknown;
  reset(): void;
}

const STEPS = { search: 10, instruction: 1, newState: 8, compiledCharacter: 300, writtenCharacter: 1000 };
const BACKTRACKING_MS = 200;

const compiled = new LRUCache<string, { test: Test; size: number; fault?: string }>({
  max: 2000,
  maxSize: 1_000_000,
  sizeCalculation: ({ size }) => size,
});

/** Why this pattern cannot be matched in linear time, if so. */
export function patternFault(source: string, flags: Flags): string | undefined {
  return compile(source, flags).fault;
}

/** Whether an operator's pattern is found in the text. It spends from the limit on work. */
export function matchesPattern(text: string, source: string, flags: Flags): boolean {
  return compile(source, flags).test(text);
}

/** A pattern that may be an agent's own is paid for before it is compiled, and is not kept. */
export function compileUntrusted(source: string): Test {
  // To ignore case, the engine goes through every character of every range.
  spend(source.length * STEPS.writtenCharacter * (/\(\?[a-z]*i/.test(source) ? 40 : 1));
  const searches = searchesOf(source, '');
  for (const { size } of searches) spend(size * STEPS.compiledCharacter);
  return testAll(searches, '');
}

function compile(source: string, flags: Flags): { test: Test; fault?: string } {
  const key = `${flags}/${source}`;
  let pattern = compiled.get(key);
  if (pattern) return pattern;
  try {
    const searches = searchesOf(source, flags);
    pattern = { test: testAll(searches, flags), size: searches.reduce((sum, { size }) => sum + size, 0) };
  } catch (error) {
    const reason = (error as Error).message.replace(/^Invalid regular expression: \/.*\/u?: /s, '');
    const test: Test = (text) => backtrack(text, source, flags);
    pattern = { test, size: 1, fault: `is not a usable pattern: ${reason.slice(0, 200)}` };
  }
  compiled.set(key, pattern);
  return pattern;
}

/** CEL's own way to ignore case is an opening `(?i)`. */
function searchesOf(source: string, flags: Flags): Search[] {
  return flags === 'u'
    ? toSearches(source, true)
    : toSearches(source.replace(/^\(\?i\)(.*)/s, '(?i:$1)'), false);
}

function testAll(searches: Search[], flags: Flags): Test {
  const tests = searches.map(counted);
  return (given) => {
    const text = flags === 'u' ? given : withHalvesApart(given);
    return tests.every((test) => test(text));
  };
}

/** Linear time is still the length of the text times that of the pattern, so each instruction run is a step. */
function counted({ source, backwards, negate }: Search): Test {
  const regex = RE2JS.compile(source, RE2JS.LOOKBEHINDS);
  const engine = regex.re2() as unknown as Engine;
  const { inst } = engine.prog;
  const instructions = (steps: number): unknown[] => {
    spend(steps);
    return inst;
  };
  Object.defineProperty(engine.prog, 'inst', { get: () => instructions(STEPS.instruction) });
  engine.prog.getInst = (at) => instructions(STEPS.newState)[at];
  const forget = (): void => {
    engine.lazyDFA = null;
    engine.reset();
  };
  return (text) => {
    afterWork(forget);
    spend(STEPS.search + text.length * (backwards ? 4 : 2));
    return regex.test(backwards ? [...text].reverse().join('') : text) !== negate;
  };
}

let sandbox: { context: Context; script: Script } | undefined;

/**
 * A stored configuration or contract can hold a pattern that `patternFault` refuses, such as one with a backreference.
 * Only the runtime's own engine matches that, and its work can be timed but not counted.
 */
function backtrack(text: string, source: string, flags: Flags): boolean {
  sandbox ??= { context: createContext(), script: new Script('new RegExp(source, flags).test(text)') };
  const context = Object.assign(sandbox.context, { text, source, flags });
  const start = performance.now();
  try {
    return sandbox.script.runInContext(context, { timeout: BACKTRACKING_MS + 10 });
  } finally {
    context.text = '';
    spend(((performance.now() - start) / BACKTRACKING_MS) * WORK_LIMIT);
  }
}
