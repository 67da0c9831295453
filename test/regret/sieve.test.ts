// Letting actions go as a run is read must change nothing about what is in scope.
import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { edgesOf, withDescendants } from '../../functions/src/regret/graph.ts';
import { Candidates, Sieve } from '../../functions/src/regret/sieve.ts';

const ids = fc.subarray(['p', 'q', 'r', 's', 't', 'u'], { maxLength: 2 });
const call = fc.record({
  uses: ids,
  produces: ids,
  cause: fc.option(fc.nat(), { freq: 2 }),
  held: fc.nat(5),
  takes: fc.nat(8),
});

const decided = (id, fields = {}) => {
  const lists = { partyKeys: [], causedBy: [], uses: [], produces: [] };
  const set = { id, runId: 'r', tool: 't', tier: 'T1', state: 'running', order: 0, ...lists, ...fields };
  return { kind: 'decided', actionId: id, set };
};

/** Calls overlap: some are held, and a result can come long after later calls. */
function entriesOf(calls) {
  const timed = calls.flatMap(({ uses, produces, cause, held, takes }, at) => {
    const actionId = `a${at}`;
    const causedBy = cause === null || at === 0 ? [] : [`a${cause % at}`];
    const leaves = held > 3 ? at + held : at;
    return [
      { at, entry: decided(actionId, { uses, causedBy, state: leaves > at ? 'held' : 'running' }) },
      ...(leaves > at
        ? [{ at: leaves, entry: { kind: 'released', actionId, set: { state: 'running' } } }]
        : []),
      { at: leaves + takes, entry: { kind: 'outcome', actionId, set: { state: 'executed', produces } } },
    ];
  });
  return timed
    .sort((a, b) => a.at - b.at)
    .map(({ entry }, order) =>
      entry.kind === 'outcome' ? entry : { ...entry, set: { ...entry.set, order } },
    );
}

function sift(entries, root, keepAll) {
  const sieve = new Sieve(({ id }) => id === root, new Candidates());
  let readings = 0;
  do {
    readings++;
    sieve.restart();
    for (const entry of entries) sieve.take(entry, keepAll);
  } while (sieve.again);
  const { actions } = sieve;
  const scope = [...withDescendants([root], actions, edgesOf(actions.values()))].sort();
  return { scope: scope.map((id) => actions.get(id)), kept: actions.size, readings };
}

it('finds the same scope as keeping every action does', () => {
  fc.assert(
    fc.property(fc.array(call, { minLength: 1, maxLength: 14, size: 'max' }), fc.nat(), (calls, pick) => {
      const [entries, root] = [entriesOf(calls), `a${pick % calls.length}`];
      const whole = sift(entries, root, true);
      expect(whole).toMatchObject({ kept: calls.length, readings: 1 });
      expect(sift(entries, root, false).scope).toEqual(whole.scope);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

it('keeps one action of a run of 100,000 that do not follow from it', () => {
  const entries = Array.from({ length: LIMITS.entriesPerRun }, (_, at) => decided(`a${at}`, { uses: ['p'] }));
  expect(sift(entries, 'a500', false)).toMatchObject({ kept: 1, readings: 1 });
});

it.each([
  [0, LIMITS.actionsPerReversal],
  [19, LIMITS.actionsPerReversal],
  [20, LIMITS.actionsPerReversal / 2],
])('takes actions of %i parties up to %i, and refuses the next', (parties, most) => {
  const sieve = new Sieve(() => true, new Candidates());
  const partyKeys = Array(parties).fill('key');
  for (let at = 0; at < most; at++) sieve.take(decided(`a${at}`, { partyKeys }));
  expect(() => sieve.take(decided('next'))).toThrow('limit of 10000 actions');
});
