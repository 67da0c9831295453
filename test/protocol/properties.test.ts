import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { exposureOf } from '../../functions/src/protocol/action.ts';
import { parseOrRefuse } from '../../functions/src/protocol/errors.ts';
import { parseJson } from '../../functions/src/protocol/json.ts';
import { isGranted } from '../../functions/src/protocol/manifest.ts';
import { addExposure, formatMoney, majorUnits, readMoney } from '../../functions/src/protocol/money.ts';
import { normaliseParty, splitParties } from '../../functions/src/protocol/party.ts';
import {
  hadNoEffect,
  isUndone,
  isWaiting,
  State,
  TRANSITIONS,
  tookEffect,
} from '../../functions/src/protocol/states.ts';
import { TimeInput } from '../../functions/src/protocol/words.ts';

const holds = (...parts) => fc.assert(fc.property(...parts), { seed: 27, numRuns: 300 });
const currency = fc.constantFrom('USD', 'JPY', 'KWD');

describe('money', () => {
  it('survives being written in major units and read again', () =>
    holds(fc.maxSafeNat(), currency, (minor, code) => {
      expect(readMoney(majorUnits({ minor, currency: code }), 'major', code)).toEqual({
        minor,
        currency: code,
      });
    }));

  it('is exact for a price that comes as a JSON number', () =>
    holds(fc.nat(1e9), (cents) => readMoney(cents / 100, 'major', 'usd').minor === cents));

  it('is never made from text that is not a plain decimal', () =>
    holds(fc.string({ unit: fc.constantFrom(...'019.,-+e $') }), (text) => {
      if (!('fault' in readMoney(text, 'major', 'USD'))) expect(text).toMatch(/^(\d+(\.\d+)?|-0+(\.0+)?)$/);
    }));

  it('adds up by currency, in any order, and never across', () =>
    holds(fc.array(fc.tuple(currency, fc.integer())), (amounts) => {
      const sum = (some) => some.reduce((total, [code, minor]) => addExposure(total, code, minor), {});
      expect(sum(amounts.toReversed())).toEqual(sum(amounts));
      expect(sum(amounts).JPY).toBe(sum(amounts.filter(([code]) => code === 'JPY')).JPY);
    }));

  it('is shown in the digits of its currency', () => {
    expect([
      formatMoney({ minor: 420000, currency: 'USD' }),
      formatMoney({ minor: 5000, currency: 'JPY' }),
    ]).toEqual(['$4,200.00', '¥5,000']);
  });
});

describe('the transition table', () => {
  const life = fc.array(fc.nat(), { maxLength: 30 }).map((choices) => {
    const states = [];
    for (const choice of choices) {
      const next = TRANSITIONS[states.at(-1) ?? 'new'];
      if (next.length > 0) states.push(next[choice % next.length]);
    }
    return states;
  });

  it('runs an action at most once, and holds none that has run', () =>
    holds(life, (states) => {
      const started = states.indexOf('running');
      expect(states.lastIndexOf('running')).toBe(started);
      if (started >= 0)
        expect(states.slice(started).filter((state) => isWaiting(state) || state === 'cancelled')).toEqual(
          [],
        );
    }));

  it('undoes only what was executed, and calls nothing that took effect effectless', () =>
    holds(life, (states) => {
      const first = states.findIndex(tookEffect);
      if (first < 0) return;
      expect(states[first]).toBe('executed');
      expect(states.slice(first).every(tookEffect)).toBe(true);
    }));

  it('reaches every state', () => {
    const reached = new Set(TRANSITIONS.new);
    for (const state of reached) for (const next of TRANSITIONS[state]) reached.add(next);
    expect([...reached].sort()).toEqual(State.options.toSorted());
  });

  it('counts no exposure for what never happened or has been taken back', () =>
    holds(fc.constantFrom(...State.options), fc.boolean(), (state, undoable) => {
      const exposure = exposureOf({ state, undoable, tier: 'T2', amount: { minor: 5, currency: 'USD' } });
      if (hadNoEffect(state) || isUndone(state) || isWaiting(state)) expect(exposure).toBe(0);
      if (state === 'executed') expect(exposure).toBe(undoable ? 0 : 5);
    }));
});

