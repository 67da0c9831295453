import pLimit from 'p-limit';
import { z } from 'zod';
import { parseOrRefuse } from '../../../functions/src/protocol/errors.ts';
import { isObject, JsonObject } from '../../../functions/src/protocol/json.ts';
import { Label } from '../../../functions/src/protocol/words.ts';
import type { Api } from '../../api.ts';
import { CliError } from '../exit.ts';
import { collect, pageFor } from '../options.ts';
import { progress } from '../terminal.ts';
import type { SeenTool } from './propose.ts';

const Schema = z.looseObject({ properties: JsonObject.optional(), required: z.array(z.string()).optional() });
const Listed = z.object({
  tools: z.array(
    z.object({
      name: Label,
      description: z.string().nullish(),
      inputSchema: Schema.optional(),
      outputSchema: Schema.optional(),
      annotations: JsonObject.nullish(),
    }),
  ),
});
const SAMPLES = 5;

/** From the result of MCP's `tools/list`, its whole JSON-RPC reply, or just its list. */
export function listedTools(given: unknown): SeenTool[] {
  const result = Array.isArray(given) ? { tools: given } : isObject(given) && (given.result ?? given);
  return parseOrRefuse(Listed, result).tools.map(
    ({ name, description, annotations, inputSchema, outputSchema }) => ({
      tool: name,
      description,
      annotations,
      args: inputSchema,
      fields: Object.keys(inputSchema?.properties ?? {}),
      required: inputSchema?.required ?? [],
      resultFields: outputSchema?.properties && Object.keys(outputSchema.properties),
    }),
  );
}

/** The tools that shadow mode saw among the latest actions, and the one agent that called them. Only the names of fields are drafted. */
export async function shadowTools(
  api: Api,
  { agent, limit }: { agent?: string; limit: number },
): Promise<{ tools: SeenTool[]; agent: string }> {
  const pages = api.pages('listActions', { input: { agent, ...pageFor(limit) } });
  const seen = (await collect(pages, (page) => page.actions, limit)).filter(({ shadow }) => shadow);
  const [caller, ...others] = [...new Set(seen.map((action) => action.agent))].sort();
  if (!caller) throw new CliError('refused', 'Shadow mode has seen no call. Run the agent first.');
  // Any worker of a connector may get any of its jobs, so each agent needs its own.
  if (others.length > 0) {
    throw new CliError('input', `Shadow mode saw ${[caller, ...others].join(', ')}. Name one with --agent.`);
  }
  const few = pLimit(8);
  const tools = [...new Set(seen.map(({ tool }) => tool))].sort().map(async (tool): Promise<SeenTool> => {
    const calls = seen.filter((action) => action.tool === tool && !action.erased).slice(0, SAMPLES);
    const samples = await few.map(calls, async ({ id }) => (await api.call('getAction', { id })).detail);
    progress(`Read the calls of ${tool}`);
    const fields = [...new Set(samples.flatMap(({ args }) => Object.keys(args ?? {})))];
    const results = samples.flatMap(({ result }) => (result == null ? [] : [result]));
    return {
      tool,
      args: samples[0]?.args,
      fields,
      required: fields.filter((field) => samples.every(({ args }) => Object.hasOwn(args ?? {}, field))),
      resultFields: results[0] === undefined ? undefined : results.filter(isObject).flatMap(Object.keys),
    };
  });
  return { tools: await Promise.all(tools), agent: caller };
}
