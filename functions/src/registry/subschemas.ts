import { isObject, type Json, type JsonObject } from '../protocol/json.ts';

export interface Subschema {
  schema: JsonObject;
  path: string[];
}

// Keywords, by what they hold.
// biome-ignore format: a list of words
const SCHEMAS = new Set([
  'additionalItems', 'additionalProperties', 'allOf', 'anyOf', 'contains', 'else', 'if', 'items', 'not', 'oneOf',
  'prefixItems', 'propertyNames', 'then', 'unevaluatedItems', 'unevaluatedProperties',
]);
// biome-ignore format: a list of words
const NAMED_SCHEMAS = new Set([
  '$defs', 'definitions', 'dependencies', 'dependentSchemas', 'patternProperties', 'properties',
]);
const VALUES = new Set(['$vocabulary', 'const', 'default', 'dependentRequired', 'enum']);

/** Every object in a schema that is a schema too, or that a `$ref` could use as one. */
export function subschemasIn(root: JsonObject): Subschema[] {
  return walk(root, [], (keyword) => !VALUES.has(keyword));
}

/** The same, without annotations such as `examples`: an unknown keyword counts only where a `$ref` names it. */
export function appliedSubschemasIn(root: JsonObject): Subschema[] {
  const named = new Set(
    subschemasIn(root).flatMap(({ schema }) =>
      typeof schema.$ref === 'string' ? schema.$ref.split('/') : [],
    ),
  );
  return walk(root, [], (keyword) => SCHEMAS.has(keyword) || (named.has(keyword) && !VALUES.has(keyword)));
}

export function patternsOf({ pattern, patternProperties }: JsonObject): string[] {
  return [...(pattern === undefined ? [] : [String(pattern)]), ...Object.keys(patternProperties ?? {})];
}

function walk(schema: Json, path: string[], follows: (keyword: string) => boolean): Subschema[] {
  const each = (parent: JsonObject | Json[], at: string[]): Subschema[] =>
    Object.entries(parent).flatMap(([key, child]) => walk(child, [...at, key], follows));
  if (Array.isArray(schema)) return each(schema, path);
  if (!isObject(schema)) return [];
  const inner = Object.entries(schema).flatMap(([keyword, child]) => {
    if (NAMED_SCHEMAS.has(keyword) && isObject(child)) return each(child, [...path, keyword]);
    return follows(keyword) ? walk(child, [...path, keyword], follows) : [];
  });
  return [{ schema, path }, ...inner];
}
