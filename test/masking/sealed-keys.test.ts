import * as fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { generateSigningKeys } from '../../functions/src/platform/keyring.ts';
import { hideKeys, openKeys, sealKeys, sealRequest } from '../../functions/src/platform/sealed-keys.ts';
import { deeperThan } from '../../functions/src/protocol/json.ts';
import { holdsOwnKey } from '../../functions/src/protocol/own-keys.ts';

const SIGNING_KEYS = generateSigningKeys({ development: false });
vi.stubEnv('PALINODE_SIGNING_KEYS', SIGNING_KEYS);
const { pepper, keys } = JSON.parse(SIGNING_KEYS);
const PREFIX = `pal_main_${'1'.repeat(24)}_`;
const KEY = PREFIX + 'c0ffee'.repeat(8);

it('opens exactly what it sealed, whatever mix of keys, tokens and marks that was', () => {
  const pieces = [KEY, sealKeys(KEY), SIGNING_KEYS, pepper, 'palsealed', 'pal', '0', '1', 'f', '\n'];
  const text = fc.array(fc.constantFrom(...pieces)).map((parts) => parts.join(''));
  fc.assert(
    fc.property(
      fc.dictionary(text, fc.array(text, { maxLength: 2 }), { maxKeys: 2, noNullPrototype: true }),
      (value) => {
        const sealed = sealKeys(value);
        for (const secret of [KEY.slice(-48), pepper, keys[0].d])
          expect(JSON.stringify(sealed)).not.toContain(secret);
        expect(sealKeys(value)).toEqual(sealed);
        expect(openKeys(sealed)).toEqual(value);
      },
    ),
    { seed: 16, numRuns: 300 },
  );
});

it('shows neither a key nor its token, whole or cut', () => {
  for (const text of [KEY, sealKeys(KEY), sealKeys(KEY).slice(0, -20)])
    expect(hideKeys(text)).toBe(`${PREFIX}[redacted]`);
});

it('leaves no token in what members can read', () => {
  const { runId, args } = openKeys(sealRequest({ runId: KEY, args: { runId: KEY } }));
  expect([runId, args]).toEqual([`${PREFIX}[redacted]`, { runId: KEY }]);
});

it('takes a value of any depth, which stays too deep', () => {
  expect(deeperThan(sealKeys(JSON.parse('['.repeat(100_000) + ']'.repeat(100_000))))).toBe(true);
});

it('tells a text that holds a key from one that does not', () => {
  const texts = [`A=${KEY}\n`, SIGNING_KEYS, JSON.stringify(SIGNING_KEYS), sealKeys(KEY), PREFIX];
  expect(texts.map(holdsOwnKey)).toEqual([true, true, true, false, false]);
});
