import { fit } from '../../functions/src/protocol/fit.ts';
import type { JobAnswer, JobTerms } from '../../functions/src/protocol/jobs.ts';
import { type Json, type JsonObject, jsonBytes } from '../../functions/src/protocol/json.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import type { CallBody } from '../../functions/src/protocol/signed-call.ts';
import { escaped, holdsStandIn, untagged } from '../../functions/src/protocol/values.ts';
import { Conflict, messageOf, outcomeOfThrow } from '../client/failure.ts';
import { RESULT_DEPTH } from '../client/recorded.ts';
import { decode, salvage } from './exact.ts';
import { type CallTool, callWithReads } from './reads.ts';
import type { ToolSource } from './source.ts';
import { stow, unstow } from './stand-ins.ts';

const RESULT_BYTES = LIMITS.storedBytes / 2;
/** For the rest of a job's answer. */
const SPARE_BYTES = 64 * 1024;

/** A webhook receiver has no job, and keeps nothing on its machine. */
interface Terms extends Partial<JobTerms> {
  reads: boolean;
}

/** Makes a call that is known to be Palinode's, and never throws. */
export async function serve(source: ToolSource, call: CallBody, terms: Terms): Promise<JobAnswer> {
  const { reads, purpose, literal } = terms;
  // The arguments of an `act` come straight from an agent.
  const opens = !literal && (purpose === 'observe' || purpose === 'undo');
  const open = async (json: Json): Promise<unknown> => decode(opens ? await unstow(json) : json);
  try {
    const expected = call.expected === undefined ? {} : { expected: (await open(call.expected)) as Json };
    const perform: CallTool = (tool, args) => source.perform({ ...call, ...expected, tool, args });
    const value = await callWithReads(perform, call.tool, (await open(call.args)) as JsonObject);
    return { outcome: 'succeeded', ...(await resultOf(value, terms)) };
  } catch (error) {
    const failure = error instanceof Conflict ? 'conflict' : outcomeOfThrow(error);
    return { outcome: reads ? 'failed' : failure, error: messageOf(error) };
  }
}

async function resultOf(
  value: unknown,
  { reads, purpose, literal }: Terms,
): Promise<Pick<JobAnswer, 'result' | 'shown'>> {
  const json = salvage(value, reads ? { keepsUnset: true } : { deepest: RESULT_DEPTH });
  if (!purpose || literal) return { result: reads ? json : fit(json, RESULT_BYTES) };
  // An agent's own read is for the agent, and nothing is made from it.
  if (reads && purpose !== 'observe') return { result: escaped(untagged(json)) };
  const stowed = stow(json, LIMITS.keptBytes, reads ? 'objects' : 'lists');
  if (reads) return stowed.save().then(() => ({ result: stowed.json }));
  // The call has run. An undo that needs the lost copy says so.
  await stowed.save().catch(() => undefined);
  const result = fit(stowed.json, RESULT_BYTES);
  if (purpose !== 'act' || !holdsStandIn(result)) return { result };
  const room = LIMITS.storedBytes - jsonBytes(result) - SPARE_BYTES;
  const withoutKeys = untagged(stow(json, Infinity).json);
  return { result, shown: fit(escaped(withoutKeys), Math.min(RESULT_BYTES, room)) };
}
