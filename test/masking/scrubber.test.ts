import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { scrubberOf } from '../../functions/src/platform/scrubber.ts';

it('keeps exactly the letters that are part of no secret', () => {
  const text = (minLength, maxLength) =>
    fc.string({ unit: fc.constantFrom('x', 'y', 'z'), minLength, maxLength, size: 'max' });
  fc.assert(
    fc.property(fc.array(text(1, 6), { maxLength: 5 }), text(0, 40), (secrets, whole) => {
      const isSecret = (at) =>
        secrets.some((one) => [...one].some((_, i) => i <= at && whole.startsWith(one, at - i)));
      const kept = [...whole].filter((_, at) => !isSecret(at)).join('');
      expect(scrubberOf(new Set(secrets))(whole).replaceAll('[redacted]', '')).toBe(kept);
    }),
    { seed: 16, numRuns: 2000 },
  );
});

it('gets through a long text that nearly holds each of many secrets', () => {
  const secrets = Array.from({ length: 500 }, (_, i) => `${'a'.repeat(i)}b${'a'.repeat(200)}`);
  const text = 'a'.repeat(2_000_000);
  expect(scrubberOf(new Set(secrets))(`${text} ${secrets[7]}`)).toBe(`${text} [redacted]`);
});
