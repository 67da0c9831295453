// An agent's own tools as a worker connector, so that a manifest can observe and undo with them.
import { isObject, type JsonObject } from '../../functions/src/protocol/json.ts';
import { outcomeOfToolError } from '../../functions/src/protocol/outcome.ts';
import type { Ending } from '../client/call.ts';
import { errorOf, NoEffect } from '../client/failure.ts';
import type { Palinode } from '../client/palinode.ts';
import { textOf } from '../mcp/messages.ts';
import { connectorOf } from '../tools/connector-of.ts';
import { isUndo } from '../tools/is-undo.ts';
import type { Worker } from '../tools/worker.ts';
import { keepEarlierValues, undoTemplates } from './earlier-values.ts';
import { clientOf } from './guard.ts';

export interface WorkOptions {
  /** By default, a client made from the environment. */
  palinode?: Palinode;
  /** By default, the worker connector whose granted tools the agent all has. */
  connector?: string;
}

/** For a framework that parses an undo's arguments as it does a model's: changes what the parse gave, in place. */
export type Mend = (parsed: unknown) => void;

export interface AgentTool {
  name: string;
  /** Tells two tools of one name from one tool that is listed twice. */
  origin: unknown;
  /** Unsupervised, and with arguments in the form in which a supervised call records them. */
  run(args: JsonObject, mend?: Mend): Promise<Ending>;
}

export async function callNamed(
  tools: AgentTool[],
  name: string,
  args: JsonObject,
  mend?: Mend,
): Promise<unknown> {
  const [tool, ...namesakes] = tools.filter((one) => one.name === name);
  if (!tool) throw new NoEffect(`The agent has no tool ${name}.`);
  if (namesakes.some(({ origin }) => origin !== tool.origin)) {
    throw new NoEffect(`Two tools are named ${name}. Rename one, or give the agents the same object.`);
  }
  return resultOrThrow(await tool.run(args, mend));
}

/** A framework hands on an MCP tool's reply whole, and does not throw where that is an error. */
export function endingOf(value: unknown, tool = ''): Ending {
  if (!isObject(value) || value.isError !== true) return { outcome: 'succeeded', result: value };
  const error = textOf(value);
  return { outcome: outcomeOfToolError(error, tool), error };
}

export function resultOrThrow({ outcome, result, error }: Ending): unknown {
  if (outcome === 'succeeded') return result;
  throw errorOf(outcome, String(error));
}

/** Takes the undo calls and reads that manifests name among these tools. */
export function workWith(list: () => AgentTool[] | Promise<AgentTool[]>, options: WorkOptions = {}): Worker {
  const palinode = clientOf(options);
  const toolNames = async (): Promise<string[]> => (await list()).map(({ name }) => name);
  return palinode.work(async () => {
    const connector = options.connector ?? (await connectorOf(await palinode.refresh(), { toolNames }));
    if (!connector)
      throw new Error("No worker connector has this agent's tools. `palinode draft` proposes one.");
    return {
      connector,
      async perform(call) {
        const { tool, args } = call;
        const templates = undoTemplates(palinode.known?.registry.tools ?? [], tool);
        const mend: Mend = (parsed) => keepEarlierValues(parsed, args, templates);
        return callNamed(await list(), tool, args, isUndo(call) ? mend : undefined);
      },
      isRead: (tool) => palinode.known?.manifest(tool)?.tier === 'read',
    };
  });
}

/** An agent and all those that it leads to, each once. */
export function reachedFrom<A>(first: A, nextOf: (agent: A) => A[]): A[] {
  const agents = new Set([first]);
  for (const agent of agents) for (const next of nextOf(agent)) agents.add(next);
  return [...agents];
}
