import { LIMITS } from '../protocol/limits.ts';

/** Well past what is ever stored or sent on, so that a value which is cut here is still refused as too deep. */
export const DEEPEST = 4 * LIMITS.depth;
export const TOO_DEEP = '[nested too deeply to keep]';

/** Changes every text in a JSON value, the names of fields too. What does not change is not copied. */
export function mapTexts<T>(value: T, change: (text: string) => string, depth = 0): T {
  if (typeof value === 'string') return change(value) as T;
  if (typeof value !== 'object' || value === null) return value;
  if (depth > DEEPEST) return TOO_DEEP as T;
  return mapChildren(value, (child) => mapTexts(child, change, depth + 1), change);
}

/** The same list or object, unless a child or a name changes. */
export function mapChildren<T extends object>(
  parent: T,
  change: (child: unknown, key: string | number) => unknown,
  rename: (name: string) => string,
): T {
  if (Array.isArray(parent)) {
    const items = parent.map(change);
    return items.every((item, i) => Object.is(item, parent[i])) ? parent : (items as T);
  }
  const fields = Object.entries(parent);
  const changed = fields.map(([name, child]) => [rename(name), change(child, name)] as const);
  const same = changed.every(([name, child], i) => name === fields[i]?.[0] && Object.is(child, fields[i][1]));
  return same ? parent : (Object.fromEntries(changed) as T);
}
