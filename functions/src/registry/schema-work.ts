// The validator has no limit on cost, and cannot have a keyword replaced. So what it reads is wrapped here: the schema,
// the arguments and `RegExp`. test/registry/arguments.test.ts fails if an upgrade slips past.
import { type OutputUnit, Validator } from '@cfworker/json-schema';
import { matchesPattern } from '../policy/pattern.ts';
import { spend, withinLimit } from '../policy/work.ts';
import { isObject, type Json, type JsonObject } from '../protocol/json.ts';
import { patternsOf, subschemasIn } from './subschemas.ts';

export type Validate = (args: JsonObject) => OutputUnit | undefined;

const STEPS = { subschema: 25, read: 4, key: 30 };

/** The check gives the innermost error, and throws `TooMuchWork` where it would pass the limit. */
export function meteredValidator(given: JsonObject): Validate {
  const root: JsonObject = JSON.parse(JSON.stringify(given));
  const schemas = subschemasIn(root).map(({ schema }) => schema);
  const names = new Set(schemas.flatMap(({ format }) => (typeof format === 'string' ? [format] : [])));
  const formats = Object.fromEntries([...names].map((name) => [name, meteredFormat(name)]));
  const validator = new Validator(root, { defaultDraft: '2020-12', formats });
  const patterns = new Set(schemas.flatMap(patternsOf));
  for (const schema of schemas) meter(schema);

  return (args) => {
    const last = withinLimit(() => withLinear(patterns, () => validator.validate(watched(args)))).errors.at(
      -1,
    );
    return last?.keyword === 'maxItems' && last.error.includes(String(NO_REPEATS))
      ? { ...last, keyword: 'uniqueItems' }
      : last;
  };
}

function meter(schema: JsonObject): void {
  // Each of these is gone through, or quoted in an error, whenever the subschema is applied.
  const listed = JSON.stringify([
    schema.enum,
    schema.const,
    schema.required,
    schema.dependentRequired,
  ]).length;
  const steps = STEPS.subschema + (listed >> 3) + Object.keys(schema.properties ?? {}).length * STEPS.read;
  const { $ref } = schema;
  Object.defineProperty(schema, '$ref', {
    get() {
      spend(steps);
      return $ref;
    },
  });
  if (schema.uniqueItems) {
    const others = Array.isArray(schema.allOf) ? schema.allOf : [];
    Object.assign(schema, { uniqueItems: false, allOf: [...others, { maxItems: NO_REPEATS }] });
  }
}

/** The list whose length the validator read last. */
let measured: Json[] = [];

/** The validator's `uniqueItems` compares every pair. This is a `maxItems` that no list with a repeat can meet. */
const NO_REPEATS = {
  valueOf: () => (new Set(measured.map(sortedText)).size < measured.length ? 0 : measured.length),
  toString: () => 'uniqueItems',
};

function sortedText(value: Json): string {
  const text = JSON.stringify(value, (_key, child: Json) => {
    spend(STEPS.key);
    return isObject(child)
      ? Object.fromEntries(Object.entries(child).sort(([a], [b]) => (a < b ? -1 : 1)))
      : child;
  });
  spend(text.length);
  return text;
}

/** The same value, each read of which is paid for. */
function watched(value: Json): Json {
  if (typeof value === 'string') spend(value.length / 2);
  if (typeof value !== 'object' || value === null) return value;
  return new Proxy(value, WATCHER);
}

const WATCHER: ProxyHandler<JsonObject | Json[]> = {
  get(target, key) {
    spend(STEPS.read);
    if (key === 'length' && Array.isArray(target)) measured = target;
    return watched(Reflect.get(target, key));
  },
  ownKeys(target) {
    const keys = Reflect.ownKeys(target);
    spend(keys.reduce((steps, key) => steps + STEPS.key + String(key).length, 0));
    return keys;
  },
};

/** Nothing else runs meanwhile, since validation is synchronous. */
function withLinear<T>(patterns: Set<string>, work: () => T): T {
  if (patterns.size === 0) return work();
  const native = RegExp;
  globalThis.RegExp = new Proxy(native, {
    construct: (_native, [source, flags]) =>
      flags === 'u' && patterns.has(String(source))
        ? { test: (text: string) => matchesPattern(text, String(source), 'u') }
        : new native(source, flags),
  });
  try {
    return work();
  } finally {
    globalThis.RegExp = native;
  }
}

/** The validator's own test of a format. All are linear but `url`, which starts again after each `@`. */
function meteredFormat(format: string): (text: string) => boolean {
  const validator = new Validator({ format });
  const perCharacter = format === 'regex' ? 2000 : format.startsWith('idn-') ? 200 : 2;
  return (text) => {
    spend(STEPS.subschema + text.length * perCharacter * (format === 'url' ? text.split('@').length : 1));
    return validator.validate(text).valid;
  };
}
