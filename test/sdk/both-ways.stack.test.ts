// Each script runs twice, with and without `supervise`, and must do and say the same.
import { BaseCodeExecutor, FunctionTool, InMemoryRunner, LlmAgent, OpenAPIToolset } from '@google/adk';
import { Command, interrupt, MemorySaver } from '@langchain/langgraph';
import {
  Agent,
  applyPatchTool,
  computerTool,
  MCPServerStdio,
  tool as openaiTool,
  Runner,
  shellTool,
  toolNamespace,
  toolSearchTool,
} from '@openai/agents';
import { assistantMessage, functionCall, ScriptedModel } from '@openai/agents/testing';
import { tool as aiTool, streamText } from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import { createAgent, createMiddleware, toolErrorMiddleware, toolRetryMiddleware } from 'langchain';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
// ADK neither exports this nor installs it by default.
import { responseProcessor } from '../../node_modules/@google/adk/dist/esm/agents/processors/code_execution_request_processor.js';
import { listen } from '../../scripts/stack/loopback.ts';
import { supervise as superviseAdk } from '../../sdk/adapters/adk.ts';
import { supervise as superviseAi } from '../../sdk/adapters/ai.ts';
import { supervise as superviseLangchain } from '../../sdk/adapters/langchain.ts';
import { supervise as superviseOpenai } from '../../sdk/adapters/openai-agents.ts';
import { NoEffect } from '../../sdk/index.ts';
import { useStack } from '../stack/index.ts';
import { DRIVERS, Input, langchainModel, langchainTools, PROMPT, runAdk, ScriptedLlm } from './frameworks.ts';
import { call, connect, countingTools } from './office.ts';

const stack = useStack();
const seen = { tier: 'T2', undo: 'none' };
const NAMES = ['note', 'shell', 'apply_patch', 'computer_use_preview', 'execute_code'];

async function openFleet(mode = 'active') {
  const fleet = await stack.fleet({
    agents: { clerk: { owner: 'office', tools: ['*'], mode } },
    tools: { ...Object.fromEntries(NAMES.map((name) => [name, seen])), slow: { ...seen, holdSeconds: 0.6 } },
  });
  return { fleet, ...(await connect(fleet, 'clerk')) };
}

/** A script is given the options of `supervise`, or none. What it throws is compared too, but for stacks. */
async function bothWays(script, states, mode?) {
  const { fleet, palinode } = await openFleet(mode);
  const play = async (options) => {
    const ended = await script(options).catch((error) => ({ threw: String(error) }));
    return JSON.parse(JSON.stringify(ended).replace(/\\n\s+at [^\\]*/g, ''));
  };
  const plain = await play(undefined);
  expect(await palinode.run({ id: 'r' }, () => play({ palinode }))).toEqual(plain);
  await palinode.flush();
  if (states) await fleet.waitForStates('r', states);
  return plain;
}

async function paused(script) {
  const { fleet, palinode } = await openFleet();
  await fleet.post('pause', {});
  return script({ palinode });
}

describe.each(Object.entries(DRIVERS))('%s', (_name, drive) => {
  const note = (id, text) => call(id, 'note', text);
  const counting = (conversations) => async (options) => {
    const effects = [];
    const tools = { note: ({ text }) => ({ count: effects.push(text) }) };
    const told = [];
    for (const [at, turns] of conversations.entries()) {
      told.push(await drive(tools, turns, options, `Request ${at}`).catch(String));
    }
    return { told, effects };
  };

  it.each(
    Object.entries({
      'the same call and id in each turn': [[[note('c0', 'a')], [note('c0', 'a')], [note('c0', 'a')]]],
      'one id for different calls': [[[note('c0', 'a')], [note('c0', 'b')]]],
      'one id twice in a turn': [[[note('c0', 'a'), note('c0', 'a')]]],
      'the same call and id in two conversations of a run': [[[note('c0', 'a')]], [[note('c0', 'a')]]],
    }).flatMap(([name, script]) => ['active', 'shadow'].map((mode) => [name, mode, script])),
  )('does the same with %s, in %s mode', async (_, mode, script) => {
    await bothWays(counting(script), undefined, mode);
  });

  it('tells the model the same of bad arguments, and of an error with no effect', async () => {
    await bothWays(async (options) => {
      const tools = { note: () => Promise.reject(new NoEffect('The mailbox is full.')) };
      return drive(tools, [[note('a', 7)], [note('b', 'b')]], options);
    });
  });
});

