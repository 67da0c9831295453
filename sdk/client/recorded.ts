// What the ledger is told of a call's arguments, result and states, so that its undo gets each back as it was.
import { mentions, pathsUsed } from '../../functions/src/policy/template.ts';
import { fit } from '../../functions/src/protocol/fit.ts';
import { isObject, type Json, type JsonObject, jsonBytes, own } from '../../functions/src/protocol/json.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { type Manifest, undoCalls } from '../../functions/src/protocol/manifest.ts';
import {
  escaped,
  holdsStandIn,
  isTagged,
  type Tagged,
  tagFailing,
  untagged,
} from '../../functions/src/protocol/values.ts';
import { encode, encodeExactly, NotExact, salvage } from '../tools/exact.ts';
import { machineLabel } from '../tools/machine.ts';
import type { ToolSource } from '../tools/source.ts';
import { stow, stowImitations } from '../tools/stand-ins.ts';
import { prune } from '../tools/store.ts';
import type { Call } from './call.ts';
import { messageOf } from './failure.ts';
import { keep } from './plain.ts';
import { Refused } from './refused.ts';

/** With room for what a receipt and an entry put around it. */
export const RESULT_DEPTH = LIMITS.depth - 8;

class Unfit extends Error {}

export function sourceOf<T>({ link, work }: Call<T>, connector: string): ToolSource | undefined {
  return work.source?.connector === connector ? work.source : link.sources.get(connector);
}

/** The call as Palinode is asked about it. Throws `Refused` where its undo could not be given the arguments. */
export async function asRecorded<T>(call: Call<T>, given: unknown): Promise<Call<T>> {
  const { known, request, link } = call;
  const manifest = known?.manifest(request.tool);
  const worker = [manifest?.observe?.connector, manifest?.connector].find((name) => known?.isWorker(name));
  const machine = worker && machineLabel(sourceOf(call, worker));
  // Only a worker opens stand-ins in arguments.
  const args = worker ? await withoutImitations(call, request.args) : request.args;
  const placed = { ...call, request: { ...request, machine, args: args as JsonObject } };
  try {
    return { ...placed, request: { ...placed.request, args: await argumentsToRecord(placed, given) } };
  } catch (error) {
    const refusal = refusalOf(call, error);
    if (!link.shadow.applies) throw refusal;
    link.report(refusal);
    return placed;
  }
}

export function refusalOf<T>({ request: { tool, runId, callId } }: Call<T>, error: unknown): Refused {
  const code = error instanceof Unfit ? 'invalid_arguments' : 'cannot_record';
  return new Refused({ tool, runId, callId, status: 'denied', code, reason: messageOf(error) });
}

async function argumentsToRecord<T>(call: Call<T>, given: unknown): Promise<JsonObject> {
  const { known, request } = call;
  const manifest = known?.manifest(request.tool);
  if (!manifest?.connector || !comesBack(call)) return request.args;
  const json = isUndone(manifest) ? encodeExactly(given ?? {}, 'args') : encode(given ?? {});
  const args: JsonObject = isObject(json) && !isTagged(json) ? json : { input: json };
  if (!known?.isWorker(manifest.connector))
    return request.machine ? ((await withoutImitations(call, args)) as JsonObject) : args;
  if (mentions(manifest, 'args', 'real')) {
    delete args.real;
    const real = await sourceOf(call, manifest.connector)?.resolve?.(args);
    if (real) args.real = real;
  }
  const stowed = stow(args, LIMITS.argsBytes, 'lists');
  const hidden = partyFields(manifest).find((field) => holdsStandIn(own(stowed.json as JsonObject, field)));
  if (hidden !== undefined) {
    throw new NotExact(`args.${hidden} has to be checked, and is too large or holds one of Palinode's keys.`);
  }
  if (manifest.schema && holdsStandIn(stowed.json)) await checkWhole(request.tool, manifest.schema, args);
  await stowed.save();
  call.link.later(prune());
  return stowed.json as JsonObject;
}

/** The fields that decide who is dealt with. A stand-in would pass for somebody new. */
function partyFields({ party, payee, cases = [] }: Manifest): string[] {
  const parties = [party, payee, cases.map((one) => [one.party, one.payee])];
  return pathsUsed(parties).flatMap(([root, field]) => (root === 'args' && field ? [field] : []));
}

/** Palinode can hold only a stand-in against the schema, so what it stands for is held against it here. */
async function checkWhole(tool: string, schema: JsonObject, args: JsonObject): Promise<void> {
  const { argumentFault } = await import('../../functions/src/registry/arguments.ts');
  const fault = argumentFault(schema, args);
  if (fault) throw new Unfit(`The arguments do not fit the schema of ${tool}: ${fault}.`);
}

async function withoutImitations<T>({ link }: Call<T>, json: Json): Promise<Json> {
  if (!holdsStandIn(json)) return json;
  const stowed = stowImitations(json);
  await stowed.save().catch(link.report);
  return stowed.json;
}

/** Never throws, since the call has run. */
export async function resultToRecord<T>(call: Call<T>, result: unknown): Promise<Json> {
  const { known, request, link } = call;
  if (!comesBack(call))
    return withoutImitations(call, escaped(keep(result, LIMITS.requestBytes / 2, RESULT_DEPTH)));
  const json = salvage(result, { deepest: RESULT_DEPTH });
  if (!known?.isWorker(known.manifest(request.tool)?.connector))
    return withoutImitations(call, fit(json, LIMITS.keptBytes));
  const stowed = stow(json, LIMITS.keptBytes, 'lists');
  await stowed.save().catch(link.report);
  return fit(stowed.json, LIMITS.requestBytes / 2);
}

/** `earlier` is a state that an undo writes back, so it has to be exact. Throws where it cannot be recorded. */
export async function stateToRecord<T>(call: Call<T>, state: unknown, earlier: boolean): Promise<Json> {
  const manifest = call.known?.manifest(call.request.tool);
  const needed = earlier && manifest !== undefined && isUndone(manifest);
  const stowed = stow(needed ? encodeExactly(state, 'before') : salvage(state), LIMITS.keptBytes);
  const { json } = stowed;
  if (jsonBytes(json) > LIMITS.keptBytes) throw new Error(`It is over ${LIMITS.keptBytes} bytes.`);
  const goesElsewhere = needed && !comesBack(call);
  const fitsJson = ({ $palinode: kind }: Tagged): boolean => kind === 'undefined' || kind === '-0';
  if (goesElsewhere && (holdsStandIn(json) || tagFailing(json, fitsJson))) {
    throw new NotExact('before can be restored only by this worker, and the undo goes to another connector.');
  }
  await (needed ? stowed.save() : stowed.save().catch(call.link.report));
  return goesElsewhere ? untagged(json) : json;
}

/** Whether this SDK will be at the other end of the tool's undo, to turn tags and stand-ins back into values. */
function comesBack<T>({ known, request, work }: Call<T>): boolean {
  const manifest = known?.manifest(request.tool);
  if (!known || !manifest || known.isFreeRead(request.tool)) return false;
  const calls = [manifest, ...(manifest.cases ?? [])].flatMap(undoCalls);
  const connectors = [manifest.connector, ...calls.map(({ connector }) => connector ?? manifest.connector)];
  return connectors.every((name) => known.isWorker(name) || (name && name === work.source?.connector));
}

function isUndone(manifest: Manifest): boolean {
  return [manifest, ...(manifest.cases ?? [])].some((one) => undoCalls(one).length > 0);
}
