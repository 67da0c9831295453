import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { NO_ACTIONS, statusOf, withAction } from '../../functions/src/protocol/run-status.ts';
import { State, stayedDone } from '../../functions/src/protocol/states.ts';
import { waitOf } from '../../functions/src/protocol/waits.ts';

const time = fc.integer({ min: 1, max: 1e6 });
const action = fc.record({
  state: fc.constantFrom(...State.options),
  tier: fc.constantFrom('T0', 'T3'),
  via: fc.constantFrom('execute', 'intercept'),
  shadow: fc.constant(false),
  wantedBy: fc.constantFrom(null, 'reversal'),
  updatedAt: time,
  releaseAt: time,
  dueAt: fc.option(time),
  intent: fc.record({ deadline: time }),
  approval: fc.record({ status: fc.constantFrom('pending', 'approved'), expiresAt: time }),
  checkUntil: fc.option(time),
  putOff: fc.constant(null),
});
const always = (arbitrary, holds) => fc.assert(fc.property(arbitrary, holds), { seed: 14, numRuns: 2000 });

it('gives unfinished work a time, until Palinode itself puts it off', () =>
  always(action, (one) => {
    const unfinished = ['held', 'awaiting_approval', 'running', 'unknown'].includes(one.state);
    if (unfinished || (one.wantedBy && one.state === 'reversing'))
      expect(waitOf(one).at).toEqual(expect.any(Number));
  }));

it('never lets a waiting action sleep past its approval', () =>
  always(fc.tuple(action, time), ([one, until]) => {
    if (one.state === 'held' || one.state === 'awaiting_approval')
      expect(waitOf({ ...one, putOff: { until } }).at).toBeLessThanOrEqual(one.approval.expiresAt);
  }));

it('never lets a run in which something stayed done read as reversed or active', () =>
  always(
    fc.tuple(fc.array(action), fc.constantFrom(null, 'why'), fc.boolean()),
    ([actions, frozen, closed]) => {
      const tally = actions.reduce((sum, one) => withAction(sum, one), NO_ACTIONS);
      if (actions.some(({ state }) => stayedDone(state)))
        expect(['reversed', 'active', 'closed']).not.toContain(
          statusOf({ tally, frozen, closed, lease: null }),
        );
    },
  ));