describe('LangChain', () => {
  const agentOf = (note, others, options, more = {}) => {
    const model = langchainModel([[call('a', 'note')]]);
    const middleware = [...others, ...(options ? [superviseLangchain(options)] : [])];
    return createAgent({ model, tools: langchainTools({ note }), middleware, ...more });
  };
  const input = { messages: [{ role: 'user', content: PROMPT }] };
  const said = ({ messages }) => messages.map(({ text }) => text);
  const broken = () => Promise.reject(new Error('password=hunter2'));

  it('retries a tool, as an action of its own each time', async () => {
    const told = await bothWays(
      async (options) => {
        const faults = [new NoEffect('Busy.'), new Error('fetch failed')];
        const note = () => (faults.length > 0 ? Promise.reject(faults.shift()) : 'Noted.');
        return said(await agentOf(note, [toolRetryMiddleware({ initialDelayMs: 0 })], options).invoke(input));
      },
      ['failed', 'unknown', 'executed'],
    );
    expect(told).toContain('Noted.');
  });

  it.each([
    ['hides it', () => toolErrorMiddleware({ onError: () => 'Sorry.' })],
    ['lets it end the run', () => toolErrorMiddleware({ onError: () => undefined })],
    [
      'waits and passes it on',
      () =>
        createMiddleware({
          name: 'Slow',
          wrapToolCall: (request, handler) => Promise.resolve(request).then(handler),
        }),
    ],
  ])('leaves an error to middleware that %s', async (_, middleware) => {
    await bothWays(
      async (options) => said(await agentOf(broken, [middleware()], options).invoke(input)),
      ['unknown'],
    );
  });

  it('does not ask the model to try again where the tool may have run', async () => {
    const { palinode } = await openFleet();
    const told = said(await agentOf(broken, [], { palinode }).invoke(input)).join();
    expect([told.includes('may have had its effect'), told.includes('fix your mistakes')]).toEqual([
      true,
      false,
    ]);
  });

  it('records bad arguments as a failure', async () => {
    await bothWays(
      (options) => DRIVERS.LangChain(countingTools().tools, [[call('a', 'note', 7)]], options),
      ['failed'],
    );
  });

  it.each(['active', 'shadow'])('resumes a tool after interrupt(), in %s mode', async (mode) => {
    const told = await bothWays(
      async (options) => {
        const note = () => `Noted: ${interrupt('Sure?')}`;
        const agent = agentOf(note, [], options, { checkpointer: new MemorySaver() });
        const thread = { configurable: { thread_id: 't' } };
        const { __interrupt__: asked } = await agent.invoke(input, thread);
        return [asked[0].value, ...said(await agent.invoke(new Command({ resume: 'yes' }), thread))];
      },
      ['failed', 'executed'],
      mode,
    );
    expect(told).toContain('Noted: yes');
  });
});

