import { AsyncLocalStorage } from 'node:async_hooks';
import {
  type BaseAgent,
  type BaseCodeExecutor,
  type BaseTool,
  BuiltInCodeExecutor,
  type CodeExecutionResult,
  Context,
  createSession,
  ExitLoopTool,
  FinishTaskTool,
  FunctionTool,
  getFunctionCalls,
  InvocationContext,
  isAgentTool,
  isBaseAgent,
  isBaseTool,
  isBaseToolset,
  isLlmAgent,
  type LlmAgent,
  LoadArtifactsTool,
  LoadMemoryTool,
  PluginManager,
  RestApiTool,
  type SingleBeforeToolCallback,
} from '@google/adk';
import type { Ending } from '../client/call.ts';
import type { Turn } from '../client/call-ids.ts';
import { SUSPENDED } from '../client/intercepted.ts';
import { digestOf, toJson } from '../client/plain.ts';
import type { RunOptions } from '../client/run.ts';
import type { Worker } from '../tools/worker.ts';
import { RestCall } from './adk/rest.ts';
import {
  type AgentTool,
  callNamed,
  endingOf,
  reachedFrom,
  type WorkOptions,
  workWith,
} from './agent-tools.ts';
import { Guard, type SuperviseOptions, wordsOf } from './guard.ts';
import { withParsedTypes } from './parsed-types.ts';

/** ADK's own tools, which steer the conversation and touch nothing outside it. */
const OWN_CLASSES = [ExitLoopTool, FinishTaskTool, LoadArtifactsTool, LoadMemoryTool];
const OWN_FUNCTIONS = ['transfer_to_agent', 'set_model_response', 'get_user_choice', 'adk_request_input'];

/** The agent that was given to `supervise`, and its guard. */
interface Supervisor {
  root: BaseAgent;
  guard: Guard;
}

const supervised = new WeakSet<BaseAgent>();
const wrapped = new WeakSet<BaseTool | BaseCodeExecutor>();
/** By call, because agents with different keys, or none, can share one tool; and by the hook that marks calls. */
const supervisors = new WeakMap<Context | SingleBeforeToolCallback, Supervisor>();
/** The invocation whose tool is running. Code that a tool hands to an executor is part of that tool's call. */
const inTool = new AsyncLocalStorage<InvocationContext>();

/** The name under which the code that a model writes for a `codeExecutor` is supervised. */
const EXECUTE_CODE = 'execute_code';

/**
 * Supervises every tool of an agent, of its sub-agents and of the agents that it uses as tools, and gives
 * the same agent back. One that is already supervised, perhaps under another key, stays as it is.
 */
export function supervise<A extends BaseAgent>(agent: A, options?: SuperviseOptions): A {
  attach(agent, { root: agent, guard: new Guard(options) });
  return agent;
}

/** Takes the undo calls of an agent's tools until it is stopped. They run in an empty session. */
export function work(agent: BaseAgent, options?: WorkOptions): Worker {
  return workWith(() => {
    const invocationId = crypto.randomUUID();
    const session = createSession({ id: invocationId, appName: 'palinode', userId: 'palinode' });
    const pluginManager = new PluginManager();
    return toolsOf(agent, new InvocationContext({ invocationId, agent, session, pluginManager }));
  }, options);
}

async function toolsOf(root: BaseAgent, invocationContext: InvocationContext): Promise<AgentTool[]> {
  // No hook has marked this context, so its calls pass every wrapper.
  const toolContext = new Context({ invocationContext, functionCallId: crypto.randomUUID() });
  const origins = reachedFrom(root, agentsIn).flatMap((agent) => (isLlmAgent(agent) ? agent.tools : []));
  const lists = [...new Set(origins)].map(async (origin) =>
    (isBaseToolset(origin) ? await origin.getTools(toolContext) : [origin].filter(isBaseTool)).map(
      (tool): AgentTool => ({
        name: tool.name,
        origin,
        async run(given) {
          const args = isPlainFunction(tool)
            ? await withParsedTypes(given, (json) => Reflect.get(tool, 'parameters').parse(json))
            : (toJson(given) as typeof given);
          const { perform, ending } = workOf(tool, toolContext, () =>
            isPlainFunction(tool)
              ? Reflect.get(tool, 'execute').call(tool, args, toolContext)
              : tool.runAsync({ args, toolContext }),
          );
          return ending(await perform());
        },
      }),
    ),
  );
  return (await Promise.all(lists)).flat();
}

function attach(agent: BaseAgent, supervisor: Supervisor): void {
  if (supervised.has(agent)) return;
  supervised.add(agent);
  for (const inner of agentsIn(agent)) attach(inner, supervisor);
  if (!isLlmAgent(agent)) return;

  // The hook only puts a wrapper round the tool. ADK's after-hook also fires for calls that never ran,
  // and other hooks can still change the arguments, so nothing is decided or reported from a hook.
  const mark: SingleBeforeToolCallback = ({ tool, context }) => {
    supervisors.set(context, supervisor);
    if (!wrapped.has(tool) && !isOwn(tool, agent)) wrap(tool);
    wrapped.add(tool);
    return undefined;
  };
  supervisors.set(mark, supervisor);
  if (agent.codeExecutor) wrapExecutor(agent.codeExecutor);
  agent.beforeToolCallback = [mark, ...[agent.beforeToolCallback ?? []].flat()];
  // `clone` builds from the configuration.
  Object.assign(Reflect.get(agent, 'config'), { beforeToolCallback: agent.beforeToolCallback });
}

