import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { roomFor } from '../../functions/src/platform/room.ts';

const job = fc.record({ size: fc.integer({ min: 1, max: 15 }), fails: fc.boolean() });

it('runs every job in order, and together only those that fit, however each ends', async () => {
  const property = fc.asyncProperty(fc.array(job), fc.scheduler(), async (jobs, scheduler) => {
    const room = roomFor(10);
    const running = new Set();
    const started = [];
    let overfull = false;
    const ended = jobs.map((one) =>
      room(one.size, async () => {
        started.push(one);
        running.add(one);
        overfull ||= running.size > 1 && [...running].reduce((sum, { size }) => sum + size, 0) > 10;
        await scheduler.schedule(Promise.resolve());
        running.delete(one);
        if (one.fails) throw new Error('failed');
      }),
    );
    const results = await scheduler.waitFor(Promise.allSettled(ended));
    expect([overfull, started]).toEqual([false, jobs]);
    expect(results.map(({ status }) => status === 'rejected')).toEqual(jobs.map(({ fails }) => fails));
  });
  await fc.assert(property, { seed: 1 });
});
