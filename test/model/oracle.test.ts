// The oracle must object to each wrong ending, or a run of the model would pass whatever happened.
import { expect, it } from 'vitest';
import { caseOf } from '../../scripts/model/cases.ts';
import { Oracle } from '../../scripts/model/oracle.ts';

const VERIFIED = { state: 'reversed', check: 'verified' };
const row = (price, name = 'lamp') => ({ price, name });

/** An action has taken a readable row's price from 100 to 80. */
function afterAction() {
  const oracle = new Oracle({ observe: true, far: { shape: 'plain' } }, row(100));
  const act = (left) => {
    const call = { verb: 'set', values: { price: left.price } };
    const action = { name: 'A', call, undo: { style: 'restore' }, phase: oracle.phase, said: {}, sent: [] };
    oracle.actions.push(action);
    oracle.actionWrote(action, left);
    oracle.phase++;
    return action;
  };
  return { oracle, act, action: act(row(80)) };
}

it.each([
  [
    [],
    ({ oracle, action }) => [
      oracle.undoWrote(action, row(100)),
      oracle.hear(() => VERIFIED),
      oracle.judgeEnd(),
    ],
  ],
  [
    [],
    ({ oracle }) => [
      oracle.personWrote(row(75)),
      oracle.hear(() => ({ state: 'conflict', note: 'Someone' })),
      oracle.judgeEnd(),
    ],
  ],
  [['verified'], ({ oracle }) => oracle.hear(() => VERIFIED)],
  [['verified'], ({ oracle }) => oracle.hear(() => ({ state: 'unchanged' }))],
  [['spared'], ({ oracle, action }) => [oracle.personWrote(row(75)), oracle.undoWrote(action, row(100))]],
  [['spared'], ({ oracle, action, act }) => [act(row(70)), oracle.undoWrote(action, row(100))]],
  [['ownFields'], ({ oracle, action }) => oracle.undoWrote(action, row(100, 'desk'))],
  [['earlierValue'], ({ oracle, action }) => oracle.undoWrote(action, row(undefined))],
  [['returns'], ({ oracle }) => [oracle.hear(() => ({ state: 'conflict' })), oracle.judgeEnd()]],
  [['blame'], ({ oracle }) => oracle.hear(() => ({ state: 'conflict', note: 'Someone has changed it.' }))],
  [
    ['dryRun'],
    ({ oracle, action }) => oracle.judgePlan(action, { will: 'undo', calls: [], changes: [] }, {}),
  ],
])('finds the faults %j', (rules, happen) => {
  const played = afterAction();
  happen(played);
  expect(played.oracle.faults.map(({ rule }) => rule)).toEqual(rules);
});

it('makes the same case from the same seed and number', () => {
  expect(caseOf(1, 234)).toEqual(caseOf(1, 234));
  expect(caseOf(2, 234)).not.toEqual(caseOf(1, 234));
});
