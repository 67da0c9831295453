import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { nextMove } from '../../functions/src/regret/next-move.ts';

const time = fc.nat(100).map((seconds) => seconds * 1000);
const receiver = {
  connector: fc.constantFrom('a', 'b'),
  deduplicatesMs: fc.constantFrom(0, 20_000, 86_400_000),
};
const found = fc.constantFrom(
  undefined,
  { kind: 'done', check: 'verified' },
  { kind: 'nothing', note: 'no change' },
  { kind: 'pending' },
  { kind: 'conflict', note: 'edited' },
  { kind: 'send', args: {} },
  { kind: 'send', args: {}, expected: {} },
);
const situation = fc.record({
  found,
  intent: fc.option(fc.record({ ...receiver, firstAt: time, deadline: time, sends: fc.nat(3) })),
  acceptedAt: fc.option(time, { freq: 2 }),
  readable: fc.boolean(),
  restores: fc.boolean(),
  movesMoney: fc.boolean(),
  route: fc.record({ ...receiver, deadlineMs: time }),
  windowMs: time,
  sends: fc.nat(4),
  now: time,
});
const always = (holds) =>
  fc.assert(
    fc.property(situation, (one) => holds(one, nextMove(one))),
    { seed: 27, numRuns: 3000 },
  );

it('sends only what a look has just found undone, and never what was accepted', () =>
  always(({ found, acceptedAt }, move) => {
    if (move.kind === 'send') expect([found.kind, acceptedAt]).toEqual(['send', null]);
  }));

it('never sends while an earlier send may still be on its way', () =>
  always(({ intent, now }, move) => {
    if (move.kind === 'send' && intent) expect(now).toBeGreaterThanOrEqual(intent.deadline);
  }));

it('never sends money twice to a receiver that does not deduplicate', () =>
  always(({ intent, movesMoney, restores, route }, move) => {
    const forgets = intent?.deduplicatesMs === 0 || route.deduplicatesMs === 0;
    if (intent && movesMoney && !restores && forgets) expect(move.kind).not.toBe('send');
  }));

it('never sends again through a connector that has changed', () =>
  always(({ intent, route }, move) => {
    if (intent && intent.connector !== route.connector) expect(move.kind).not.toBe('send');
  }));

it('says verified only of what was read', () =>
  always(({ found }, move) => {
    expect(move.check === 'verified').toBe(found?.kind === 'done');
  }));

it('always comes to an end, given time', () =>
  always((one) => {
    expect(['lookAgain', 'lookLater']).not.toContain(nextMove({ ...one, now: 1e9 }).kind);
  }));
