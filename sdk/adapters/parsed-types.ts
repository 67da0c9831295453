import { isObject, type JsonObject, mapValues, sameJson } from '../../functions/src/protocol/json.ts';
import { toJson } from '../client/plain.ts';

/**
 * Arguments with the Dates and bigints that the tool's schema makes of texts and numbers. Nothing else of the
 * parse is taken: an undo's values are the tool's own already, and dollars must not be turned into cents twice.
 */
export async function withParsedTypes(
  args: JsonObject,
  parse: (json: unknown) => unknown,
): Promise<JsonObject> {
  try {
    return retyped(args, await parse(toJson(args))) as JsonObject;
  } catch {
    return args;
  }
}

function retyped(given: unknown, parsed: unknown): unknown {
  if (parsed instanceof Date) {
    const isSame = typeof given !== 'object' && new Date(given as string).getTime() === parsed.getTime();
    return isSame ? parsed : given;
  }
  if (typeof parsed === 'bigint') return String(given) === String(parsed) ? parsed : given;
  if (parsed instanceof URL || parsed instanceof Set || parsed instanceof Map)
    return sameJson(toJson(given), toJson(parsed)) ? parsed : given;
  if (Array.isArray(given)) return given.map((item, i) => retyped(item, Object(parsed)[i]));
  const isPlain = isObject(given) && Object.getPrototypeOf(given) === Object.prototype;
  return isPlain ? mapValues(given, (child, field) => retyped(child, Object(parsed)[field])) : given;
}
