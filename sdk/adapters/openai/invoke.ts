// The framework turns a tool's error or timeout into a result, and drops an MCP server's `isError`.
// This calls a function tool as the framework does, and keeps what became of the call.
import { AsyncLocalStorage } from 'node:async_hooks';
import {
  type FunctionTool,
  getCurrentSpan,
  getCurrentTrace,
  invokeFunctionTool,
  type MCPServer,
  MultiTracingProcessor,
  NoopSpan,
  NoopTrace,
  type RunContext,
  withTraceContext,
} from '@openai/agents';
import { prepareFunctionToolInput, setFunctionToolPreparedInput } from '@openai/agents-core/utils/internal';
import type { JsonObject } from '../../../functions/src/protocol/json.ts';
import type { Ending } from '../../client/call.ts';
import { messageOf, outcomeOfThrow } from '../../client/failure.ts';
import { structured } from '../../client/plain.ts';
import { endingOf, type Mend } from '../agent-tools.ts';
import { overriding } from '../overriding.ts';

type Details = Parameters<FunctionTool['invoke']>[2];

/** The runner's callback among a call's details, which a tool calls once its arguments have passed. */
const ON_PARSED = 'openai.agents.functionToolParsedInputCallback';

const current = new AsyncLocalStorage<Invocation>();
const watchedServers = new WeakSet<MCPServer>();

/** One call of a function tool. */
export class Invocation {
  /** What the tool's MCP server said, if that was no success. */
  fault: Ending | undefined;
  readonly #tool: FunctionTool;
  #refusedInput = false;
  #returned = false;
  #swallowed = false;

  constructor(tool: FunctionTool) {
    this.#tool = tool;
  }

  run(runContext: RunContext, input: string, details?: Details): Promise<unknown> {
    const original = this.#tool;
    const invoke: FunctionTool['invoke'] = async (...given) => {
      const value = await original.invoke(...given);
      this.#returned = true;
      return value;
    };
    this.#watchParsing(details);
    const tool = { ...original, invoke };
    return current.run(this, () =>
      this.#watchErrors(() => invokeFunctionTool({ tool, runContext, input, details })),
    );
  }

  ending(value: unknown): Ending {
    if (this.#returned && !this.#swallowed) {
      return (
        this.fault ?? { outcome: 'succeeded', result: typeof value === 'string' ? structured(value) : value }
      );
    }
    const error = typeof value === 'string' ? value : JSON.stringify(value);
    return this.fault ?? { outcome: this.#refusedInput ? 'failed' : 'unknown', error };
  }

  thrown(error: unknown): Ending | undefined {
    const isRefusal = this.#refusedInput && Object(error).name === 'InvalidToolInputError';
    return isRefusal ? { outcome: 'failed', error: messageOf(error) } : undefined;
  }

  #watchParsing(details: Details): void {
    const key = Object.getOwnPropertySymbols(details ?? {}).find(
      ({ description }) => description === ON_PARSED,
    );
    if (!details || !key) return;
    const onParsed = Reflect.get(details, key);
    this.#refusedInput = true;
    Reflect.set(details, key, (input: unknown) => {
      this.#refusedInput = false;
      onParsed(input);
    });
  }

  /** Whatever an `errorFunction` makes of an error, the framework first marks it on the current span. */
  #watchErrors(invoke: () => Promise<unknown>): Promise<unknown> {
    const span =
      getCurrentSpan() ?? new NoopSpan({ type: 'custom', name: '', data: {} }, new MultiTracingProcessor());
    const setError: typeof span.setError = (error) => {
      this.#swallowed ||= error.data?.tool_name === this.#tool.name;
      span.setError(error);
    };
    return withTraceContext(
      { trace: getCurrentTrace() ?? new NoopTrace(), span: overriding(span, { setError }) },
      invoke,
    );
  }
}

/** The details of a call whose arguments have been parsed here, so that the tool does not parse them again. */
export function mended(tool: FunctionTool, input: string, mend: Mend): Details {
  const prepared = prepareFunctionToolInput(tool, input);
  if (!prepared?.result.success) return undefined;
  mend(prepared.result.value);
  const details = {};
  setFunctionToolPreparedInput(details, prepared);
  return details;
}

/** Has a server tell the invocation in progress of each error. Other callers notice nothing. */
export function watchServer(server: MCPServer): void {
  if (watchedServers.has(server)) return;
  watchedServers.add(server);
  for (const name of ['callTool', 'callToolResult'] as const) {
    const method = server[name]?.bind(server) as
      | ((tool: string, ...rest: unknown[]) => Promise<object>)
      | undefined;
    if (!method) continue;
    Reflect.set(server, name, async (tool: string, ...rest: unknown[]) => {
      const invocation = current.getStore();
      if (!invocation) return method(tool, ...rest);
      const reply = await method(tool, ...rest).catch((error) => {
        invocation.fault = { outcome: outcomeOfThrow(error), error: messageOf(error) };
        throw error;
      });
      // `callTool` gives the content alone, with the rest of the reply hidden on it.
      const { isError, content = reply } = reply as JsonObject;
      if (isError) invocation.fault = endingOf({ isError, content }, tool);
      return reply;
    });
  }
}
