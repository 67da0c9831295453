import { sha256 } from '../platform/digest.ts';
import { isSecretName } from '../platform/masking/names.ts';
import { ExpressionError, type Scope } from '../policy/expression.ts';
import { fill } from '../policy/template.ts';
import { isObject, type Json } from '../protocol/json.ts';
import type { Manifest } from '../protocol/manifest.ts';

type Id = string | number;

const MOST_IDS = 100;
const ID_KEY = /^(ids?|number|ref|key|sha|ts)$|[a-z](Ids?|IDs?|Number|Ref|Key)$|[_-](ids?|number|ref|key)$/;

export const isIdKey = (key: string): boolean => ID_KEY.test(key);

const digestOf = (id: Id): string => sha256(String(id).toWellFormed()).slice(0, 16);

const isId = (value: unknown): value is Id =>
  typeof value === 'number' || (typeof value === 'string' && value !== '');

/** Every table has a row 1, so a short id is that of one kind of thing. A long one stands alone. */
function ofKind(kind: string, id: Id): Id {
  return looksLikeId(String(id)) ? id : `${singular(kind)} ${id}`;
}

/** One spelling for `crm.line_items` and `lineItem`, or for `companies` and `company`. */
function singular(name: string): string {
  const word = name
    .slice(name.lastIndexOf('.') + 1)
    .slice(-100)
    .toLowerCase()
    .replace(/[_-]/g, '');
  return word.replace(/ies$/, 'y').replace(/[es]+$/, '');
}

/** What a key is about: `order` for `order_id` and for `order`, and nothing for a bare `id`. */
function subjectOf(key: string): string {
  return ID_KEY.test(key) ? key.replace(/(ids?|number|ref|key|sha|ts)$/i, '') : key;
}

/** Digests of the ids that the manifest says this call produced. `{KIND: id}` is an id among those of its kind. */
export function producedIds({ produces = [] }: Manifest, scope: Scope): string[] {
  const values = produces.flatMap((template) => {
    try {
      return [fill(template, scope)].flat();
    } catch (error) {
      if (error instanceof ExpressionError) return [];
      throw error;
    }
  });
  const ids = values.flatMap((value) =>
    isObject(value) ? Object.entries(value).map(([kind, id]) => isId(id) && ofKind(kind, id)) : [value],
  );
  return [...new Set(ids.filter(isId).map(digestOf))].slice(0, MOST_IDS);
}

/**
 * Digests of the arguments that could be ids. Only a whole value counts, never a part of a text. A number or
 * a short word counts only under a key that names an id: a quantity of 42 is not order 42.
 * It also counts as an id of the kind that the nearest key names, or else of the call's own `resourceKind`.
 */
export function usedIds(args: Json, resourceKind: Json = ''): string[] {
  const named = new Set<Id>();
  const others = new Set<Id>();
  const kinded = new Set<Id>();
  const visit = (value: Json, key: string, kind: string): void => {
    if (Array.isArray(value)) for (const item of value) visit(item, key, kind);
    else if (isObject(value))
      for (const [name, child] of Object.entries(value)) {
        const inner = name.slice(-200);
        // The digests are shown in every view, and a short password could be guessed from one.
        if (!isSecretName(inner)) visit(child, inner, subjectOf(inner) || kind);
      }
    else if (!isId(value) || String(value).length > 256) return;
    else if (ID_KEY.test(key)) {
      named.add(value);
      if (kinded.size < MOST_IDS) kinded.add(ofKind(kind, value));
    } else if (typeof value === 'string' && looksLikeId(value)) others.add(value);
  };
  visit(args, '', typeof resourceKind === 'string' ? resourceKind : '');
  return [...new Set([...[...named, ...others].slice(0, MOST_IDS), ...kinded].map(digestOf))];
}

function looksLikeId(text: string): boolean {
  if (/\s/.test(text)) return false;
  return /^[\d.,-]+$/.test(text) ? text.length >= 12 : text.length >= 8 || /[\d_]/.test(text);
}
