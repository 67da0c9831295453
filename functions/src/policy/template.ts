import { isObject, type Json, type JsonObject } from '../protocol/json.ts';
import { ExpressionError, evaluate, evaluateExactly, pathsIn, type Scope } from './expression.ts';

/** The CEL inside a string of the form `${…}`. */
export function expressionOf(template: unknown): string | undefined {
  return typeof template === 'string' && template.startsWith('${') && template.endsWith('}')
    ? template.slice(2, -1)
    : undefined;
}

/** A condition may be written with or without `${…}`. */
export function conditionOf(text: string): string {
  return expressionOf(text) ?? text;
}

/**
 * Fills in an operator's template. What an expression gives is never looked at again, so an agent's
 * text stays text. A field whose optional has no value is left out.
 */
export function fill(template: unknown, scope: Scope, evaluator = evaluate): Json | undefined {
  const source = expressionOf(template);
  if (source !== undefined) return evaluator(source, scope);
  if (Array.isArray(template)) return template.map((item) => fill(item, scope, evaluator) ?? null);
  if (!isObject(template)) return template as Json | undefined;
  const fields = Object.entries(template).map(([key, child]) => [key, fill(child, scope, evaluator)]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

export function fillObject(template: unknown, scope: Scope): JsonObject {
  const filled = fill(template ?? {}, scope, evaluateExactly);
  if (!isObject(filled)) throw new ExpressionError(`${template} is not an object`);
  return filled;
}

/** Fills in what is known before the call. What needs the result stays as its expression. */
export function fillKnown(template: unknown, scope: Scope): Json | undefined {
  return fill(template, scope, (source) => {
    const later = pathsIn(source).some(
      ([name]) => (name === 'result' || name === 'item') && !(name in scope),
    );
    return later ? `\${${source}}` : evaluate(source, scope);
  });
}

/** Every string in a template, with where it is. */
export function stringsIn(template: unknown, path: string[] = []): { text: string; path: string[] }[] {
  if (typeof template === 'string') return [{ text: template, path }];
  if (typeof template !== 'object' || template === null) return [];
  return Object.entries(template).flatMap(([key, child]) => stringsIn(child, [...path, key]));
}

export function pathsUsed(template: unknown): string[][] {
  return stringsIn(template).flatMap(({ text }) => {
    const source = expressionOf(text);
    return source === undefined ? [] : pathsIn(source);
  });
}

/** Whether a template uses a variable, such as `result`, or one field of it, such as `action.id`. */
export function mentions(template: unknown, name: string, field?: string): boolean {
  return pathsUsed(template).some((path) => path[0] === name && (field === undefined || path[1] === field));
}
