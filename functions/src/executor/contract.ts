import { ExpressionError, isTrue, type Scope } from '../policy/expression.ts';
import { conditionOf, fill, fillKnown, fillObject, mentions } from '../policy/template.ts';
import type { Action, Contract } from '../protocol/action.ts';
import { isObject, type Json, type JsonObject, own } from '../protocol/json.ts';
import { LIMITS } from '../protocol/limits.ts';
import { type Manifest, type UndoCall, undoCalls } from '../protocol/manifest.ts';
import { type Money, readMoney } from '../protocol/money.ts';
import { normaliseParty, splitParties } from '../protocol/party.ts';
import { follow, wayToFields } from './reply.ts';

/** A manifest applied to one call. */
export interface Bound {
  /** With its case applied. */
  manifest: Manifest;
  parties: string[];
  payee?: string;
  amount?: Money;
  resource?: Json[];
  /** For a writer that names no resource: the read of its pre-state, which then stands for one. */
  read?: Json[];
  unique?: Json[];
}

export interface Unbound {
  code: 'invalid_amount' | 'unbound_contract';
  reason: string;
}

type Identity = Pick<Action, 'id' | 'runId' | 'tool' | 'agent' | 'createdAt' | 'onBehalfOf'>;

/** What a template can see of a call. */
export function scopeOf(
  action: Identity,
  { args, before }: Pick<Contract, 'args' | 'before'>,
  result?: Json,
): Scope {
  const { id, runId, tool, agent, createdAt, onBehalfOf = null } = action;
  return {
    args,
    action: { id, runId, tool, agent, createdAt, onBehalfOf },
    ...(before !== undefined && { before }),
    ...(result !== undefined && { result }),
  };
}

/** Works out all that can be known before the call, so that a call whose undo could not be made never runs. */
export function bindContract(whole: Manifest, scope: Scope): Bound | Unbound {
  let part = 'cases';
  try {
    const manifest = applyCase(whole, scope);
    part = 'amount';
    const amount = manifest.amount && amountOf(manifest.amount, scope);
    if (amount && 'fault' in amount)
      return { code: 'invalid_amount', reason: `Refused, because ${amount.fault}.` };
    part = 'party';
    const parties = partiesOf(fill(manifest.party, scope));
    const [payee] = partiesOf(fill(manifest.payee, scope));
    part = 'resource';
    const resource = fill(manifest.resource, scope) as Json[] | undefined;
    part = 'unique key';
    const unique = fill(manifest.unique?.key, scope) as Json[] | undefined;
    part = 'effect';
    fillKnown([manifest.effect, manifest.observe], scope);
    part = 'undo';
    plannedUndo(manifest, scope);
    const read =
      resource || scope.before === undefined || manifest.tier === 'read'
        ? undefined
        : readOf(manifest, scope);
    return { manifest, parties, payee, amount, resource, read, unique };
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error;
    const code = part === 'amount' ? 'invalid_amount' : 'unbound_contract';
    return { code, reason: `The ${part} of this call cannot be worked out: ${error.message}.` };
  }
}

function readOf({ connector, observe }: Manifest, scope: Scope): Json[] | undefined {
  return observe && [observe.connector ?? connector ?? '', observe.tool, fillObject(observe.args, scope)];
}

/** The first case that matches replaces the fields that it gives. */
function applyCase(
  { cases = [], schema: _schema, description: _prose, ...base }: Manifest,
  scope: Scope,
): Manifest {
  const { when: _when, ...changes } = cases.find(({ when }) => isTrue(conditionOf(when), scope)) ?? {};
  return { ...base, ...changes };
}

function amountOf(
  { minor, major, currency }: NonNullable<Manifest['amount']>,
  scope: Scope,
): Money | { fault: string } {
  return readMoney(
    fill(minor ?? major, scope),
    minor === undefined ? 'major' : 'minor',
    fill(currency, scope),
  );
}

function partiesOf(value: Json | undefined): string[] {
  const names = [value ?? []].flat(3).flatMap((name) => {
    if (name === null) return [];
    if (typeof name === 'object' || typeof name === 'boolean' || String(name).length > 100_000) {
      throw new ExpressionError('a party must be text or a number');
    }
    return splitParties(String(name).toWellFormed());
  });
  const distinct = new Map(names.map((name) => [normaliseParty(name), name]));
  distinct.delete('');
  if (distinct.size > LIMITS.partiesPerAction) {
    throw new ExpressionError(`it names more than the limit of ${LIMITS.partiesPerAction} parties`);
  }
  return [...distinct.values()];
}

/** Where a restore finds the fields that the call wrote. */
export function writtenFields(call: UndoCall): Json {
  return call.fields ?? '${args.fields}';
}

/** The undo as far as it is known. What depends on the result shows as its expression. */
export function plannedUndo(manifest: Manifest, scope: Scope): { tool: string; args: Json }[] {
  return undoCalls(manifest).flatMap((call) => {
    if (fillKnown(call.when, scope) === false) return [];
    const { args = {} } = fillKnown(call, scope) as JsonObject;
    if (call.restore && scope.before === undefined) throw new ExpressionError('no earlier values were read');
    if (!call.restore || mentions(call.fields, 'result') || !isObject(args))
      return [{ tool: call.tool, args }];
    const written = fill(writtenFields(call), scope);
    if (!isObject(written)) throw new ExpressionError('the fields to restore are not an object');
    return [
      {
        tool: call.tool,
        args: { ...args, fields: earlierValues(Object.keys(written), scope.before ?? null) },
      },
    ];
  });
}

/** A field that was not there goes back to null. */
function earlierValues(fields: readonly string[], before: Json): JsonObject {
  const resource = follow(before, wayToFields(fields, before));
  if (resource !== null && !isObject(resource))
    throw new ExpressionError(
      'what observe reads is not an object with fields. Say where the resource is with observe.at',
    );
  return Object.fromEntries(fields.map((field) => [field, own(resource ?? {}, field) ?? null]));
}
