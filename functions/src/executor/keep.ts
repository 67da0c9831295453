import { cutText } from '../ledger/context.ts';
import { keyedDigest } from '../platform/keyring.ts';
import { secretAskedFor } from '../platform/masking/beside.ts';
import { pointAt } from '../policy/predicates.ts';
import { redact, secretsIn } from '../policy/redaction.ts';
import { pathsUsed } from '../policy/template.ts';
import type { Contract, Observation, Reported } from '../protocol/action.ts';
import { deeperThan, isObject, type Json, type JsonObject, jsonBytes, own } from '../protocol/json.ts';
import { LIMITS } from '../protocol/limits.ts';

/** The redacted values of a call. Undefined once the request that carried them is over. */
export type Secrets = readonly string[] | undefined;

const ERROR_BYTES = 4000;

/** Without the secrets at hand an echo of one cannot be recognised, so no free text is kept. */
function blind(contract: Contract, secrets: Secrets): boolean {
  return Boolean(contract.redacted) && secrets === undefined;
}

function fieldsOf(contract: Contract): string[] | undefined {
  return contract.manifest?.redact ?? contract.redact;
}

export function scrub<T extends Json | undefined>(value: T, contract: Contract, secrets: Secrets): T {
  const fields = fieldsOf(contract);
  return redact(value, fields, [...(secrets ?? []), ...secretsIn(value, fields)]);
}

export function keepError(
  error: string | undefined,
  contract: Contract,
  secrets: Secrets,
): string | undefined {
  return error === undefined || blind(contract, secrets)
    ? undefined
    : cutText(scrub(error, contract, secrets), ERROR_BYTES);
}

/** A payload is shown apart from its arguments, and only those may say that it holds a secret. */
function labelOf({ args }: Contract): { name?: string } {
  const name = secretAskedFor(args)?.slice(-200);
  return name ? { name } : {};
}

/** What is stored of an outcome. Of a result that is too large: what the contract needs, and a digest. */
export function keepReported({ result, error }: Reported, contract: Contract, secrets: Secrets): Reported {
  const kept = { error: keepError(error, contract, secrets), ...labelOf(contract) };
  if (result === undefined) return kept;
  const whole = deeperThan(result) ? undefined : JSON.stringify(result);
  if (whole && !blind(contract, secrets) && Buffer.byteLength(whole) <= LIMITS.keptBytes) {
    return { ...kept, result: scrub(result, contract, secrets) };
  }
  const wholeDigest = whole && keyedDigest(whole);
  return { ...kept, result: scrub(neededOf(result, contract), contract, secrets), wholeDigest };
}

function neededOf(result: Json, { manifest }: Contract): Json {
  const paths = pathsUsed(manifest).flatMap(([root, ...fields]) =>
    root === 'result' && fields.length > 0 ? [fields] : [],
  );
  let room: number = LIMITS.keptBytes;
  const pick = (value: Json | undefined, wanted: string[][]): Json | undefined => {
    if (value === undefined) return undefined;
    if (!isObject(value) || wanted.some((path) => path.length === 0)) {
      if (deeperThan(value) || jsonBytes(value) > room) return undefined;
      room -= jsonBytes(value);
      return value;
    }
    const fields = [...Map.groupBy(wanted, ([field = '']) => field)].map(([field, under]) => [
      field,
      pick(
        own(value, field),
        under.map((path) => path.slice(1)),
      ),
    ]);
    return Object.fromEntries(fields.filter(([, child]) => child !== undefined)) as JsonObject;
  };
  return isObject(result) ? (pick(result, paths) ?? null) : null;
}

/** What is stored of a check. The verdict of each predicate always is. */
export function keepObservation(observation: Observation, contract: Contract, secrets: Secrets): Observation {
  const error = keepError(observation.error, contract, secrets);
  if (!blind(contract, secrets) && jsonBytes(observation) <= 2 * LIMITS.keptBytes) {
    const known = [...(secrets ?? []), ...secretsIn(observation.observed, fieldsOf(contract))];
    const observed = scrub(observation.observed, contract, secrets);
    const findings = observation.findings.map(({ predicate, ...finding }) => ({
      ...finding,
      predicate:
        'value' in predicate ? { ...predicate, value: scrub(predicate.value, contract, known) } : predicate,
      found: pointAt(observed, predicate.path),
    }));
    return {
      observed,
      left: scrub(observation.left, contract, secrets),
      late: observation.late,
      ...labelOf(contract),
      error,
      findings,
    };
  }
  const findings = observation.findings.map(({ found: _found, predicate, ...finding }) => ({
    ...finding,
    predicate:
      jsonBytes(predicate) > 2000
        ? ({ ...predicate, value: '[too large to keep]' } as typeof predicate)
        : predicate,
  }));
  return { error, findings };
}
