import { type Agent, type FunctionTool, RunContext } from '@openai/agents';
import type { Ending } from '../client/call.ts';
import { structured } from '../client/plain.ts';
import type { Worker } from '../tools/worker.ts';
import { type AgentTool, callNamed, reachedFrom, type WorkOptions, workWith } from './agent-tools.ts';
import { Guard, idsByObject, type SuperviseOptions } from './guard.ts';

/** What the framework gives in place of an error, unless the tool has its own `errorFunction`. */
const SWALLOWED = 'An error occurred while running the tool.';

// biome-ignore lint/suspicious/noExplicitAny: the framework's own bound for an agent of any context and output
type AnyAgent = Agent<any, any>;

const idOf = idsByObject();
const supervised = new WeakSet<AnyAgent>();

/**
 * Supervises the function and MCP tools of an agent of the OpenAI Agents SDK, and of those that it hands
 * off to, and gives the same agent back.
 */
export function supervise<A extends AnyAgent>(agent: A, options?: SuperviseOptions): A {
  attach(agent, agent, new Guard(options));
  return agent;
}

/** Takes the undo calls of an agent's tools until it is stopped. They run with an empty context. */
export function work(agent: AnyAgent, options?: WorkOptions): Worker {
  return workWith(() => toolsOf(agent, new RunContext()), options);
}

function handoffsOf({ handoffs }: AnyAgent): AnyAgent[] {
  return handoffs.map((next) => ('agent' in next ? next.agent : next));
}

async function toolsOf(root: AnyAgent, context: RunContext): Promise<AgentTool[]> {
  const lists = reachedFrom(root, handoffsOf).map(async (agent) =>
    [...agent.tools, ...(await agent.getMcpTools(context))].flatMap((tool): AgentTool[] => {
      if (tool.type !== 'function') return [];
      const run: AgentTool['run'] = async (args) => ending(await tool.invoke(context, JSON.stringify(args)));
      // A server's tools are made anew for each agent.
      return [{ name: tool.name, origin: agent.tools.includes(tool) ? tool : agent.mcpServers[0], run }];
    }),
  );
  return (await Promise.all(lists)).flat();
}

function attach(agent: AnyAgent, root: AnyAgent, guard: Guard): void {
  if (supervised.has(agent)) return;
  supervised.add(agent);
  for (const next of handoffsOf(agent)) attach(next, root, guard);
  const getAllTools = agent.getAllTools.bind(agent);
  agent.getAllTools = async (...given) =>
    (await getAllTools(...given)).map((tool) =>
      tool.type === 'function' && !guard.skips(tool.name) ? wrap(tool, root, guard) : tool,
    );
  const clone = agent.clone.bind(agent);
  agent.clone = (config) => {
    const copy = clone(config);
    attach(copy, copy, guard);
    return copy;
  };
}

function wrap(tool: FunctionTool, root: AnyAgent, guard: Guard): FunctionTool {
  const invoke: FunctionTool['invoke'] = (context, input, details) =>
    guard.call<unknown>(
      {
        tool: tool.name,
        args: structured(input || '{}'),
        callId: details?.toolCall?.callId,
        signal: details?.signal,
        run: () => ({ id: idOf(context.usage) }),
      },
      {
        perform: () => tool.invoke(context, input, details),
        beside: async (other, given) => callNamed(await toolsOf(root, context), other, given),
        ending,
        replay: (stored) => stored,
        refused: (refusal) => {
          // Such a tool can return nothing but its own kind of output.
          if (tool.outputSchema) throw refusal;
          return refusal.forModel();
        },
      },
    );
  return { ...tool, invoke };
}

/** The cause of a swallowed error is gone, and with it any way to tell whether the tool had its effect. */
function ending(value: unknown): Ending {
  if (typeof value !== 'string') return { outcome: 'succeeded', result: value };
  return value.startsWith(SWALLOWED)
    ? { outcome: 'unknown', error: value }
    : { outcome: 'succeeded', result: structured(value) };
}
