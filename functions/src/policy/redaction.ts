import { REDACTED, scrubberOf } from '../platform/scrubber.ts';
import { isObject, type Json } from '../protocol/json.ts';

export { REDACTED };

/** Shorter values would match by chance. They are still removed from the fields that hold them. */
const SHORTEST_SECRET = 4;

/** A field is named by its key at any depth; `card.number` and `/card/number` both name `number`. */
function keysOf(fields: readonly string[]): Set<string> {
  return new Set(fields.flatMap((field) => [field, field.split(/[./]/).at(-1) ?? field]));
}

/** The values of the named fields, so that they can be removed wherever they are echoed. */
export function secretsIn(value: Json | undefined, fields: readonly string[] = []): string[] {
  if (fields.length === 0) return [];
  const keys = keysOf(fields);
  const visit = (node: Json | undefined, inside: boolean): string[] => {
    if (typeof node !== 'object' || node === null) {
      return inside && (typeof node === 'string' || typeof node === 'number') ? [String(node)] : [];
    }
    return Object.entries(node).flatMap(([key, child]) => visit(child, inside || keys.has(key)));
  };
  const secrets = visit(value, false).filter(
    (secret) => secret.length >= SHORTEST_SECRET && secret !== REDACTED,
  );
  // As quoted in a JSON text too, and the longest first, so that none is left in part.
  const spellings = secrets.flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  return [...new Set(spellings)].sort((a, b) => b.length - a.length);
}

/** Removes the named fields, and these secrets from every other text. */
export function redact<T extends Json | undefined>(
  value: T,
  fields: readonly string[] = [],
  secrets: readonly string[] = [],
): T {
  if (fields.length === 0 && secrets.length === 0) return value;
  const keys = keysOf(fields);
  const known = new Set(secrets);
  const scrub = scrubberOf(known);
  const visit = (node: Json | undefined): Json | undefined => {
    if (typeof node === 'string') return scrub(node);
    if (typeof node === 'number') return known.has(String(node)) ? REDACTED : node;
    if (Array.isArray(node)) return node.map((item) => visit(item) ?? null);
    if (!isObject(node)) return node;
    const kept = Object.entries(node).map(([key, child]) => [
      scrub(key),
      keys.has(key) ? REDACTED : visit(child),
    ]);
    return Object.fromEntries(kept);
  };
  return visit(value) as T;
}
