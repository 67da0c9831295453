import { expect, it } from 'vitest';
import { useStack, waitFor } from '../stack/index.ts';
import { expectNoSecrets } from '../stack/secrets.ts';

const stack = useStack();

it('gives a worker a key, and takes one back, with neither in the clear in the job', async () => {
  const fleet = await stack.fleet({
    connectors: { box: { type: 'worker', agents: ['coder'] } },
    agents: { coder: { owner: 'dev', tools: ['*'] } },
    tools: { echo: { tier: 'read', connector: 'box' } },
  });
  const coder = fleet.agent('coder');
  const args = { env: `KEY=${fleet.operatorKey}` };
  const executed = coder.execute({ tool: 'echo', args });
  const id = await waitFor(async () => (await coder.get('jobs?connector=box&waitMs=1000')).jobs[0]);
  const { body } = await coder.post(`jobs/${id}/claim`, { claim: 'c' });
  await expectNoSecrets(stack);
  await coder.post(`jobs/${id}/answer`, { claim: 'c', answer: { outcome: 'succeeded', result: args } });
  expect([JSON.parse(body).args, (await executed).result]).toEqual([args, args]);
});
