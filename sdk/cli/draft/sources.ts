import pLimit from 'p-limit';
import { z } from 'zod';
import { isErrorReply } from '../../../functions/src/executor/reply.ts';
import { parseOrRefuse } from '../../../functions/src/protocol/errors.ts';
import { isObject, type Json, JsonObject } from '../../../functions/src/protocol/json.ts';
import { untagged } from '../../../functions/src/protocol/values.ts';
import { Label } from '../../../functions/src/protocol/words.ts';
import type { Api } from '../../api.ts';
import { CliError } from '../exit.ts';
import { collect, pageFor } from '../options.ts';
import { progress } from '../terminal.ts';
import { type SeenTool, shapeOfSchema, shapeOfValue, united } from './seen.ts';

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
const SAMPLES = 20;

/** From the result of MCP's `tools/list`, its whole JSON-RPC reply, or just its list. */
export function listedTools(given: unknown): SeenTool[] {
  const result = Array.isArray(given) ? { tools: given } : isObject(given) && (given.result ?? given);
  return parseOrRefuse(Listed, result).tools.map(
    ({ name, description, annotations, inputSchema, outputSchema }) => ({
      tool: name,
      description,
      annotations,
      args: inputSchema,
      fields: shapeOfSchema(inputSchema as Json).fields,
      required: inputSchema?.required ?? [],
      listed: true,
      result: outputSchema && shapeOfSchema(outputSchema as Json),
      calls: [],
    }),
  );
}

/** The tools that shadow mode saw among the latest actions, and the one agent that called them. Only the names of fields are drafted. */
export async function shadowTools(
  api: Api,
  { agent, limit }: { agent?: string; limit: number },
): Promise<{ tools: SeenTool[]; agent: string; proxied: boolean }> {
  const pages = api.pages('listActions', { input: { agent, ...pageFor(limit) } });
  const seen = (await collect(pages, (page) => page.actions, limit)).filter(({ shadow }) => shadow);
  const [caller, ...others] = [...new Set(seen.map((action) => action.agent))].sort();
  if (!caller) throw new CliError('refused', 'Shadow mode has seen no call. Run the agent first.');
  // A connector's worker has one agent's tools.
  if (others.length > 0) {
    throw new CliError('input', `Shadow mode saw ${[caller, ...others].join(', ')}. Name one with --agent.`);
  }
  const few = pLimit(8);
  const tools = [...new Set(seen.map(({ tool }) => tool))].sort().map(async (tool): Promise<SeenTool> => {
    const actions = seen.filter((action) => action.tool === tool && !action.erased).slice(0, SAMPLES);
    const details = await few.map(actions, async ({ id }) => (await api.call('getAction', { id })).detail);
    progress(`Read the calls of ${tool}`);
    const calls = details.map(({ args, result }) => ({
      args: untagged(args ?? {}),
      result: untagged(result),
    }));
    const { fields } = united(calls.map(({ args }) => shapeOfValue(args)));
    const results = calls.flatMap(({ result }) => (result == null || isErrorReply(result) ? [] : [result]));
    return {
      tool,
      args: calls[0]?.args,
      fields,
      required: [...fields.keys()].filter((field) => calls.every(({ args }) => Object.hasOwn(args, field))),
      listed: false,
      result: results.length > 0 ? united(results.map((result) => shapeOfValue(result))) : undefined,
      calls,
    };
  });
  const proxied = seen.some(({ runId }) => runId.startsWith('mcp-'));
  return { tools: await Promise.all(tools), agent: caller, proxied };
}

/** A server's tools, with what their calls were seen to give. */
export function withCalls(listed: SeenTool[], seen: SeenTool[]): SeenTool[] {
  return listed.map((tool) => {
    const { calls = [], result } = seen.find((one) => one.tool === tool.tool) ?? {};
    const shapes = [tool.result ?? [], result ?? []].flat();
    return { ...tool, calls, result: shapes.length > 0 ? united(shapes) : undefined };
  });
}
