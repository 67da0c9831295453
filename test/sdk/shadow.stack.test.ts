import { describe, expect, it, vi } from 'vitest';
import { Refused } from '../../sdk/index.ts';
import { useStack, waitFor } from '../stack/index.ts';
import { connect, DOWN, ledgerOf, OFFICE } from './office.ts';

const stack = useStack();
const ok = () => vi.fn(() => ({ ok: true }));

describe('shadow mode', () => {
  it('waits for no request, and records even unknown tools in the order they ran', async () => {
    const fleet = await stack.fleet(OFFICE);
    const { palinode, line } = await connect(fleet, 'trial');
    await palinode.refresh();
    const opened = Promise.withResolvers();
    line.tamper = (_, send) => opened.promise.then(send);
    await palinode.run({ id: 'r' }, async (run) => {
      await run.call('unheard_of', {}, () => 1, { callId: 'a' });
      await run.call('lookup', {}, () => 'between');
      await run.call('wire', {}, () => 2, { callId: 'b' });
    });
    opened.resolve();
    await palinode.flush();
    expect(await ledgerOf(fleet, 'r')).toEqual({
      a: { state: 'executed', result: 1 },
      b: { state: 'executed', result: 2 },
    });
    expect(
      line.bodies.filter((_, at) => line.paths[at] === 'intercept').map((body) => body.includes('between')),
    ).toEqual([false, true]);
  });

  it('never throws with Palinode down from the start, and says so aside', async () => {
    const { palinode, line } = await connect(
      await stack.fleet(OFFICE),
      'trial',
      { shadow: true, retries: 0 },
      DOWN,
    );
    const loop = {};
    loop.self = loop;
    const results = await palinode.run({}, async (run) => [
      await run.call('wire', {}, () => 1),
      await run.call('lookup', loop, () => 2),
    ]);
    await palinode.flush();
    expect(results).toEqual([1, 2]);
    expect(line.errors[0].message).toContain('could not record');
  });

  it('warns a client that was told so of an agent that has left it', async () => {
    const { palinode, line } = await connect(await stack.fleet(OFFICE), 'clerk', { shadow: true });
    await palinode.refresh();
    expect(line.errors.map(({ message }) => message)).toEqual([
      expect.stringContaining('Unset PALINODE_MODE'),
    ]);
  });

  it('ends when the operator says so, whatever the client was told', async () => {
    const fleet = await stack.fleet(OFFICE);
    const { palinode, line } = await connect(fleet, 'trial', { shadow: true });
    await palinode.refresh();
    await fleet.post('agents/trial/mode', { mode: 'active' });
    await palinode.open().call('wire', {}, ok());
    await waitFor(() => line.errors.some(({ message }) => message.includes('no longer in shadow mode')));
    await expect(palinode.open().call('wire', {}, ok())).rejects.toThrow(Refused);
  });
});
