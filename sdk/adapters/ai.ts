import type { ModelMessage, Tool, ToolExecutionOptions, ToolSet } from 'ai';
import { isObject, mapValues } from '../../functions/src/protocol/json.ts';
import type { RunOptions } from '../client/run.ts';
import type { Worker } from '../tools/worker.ts';
import { type AgentTool, callNamed, endingOf, type WorkOptions, workWith } from './agent-tools.ts';
import { Guard, idsByObject, type SuperviseOptions, wordsOf } from './guard.ts';

const idOf = idsByObject();
/** By the supervised `execute`, which outlives a copy of its tool. */
const originals = new WeakMap<object, Tool>();

/** The same tools for the Vercel AI SDK, supervised. Those with no `execute` are left as they are. */
export function supervise<T extends ToolSet>(tools: T, options?: SuperviseOptions): T {
  const guard = new Guard(options);
  return mapValues(tools, (tool, name) => wrap(name, tool as Tool, tools, guard)) as T;
}

/** Takes the undo calls of these tools until it is stopped. They run with no messages and no context. */
export function work(tools: ToolSet, options?: WorkOptions): Worker {
  return workWith(() => toolsOf(tools, { messages: [], context: undefined as never }), options);
}

function toolsOf(tools: ToolSet, options: Omit<ToolExecutionOptions<never>, 'toolCallId'>): AgentTool[] {
  return Object.entries(tools as Record<string, Tool>).flatMap(([name, given]) => {
    if (!given.execute) return [];
    const tool = originals.get(given.execute) ?? given;
    const run: AgentTool['run'] = async (args) =>
      endingOf(await lastOf(tool.execute?.(args, { ...options, toolCallId: crypto.randomUUID() })));
    return [{ name, origin: tool, run }];
  });
}

function wrap(name: string, tool: Tool, all: ToolSet, guard: Guard): Tool {
  const { execute, toModelOutput } = tool;
  if (!execute || guard.skips(name)) return tool;
  const guarded = (args: unknown, options: ToolExecutionOptions<never>): Promise<unknown> =>
    guard.call(
      {
        tool: name,
        args,
        callId: options.toolCallId,
        signal: options.abortSignal,
        run: () => runOf(options.messages),
      },
      {
        perform: () => lastOf(execute.call(tool, args, options)),
        ending: (value) => endingOf(value, name),
        beside: (other, given) =>
          callNamed(toolsOf(all, { ...options, abortSignal: undefined }), other, given),
        replay: (stored) => stored,
        refused: (refusal) => refusal.forModel(),
      },
    );
  originals.set(guarded, tool);
  // The tool's own formatter knows only the tool's own results.
  const format: Tool['toModelOutput'] = (given) =>
    isObject(given.output) && 'palinode' in given.output
      ? { type: 'json', value: given.output }
      : (toModelOutput as NonNullable<typeof toModelOutput>)(given);
  return { ...tool, execute: guarded, ...(toModelOutput && { toModelOutput: format }) } as Tool;
}

/** A tool that streams has ended, and its result may be shown, only with its last value. */
async function lastOf(output: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(output))) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>);
  return last;
}

/** The steps of one generation share the user's last message. */
function runOf(messages: ModelMessage[]): RunOptions {
  const asked = messages.findLast(({ role }) => role === 'user');
  return { id: idOf(asked ?? messages), task: wordsOf(asked?.content) };
}
