// What is known of a tool, and what can be read from its name and its fields.
import { isObject, type Json, type JsonObject, own } from '../../../functions/src/protocol/json.ts';
import { verbsOfName } from '../../../functions/src/warden/classifier/name.ts';
import type { ToolFacts } from '../../../functions/src/warden/classifier/rules.ts';
import { singular, wordsOf } from '../../../functions/src/warden/classifier/words.ts';

/** A value's JSON types, which are none where they are not known, and the fields of an object. */
export interface Shape {
  types: string[];
  fields: Map<string, Shape>;
}

/** From its server's list, from calls that were seen, or from both. */
export interface SeenTool extends ToolFacts {
  fields: Map<string, Shape>;
  /** Those that every call has. */
  required: string[];
  /** Its server listed it, so it has no other fields, and the server no other tools. */
  listed: boolean;
  /** Undefined where no result is known. */
  result?: Shape;
  calls: { args: JsonObject; result?: Json }[];
}

const DEEPEST = 3;

export function shapeOfSchema(schema: Json | undefined, depth = DEEPEST): Shape {
  const { type, properties, anyOf, oneOf } = isObject(schema) ? schema : ({} as JsonObject);
  const choices = [anyOf, oneOf].flatMap((list) => (Array.isArray(list) && depth > 0 ? list : []));
  const inner = Object.entries(isObject(properties) && depth > 0 ? properties : {});
  const own: Shape = {
    types: [type ?? []].flat().map((name) => (name === 'integer' ? 'number' : String(name))),
    fields: new Map(inner.map(([name, child]) => [name, shapeOfSchema(child, depth - 1)])),
  };
  return united([own, ...choices.map((choice) => shapeOfSchema(choice, depth - 1))]);
}

export function shapeOfValue(value: Json, depth = DEEPEST): Shape {
  const inner = Object.entries(isObject(value) && depth > 0 ? value : {});
  return {
    types: value === null ? [] : [Array.isArray(value) ? 'array' : typeof value],
    fields: new Map(inner.map(([name, child]) => [name, shapeOfValue(child, depth - 1)])),
  };
}

export function united(shapes: Shape[]): Shape {
  const names = new Set(shapes.flatMap(({ fields }) => [...fields.keys()]));
  const under = (name: string): Shape => united(shapes.flatMap(({ fields }) => fields.get(name) ?? []));
  return {
    types: [...new Set(shapes.flatMap(({ types }) => types))],
    fields: new Map([...names].map((name) => [name, under(name)])),
  };
}

export function mayAgree(a: Shape | undefined, b: Shape | undefined): boolean {
  const [these = [], those = []] = [a, b].map((shape) => shape?.types.filter((type) => type !== 'null'));
  return these.length === 0 || those.length === 0 || these.some((type) => those.includes(type));
}

const ABOUT_THE_REPLY = /^(ok|success|error|message|_?meta(data)?|request_?id|warnings?)$/i;

/** The record in a result, which is often wrapped, as in `{ success, contact }`. */
export function recordIn(result: Shape, path: string[] = []): { record: Shape; path: string[] } {
  const [only, ...others] = [...result.fields].filter(([name]) => !ABOUT_THE_REPLY.test(name));
  const wraps = only && others.length === 0 && only[1].fields.size > 0;
  return wraps ? recordIn(only[1], [...path, only[0]]) : { record: result, path };
}

export function valueIn(value: Json | undefined, path: string[]): Json | undefined {
  return path.reduce((inner, name) => (isObject(inner) ? own(inner, name) : undefined), value);
}

export function verbOf({ tool }: SeenTool): string {
  return verbsOfName(wordsOf(tool)).at(-1)?.word ?? '';
}

/** What it acts on: `customer` and `note`, for `add_customer_note`. */
export function subjectOf(tool: SeenTool): string[] {
  const verb = verbOf(tool);
  return nounsIn(tool.tool).filter(
    (word) => word !== singular(verb) && !/^(an?|to|from|by|for|of|id|new)$/.test(word),
  );
}

export function nounsIn(name: string): string[] {
  return wordsOf(name).map(singular);
}

/** A server chooses its fields' names, so one that is not a plain word is quoted, and stays a name. */
export function fieldOf(variable: string, field: string, optional = false): string {
  const isWord = /^[A-Za-z_]\w*$/.test(field) && !/^(in|true|false|null)$/.test(field);
  const mark = optional ? '?' : '';
  return isWord ? `${variable}.${mark}${field}` : `${variable}[${mark}${JSON.stringify(field)}]`;
}

export function templatesOf(expressions: Iterable<[string, string]>): JsonObject {
  return Object.fromEntries([...expressions].map(([field, source]) => [field, `\${${source}}`]));
}
