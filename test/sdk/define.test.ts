import { expect, it } from 'vitest';
import { z } from 'zod/v3';
import { defineTools } from '../../sdk/index.ts';

it('names zod 4 where a schema is of zod 3', () => {
  const get = { tier: 'read', input: z.object({ id: z.string() }), run: () => null };
  expect(() => defineTools('shop', { get })).toThrow('get: input must be a schema of zod 4');
});