describe('a party', () => {
  it.each([
    [
      'bob@x.example',
      [
        'Bob@X.example',
        'Bob <bob@x.example>',
        'bob@x.example,',
        'Bob <bob@x.example>; ',
        'bob@x.example (Bob)',
        ' mailto:bob@x.example',
        'ｂob@x.exam\u200bple',
        '"eve@y.example" <bob@x.example>',
      ],
    ],
    [
      'de89370400440532013000',
      ['DE89 3704 0044 0532 0130 00', 'DE89-3704-0044-0532-0130-00', 'DE89\u00a03704004405320130 00'],
    ],
    ['zoë ltd', ['Zoe\u0308  Ltd']],
  ])('is %s however it is spelt', (plain, spellings) => {
    expect(spellings.map(normaliseParty)).toEqual(spellings.map(() => plain));
  });

  it('keeps leading zeros, and the hyphens of a name', () => {
    expect(['0012 3456', 'a-b'].map(normaliseParty)).toEqual(['00123456', 'a-b']);
  });

  it('is told by what stands in angle brackets only where that is an address or an account', () => {
    expect(['Acme <UK>', 'Beta <UK>', 'Acme <DE89 3704 0044>', '<#c1>'].map(normaliseParty)).toEqual([
      'acme <uk>',
      'beta <uk>',
      'de8937040044',
      '#c1',
    ]);
  });

  it.each([
    'ann@x.example bob@x.example',
    'ann@x.example\nbob@x.example',
    'Ann <ann@x.example> Bob <bob@x.example>',
    'Ann <ann@x.example> "eve@y.example" <bob@x.example>',
  ])('is each address of %j, which has no comma', (header) => {
    expect(splitParties(header).map(normaliseParty)).toEqual(['ann@x.example', 'bob@x.example']);
  });

  it('is each address of a header', () => {
    expect(splitParties('"Lee, Ann" <ann@x.example>; bob@x.example').map(normaliseParty)).toEqual([
      'ann@x.example',
      'bob@x.example',
    ]);
  });
});

it('refuses a time in seconds or a bare year, which as milliseconds would reach back to 1970', () => {
  for (const time of [1799063463, '1799063463', '20270104', '2027'])
    expect(() => parseOrRefuse(TimeInput, time)).toThrow('milliseconds');
  expect([0, '1799020800000', '2027-01-04'].map((time) => TimeInput.parse(time))).toEqual([
    0, 1799020800000, 1799020800000,
  ]);
});

it('parses JSON as JSON.parse does, unless a number would lose digits', async () => {
  await holds(fc.json(), (text) => void expect(parseJson(text)).toEqual(JSON.parse(text)));
  await holds(fc.bigInt(0n, 10n ** 20n), (n) => BigInt(String(parseJson(`[${n}]`, 'keep')[0])) === n);
  expect(parseJson('"1234567890123456789"')).toBe('1234567890123456789');
  expect(() => parseJson('[1e999]')).toThrow('lose digits');
  const lines = '\n'.repeat(9e6);
  expect(parseJson(`[${JSON.stringify(`"${lines}\\`)},12345678901234567891]`, 'keep')[1]).toBe(
    '12345678901234567891',
  );
});

it('matches a grant as a glob whose only wildcard is *', () => {
  const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 6 });
  return holds(text('ab.*'), text('ab.'), (grant, tool) => {
    expect(isGranted([grant], tool)).toBe(
      new RegExp(`^${grant.replaceAll('.', '\\.').replaceAll('*', '.*')}$`).test(tool),
    );
  });
});