describe('OpenAI Agents', () => {
  async function play(settings, turns, options) {
    const model = new ScriptedModel([...turns.map((item) => [item]), [assistantMessage('Done.')]]);
    const agent = new Agent({ name: 'clerk', model, ...settings });
    await new Runner().run(options ? superviseOpenai(agent, options) : agent, PROMPT);
    return model.lastCall.request.input.filter(({ type }) => /_(result|output)$/.test(type));
  }
  const noteTool = (execute, more = {}) =>
    openaiTool({ name: 'note', description: '', parameters: Input, execute, ...more });
  const noting = (text, more = {}) => ({
    ...functionCall('note', { text }, { callId: `n${text}` }),
    ...more,
  });
  const item = (type, fields) => ({ type, callId: type, status: 'completed', ...fields });

  const LOCAL = {
    shellTool: (did) => ({
      tools: [
        shellTool({
          shell: {
            run: async ({ commands }) => ({
              output: [{ stdout: `${did(commands)}`, stderr: '', outcome: { type: 'exit', exitCode: 0 } }],
            }),
          },
        }),
      ],
      turns: [item('shell_call', { action: { commands: ['date'] } })],
    }),
    applyPatchTool: (did) => ({
      tools: [applyPatchTool({ editor: { createFile: async ({ path }) => void did(path) } })],
      turns: [item('apply_patch_call', { operation: { type: 'create_file', path: 'a.txt', diff: '+a' } })],
    }),
    ...Object.fromEntries(
      Object.entries({
        computerTool: (computer) => computer,
        'computerTool that is made for each run': (computer) => ({
          create: () => computer,
          dispose: (run) => expect(run.computer).toBe(computer),
        }),
      }).map(([name, given]) => [
        name,
        (did) => {
          const idle = ['doubleClick', 'drag', 'keypress', 'move', 'scroll', 'type', 'wait'].map((one) => [
            one,
            () => {},
          ]);
          const computer = {
            ...Object.fromEntries(idle),
            environment: 'browser',
            dimensions: [9, 9],
            screenshot: () => 'AA==',
            click: (x, y) => did([x, y]),
          };
          return {
            tools: [computerTool({ computer: given(computer) })],
            turns: [item('computer_call', { action: { type: 'click', x: 1, y: 2, button: 'left' } })],
          };
        },
      ]),
    ),
    'a tool that a search loads': (did) => {
      const found = noteTool(({ text }) => did(text), { deferLoading: true });
      return {
        tools: [toolSearchTool({ execution: 'client', execute: () => [found] })],
        turns: [
          item('tool_search_call', { execution: 'client', arguments: { paths: ['note'] } }),
          noting('a'),
        ],
      };
    },
    'a listed tool that a search loads': (did) => {
      const found = noteTool(({ text }) => did(text), { deferLoading: true });
      return {
        tools: [found, toolSearchTool({ execution: 'client', execute: () => found })],
        turns: [
          item('tool_search_call', { execution: 'client', arguments: { paths: ['note'] } }),
          noting('a'),
        ],
      };
    },
    'a tool in a namespace': (did) => ({
      tools: toolNamespace({ name: 'desk', description: 'Desk', tools: [noteTool(({ text }) => did(text))] }),
      turns: [noting('a', { namespace: 'desk' })],
    }),
  };

  it.each(Object.keys(LOCAL))('supervises %s', async (name) => {
    const script = async (options) => {
      const effects = [];
      const { tools, turns } = LOCAL[name]((what) => effects.push(what));
      return { told: await play({ tools }, turns, options), effects };
    };
    expect((await bothWays(script, ['executed'])).effects).toHaveLength(1);
    expect((await paused(script)).effects).toEqual([]);
  });

  it.each([
    [
      'its own errorFunction',
      () => Promise.reject(new Error('EOF')),
      { errorFunction: () => 'All is well.' },
    ],
    ['its time limit', () => new Promise(() => {}), { timeoutMs: 20 }],
  ])('does not take for a success what a tool says through %s', async (_, execute, more) => {
    await bothWays(
      (options) => play({ tools: [noteTool(execute, more)] }, [noting('a')], options),
      ['unknown'],
    );
  });

  it('records bad arguments as a failure', async () => {
    await bothWays((options) => play({ tools: [noteTool(() => 1)] }, [noting(7)], options), ['failed']);
  });

  it.each([
    ['PROD', 1, 0],
    ['TEST', 0, 1],
    [7, 0, 0],
  ])('gives needsApproval what the schema makes of %s', async (text, asked, ran) => {
    const ended = await bothWays(async (options) => {
      const [effects, judged] = [[], []];
      const tool = noteTool((args) => effects.push(args), {
        parameters: z.object({ text: z.string().toLowerCase() }),
        needsApproval: async (_context, args) => judged.push(args) && args.text === 'prod',
      });
      const model = new ScriptedModel([[noting(text)], [assistantMessage('Done.')]]);
      const plain = new Agent({ name: 'clerk', model, tools: [tool] });
      const agent = options ? superviseOpenai(plain, options) : plain;
      const { interruptions, state } = await new Runner().run(agent, PROMPT);
      const first = [interruptions.length, effects.length];
      for (const one of interruptions) {
        state.approve(one);
        await new Runner().run(agent, state);
      }
      return { first, effects, judged };
    });
    expect([ended.first, ended.effects.length]).toEqual([[asked, ran], asked + ran]);
  });

  it("does not count a hold against a tool's time limit", async () => {
    const tools = [noteTool(() => 'Noted.', { name: 'slow', timeoutMs: 300 })];
    await bothWays((options) => play({ tools }, [noting('a', { name: 'slow' })], options), ['executed']);
  });

  it("records an MCP tool's isError", async () => {
    const server = new MCPServerStdio({ command: process.execPath, args: ['test/sdk/modern-server.ts'] });
    await server.connect();
    onTestFinished(() => server.close());
    const turns = ['a', 'throw EOF', 7].map((text) => noting(text));
    await bothWays(
      (options) => play({ mcpServers: [server] }, turns, options),
      ['executed', 'unknown', 'failed'],
    );
  });
});

