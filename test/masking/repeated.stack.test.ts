import { expect, it } from 'vitest';
import { startReceiver, useStack } from '../stack/index.ts';

const stack = useStack();

it("takes an agent's own call back as its view shows it, and no other", async () => {
  const far = await startReceiver({ invite: () => ({ sent: true }) });
  const fleet = await stack.fleet({
    connectors: { far: { type: 'webhook', url: far.url } },
    agents: { hr: { owner: 'people', tools: ['*'] } },
    tools: { invite: { tier: 'T2', connector: 'far', undo: 'none', holdSeconds: 0.2 } },
  });
  const hr = fleet.agent('hr');
  const call = { runId: 'r', callId: 'c', tool: 'invite', args: { to: 'ann', password: 'hunter22' } };
  const { actionId } = await hr.execute(call);
  await fleet.waitForStates('r', ['executed']);

  const { detail, uses } = await hr.get(`actions/${actionId}`);
  expect([detail.args, uses]).toEqual([{ to: 'ann', password: '[redacted]' }, []]);
  expect(await hr.execute({ ...call, args: detail.args })).toMatchObject({
    actionId,
    result: { sent: true },
  });
  await expect(hr.execute({ ...call, args: { ...detail.args, to: 'bo' } })).rejects.toThrow('call_conflict');
  expect(far.calls('invite').map(({ args }) => args)).toEqual([call.args]);
});
