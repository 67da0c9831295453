// An MCP server says `isError` of a refusal and of a crash halfway. A read tells them apart, before the agent hears.
import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { startMcp } from '../../scenarios/servers/mcp.ts';
import { states, undo } from '../shop.ts';
import { useStack } from '../stack/index.ts';

const stack = useStack();

it('settles an error by reading, and undoes the call that had its effect', async () => {
  const lamp = { price: 100 };
  const server = await startMcp((mcp) => {
    mcp.registerTool('get', {}, () => ({ content: [], structuredContent: lamp }));
    const inputSchema = z.object({ fields: z.object({ price: z.number() }) });
    mcp.registerTool('set', { inputSchema }, ({ fields }) => {
      if (fields.price < 0) throw new Error('A price cannot be negative.');
      Object.assign(lamp, fields);
      if (fields.price === 5) throw new Error('The search index did not answer.');
      return { content: [] };
    });
  });
  onTestFinished(server.stop);
  const set = {
    tier: 'T0',
    connector: 'shop',
    resource: ['lamp'],
    observe: { tool: 'get' },
    undo: { tool: 'set', restore: 'fields' },
  };
  const fleet = await stack.fleet(
    {
      connectors: { shop: server.settings },
      agents: { clerk: { owner: 'sales', tools: ['*'] } },
      tools: { set },
    },
    { secrets: server.secrets },
  );
  const act = (price) =>
    fleet.agent('clerk').execute({ runId: 'r', tool: 'set', args: { fields: { price } } });

  expect(await act(-1)).toMatchObject({ state: 'failed' });
  expect(await act(5)).toMatchObject({ state: 'executed' });
  expect(states(await undo(fleet))).toEqual(['reversed', 'failed']);
  expect(lamp).toEqual({ price: 100 });
});
