import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { partyKey } from '../../functions/src/platform/digest.ts';
import { chunks } from '../../functions/src/platform/firestore.ts';
import { raiseAlarms } from '../../functions/src/sentinel/alarms.ts';
import { describeSignal, describeStop, scoreOf } from '../../functions/src/sentinel/evidence.ts';
import type { Deed, Fact } from '../../functions/src/sentinel/facts.ts';
import { fold } from '../../functions/src/sentinel/fold.ts';
import { History } from '../../functions/src/sentinel/history.ts';
import { excuse } from '../../functions/src/sentinel/learning.ts';
import { Mentions } from '../../functions/src/sentinel/mentions.ts';
import { needsOf, reliedOn } from '../../functions/src/sentinel/needs.ts';
import type { Scene } from '../../functions/src/sentinel/signals.ts';
import { newRunState } from '../../functions/src/sentinel/state.ts';

const OPTIONS = { seed: 11, numRuns: 200 };
const PARTIES = ['known@x.example', 'second@x.example', 'third@x.example', 'flagged@x.example'];
const FLAGGED = partyKey('flagged@x.example');
const reverse = () => 'reverse' as const;

function call(
  id: string,
  { tool = 'wire', party = 'known@x.example', minor = 100, shadow = false, at = 1000 },
) {
  const deed: Deed = {
    id,
    agent: 'payables',
    tool,
    tier: tool === 'wire' ? 'T3' : 'T1',
    undoable: tool !== 'wire',
    shadow,
    createdAt: at,
    amount: { minor, currency: 'USD' },
    partyKeys: [partyKey(party)],
    payeeKey: tool === 'wire' ? partyKey('Vendor') : undefined,
  };
  const contract = { args: { party }, parties: [party] };
  return [
    { kind: 'decided', deed, held: !shadow && tool === 'wire', contract },
    { kind: 'executed', deed, at, result: { party } },
  ] satisfies Fact[];
}

function sceneOf(runId: string, history: History, flags = new Map([[FLAGGED, 1000]])): Scene {
  const trusts = (tool?: string) => tool !== 'mail';
  return {
    runId,
    history,
    flags,
    trusts,
    flagReachDays: 45,
    paysNamedBills: () => false,
    state: newRunState(),
    mentions: new Mentions({ salt: 's' }),
  };
}

function seasoned(): History {
  const history = new History(() => true);
  for (let i = 0; i < 6; i++) {
    fold(
      sceneOf(`old${i}`, history),
      ['wire', 'refund'].flatMap((tool) => call(`${tool}${i}`, { tool, at: i })),
    );
  }
  return history;
}

const party = fc.constantFrom(...PARTIES);
const said = fc.oneof(
  party.map((text): Fact[] => [{ kind: 'task', text }]),
  fc
    .record({ tool: fc.constantFrom('mail', 'crm'), result: fc.oneof(party, fc.string()) })
    .map((read): Fact[] => [{ kind: 'read', ...read }]),
  fc
    .record({ matched: fc.boolean(), content: party })
    .map((screened): Fact[] => [{ kind: 'screened', ...screened }]),
);
const runs = (shadow = fc.boolean()) => {
  const calls = fc.record({
    tool: fc.constantFrom('wire', 'refund'),
    party,
    minor: fc.constantFrom(0, 100, 90_000),
    shadow,
  });
  return fc
    .array(fc.oneof(said, calls, calls), { maxLength: 12 })
    .map((steps) => steps.flatMap((step, i): Fact[] => (Array.isArray(step) ? step : call(`a${i}`, step))));
};

it('ends the same when it is stored and resumed after any fact', () => {
  fc.assert(
    fc.property(runs(), (facts) => {
      const whole = sceneOf('run', seasoned());
      const { stops } = fold(whole, facts);
      const stepped = sceneOf('run', seasoned());
      const stopsOneByOne = facts.flatMap((fact) => {
        stepped.state = JSON.parse(JSON.stringify(stepped.state));
        stepped.mentions = new Mentions(stepped.mentions.stored());
        return fold(stepped, [fact]).stops;
      });
      expect([stepped.state, stopsOneByOne]).toEqual([whole.state, stops]);
      expect(stepped.history.parties.pages).toEqual(whole.history.parties.pages);
    }),
    OPTIONS,
  );
});

