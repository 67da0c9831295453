import { includesText } from '../policy/text-search.ts';
import { isObject, type Json, own } from '../protocol/json.ts';

/**
 * Whether a service could have made `stored` of the value that it was given: scaled, rounded, trimmed, respelt,
 * cut short or filled in. A text that has nothing to do with it may as well be a person's, written that very moment.
 */
export function isRenderingOf(stored: Json, given: Json): boolean {
  if (Array.isArray(stored) && Array.isArray(given)) return isRenderingOfList(stored, given);
  if (isObject(stored) && isObject(given))
    return Object.entries(given).every(([name, value]) => isRenderingOf(own(stored, name) ?? null, value));
  if (typeof stored !== 'string' || typeof given !== 'string') return true;
  const [a, b] = [folded(stored), folded(given)];
  const isQuantity = (text: string): boolean =>
    /^[^\p{L}]*\d[^\p{L}]*$/u.test(text.replace(/(?<=\d)[TZ]/g, ''));
  return includesText(a, b) || includesText(b, a) || (isQuantity(stored) && /\d/.test(given));
}

/** Reordered, thinned out, or merged with what was there. */
function isRenderingOfList(stored: Json[], given: Json[]): boolean {
  const kept = new Set(stored.map((item) => folded(JSON.stringify(item))));
  const isFilledIn = given.length === 0 && stored.every(isObject);
  return (
    kept.size === 0 || isFilledIn || given.some((item) => typeof item !== 'string' || kept.has(folded(item)))
  );
}

function folded(text: string): string {
  return text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/[^\p{L}\d]/gu, '');
}
