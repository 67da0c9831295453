import { Validator } from '@cfworker/json-schema';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { argumentFault, schemaFault } from '../../functions/src/registry/arguments.ts';
import { checkConfig } from '../../functions/src/registry/check-config.ts';

const list = (length, item) => Array.from({ length }, (_, i) => item(i));
const faultOf = (schema, v) => argumentFault({ properties: { v: schema } }, { v });
const itself = { $ref: '#/properties/v' };
const nested = (wrap) => list(60, () => wrap).reduce((inner, one) => one(inner), 1);
const NEARLY = `${'a'.repeat(100)}!`;

describe('a schema', () => {
  it.each([
    [{ pattern: '^(\\w+\\s?)*$' }, NEARLY, 'args.v fails "pattern"'],
    [{ propertyNames: { pattern: '^(a+)+$' } }, { [NEARLY]: 1 }, `args.v.${NEARLY} fails "pattern"`],
    [{ patternProperties: { '^(a+)+$': false } }, { [NEARLY]: 1 }, undefined],
    [{ patternProperties: { '^(a+)+$': false } }, { aa: 1 }, 'args.v.aa is not allowed'],
    [
      { $ref: '#/properties/v/x-parts/name', 'x-parts': { name: { pattern: '^(a+)+$' } } },
      NEARLY,
      'args.v fails "pattern"',
    ],
    [{ pattern: '\\p{Nd}' }, '٣', undefined],
    [{ uniqueItems: true }, list(20_000, (i) => ({ i })), undefined],
    [{ uniqueItems: true }, list(20_001, (i) => ({ i: i % 20_000 })), 'args.v fails "uniqueItems"'],
    [
      { uniqueItems: true },
      [
        { a: 1, b: 2 },
        { b: 2, a: 1 },
      ],
      'args.v fails "uniqueItems"',
    ],
    [{ uniqueItems: true, maxItems: 1 }, [1, '1'], 'args.v fails "maxItems"'],
    [{ items: { type: 'integer', enum: [1, 2] } }, list(130_000, () => 1), undefined],
    [{ items: { format: 'url' } }, list(10_000, (i) => `https://example.com/${i}`), undefined],
    [{ format: 'email' }, 'ann', 'args.v fails "format"'],
  ])('answers %j without backtracking or comparing every pair', (schema, value, fault) => {
    expect(faultOf(schema, value)).toBe(fault);
  });

  it.each([
    [{ anyOf: [{ items: itself }, { items: itself }] }, nested((inner) => [inner])],
    [
      {
        oneOf: [
          { type: 'object', properties: { a: itself } },
          { type: 'object', additionalProperties: itself },
        ],
      },
      nested((a) => ({ a })),
    ],
    [{ contains: { enum: list(1000, (i) => `name ${i}`) } }, list(130_000, () => 1)],
    [{ format: 'url' }, `http://${'@a.bc/'.repeat(40_000)} `],
    [{ format: 'regex' }, '\\p{L}'.repeat(40_000)],
  ])('is stopped at the limit, case %#', (schema, value) => {
    expect(faultOf(schema, value)).toContain('because it takes more than the limit');
    expect(RegExp).toBe(/./.constructor);
  });

  it('judges as the validator does by itself', () => {
    const value = fc.letrec((tie) => ({
      any: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(0, 1, '1', 'a', 'ab', null),
        fc.array(tie('any'), { maxLength: 3 }),
        fc.dictionary(fc.constantFrom('a', 'ab', 'b'), tie('any'), { maxKeys: 3 }),
      ),
    })).any;
    const leaves = [
      { uniqueItems: true },
      { pattern: '^a$' },
      { type: 'array' },
      { enum: [[0], 'a'] },
      { maxItems: 2 },
    ];
    const schema = fc.letrec((tie) => ({
      any: fc.oneof({ maxDepth: 3 }, fc.constantFrom(...leaves), tie('wrapped')),
      wrapped: fc.tuple(tie('any'), tie('any'), fc.nat(5)).map(([a, b, kind]) => ({
        ...b,
        ...[
          { not: a },
          { items: a },
          { allOf: [a] },
          { oneOf: [a, b] },
          { contains: a, unevaluatedItems: b },
          { patternProperties: { '^a': a }, additionalProperties: b },
        ][kind],
      })),
    })).any;
    const draft = fc.constantFrom(
      'https://json-schema.org/draft/2020-12/schema',
      'http://json-schema.org/draft-07/schema#',
      'http://json-schema.org/draft-04/schema#',
    );
    const agrees = fc.property(draft, schema, value, ($schema, one, v) => {
      const whole = { $schema, properties: { v: one } };
      const { valid } = new Validator(JSON.parse(JSON.stringify(whole))).validate({ v });
      return valid === (argumentFault(whole, { v }) === undefined);
    });
    fc.assert(agrees, { seed: 14, numRuns: 2000 });
  });

  it('still decides by a stored pattern that would now be refused', () => {
    const schema = { pattern: '^(a+)+-\\1$' };
    expect([faultOf(schema, 'aa-a'), faultOf(schema, 'a-aa')]).toEqual([undefined, 'args.v fails "pattern"']);
    expect(faultOf(schema, NEARLY)).toContain('because it takes more than the limit');
  });
});

describe('a configuration', () => {
  const apply = (manifest, rest) => () =>
    checkConfig({ tools: { look: { tier: 'read', ...manifest } }, ...rest });

  it('is refused with the path of a pattern that cannot be used', () => {
    expect(apply({ schema: { properties: { a: { anyOf: [{ items: { pattern: '[' } }] } } } })).toThrow(
      'tools.look.schema: properties.a.anyOf.0.items.pattern: "[" is not a usable pattern',
    );
    expect(apply({ schema: { $defs: { default: { patternProperties: { '(a)\\1': true } } } } })).toThrow(
      'tools.look.schema: $defs.default.patternProperties: "(a)\\\\1" is not a usable pattern: the backreference',
    );
    expect(apply({ failedWhen: '${result.matches("*")}' })).toThrow(
      'tools.look.failedWhen: "*" is not a usable',
    );
    const rules = [{ name: 'odd', when: 'args.to.matches("(")', verdict: 'deny' }];
    expect(apply({}, { policy: { rules } })).toThrow('policy.rules.0.when: "(" is not a usable');
  });

  it('may use the word "pattern" for something else', () => {
    const glob = { pattern: '*.ts' };
    const schema = {
      properties: { pattern: { type: 'string' } },
      default: glob,
      examples: [glob],
      example: glob,
    };
    expect(schemaFault(schema)).toBeUndefined();
  });
});