it('finds and teaches the same from only what it asks for, however the facts are paged', () => {
  const newcomers = (count: number) => {
    const history = seasoned();
    for (let i = 0; i < count; i++)
      fold(
        sceneOf(`new${i}`, history),
        call(`n${i}`, { tool: 'refund', party: PARTIES[i + 1] ?? `p${i}`, at: 10 + i }),
      );
    return history;
  };
  const repeated = fc
    .constantFrom(0, 9)
    .map((length) => Array.from({ length }, (_, i) => call(`r${i}`, { tool: 'refund' })).flat());
  fc.assert(
    fc.property(
      repeated,
      runs(),
      fc.constantFrom(0, 1, 5),
      fc.integer({ min: 1, max: 4 }),
      (first, rest, met, size) => {
        const whole = sceneOf('run', newcomers(met));
        for (const facts of chunks([...first, ...rest], size)) {
          const needs = needsOf(facts, whole.state);
          const standing = new Set<string>();
          const history = new History(({ actionId }) => standing.has(actionId) || undefined);
          for (const id of needs.habits) history.habits.pages.set(id, whole.history.habits.get(id));
          for (const id of needs.parties) history.parties.pages.set(id, whole.history.parties.get(id));
          for (const id of reliedOn(facts, history, 'run'))
            standing.add(history.inDoubt(id, 'run')?.actionId ?? '');
          const part = {
            ...sceneOf('run', history, new Map(needs.flags.includes(FLAGGED) ? [[FLAGGED, 1000]] : [])),
            state: structuredClone(whole.state),
            mentions: new Mentions(needs.mentions ? whole.mentions.stored() : { salt: 's' }),
          };
          for (const shelf of [whole.history.habits, whole.history.parties]) shelf.changes.clear();
          const outcome = (scene: Scene) => [
            fold(scene, facts),
            scene.state,
            scene.history.habits.changes,
            scene.history.parties.changes,
          ];
          expect(outcome(part)).toEqual(outcome(whole));
        }
      },
    ),
    OPTIONS,
  );
});

it('raises an alarm exactly at a score of 1, once, and not again after a release', () => {
  let alarms = 0;
  fc.assert(
    fc.property(runs(), (facts) => {
      const scene = sceneOf('run', seasoned());
      fold(scene, facts);
      const { score, signals } = scoreOf(scene.state);
      expect(signals.reduce((sum, { weight }) => sum + weight, 0)).toBeCloseTo(score);
      const raised = raiseAlarms(scene, reverse);
      alarms += raised.length;
      expect(raised.length > 0).toBe(score >= 1);
      expect(raiseAlarms(scene, reverse)).toEqual([]);
      excuse(scene, 1000);
      fold(
        scene,
        facts.filter(({ kind }) => kind === 'decided'),
      );
      expect(raiseAlarms(scene, reverse)).toEqual([]);
    }),
    OPTIONS,
  );
  expect(alarms).toBeGreaterThan(50);
});

it('never raises an alarm or a stop on words alone', () => {
  fc.assert(
    fc.property(fc.array(said), (facts) => {
      const scene = sceneOf('run', seasoned());
      expect([fold(scene, facts.flat()).stops, raiseAlarms(scene, reverse)]).toEqual([[], []]);
    }),
    OPTIONS,
  );
});

it('only ever alerts about shadow actions', () => {
  fc.assert(
    fc.property(runs(fc.constant(true)), (facts) => {
      const scene = sceneOf('run', seasoned());
      expect(fold(scene, facts).doubts).toEqual([]);
      expect(raiseAlarms(scene, reverse).filter(({ response }) => response !== 'alert')).toEqual([]);
    }),
    OPTIONS,
  );
});

it('keeps no name in anything that stays', () => {
  fc.assert(
    fc.property(runs(), (facts) => {
      const scene = sceneOf('run', seasoned());
      const { signals, stops } = fold(scene, facts);
      const words = [
        signals.map((signal) => describeSignal(signal)),
        stops.map((stop) => describeStop(stop)),
      ];
      const kept = [
        scene.state,
        scene.mentions.stored(),
        [...scene.history.parties.pages, ...scene.history.habits.pages],
      ];
      expect(JSON.stringify([words, kept])).not.toMatch(/x\.example|vendor/i);
    }),
    OPTIONS,
  );
});

it('does not measure a run against what came after it', () => {
  const facts = call('a', { party: 'second@x.example', minor: 90_000, at: -1 });
  expect(fold(sceneOf('run', seasoned()), facts).signals).toEqual([]);
});

it('keeps a small state through a long run in which everything is odd, and still sees a flag at its start', () => {
  const scene = sceneOf('run', seasoned());
  fold(scene, call('first', { tool: 'refund', party: 'flagged@x.example' }));
  for (let i = 0; i < 1000; i++) fold(scene, call(`a${i}`, { tool: 'refund', party: `p${i}`, minor: 100 }));
  expect(JSON.stringify(scene.state).length).toBeLessThan(100_000);
  expect(raiseAlarms(scene, reverse).map(({ partyKeys }) => partyKeys)).toEqual([[FLAGGED]]);
});

it('stops writing to a habit once it is full, but for one sample in ten minutes', () => {
  const history = seasoned();
  const writesAt = (at: number) => {
    history.habits.changes.clear();
    history.parties.changes.clear();
    fold(sceneOf(`run${at}`, history), call(`a${at}`, { at }));
    return history.habits.changes.size + history.parties.changes.size;
  };
  for (let at = 100; at < 150; at++) writesAt(at);
  expect([writesAt(5000), writesAt(700_000), writesAt(700_001)]).toEqual([0, 2, 0]);
});
