// A schema that turns dollars into cents, and a short id into a long one, in each framework.
import { FunctionTool, LlmAgent } from '@google/adk';
import { Agent, tool as openaiTool, Runner } from '@openai/agents';
import { createAgent, tool as langchainTool } from 'langchain';
import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import * as adk from '../../sdk/adapters/adk.ts';
import * as langchain from '../../sdk/adapters/langchain.ts';
import * as openai from '../../sdk/adapters/openai-agents.ts';
import { useStack } from '../stack/index.ts';
import { langchainModel, openaiModel, runAdk, ScriptedLlm } from './frameworks.ts';
import { connect } from './office.ts';
import { undo } from './proxied.ts';

const stack = useStack();
const id = z.string().overwrite((short) => `item-${short}`);
const turns = [[{ id: 'c', name: 'set_item', args: { id: 'a', price: 7 } }]];

const FRAMEWORKS = {
  LangChain(given, options) {
    const tools = given.map(({ execute, parameters, ...rest }) =>
      langchainTool(execute, { ...rest, schema: parameters }),
    );
    const agent = createAgent({
      model: langchainModel(turns),
      tools,
      middleware: [langchain.supervise(options)],
    });
    return { go: () => agent.invoke({ messages: 'go' }), worker: langchain.work(tools, options) };
  },
  'OpenAI Agents'(given, options) {
    const agent = new Agent({ name: 'clerk', model: openaiModel(turns), tools: given.map(openaiTool) });
    openai.supervise(agent, options);
    return { go: () => new Runner().run(agent, 'go'), worker: openai.work(agent, options) };
  },
  ADK(given, options) {
    const tools = given.map((one) => new FunctionTool(one));
    const agent = adk.supervise(
      new LlmAgent({ name: 'clerk', model: new ScriptedLlm(turns), tools }),
      options,
    );
    return { go: () => runAdk(agent), worker: adk.work(agent, options) };
  },
};

const toCents = (dollars) => dollars * 100;

it.each([
  ['LangChain', z.number().transform(toCents)],
  ['OpenAI Agents', z.number().overwrite(toCents)],
  ['ADK', z.number().overwrite(toCents)],
])('converts no earlier value again, and still finds the item, in %s', async (name, price) => {
  const items = { 'item-a': { price: 500 } };
  const fleet = await stack.fleet({
    agents: { clerk: { owner: 'shop', tools: ['*'] } },
    connectors: { own: { type: 'worker', agents: ['clerk'] } },
    tools: {
      set_item: {
        tier: 'T0',
        connector: 'own',
        observe: { tool: 'get_item', args: { id: '${args.id}' } },
        undo: { tool: 'set_item', args: { id: '${args.id}', price: '${before.price}' } },
      },
    },
  });
  const { palinode } = await connect(fleet, 'clerk');
  const set = ({ id, price }) => {
    items[id] = { price };
    return 'ok';
  };
  const { go, worker } = FRAMEWORKS[name](
    [
      {
        name: 'get_item',
        description: 'g',
        parameters: z.object({ id }),
        execute: (args) => ({ ...items[args.id] }),
      },
      { name: 'set_item', description: 's', parameters: z.object({ id, price }), execute: set },
    ],
    { palinode, connector: 'own' },
  );
  onTestFinished(() => worker.stop());
  await palinode.run({ id: 'r' }, go);
  expect(items).toEqual({ 'item-a': { price: 700 } });
  expect([(await undo(fleet))[0].state, items]).toEqual(['reversed', { 'item-a': { price: 500 } }]);
});
