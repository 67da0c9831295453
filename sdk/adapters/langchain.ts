import { type AgentMiddleware, createMiddleware, type StructuredTool, ToolMessage } from 'langchain';
import type { Json, JsonObject } from '../../functions/src/protocol/json.ts';
import type { Ending } from '../client/call.ts';
import { messageOf, outcomeOfThrow } from '../client/failure.ts';
import { structured } from '../client/plain.ts';
import type { Worker } from '../tools/worker.ts';
import { type AgentTool, resultOrThrow, type WorkOptions, workWith } from './agent-tools.ts';
import { Guard, type SuperviseOptions, wordsOf } from './guard.ts';

/** Middleware for `createAgent`. List it last, so that it sees the call as other middleware left it. */
export function supervise(options?: SuperviseOptions): AgentMiddleware {
  const guard = new Guard(options);
  return createMiddleware({
    name: 'Palinode',
    async wrapToolCall(request, handler) {
      const { toolCall, runtime, state } = request;
      const { name, args, id } = toolCall;
      const message = (content: Json, status: 'success' | 'error'): ToolMessage => {
        const text = typeof content === 'string' ? content : JSON.stringify(content);
        return new ToolMessage({ name, tool_call_id: id ?? '', content: text, status });
      };
      const run = () => {
        const asked = state.messages.findLast(({ type }) => type === 'human');
        return {
          id: runtime.configurable?.thread_id?.toString() || asked?.id,
          task: wordsOf(asked?.content),
        };
      };
      try {
        return await guard.call<Awaited<ReturnType<typeof handler>>>(
          { tool: name, args, callId: id, signal: runtime.signal, run },
          {
            perform: () => handler(request),
            beside: async (other, given) =>
              resultOrThrow(
                ending(await handler({ ...request, tool: undefined, toolCall: callOf(other, given) })),
              ),
            ending,
            replay: (stored) => message(stored, 'success'),
            refused: (refusal) => message(refusal.forModel(), 'error'),
          },
        );
      } catch (error) {
        // Without middleware LangChain shows a tool's error to the model. With any, it would end the run.
        if (runtime.signal?.aborted || (error as { is_bubble_up?: boolean } | null)?.is_bubble_up)
          throw error;
        return message(`Error: ${messageOf(error)}\n Please fix your mistakes.`, 'error');
      }
    },
  });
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
      run: async (args) => ending(await tool.invoke(callOf(tool.name, args))),
    }),
  );
  return workWith(() => listed, options);
}

function callOf(name: string, args: JsonObject) {
  return { type: 'tool_call' as const, id: crypto.randomUUID(), name, args };
}

function ending(value: unknown): Ending {
  if (!ToolMessage.isInstance(value)) return { outcome: 'succeeded', result: value };
  const { content, status, text } = value;
  if (status === 'error') return { outcome: outcomeOfThrow(text), error: text };
  return { outcome: 'succeeded', result: typeof content === 'string' ? structured(content) : content };
}
