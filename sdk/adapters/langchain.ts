import {
  type AgentMiddleware,
  createMiddleware,
  type StructuredTool,
  ToolInvocationError,
  ToolMessage,
} from 'langchain';
import type { Json, JsonObject } from '../../functions/src/protocol/json.ts';
import { outcomeOfToolError } from '../../functions/src/protocol/outcome.ts';
import type { Ending } from '../client/call.ts';
import { messageOf } from '../client/failure.ts';
import { SUSPENDED } from '../client/intercepted.ts';
import { structured, toJson } from '../client/plain.ts';
import type { Worker } from '../tools/worker.ts';
import { type AgentTool, type Mend, resultOrThrow, type WorkOptions, workWith } from './agent-tools.ts';
import { Guard, type SuperviseOptions, wordsOf } from './guard.ts';

const MAY_HAVE_RUN = 'It may have had its effect all the same. Find out before you repeat it.';

/** Middleware for `createAgent`. List it last, so that it sees the call as other middleware left it. */
export function supervise(options?: SuperviseOptions): AgentMiddleware {
  const guard = new Guard(options);
  return createMiddleware({
    name: 'Palinode',
    async wrapToolCall(request, handler) {
      const isAlone = isCalledByToolNode();
      const { toolCall, runtime, state } = request;
      const { name, args, id } = toolCall;
      const message = (content: Json, status: 'success' | 'error'): ToolMessage => {
        const text = typeof content === 'string' ? content : JSON.stringify(content);
        return new ToolMessage({ name, tool_call_id: id ?? '', content: text, status });
      };
      const { messages } = state;
      const asked = messages.findLast(({ type }) => type === 'human');
      const task = wordsOf(asked?.content);
      const run = () => ({ id: runtime.configurable?.thread_id?.toString() || asked?.id, task });
      const turn = {
        owner: messages.findLast(({ type }) => type === 'ai') ?? runtime,
        mark: [messages.length, task ?? null],
        reused: messages.some((one) => ToolMessage.isInstance(one) && one.tool_call_id === id),
      };
      let advice = 'Please fix your mistakes.';
      try {
        return await guard.call<Awaited<ReturnType<typeof handler>>>(
          { tool: name, args, callId: id, turn, signal: runtime.signal, run },
          {
            perform: () => handler(request),
            beside: async (other, given) =>
              resultOrThrow(
                ending(await handler({ ...request, tool: undefined, toolCall: callOf(other, given) })),
              ),
            ending,
            thrown: endingOfThrow,
            ended(outcome) {
              if (outcome === 'unknown') advice = MAY_HAVE_RUN;
            },
            replay: (stored) => message(stored, 'success'),
            refused: (refusal) => message(refusal.forModel(), 'error'),
          },
        );
      } catch (error) {
        // With no middleware round its tools LangChain shows their errors to the model. With any, it leaves
        // them to that middleware. So this one stands in for the first case, and is no part of the second.
        if (!isAlone || runtime.signal?.aborted || isSignal(error) || isBadInput(error)) throw error;
        return message(`${error}\n ${advice}`, 'error');
      }
    },
  });
}

/**
 * Whether the `wrapToolCall` that calls this is the outermost. LangChain tells a middleware nothing of the
 * others, so the stack is read: this function, the hook, LangChain's wrapper for it, and then its caller.
 */
function isCalledByToolNode(): boolean {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 4;
  const { stack = '' } = new Error();
  Error.stackTraceLimit = stackTraceLimit;
  return /\brunTool\b/.test(stack);
}

/** An interrupt, or a command for a parent graph. */
function isSignal(error: unknown): boolean {
  return Object(error).is_bubble_up === true;
}

function isBadInput(error: unknown): error is ToolInvocationError {
  return ToolInvocationError.isInstance(error);
}

function endingOfThrow(error: unknown): Ending | undefined {
  if (Array.isArray(Object(error).interrupts)) return SUSPENDED;
  if (isSignal(error)) return { outcome: Object(error).name === 'ParentCommand' ? 'succeeded' : 'unknown' };
  // The same error comes of another tool's input, which this one may have called halfway through.
  const isOwn = isBadInput(error) && Object(error.toolError).output === JSON.stringify(error.toolCall.args);
  return isOwn ? { outcome: 'failed', error: messageOf(error.toolError) } : undefined;
}

/** Takes the undo calls of these tools until it is stopped. They run with no state and no context. */
export function work(
  tools: readonly Pick<StructuredTool, 'name' | 'invoke'>[],
  options?: WorkOptions,
): Worker {
  const listed = tools.map(
    (tool): AgentTool => ({
      name: tool.name,
      origin: tool,
      run: async (args, mend) =>
        ending(await mending(tool, mend).invoke(callOf(tool.name, toJson(args) as JsonObject))),
    }),
  );
  return workWith(() => listed, options);
}

/** `_call` is where a tool's own code gets the parsed arguments. */
function mending<T extends object>(tool: T, mend?: Mend): T {
  const inner = Reflect.get(tool, '_call');
  if (!mend || typeof inner !== 'function') return tool;
  const value = (parsed: unknown, ...rest: unknown[]): unknown => {
    mend(parsed);
    return inner.call(tool, parsed, ...rest);
  };
  return Object.create(tool, { _call: { value } });
}

function callOf(name: string, args: JsonObject) {
  return { type: 'tool_call' as const, id: crypto.randomUUID(), name, args };
}

function ending(value: unknown): Ending {
  if (!ToolMessage.isInstance(value)) return { outcome: 'succeeded', result: value };
  const { content, status, text, name = '' } = value;
  if (status === 'error') {
    const isMissing = text.startsWith(`Error: ${name} is not a valid tool,`);
    return { outcome: isMissing ? 'failed' : outcomeOfToolError(text, name), error: text };
  }
  return { outcome: 'succeeded', result: typeof content === 'string' ? structured(content) : content };
}
