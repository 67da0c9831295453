import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { conclude, examine, holds, pointAt } from '../../functions/src/policy/predicates.ts';
import { redact, secretsIn } from '../../functions/src/policy/redaction.ts';
import { applyPolicy } from '../../functions/src/policy/rules.ts';
import { fill, fillKnown } from '../../functions/src/policy/template.ts';

const always = (...parts) => fc.assert(fc.property(...parts), { seed: 27, numRuns: 200 });
const json = fc.json({ maxDepth: 3 }).map((text) => JSON.parse(text));
const at = (op, more = {}) => ({ path: '/a/0', op, ...more });
const states = (before, after) => ({ before: { a: [before] }, after: { a: [after] } });

it('turns any price in dollars into whole cents', () =>
  always(fc.nat(1e9), (cents) => {
    expect(fill('${args.dollars * 100}', { args: { dollars: cents / 100 } })).toBe(cents);
  }));

describe('a predicate', () => {
  it('finds a value under any keys', () =>
    always(fc.array(fc.string(), { minLength: 1, maxLength: 4 }), json, (keys, value) => {
      const root = keys.reduceRight((inner, key) => ({ [key]: inner }), value);
      expect(
        pointAt(root, keys.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('')),
      ).toBe(value);
    }));

  it('counts null as existing, and nothing inherited', () => {
    expect(holds(at('exists'), states(1, null))).toBe(true);
    for (const path of ['/constructor', '/a/length', '/a/00', '/a/0/x'])
      expect(holds({ path, op: 'exists' }, states(1, 1))).toBe(false);
  });

  it('is changedTo exactly where it equals and is not unchanged', () =>
    always(fc.oneof(json, fc.nat(1)), fc.oneof(json, fc.nat(1)), fc.nat(1), (before, after, value) => {
      const is = (op) => holds(at(op, { value }), states(before, after));
      expect(is('changedTo')).toBe(is('equals') && !is('unchanged'));
    }));

  it('cannot tell whether a redacted value changed, and still sees a change beside it', () => {
    const before = redact({ pin: '907153', note: 'Use 907153.', limit: 5 }, ['pin'], ['907153']);
    const unchanged = (path, more = {}) =>
      holds(
        { path, op: 'unchanged' },
        { before, after: { pin: '907153', note: 'Use 907153.', limit: 5, ...more } },
      );
    expect(['/pin', '/note', '', '/limit'].map((path) => unchanged(path))).toEqual([null, null, null, true]);
    expect([unchanged('', { limit: 6 }), unchanged('', { extra: 1 })]).toEqual([false, false]);
  });

  it('takes a difference exactly, and both its bounds inclusively', () =>
    always(fc.integer(), fc.integer(), (from, delta) => {
      const within = (min, max) =>
        holds(
          at('deltaWithin', { min: min / 100, max: max / 100 }),
          states(from / 100, ((from + delta) / 100).toFixed(2)),
        );
      expect([within(delta, delta), within(delta + 1, delta + 2), within(delta - 2, delta - 1)]).toEqual([
        true,
        false,
        false,
      ]);
    }));

  it('finds what a list, a text or an object contains', () => {
    const contains = (whole, value) => holds(at('contains', { value }), states(0, whole));
    expect([
      contains([{ b: 1 }], { b: 1 }),
      contains('abc', 'bc'),
      contains({ b: 1, c: 2 }, { b: 1 }),
    ]).toEqual([true, true, true]);
    expect([contains([1], '1'), contains('123', 2), contains(null, null)]).toEqual([false, false, false]);
  });

  it('is unknown, forbidden or not, where the resource could not be read', () =>
    always(
      fc.constantFrom('exists', 'equals', 'contains', 'unchanged', 'changedTo', 'deltaWithin'),
      json,
      (op, value) => {
        const lists = ['expect', 'forbid'].map((list) =>
          conclude(examine([at(op, { value, min: 0 })], { list }, { before: value })),
        );
        expect(lists).toEqual(['inconclusive', 'inconclusive']);
      },
    ));

  it('fails definitely even beside an unknown', () =>
    always(fc.array(fc.constantFrom(true, false, null)), (mets) => {
      const worst = mets.includes(false) ? 'mismatch' : mets.includes(null) ? 'inconclusive' : 'verified';
      expect(conclude(mets.map((met) => ({ met })))).toBe(mets.length === 0 ? 'unchecked' : worst);
    }));
});

