// The whole way that the README and the SDK's page promise: from an agent that exists to a run that is undone.
import { tool } from 'ai';
import { expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { supervise } from '../../sdk/adapters/ai.ts';
import { Palinode } from '../../sdk/index.ts';
import { finish, start } from '../cli/palinode.ts';
import { useStack } from '../stack/index.ts';
import { block, read } from './blocks.js';
import { openDesk } from './desk.ts';
import { shell } from './shell.js';

const stack = useStack();

it('takes an agent from shadow mode to an undo, with no manifest written by hand', async () => {
  const ticket = { status: 'open' };
  const tools = {
    get_ticket: tool({ inputSchema: z.object({ id: z.string() }), execute: () => ({ ...ticket }) }),
    update_ticket: tool({
      inputSchema: z.object({ id: z.string(), status: z.string() }),
      execute: ({ status }) => Object.assign(ticket, { status }),
    }),
  };
  async function runAgent(id, status) {
    const palinode = new Palinode();
    const { get_ticket, update_ticket } = supervise(tools, { palinode });
    await palinode.run({ id }, async () => {
      await get_ticket.execute({ id: 't1' }, { toolCallId: 'a' });
      await update_ticket.execute({ id: 't1', status }, { toolCallId: 'b' });
    });
    await palinode.flush();
  }
  const desk = openDesk(await stack.fleet());
  desk.write('palinode.yaml', read('template/palinode.yaml'));
  onTestFinished(() => void vi.unstubAllEnvs());

  const [variables] = await desk.run(block('README.md', 'agents add'), [/PALINODE_AGENT_KEY/], {
    fill: { 'npx --no palinode': 'palinode' },
  });
  expect(variables).not.toContain(desk.env.PALINODE_KEY);
  for (const [, name, value] of variables.matchAll(/^export (PALINODE_\w+)=(.*)$/gm)) vi.stubEnv(name, value);
  await runAgent('trial', 'waiting');
  await desk.run(block('docs/sdk.md', 'draft --shadow'), [/update_ticket +T0/]);
  const drafted = desk.read('palinode.yaml');
  expect(drafted).toMatch(/# An exact inverse exists.*# CHECK/s);

  desk.write('palinode.yaml', drafted.replace('mode: shadow', 'mode: active'));
  await shell('palinode config apply', desk);
  vi.stubEnv('PALINODE_MODE', undefined);
  await runAgent('real', 'closed');
  expect(ticket.status).toBe('closed');

  const undoing = start(['undo', 'real', '--yes'], desk);
  await new Promise((advised) =>
    undoing.stderr.on('data', (text) => String(text).includes('waits for a worker') && advised()),
  );
  const { startWorker } = await import(desk.save(block('docs/sdk.md', 'startWorker')));
  const worker = startWorker(tools);
  onTestFinished(() => worker.stop());
  expect(await finish(undoing)).toMatchObject({ code: 0, out: expect.stringMatching(/reversed +verified/) });
  expect(ticket.status).toBe('waiting');
}, 90_000);