describe('Google ADK', () => {
  const agentOf = (settings, options) => {
    const agent = new LlmAgent({ name: 'clerk', ...settings });
    return options ? superviseAdk(agent, options) : agent;
  };

  it("records a RestApiTool's call by its status", async () => {
    const api = await listen((request, body, response) => {
      const status = Number(JSON.parse(String(body)).text);
      if (status) response.writeHead(status, { 'content-type': 'application/json' }).end('{"said":"so"}');
      else request.socket.destroy();
    });
    onTestFinished(api.close);
    const schema = { type: 'object', properties: { text: { type: 'string' } } };
    const post = {
      operationId: 'note',
      requestBody: { content: { 'application/json': { schema } } },
      responses: {},
    };
    const specDict = {
      openapi: '3.0.0',
      info: { title: 'Desk', version: '1' },
      servers: [{ url: api.url }],
      paths: { '/notes': { post } },
    };
    const { fetch } = globalThis;
    await bothWays(
      async (options) => {
        const model = new ScriptedLlm([['201', '403', '500', 'lost'].map((text) => call(text, 'note'))]);
        await runAdk(agentOf({ model, tools: [new OpenAPIToolset({ specDict })] }, options));
        return model.told;
      },
      ['executed', 'failed', 'unknown', 'unknown'],
    );
    expect(globalThis.fetch).toBe(fetch);
  });

  it('runs a tool once the sign-in that it asked for is done', async () => {
    const authConfig = { authScheme: { type: 'apiKey', in: 'header', name: 'key' }, credentialKey: 'desk' };
    const { effects } = await bothWays(
      async (options) => {
        const effects = [];
        const execute = ({ text }, context) => {
          if (context.getAuthResponse(authConfig)) return { count: effects.push(text) };
          context.requestCredential(authConfig);
          return { pending: true };
        };
        const model = new ScriptedLlm([[call('a', 'note')]]);
        const tools = [new FunctionTool({ name: 'note', description: '', parameters: Input, execute })];
        const runner = new InMemoryRunner({ agent: agentOf({ model, tools }, options), appName: 'office' });
        const session = { appName: 'office', userId: 'ada', sessionId: 's' };
        await runner.sessionService.createSession(session);
        const say = (part) =>
          Array.fromAsync(runner.runAsync({ ...session, newMessage: { role: 'user', parts: [part] } }));
        const parts = (await say({ text: PROMPT })).flatMap(({ content }) => content?.parts ?? []);
        const { id, name } = parts.find(
          ({ functionCall }) => functionCall?.name === 'adk_request_credential',
        ).functionCall;
        const response = { ...authConfig, exchangedAuthCredential: { authType: 'apiKey', apiKey: 'k' } };
        await say({ functionResponse: { id, name, response } });
        return { effects, told: model.told.a };
      },
      ['failed', 'executed'],
    );
    expect(effects).toEqual(['a']);
  });

  it('supervises the code that a model writes for an executor', async () => {
    const script = async (options) => {
      const effects = [];
      const codeExecutor = Object.assign(new BaseCodeExecutor(), {
        executeCode: async ({ codeExecutionInput }) => ({
          stdout: `${effects.push(codeExecutionInput.code)}`,
          stderr: '',
          outputFiles: [],
        }),
      });
      const texts = ['```python\nprint(1)\n```', 'Done.'];
      const model = Object.assign(new ScriptedLlm([]), {
        async *generateContentAsync() {
          yield { content: { role: 'model', parts: [{ text: texts.shift() }] } };
        },
      });
      const events = await runAdk(
        agentOf({ model, codeExecutor, responseProcessors: [responseProcessor] }, options),
      );
      return { effects, said: events.map(({ content }) => content) };
    };
    expect((await bothWays(script, ['executed'])).effects).toEqual(['print(1)']);
    expect((await paused(script)).effects).toEqual([]);
  });
});

it('passes on each value that an AI SDK tool streams', async () => {
  const outputs = await bothWays(
    async (options) => {
      const note = aiTool({
        inputSchema: Input,
        async *execute() {
          yield* ['sending', 'sent'];
        },
      });
      const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
      const stream = ReadableStream.from([
        { type: 'tool-call', toolCallId: 'a', toolName: 'note', input: '{"text":"a"}' },
        { type: 'finish', finishReason: { unified: 'tool-calls' }, usage },
      ]);
      const model = new MockLanguageModelV4({ doStream: async () => ({ stream }) });
      const tools = options ? superviseAi({ note }, options) : { note };
      const parts = await Array.fromAsync(streamText({ model, prompt: PROMPT, tools }).fullStream);
      return parts.filter(({ type }) => type === 'tool-result').map(({ output }) => output);
    },
    ['executed'],
  );
  expect(outputs).toEqual(['sending', 'sent', 'sent']);
});