describe('policy', () => {
  const ORDER = ['allow', 'hold', 'approval', 'deny'];
  const rule = fc.record({
    name: fc.uuid(),
    when: fc.constantFrom('args.n > 1', 'args.n < 1', 'true'),
    verdict: fc.constantFrom(...ORDER),
    holdSeconds: fc.nat(99),
    ticket: fc.boolean(),
  });
  const preset = fc.constantFrom('autonomous', 'supervised');
  const tier = fc.constantFrom('read', 'T0', 'T1', 'T2', 'T3');
  const decide = (rules, preset = 'autonomous', tier = 'T1', more = {}) =>
    applyPolicy(
      { preset, rules },
      { agent: 'clerk', tool: 't', tier, sandbox: false, scope: { args: { n: 2 } }, ...more },
    );

  it('does not depend on the order of its rules', () =>
    always(fc.array(rule), preset, tier, (rules, under, of) => {
      const { verdict, holdSeconds, ticket } = decide(rules, under, of);
      expect(decide(rules.toReversed(), under, of)).toMatchObject({ verdict, holdSeconds, ticket });
    }));

  it('is never loosened by one more rule, and names one that gave its verdict', () =>
    always(fc.array(rule), rule, preset, tier, (rules, more, under, of) => {
      const ruling = decide([more, ...rules], under, of);
      expect(ORDER.indexOf(ruling.verdict)).toBeGreaterThanOrEqual(
        ORDER.indexOf(decide(rules, under, of).verdict),
      );
      const named = [more, ...rules].find(({ name }) => name === ruling.rule);
      expect(named?.verdict ?? decide([], under, of).verdict).toBe(ruling.verdict);
    }));

  it('denies when any rule cannot be evaluated', () =>
    always(
      fc.array(rule),
      fc.constantFrom('args.missing > 1', 'args.n', 'args.n.startsWith("a")'),
      (rules, when) => {
        expect(decide([...rules, { name: 'broken', when, verdict: 'allow' }])).toMatchObject({
          verdict: 'deny',
          rule: 'broken',
        });
      },
    ));

  it('has the supervised preset', () => {
    const tiers = ['T0', 'T1', 'T2', 'T3'].map((one) => decide([], 'supervised', one));
    expect(tiers.map(({ verdict, ticket }) => verdict + (ticket ? '+ticket' : ''))).toEqual([
      'approval',
      'approval',
      'approval+ticket',
      'deny',
    ]);
    expect(['T0', 'T1'].map((one) => decide([], 'supervised', one, { sandbox: true }).verdict)).toEqual([
      'allow',
      'approval',
    ]);
  });

  it('binds an undo only by rules that name regret', () =>
    always(
      fc.array(rule),
      preset,
      tier,
      (rules, under, of) => decide(rules, under, of, { agent: 'regret' }).verdict === 'allow',
    ));
});

describe('a template', () => {
  it("passes an agent's value through as it is", () =>
    always(fc.oneof(json, fc.constant('${action.id}')), (value) => {
      expect(JSON.stringify(fill({ out: '${args.given}' }, { args: { given: value } }))).toBe(
        JSON.stringify({ out: value }),
      );
    }));

  it('leaves what needs the result for later, and an absent optional out', () => {
    const template = { id: '${result.id}', cents: '${args.n * 100}', note: '${args.?note}' };
    expect(fillKnown(template, { args: { n: 2 } })).toEqual({ id: '${result.id}', cents: 200 });
  });
});

it('redacts a value wherever it is echoed', () =>
  always(fc.stringMatching(/^[A-Z"\\]{6,12}$/), fc.string(), (secret, around) => {
    const value = {
      deep: [{ card: secret }],
      echo: `${around}${secret}${around}`,
      quoted: JSON.stringify({ secret }),
      [secret]: 1,
    };
    const kept = redact(value, ['card'], secretsIn(value, ['card']));
    expect(
      [kept.deep[0].card, kept.echo, kept.quoted, ...Object.keys(kept)].filter((text) =>
        text.includes(secret),
      ),
    ).toEqual([]);
  }));
