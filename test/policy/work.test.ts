import { describe, expect, it } from 'vitest';
import { evaluate, expressionFault } from '../../functions/src/policy/expression.ts';
import { examine, holds } from '../../functions/src/policy/predicates.ts';

const list = (length, item = (i) => i) => Array.from({ length }, (_, i) => item(i));
const args = {
  numbers: list(8000),
  rows: list(8000, (id) => ({ id })),
  byName: Object.fromEntries(list(8000, (i) => [`k${i}`, i])),
  text: 'a'.repeat(170_000),
  part: `${'a'.repeat(40_000)}b${'a'.repeat(40_000)}`,
  digits: '1'.repeat(50_000),
};

describe('an expression', () => {
  it.each([
    'args.numbers.all(x, args.numbers.exists_one(y, x == y))',
    'args.numbers.all(x, x in args.numbers)',
    'args.rows.all(x, x in args.rows)',
    'args.numbers.all(x, args.byName.exists(key, true))',
    'args.numbers.all(x, args.rows == args.rows + [])',
    'args.numbers.all(x, size(args.text) > 0)',
    'args.numbers.all(x, !args.text.matches("a$b"))',
    'args.numbers.exists(x, args.numbers.exists(y, y.missing))',
    'args.numbers.all(x, x in args.numbers) || true',
    'args.numbers.map(x, args.text)',
    'args.numbers.map(x, args.rows)',
    'args.numbers.map(x, "").join(args.text) == ""',
    'args.text.lastIndexOf(args.part)',
    'args.text.split(args.part)',
    '"a".matches(args.text)',
    'duration(args.digits) > duration("1s")',
    'args.numbers.all(x, timestamp(0).getHours("Europe/Paris") > 0)',
  ])('is stopped at the limit: %s', (source) => {
    expect(() => evaluate(source, { args })).toThrow('takes more than the limit of 20 million steps');
    expect(evaluate('args.numbers.size()', { args })).toBe(8000);
  });

  it.each([
    ['args.all(x, x > 0 && x * 2 < 100 && x in [1, 2, 3])', list(130_000, () => 1)],
    ['args.all(x, size(args) > 0 && args[0] == x)', list(130_000, () => 1)],
    [
      'args.filter(x, x.to.matches("^\\\\w+@example\\\\.com$")).map(x, x.to) != []',
      list(10_000, (i) => ({ to: `a${i}@example.com` })),
    ],
    [
      '!args.lowerAscii().matches("password|secret|drop\\\\s+table") && args.split(" ").size() > 1',
      'Some words '.repeat(23_000),
    ],
    ['args.all(x, args.exists_one(y, x == y))', list(500)],
    ['!args.text.contains(args.part)', args],
    ['!args.matches("^(\\\\w+\\\\s?)*$")', `${'a'.repeat(260_000)}!`],
    ['!args.text.matches(args.pattern)', { text: `${'a'.repeat(100)}!`, pattern: '^(a+)+$' }],
    ['args.matches("(?i)^drop") && !args.matches("^drop")', 'DROP TABLE'],
    ['args == args && args != [[[[[2]]]]] && args[0] in args', [[[[[1]]]]]],
  ])('is evaluated over large arguments: %s', (source, given) => {
    expect(evaluate(source, { args: given })).toBe(true);
  });

  it('is refused with a pattern that cannot be used, and fails on one that an agent sends', () => {
    expect(expressionFault('args.to.all(x, {"a": x.matches("(")}.a)')).toBe(
      '"(" is not a usable pattern: Unterminated group',
    );
    expect(expressionFault('args.to.matches("^(?!admin)\\\\w+\\\\@")')).toBeUndefined();
    expect(() => evaluate('"a".matches(args.p)', { args: { p: '(' } })).toThrow(
      '(invalid regular expression)',
    );
  });
});

describe('predicates', () => {
  it('search a text and a list in one pass', () => {
    expect(holds({ path: '/text', op: 'contains', value: args.part }, { after: args })).toBe(false);
    const after = list(80_000, () => ({}));
    expect(holds({ path: '', op: 'contains', value: args.byName }, { after })).toBe(false);
    expect(
      holds({ path: '', op: 'contains', value: { ...args.byName } }, { after: [...after, args.byName] }),
    ).toBe(true);
  });

  it("are left unanswered past the limit when they are an agent's own", () => {
    const states = { before: { text: args.text }, after: { text: args.text } };
    const met = (from) =>
      examine(
        list(100, () => ({ path: '', op: 'unchanged' })),
        { list: 'expect', from },
        states,
      ).map((one) => one.met);
    expect([met('agent')[0], met('agent').at(-1), met('operator').at(-1)]).toEqual([true, null, true]);
  });
});