function agentsIn(agent: BaseAgent): BaseAgent[] {
  const tools = isLlmAgent(agent) ? agent.tools : [];
  return [...agent.subAgents, ...tools.flatMap((tool) => (isBaseAgent(tool) ? tool : (agentIn(tool) ?? [])))];
}

function agentIn(tool: unknown): BaseAgent | undefined {
  return isAgentTool(tool) ? Reflect.get(tool, 'agent') : undefined;
}

function isOwn(tool: BaseTool, { tools }: LlmAgent): boolean {
  return (
    OWN_CLASSES.some((own) => tool instanceof own) ||
    (tool instanceof FunctionTool && OWN_FUNCTIONS.includes(tool.name)) ||
    tools.some((node) => isBaseAgent(node) && node.name === tool.name)
  );
}

function isPlainFunction(tool: BaseTool): boolean {
  return tool.runAsync === FunctionTool.prototype.runAsync;
}

function wrap(tool: BaseTool): void {
  const inner = agentIn(tool);
  if (!inner && isPlainFunction(tool)) {
    // Inside ADK's own validation and confirmation, which return without running the tool.
    const execute = Reflect.get(tool, 'execute').bind(tool);
    const guarded = (args: unknown, context: Context) =>
      call(tool, args, context, () => execute(args, context));
    Reflect.set(tool, 'execute', guarded);
    return;
  }
  const runAsync = tool.runAsync.bind(tool);
  tool.runAsync = (request) =>
    inner
      ? delegate(inner, request.toolContext, () => runAsync(request))
      : call(tool, request.args, request.toolContext, () => runAsync(request));
}

async function call(
  tool: BaseTool,
  args: unknown,
  context: Context,
  perform: () => unknown,
): Promise<unknown> {
  const supervisor = supervisors.get(context);
  if (!supervisor) return perform();
  return supervisor.guard.call(
    {
      tool: tool.name,
      args,
      callId: context.functionCallId,
      turn: turnOf(context),
      signal: context.abortSignal,
      run: () => runOf(context),
    },
    {
      ...workOf(tool, context, () => inTool.run(context.invocationContext, perform)),
      beside: async (other, given) =>
        callNamed(await toolsOf(supervisor.root, context.invocationContext), other, given),
      replay: (stored) => stored,
      refused: (refusal) => refusal.forModel(),
    },
  );
}

function workOf(
  tool: BaseTool,
  { actions, functionCallId = '' }: Context,
  perform: () => unknown,
): { perform(): unknown; ending(value: unknown): Ending } {
  const rest = tool instanceof RestApiTool ? new RestCall() : undefined;
  return {
    perform: rest ? () => rest.run(perform) : perform,
    ending(value) {
      const asks =
        actions.requestedAuthConfigs[functionCallId] ?? actions.requestedToolConfirmations[functionCallId];
      if (asks) return SUSPENDED;
      return rest?.ending(value) ?? endingOf(value, Reflect.get(tool, 'originalName') ?? tool.name);
    },
  };
}

/** Code that has run is executed, whatever it wrote to standard error. */
function wrapExecutor(executor: BaseCodeExecutor): void {
  if (wrapped.has(executor) || executor instanceof BuiltInCodeExecutor) return;
  wrapped.add(executor);
  const executeCode = executor.executeCode.bind(executor);
  executor.executeCode = (request) => {
    const { invocationContext, codeExecutionInput } = request;
    const { agent, abortSignal } = invocationContext;
    const hooks = isLlmAgent(agent) ? [agent.beforeToolCallback ?? []].flat() : [];
    const guard = hooks.map((hook) => supervisors.get(hook)).find(Boolean)?.guard;
    if (!guard || inTool.getStore() === invocationContext) return executeCode(request);
    const { code, language } = codeExecutionInput;
    const run = (): RunOptions => runOf(new Context({ invocationContext }));
    return guard.call<CodeExecutionResult>(
      { tool: EXECUTE_CODE, args: { code, language }, callId: undefined, signal: abortSignal, run },
      {
        perform: () => executeCode(request),
        replay: (stored) => ({ stdout: '', stderr: '', outputFiles: [], ...Object(stored) }),
        refused: (refusal) => ({ stdout: '', stderr: JSON.stringify(refusal.forModel()), outputFiles: [] }),
      },
    );
  };
}

function turnOf({ functionCallId, userContent, invocationContext }: Context): Turn {
  const { events } = invocationContext.session;
  const turns = events.filter((event) => getFunctionCalls(event).some(({ id }) => id === functionCallId));
  const mark = [events.length, wordsOf(userContent?.parts) ?? null];
  return { owner: invocationContext, mark, reused: turns.length > 1 };
}

/** The inner agent joins the outer run, so the request that a model wrote for it never counts as the user's. */
function delegate(inner: BaseAgent, context: Context, perform: () => Promise<unknown>): Promise<unknown> {
  const supervisor = supervisors.get(context);
  if (!supervisor) return perform();
  attach(inner, supervisor);
  const { palinode } = supervisor.guard;
  return palinode.current() ? perform() : palinode.run(runOf(context), perform);
}

/** A session's id is unique only to its app and user. */
function runOf({ sessionId, userId, userContent, invocationContext }: Context): RunOptions {
  const owner = digestOf(invocationContext.session.appName, userId).slice(0, 8);
  return { id: `${sessionId}-${owner}`, task: wordsOf(userContent?.parts) };
}
