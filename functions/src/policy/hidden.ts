// A stand-in, as an expression sees it. It can be passed on and compared with null, and all else fails.
const standIns = new WeakMap<object, string>();

function refuse(): never {
  throw Object.assign(new Error('hidden'), { code: 'it_looks_into_what_stays_with_the_worker' });
}

/** A map, because `has` and `.?` answer false for anything else. */
export function hide(standIn: string): object {
  const hidden = Object.defineProperties(new Map(), { get: { value: refuse }, size: { get: refuse } });
  standIns.set(hidden, standIn);
  return hidden;
}

/** For an object, one of whose keys is a stand-in. */
export function hideKeys(fields: Map<string, unknown>): object {
  return Object.defineProperty(fields, 'keys', { value: refuse });
}

export function standInOf(value: unknown): string | undefined {
  return standIns.get(value as object);
}

export function refuseHidden(op: string, operands: unknown[]): void {
  const asksIfNull = (op === '==' || op === '!=') && operands.includes(null);
  if (!asksIfNull && operands.some(standInOf)) refuse();
}
