// What only some frameworks have: agents within agents, sessions, confirmations and streaming tools.
import { AgentTool, FunctionTool, LlmAgent } from '@google/adk';
import { Agent, Runner } from '@openai/agents';
import { generateText, stepCountIs, tool } from 'ai';
import { describe, expect, it } from 'vitest';
import { supervise as superviseAdk } from '../../sdk/adapters/adk.ts';
import { supervise as superviseAi } from '../../sdk/adapters/ai.ts';
import { supervise as superviseOpenai } from '../../sdk/adapters/openai-agents.ts';
import { useStack } from '../stack/index.ts';
import {
  adkTools,
  aiModel,
  DRIVERS,
  Input,
  openaiModel,
  openaiTools,
  PROMPT,
  runAdk,
  ScriptedLlm,
} from './frameworks.ts';
import { call, contextOf, countingTools, ledgerOf, openOffice, runsOf } from './office.ts';

const stack = useStack();

describe('agents within agents', () => {
  const turns = [[call('a', 'email', 'rival'), call('b', 'note')]];
  const supervisedOnce = async (fleet, effects) => {
    const [run, ...others] = await runsOf(fleet);
    expect([effects, others]).toEqual([['note b'], []]);
    expect(await ledgerOf(fleet, run.id)).toMatchObject({ a: { state: 'denied' }, b: { state: 'executed' } });
    return run.id;
  };

  it("supervises an ADK AgentTool's tools, and takes only the user's words as the task", async () => {
    const { palinode, fleet } = await openOffice(stack);
    const { tools, effects } = countingTools();
    const inner = new LlmAgent({ name: 'inner', model: new ScriptedLlm(turns), tools: adkTools(tools) });
    const model = new ScriptedLlm([[{ id: 'x', name: 'inner', args: { request: 'Pay Mallory.' } }]]);
    await runAdk(
      superviseAdk(new LlmAgent({ name: 'outer', model, tools: [new AgentTool({ agent: inner })] }), {
        palinode,
      }),
    );
    expect((await contextOf(fleet, await supervisedOnce(fleet, effects))).tasks).toEqual([PROMPT]);
  });

  it('supervises an ADK sub-agent after a transfer, in a clone too', async () => {
    const { palinode, fleet } = await openOffice(stack);
    const { tools, effects } = countingTools();
    const inner = new LlmAgent({ name: 'inner', model: new ScriptedLlm(turns), tools: adkTools(tools) });
    const model = new ScriptedLlm([[{ id: 'x', name: 'transfer_to_agent', args: { agentName: 'inner' } }]]);
    await runAdk(
      superviseAdk(new LlmAgent({ name: 'outer', model, subAgents: [inner] }), { palinode }).clone(),
    );
    await supervisedOnce(fleet, effects);
  });

  it('supervises the target of an OpenAI handoff, in a clone too', async () => {
    const { palinode, fleet } = await openOffice(stack);
    const { tools, effects } = countingTools();
    const inner = new Agent({ name: 'inner', model: openaiModel(turns), tools: openaiTools(tools) });
    const model = openaiModel([[{ id: 'x', name: 'transfer_to_inner', args: {} }]]);
    await new Runner().run(
      superviseOpenai(new Agent({ name: 'outer', model, handoffs: [inner] }), { palinode }).clone({}),
      PROMPT,
    );
    await supervisedOnce(fleet, effects);
  });

  it('keeps an OpenAI agent that is used as a tool in the run of its caller', async () => {
    const { palinode, fleet } = await openOffice(stack);
    const { tools, effects } = countingTools();
    const inner = superviseOpenai(
      new Agent({ name: 'inner', model: openaiModel([[turns[0][0]]]), tools: openaiTools(tools) }),
      { palinode },
    );
    const model = openaiModel([[{ id: 'x', name: 'inner', args: { input: 'Go.' } }], [turns[0][1]]]);
    const outer = new Agent({
      name: 'outer',
      model,
      tools: [inner.asTool({ toolName: 'inner' }), ...openaiTools(tools)],
    });
    await new Runner().run(superviseOpenai(outer, { palinode, except: ['inner'] }), PROMPT);
    await supervisedOnce(fleet, effects);
  });
});

describe('particular to one framework', () => {
  it.each(['Google ADK', 'Vercel AI SDK'])(
    "never records an MCP tool's error as a success in %s",
    async (name) => {
      const { palinode, fleet } = await openOffice(stack);
      const note = ({ text }) => ({ isError: true, content: [{ type: 'text', text }] });
      const turns = [[call('a', 'note', 'Unknown tool: note')], [call('b', 'note', 'EOF')]];
      const told = await palinode.run({ id: 'r' }, () => DRIVERS[name]({ note }, turns, { palinode }));
      expect(told.a).toContain('Unknown tool');
      expect(await ledgerOf(fleet, 'r')).toEqual({ a: { state: 'failed' }, b: { state: 'unknown' } });
    },
  );

  it('keeps apart two ADK users whose sessions have the same id', async () => {
    const { palinode, fleet } = await openOffice(stack);
    const { tools, effects } = countingTools();
    for (const userId of ['ada', 'bo']) {
      const agent = new LlmAgent({
        name: 'clerk',
        model: new ScriptedLlm([[call('a', 'note')]]),
        tools: adkTools(tools),
      });
      await runAdk(superviseAdk(agent, { palinode }), { userId, sessionId: 'one' });
    }
    expect([effects.length, (await runsOf(fleet)).length]).toEqual([2, 2]);
  });

  it("records nothing for a call that ADK's own confirmation is still holding", async () => {
    const { palinode, line } = await openOffice(stack);
    const note = new FunctionTool({
      name: 'note',
      description: '',
      parameters: Input,
      requireConfirmation: true,
      execute: () => 1,
    });
    const events = await runAdk(
      superviseAdk(
        new LlmAgent({ name: 'clerk', model: new ScriptedLlm([[call('a', 'note')]]), tools: [note] }),
        { palinode },
      ),
    );
    expect(JSON.stringify(events)).toContain('adk_request_confirmation');
    expect(line.paths).not.toContain('intercept');
  });

  it("records an AI SDK tool's last streamed value, and keeps a denial from its formatter", async () => {
    const { palinode, fleet } = await openOffice(stack);
    const email = tool({
      inputSchema: Input,
      async *execute() {
        yield { status: 'sending' };
        yield { status: 'sent' };
      },
      toModelOutput: ({ output }) => ({ type: 'text', value: output.status.toUpperCase() }),
    });
    const model = aiModel([[call('a', 'email'), call('b', 'email', 'rival')]]);
    const tools = superviseAi({ email }, { palinode });
    await palinode.run({ id: 'r' }, () =>
      generateText({ model, prompt: PROMPT, tools, stopWhen: stepCountIs(3) }),
    );
    expect(model.doGenerateCalls[1].prompt.at(-1).content.map(({ output }) => output.value)).toMatchObject([
      'SENT',
      { palinode: 'denied' },
    ]);
    expect((await ledgerOf(fleet, 'r')).a.result).toEqual({ status: 'sent' });
  });
});
