import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { matchesPattern, patternFault } from '../../functions/src/policy/pattern.ts';
import { includesText } from '../../functions/src/policy/text-search.ts';
import { TooMuchWork, withinLimit } from '../../functions/src/policy/work.ts';

const matches = (text, source, flags = 'u') => withinLimit(() => matchesPattern(text, source, flags));
const textOf = (letters, maxLength) => fc.string({ unit: fc.constantFrom(...letters), maxLength });

// biome-ignore format: a list of words
const ATOMS = [
  'a', 'b', '.', '😀', '\\w', '\\W', '\\d', '\\s', '\\S', '[^a]', '[a-c😀]', '[^\\S\\n]', '[]', '[^]', '\\n', '\\p{Lu}',
  '[\\ud800-\\udbff]',
];
const patternsWith = (look) =>
  fc.letrec((tie) => ({
    row: fc.array(tie('piece'), { maxLength: 3 }).map((pieces) => pieces.join('')),
    choice: fc.array(tie('row'), { minLength: 1, maxLength: 2 }).map((rows) => rows.join('|')),
    piece: fc.oneof(
      { maxDepth: 3 },
      fc.tuple(fc.constantFrom(...ATOMS), tie('count')).map((parts) => parts.join('')),
      fc.constantFrom('^', '$', '\\b', '\\B'),
      fc.tuple(tie('choice'), tie('count')).map(([inner, count]) => `(${inner})${count}`),
      fc.tuple(fc.constantFrom('=', '!'), tie('choice')).map(([sign, inner]) => `(?${look}${sign}${inner})`),
    ),
    count: fc.constantFrom('', '', '', '*', '+', '?', '*?', '{2}', '{0}', '{1,3}', '{2,}'),
  })).choice;

/** With the `u` flag V8 also tries to start inside a character, which ECMAScript does not. */
const reference = (source, flags) => new RegExp(`^[^]*?(?:${source})`, flags);

describe('a pattern', () => {
  it.each(['u', ''])('means what it means in ECMAScript, with the flags "%s"', (flags) => {
    const both = fc
      .tuple(patternsWith(''), patternsWith('<'))
      .map(([ahead, rest]) => `^(?!${ahead})(?:${rest})`);
    const sources = fc.oneof(patternsWith(''), patternsWith('<'), both);
    const texts = fc.array(textOf(['a', 'a', 'b', 'É', '1', ' ', '\u00a0', '\n', '\r', '😀'], 6), {
      minLength: 8,
    });
    const agrees = fc.property(sources, texts, (source, given) => {
      expect(patternFault(source, flags)).toBeUndefined();
      expect(given.map((text) => matches(text, source, flags))).toEqual(
        given.map((text) => reference(source, flags).test(text)),
      );
    });
    fc.assert(agrees, { seed: 14, numRuns: 500 });
  });

  it.each([
    ['^.{1200,2500}$', 'a', [1199, 1200, 2000, 2200, 2500, 2501]],
    ['^a{1000,}$', 'a', [999, 1000, 1001]],
    ['^(?:a{1,63}b){2,127}$', 'ab', [1, 2, 15, 16, 17, 127, 128]],
  ])('counts past a thousand in %s', (source, unit, counts) => {
    const texts = counts.map((count) => unit.repeat(count));
    expect(texts.map((text) => matches(text, source))).toEqual(
      texts.map((text) => RegExp(source).test(text)),
    );
  });

  it("takes each of zod's own", () => {
    const texts = [
      'ann@example.com',
      'a..b@example.com',
      'example.com',
      '-a.com',
      'P1DT2H',
      'P1W2D',
      '😀',
      '::1',
      '',
    ];
    const own = Object.values(z.regexes).filter((regex) => regex instanceof RegExp);
    expect(own.length).toBeGreaterThan(30);
    for (const { source, unicode } of [...own, z.regexes.emoji()].filter(
      ({ source }) => !/\\1/.test(source),
    )) {
      const flags = unicode ? 'u' : '';
      expect([source, patternFault(source, flags)]).toEqual([source, undefined]);
      for (const text of texts) expect(matches(text, source, flags)).toBe(RegExp(source, flags).test(text));
    }
  });

  it.each(['^(\\w+\\s?)*$', '^(?=(a+)+$)', '(?=(a|a)*$)^', '^(?!-)(a*)*(?<!-)$', '(?<=^(a+)+)b'])(
    'answers %s at once, where backtracking would never end',
    (source) => expect(matches(`${'a'.repeat(50_000)}!b!`, source)).toBe(false),
  );

  it('is stopped where a long pattern meets a long text, whatever was matched before', () => {
    const counting = Array.from({ length: 20_000 }, (_, i) => i.toString(2)).join('');
    for (const _again of [1, 2]) expect(() => matches(`x${counting}`, '1[01]{900}x')).toThrow(TooMuchWork);
    expect(matches(`1${'0'.repeat(900)}x`, '1[01]{900}x')).toBe(true);
  });

  it.each([
    ['(a', 'Unterminated group'],
    ['(a)\\1', 'the backreference \\1'],
    ['(?<=a)b(?=c)', 'a lookahead must come straight after'],
    ['(a{1000}){1000}', 'longer than 70000 characters'],
  ])('is refused as %s', (source, reason) => expect(patternFault(source, 'u')).toContain(reason));
});

it('finds a long part of a text as String.includes does', () => {
  const text = fc
    .array(fc.constantFrom('a'.repeat(17), 'ab'.repeat(9), 'a', 'b'))
    .map((runs) => runs.join(''));
  const agrees = fc.property(text, text, text, (before, part, other) =>
    [before + part + other, before + other].every(
      (whole) => includesText(whole, part) === whole.includes(part),
    ),
  );
  fc.assert(agrees, { seed: 14, numRuns: 1000 });
});
