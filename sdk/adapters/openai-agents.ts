import {
  type Agent,
  type AgentInputItem,
  attachClientToolSearchExecutor,
  type FunctionTool,
  getClientToolSearchExecutor,
  type HostedTool,
  RunContext,
  type Tool,
} from '@openai/agents';
import type { Turn } from '../client/call-ids.ts';
import { structured, toJson } from '../client/plain.ts';
import type { Worker } from '../tools/worker.ts';
import { type AgentTool, callNamed, reachedFrom, type WorkOptions, workWith } from './agent-tools.ts';
import { Guard, idsByObject, type SuperviseOptions, wordsOf } from './guard.ts';
import { approvalOf } from './openai/approval.ts';
import { Invocation, mended, watchServer } from './openai/invoke.ts';
import { guardComputer, guardPatches, guardShell, type Supervised } from './openai/local-tools.ts';

// biome-ignore lint/suspicious/noExplicitAny: the framework's own bound for an agent of any context and output
type AnyAgent = Agent<any, any>;

/** The agent that was given to `supervise`, and its guard. */
interface Supervisor {
  root: AnyAgent;
  guard: Guard;
  /** The framework tells tools apart by identity, so each has one supervised form, which is its own too. */
  wrapped: WeakMap<Tool, Tool>;
}

const idOf = idsByObject();
const supervised = new WeakSet<AnyAgent>();
/** The conversation as it stood when a run's current agent began. */
const histories = new WeakMap<RunContext, AgentInputItem[]>();

/**
 * Supervises every tool that an agent of the OpenAI Agents SDK runs in this process, and those of the agents
 * that it hands off to, and gives the same agent back.
 */
export function supervise<A extends AnyAgent>(agent: A, options?: SuperviseOptions): A {
  attach(agent, { root: agent, guard: new Guard(options), wrapped: new WeakMap() });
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
  const lists = reachedFrom(root, handoffsOf).map(async (agent) => {
    agent.mcpServers.forEach(watchServer);
    return [...agent.tools, ...(await agent.getMcpTools(context))].flatMap((tool): AgentTool[] => {
      if (tool.type !== 'function') return [];
      const run: AgentTool['run'] = async (args, mend) => {
        const [invocation, input] = [new Invocation(tool), JSON.stringify(toJson(args))];
        return invocation.ending(await invocation.run(context, input, mend && mended(tool, input, mend)));
      };
      // A server's tools are made anew for each agent.
      return [{ name: tool.name, origin: agent.tools.includes(tool) ? tool : agent.mcpServers[0], run }];
    });
  });
  return (await Promise.all(lists)).flat();
}

function attach(agent: AnyAgent, supervisor: Supervisor): void {
  if (supervised.has(agent)) return;
  supervised.add(agent);
  const attachHandoffs = (): void => {
    for (const next of handoffsOf(agent)) attach(next, supervisor);
  };
  attachHandoffs();
  agent.on('agent_start', (context, _agent, input) => histories.set(context, input ?? []));
  const getAllTools = agent.getAllTools.bind(agent);
  agent.getAllTools = async (context, ...rest) => {
    // Agents that hand off to each other are joined up after they are made.
    attachHandoffs();
    agent.mcpServers.forEach(watchServer);
    return (await getAllTools(context, ...rest)).map((tool) => wrap(tool, context, supervisor));
  };
  const clone = agent.clone.bind(agent);
  agent.clone = (config) => {
    const copy = clone(config);
    attach(copy, { ...supervisor, root: copy, wrapped: new WeakMap() });
    return copy;
  };
}

function wrap(tool: Tool, context: RunContext, supervisor: Supervisor): Tool {
  const { guard, wrapped } = supervisor;
  if (tool.type !== 'hosted_tool' && guard.skips(tool.name)) return tool;
  const call: Supervised = (args, { usage }, work) =>
    guard.call({ tool: tool.name, args, callId: undefined, run: () => ({ id: idOf(usage) }) }, work);
  const once = (make: () => Tool): Tool => {
    const made = wrapped.get(tool) ?? make();
    wrapped.set(tool, made).set(made, made);
    return made;
  };
  switch (tool.type) {
    case 'shell':
      return guardShell(tool, context, call);
    case 'apply_patch':
      return guardPatches(tool, context, call);
    case 'computer':
      return once(() => guardComputer(tool, call));
    case 'function':
      return once(() => guardFunction(tool, supervisor));
    case 'hosted_tool':
      return once(() => guardSearch(tool, supervisor));
  }
}

/** A search that runs in this process can load tools that the agent never listed. */
function guardSearch(tool: HostedTool, supervisor: Supervisor): HostedTool {
  const search = getClientToolSearchExecutor(tool);
  if (!search) return tool;
  return attachClientToolSearchExecutor({ ...tool }, async (asked) =>
    [(await search(asked)) ?? []].flat().map((found) => wrap(found, asked.runContext, supervisor)),
  );
}

function guardFunction(tool: FunctionTool, { root, guard }: Supervisor): FunctionTool {
  const invoke: FunctionTool['invoke'] = (context, input, details) => {
    const invocation = new Invocation(tool);
    const callId = details?.toolCall?.callId;
    return guard.call<unknown>(
      {
        tool: tool.name,
        args: structured(input || '{}'),
        callId,
        turn: turnOf(context, callId),
        signal: details?.signal,
        run: () => ({ id: idOf(context.usage) }),
      },
      {
        perform: () => invocation.run(context, input, details),
        beside: async (other, given) => callNamed(await toolsOf(root, context), other, given),
        ending: (value) => invocation.ending(value),
        thrown: (error) => invocation.thrown(error),
        replay: (stored) => stored,
        refused: (refusal) => {
          // Such a tool can return nothing but its own kind of output.
          if (tool.outputSchema) throw refusal;
          return refusal.forModel();
        },
      },
    );
  };
  // The tool's time limit is for its own work, and not for a hold. Hidden fields, such as its namespace, are kept.
  const own = Object.getOwnPropertyDescriptors({
    invoke,
    needsApproval: approvalOf(tool),
    timeoutMs: undefined,
  });
  return Object.create(Object.getPrototypeOf(tool), { ...Object.getOwnPropertyDescriptors(tool), ...own });
}

function turnOf(context: RunContext, callId: string | undefined): Turn {
  const history = histories.get(context) ?? [];
  const asked = history.findLast((item) => 'role' in item && item.role === 'user');
  return {
    owner: context,
    mark: [history.length, wordsOf(asked && 'content' in asked && asked.content) ?? null],
    reused: history.some((item) => item.type === 'function_call_result' && item.callId === callId),
  };
}
