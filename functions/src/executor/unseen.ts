// Which of the fields that a call writes its read does not show.
import { REDACTED } from '../policy/redaction.ts';
import { pathsUsed } from '../policy/template.ts';
import type { Action, Contract } from '../protocol/action.ts';
import { isObject, type Json, type JsonObject } from '../protocol/json.ts';
import { type Manifest, undoCalls } from '../protocol/manifest.ts';
import { type Asked, byName, hasFields, isBookkeeping, orNull } from './footprint.ts';
import { isIdKey } from './ids.ts';
import { follow, opened, wayToFields } from './reply.ts';

/** Written fields that neither read shows. */
export function unseenFields(written: JsonObject, before: Json, after: Json): string[] {
  const way = wayToFields(Object.keys(written), before, after);
  const states = [follow(before, way), follow(after, way)];
  return unseenAmong(
    Object.entries(written),
    states.map((state) => new Map(Object.entries(isObject(state) ? state : {}))),
  );
}

const RECORD = /^(fields|data|body|values|changes|updates|patch|properties|attributes|record)$/i;
/** It says how or why a call is made, and is no field. */
const OPTION =
  /reason|comment|note|message|memo|notif|force|dry|confirm|idempoten|mode|action|method|^(op|by)$/i;

/** Fields that the call's arguments give, and that neither read shows. */
export function unseenArguments({ args, manifest }: Contract, before: Json, after: Json): string[] {
  const states = [before, after].map((reply) => orNull(opened(reply)));
  if (!states.every(isObject)) return [];
  const fields = Object.entries(args).flatMap(([name, record]) =>
    RECORD.test(name) && hasFields(record) ? Object.entries(record) : [],
  );
  return unseenAmong([...fields, ...flatFields(args, manifest)], states.map(byName));
}

/** Where an undo passes `before.name` as `name`, the tool takes fields as arguments of their own. */
function flatFields(args: JsonObject, manifest: Manifest | undefined): [string, Json][] {
  const calls = manifest ? undoCalls(manifest) : [];
  const isFlat = calls.some((call) =>
    Object.entries(isObject(call.args) ? call.args : {}).some(([name, value]) =>
      pathsUsed(value).some(([root, ...path]) => root === 'before' && path.at(-1) === name && !isIdKey(name)),
    ),
  );
  if (!isFlat || calls.length > 1 || calls[0]?.tool !== (manifest?.calls ?? calls[0]?.tool)) return [];
  const addresses = pathsUsed([
    manifest?.resource ?? null,
    manifest?.observe?.args ?? null,
    calls[0]?.args ?? null,
  ]).flatMap(([root, name]) => (root === 'args' ? [name] : []));
  // Where all the arguments are handed on, any of them may be an address.
  if (addresses.includes(undefined)) return [];
  return Object.entries(args).filter(
    ([name, value]) =>
      !addresses.includes(name) &&
      !isIdKey(name) &&
      !isBookkeeping([name]) &&
      !OPTION.test(name) &&
      ['string', 'number'].includes(typeof value),
  );
}

/** `reads` are the fields shown before the call, and after it. */
function unseenAmong(fields: [string, Json][], reads: Asked[]): string[] {
  return fields
    .filter(
      ([name, value]) =>
        isShowable(value) && (!reads.some((read) => read.has(name)) || isVeiled(reads[1]?.get(name), value)),
    )
    .map(([name]) => name);
}

/** The read masks the field or cuts it short, so what it showed before the call must not be written back. */
function isVeiled(shown: Json | undefined, given: Json): boolean {
  if (typeof shown !== 'string' || shown === given) return false;
  const mask = /[*•]{4}|^\W?(redacted|hidden|masked)\W?$/i;
  const start = /(…|\.\.\.)$/.test(shown) && shown.replace(/(…|\.\.\.)$/, '').trimEnd();
  if (start) return String(given).length > shown.length && String(given).startsWith(start);
  return shown !== REDACTED && shown.length <= 80 && mask.test(shown) && !mask.test(String(given));
}

/** Many services leave an empty value out, and a redacted one is not kept. */
function isShowable(value: Json): boolean {
  return (
    Boolean(value) && value !== REDACTED && (typeof value !== 'object' || Object.keys(value ?? {}).length > 0)
  );
}

/** Money, a secret and what is irreversible go where a read of the resource need not follow. */
export function reachesBeyondRead(
  { amount, tier }: Pick<Action, 'amount' | 'tier'>,
  { redacted }: Contract,
): boolean {
  return amount !== undefined || tier === 'T3' || Boolean(redacted);
}
