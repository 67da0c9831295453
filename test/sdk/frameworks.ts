// Each real framework, run by a scripted model. A driver gives back what the model was told of each call.
import { BaseLlm, FunctionTool, InMemoryRunner, LlmAgent, LogLevel, setLogLevel } from '@google/adk';
import { fakeModel } from '@langchain/core/testing';
import { Agent, tool as openaiTool, Runner, setTracingDisabled } from '@openai/agents';
import { assistantMessage, functionCall, ScriptedModel } from '@openai/agents/testing';
import { tool as aiTool, generateText, stepCountIs } from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import { AIMessage, createAgent, tool as langchainTool } from 'langchain';
import { z } from 'zod';
import { supervise as superviseAdk, work as workAdk } from '../../sdk/adapters/adk.ts';
import { supervise as superviseAi, work as workAi } from '../../sdk/adapters/ai.ts';
import { supervise as superviseLangchain, work as workLangchain } from '../../sdk/adapters/langchain.ts';
import { supervise as superviseOpenai, work as workOpenai } from '../../sdk/adapters/openai-agents.ts';
import type { SuperviseOptions } from '../../sdk/index.ts';

setLogLevel(LogLevel.ERROR);
setTracingDisabled(true);

export type Call = { id: string; name: string; args: Record<string, unknown> };
export type Tools = Record<string, (args: { text: string }) => unknown>;
export type Driver = (
  tools: Tools,
  turns: Call[][],
  options?: SuperviseOptions,
  prompt?: string,
) => Promise<Record<string, string>>;

export const PROMPT = 'Please see to the post.';
export const Input = z.object({ text: z.string() });

export class ScriptedLlm extends BaseLlm {
  readonly told = {};
  readonly #turns: Call[][];

  constructor(turns: Call[][]) {
    super({ model: 'scripted' });
    this.#turns = [...turns];
  }

  async *generateContentAsync({ contents }) {
    for (const { functionResponse: given } of contents.flatMap(({ parts }) => parts)) {
      if (given) this.told[given.id] = JSON.stringify(given.response);
    }
    const parts = this.#turns.shift()?.map((call) => ({ functionCall: call })) ?? [{ text: 'Done.' }];
    yield { content: { role: 'model', parts } };
  }

  connect(): never {
    throw new Error('The scripted model has no live connection.');
  }
}

export function adkTools(tools: Tools) {
  return Object.entries(tools).map(
    ([name, execute]) => new FunctionTool({ name, description: name, parameters: Input, execute }),
  );
}

export async function runAdk(
  agent: LlmAgent,
  { userId = 'ada', sessionId = crypto.randomUUID(), prompt = PROMPT } = {},
) {
  const runner = new InMemoryRunner({ agent, appName: 'office' });
  await runner.sessionService.createSession({ appName: 'office', userId, sessionId });
  const newMessage = { role: 'user', parts: [{ text: prompt }] };
  return Array.fromAsync(runner.runAsync({ userId, sessionId, newMessage }));
}

export function aiModel(turns: Call[][]) {
  const left = [...turns];
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  return new MockLanguageModelV4({
    async doGenerate() {
      const calls = left.shift()?.map(({ id, name, args }) => ({
        type: 'tool-call',
        toolCallId: id,
        toolName: name,
        input: JSON.stringify(args),
      }));
      const finishReason = { unified: calls ? 'tool-calls' : 'stop', raw: undefined };
      return { content: calls ?? [{ type: 'text', text: 'Done.' }], finishReason, usage, warnings: [] };
    },
  });
}

export function openaiModel(turns: Call[][]) {
  const steps = turns.map((turn) =>
    turn.map(({ id, name, args }) => functionCall(name, args, { callId: id })),
  );
  return new ScriptedModel([...steps, [assistantMessage('Done.')]]);
}

export function openaiTools(tools: Tools) {
  return Object.entries(tools).map(([name, execute]) =>
    openaiTool({ name, description: name, parameters: Input, execute }),
  );
}

export function langchainModel(turns: Call[][]) {
  return turns
    .reduce((model, turn) => model.respondWithTools(turn), fakeModel())
    .respond(new AIMessage('Done.'));
}

function aiTools(tools: Tools) {
  return Object.fromEntries(
    Object.entries(tools).map(([name, execute]) => [name, aiTool({ inputSchema: Input, execute })]),
  );
}

export function langchainTools(tools: Tools) {
  return Object.entries(tools).map(([name, run]) =>
    langchainTool(run, { name, description: name, schema: Input }),
  );
}

/** Each is given what is already supervised, as in an agent's own process. */
export const WORKERS = {
  'Google ADK': (tools, options) =>
    workAdk(superviseAdk(new LlmAgent({ name: 'clerk', tools: adkTools(tools) }), options), options),
  'Vercel AI SDK': (tools, options) => workAi(superviseAi(aiTools(tools), options), options),
  'OpenAI Agents': (tools, options) =>
    workOpenai(superviseOpenai(new Agent({ name: 'clerk', tools: openaiTools(tools) }), options), options),
  LangChain: (tools, options) => workLangchain(langchainTools(tools), options),
};

/** With no options, the agent runs unsupervised. */
export const DRIVERS: Record<string, Driver> = {
  async 'Google ADK'(tools, turns, options, prompt = PROMPT) {
    const model = new ScriptedLlm(turns);
    const agent = new LlmAgent({ name: 'clerk', model, tools: adkTools(tools) });
    await runAdk(options ? superviseAdk(agent, options) : agent, { prompt });
    return model.told;
  },

  async 'Vercel AI SDK'(tools, turns, options, prompt = PROMPT) {
    const model = aiModel(turns);
    const given = options ? superviseAi(aiTools(tools), options) : aiTools(tools);
    await generateText({ model, prompt, tools: given, stopWhen: stepCountIs(9) });
    const parts = model.doGenerateCalls
      .at(-1)
      .prompt.flatMap(({ role, content }) => (role === 'tool' ? content : []));
    return Object.fromEntries(
      parts.map(({ toolCallId, output }) => [toolCallId, JSON.stringify(output.value)]),
    );
  },

  async 'OpenAI Agents'(tools, turns, options, prompt = PROMPT) {
    const model = openaiModel(turns);
    const agent = new Agent({ name: 'clerk', model, tools: openaiTools(tools) });
    await new Runner().run(options ? superviseOpenai(agent, options) : agent, prompt);
    const results = model.lastCall.request.input.filter(({ type }) => type === 'function_call_result');
    return Object.fromEntries(results.map(({ callId, output }) => [callId, output.text]));
  },

  async LangChain(tools, turns, options, prompt = PROMPT) {
    const model = langchainModel(turns);
    const middleware = options ? [superviseLangchain(options)] : [];
    const agent = createAgent({ model, tools: langchainTools(tools), middleware });
    await agent.invoke({ messages: [{ role: 'user', content: prompt }] });
    const results = model.calls.at(-1).messages.filter(({ type }) => type === 'tool');
    return Object.fromEntries(results.map((message) => [message.tool_call_id, message.text]));
  },
};
