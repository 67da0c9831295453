import { EventEmitter, on } from 'node:events';
import { asSchema, type ModelMessage, type Tool, type ToolExecutionOptions, type ToolSet } from 'ai';
import { isObject, mapValues } from '../../functions/src/protocol/json.ts';
import type { Turn } from '../client/call-ids.ts';
import type { RunOptions } from '../client/run.ts';
import type { Worker } from '../tools/worker.ts';
import { type AgentTool, callNamed, endingOf, type WorkOptions, workWith } from './agent-tools.ts';
import { Guard, idsByObject, type SuperviseOptions, wordsOf } from './guard.ts';
import { withParsedTypes } from './parsed-types.ts';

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
    const run: AgentTool['run'] = async (given) => {
      const args = await withParsedTypes(given, (json) => parse(tool, json));
      return endingOf(
        await lastOf(tool.execute?.(args, { ...options, toolCallId: crypto.randomUUID() })),
        name,
      );
    };
    return [{ name, origin: tool, run }];
  });
}

async function parse({ inputSchema }: Tool, json: unknown): Promise<unknown> {
  const parsed = await asSchema(inputSchema).validate?.(json);
  return parsed?.success ? parsed.value : json;
}

function wrap(name: string, tool: Tool, all: ToolSet, guard: Guard): Tool {
  const { execute, toModelOutput } = tool;
  if (!execute || guard.skips(name)) return tool;
  const call = (
    args: unknown,
    options: ToolExecutionOptions<never>,
    pass?: (value: unknown) => void,
  ): Promise<unknown> =>
    guard.call(
      {
        tool: name,
        args,
        callId: options.toolCallId,
        // A program that calls a tool itself may give no messages.
        turn: options.messages && turnOf(options),
        signal: options.abortSignal,
        run: () => runOf(options.messages),
      },
      {
        perform: () =>
          lastOf(
            execute.call(tool, args, options),
            guard.palinode.known?.mustScreen(name) ? undefined : pass,
          ),
        ending: (value) => endingOf(value, name),
        beside: (other, given) =>
          callNamed(toolsOf(all, { ...options, abortSignal: undefined }), other, given),
        replay: (stored) => stored,
        refused: (refusal) => refusal.forModel(),
      },
    );
  const streams = Reflect.get(execute, Symbol.toStringTag) === 'AsyncGeneratorFunction';
  const guarded = (args: unknown, options: ToolExecutionOptions<never>): unknown =>
    streams ? streamOf((pass) => call(args, options, pass)) : call(args, options);
  originals.set(guarded, tool);
  // The tool's own formatter knows only the tool's own results.
  const format: Tool['toModelOutput'] = (given) =>
    isObject(given.output) && 'palinode' in given.output
      ? { type: 'json', value: given.output }
      : (toModelOutput as NonNullable<typeof toModelOutput>)(given);
  return { ...tool, execute: guarded, ...(toModelOutput && { toModelOutput: format }) } as Tool;
}

/** A tool that streams has ended only with its last value. */
async function lastOf(output: unknown, pass?: (value: unknown) => void): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(output))) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>) pass?.(last);
  return last;
}

/** The values that a call passes on as it goes, and then its result, unless that was the last of them. */
async function* streamOf(
  call: (pass: (value: unknown) => void) => Promise<unknown>,
): AsyncGenerator<unknown> {
  const events = new EventEmitter();
  const values = on(events, 'value', { close: ['end'] });
  const calling = call((value) => events.emit('value', value));
  const end = (): boolean => events.emit('end');
  calling.then(end, end);
  let last: unknown;
  for await ([last] of values) yield last;
  const result = await calling;
  if (result !== last) yield result;
}

function turnOf({ messages, toolCallId }: ToolExecutionOptions<never>): Turn {
  const answers = ({ role, content }: ModelMessage): boolean =>
    role === 'tool' && content.some((part) => part.type === 'tool-result' && part.toolCallId === toolCallId);
  return {
    owner: messages,
    mark: [messages.length, runOf(messages).task ?? null],
    reused: messages.some(answers),
  };
}

/** The steps of one generation share the user's last message. */
function runOf(messages: ModelMessage[]): RunOptions {
  const asked = messages.findLast(({ role }) => role === 'user');
  return { id: idOf(asked ?? messages), task: wordsOf(asked?.content) };
}
