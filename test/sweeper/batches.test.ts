import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { batchesOf } from '../../functions/src/sweeper/ticks.ts';

it("puts everything in exactly one batch, and a run's holds in one queue, in order", () => {
  const action = fc.record({ runId: fc.constantFrom('a', 'b', 'c'), seq: fc.nat(), queued: fc.boolean() });
  const property = fc.property(fc.array(action, { maxLength: 80, size: 'max' }), (actions) => {
    const due = actions.map((one, i) => ({ ...one, id: String(i) }));
    const queues = batchesOf(due).flat();
    expect(queues.flat().sort()).toEqual(due.map(({ id }) => id).sort());
    for (const queue of queues.map((ids) => ids.map((id) => due[id]))) {
      const [first] = queue;
      const together = first.queued
        ? due.filter(({ runId, queued }) => queued && runId === first.runId)
        : [first];
      expect(queue).toEqual(together.sort((a, b) => a.seq - b.seq));
    }
  });
  fc.assert(property, { seed: 1 });
});

it('needs 200 tasks for 10,000 holds in a second', () => {
  const due = Array.from({ length: 10_000 }, (_, i) => ({
    id: `${i}`,
    runId: `${i % 1000}`,
    seq: i,
    queued: true,
  }));
  expect(batchesOf(due)).toHaveLength(200);
});
