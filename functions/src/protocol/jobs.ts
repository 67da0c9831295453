import { z } from 'zod';
import { Json } from './json.ts';
import { Label, Name } from './words.ts';

/** The `aud` of the token of a worker connector's job. */
export function workerAudience(connector: string): string {
  return `worker:${connector}`;
}

const Machine = Label.optional().describe(
  'Where the worker is, as in `intercept`: MACHINE, or MACHINE/PLACE where one has several states.',
);

export const JobsWanted = z.strictObject({
  connector: Name,
  machine: Machine,
  waitMs: z.coerce.number().int().min(0).max(25_000).default(0),
});

export const JobClaim = z.strictObject({
  claim: Label.describe('Random. Sending the same one again gets the same job again.'),
  machine: Machine,
});

/** `literal`: the action's states were recorded whole, so the worker makes and opens no stand-ins. */
export const JobTerms = z.object({
  purpose: z.enum(['act', 'observe', 'undo', 'notice']),
  literal: z.boolean(),
});
export type JobTerms = z.infer<typeof JobTerms>;

/** The same call as a webhook gets: a `CallBody` as text, and a token over its digest. */
export const SignedJob = JobTerms.extend({ body: z.string(), token: z.string() });
export type SignedJob = z.infer<typeof SignedJob>;

export const JobAnswer = z.strictObject({
  outcome: z.enum(['succeeded', 'failed', 'conflict', 'retry', 'unknown']),
  result: Json.optional(),
  shown: Json.optional().describe(
    'For the caller of `execute`, where `result` holds stand-ins. It is not recorded.',
  ),
  error: z.string().max(10_000).optional(),
});
export type JobAnswer = z.infer<typeof JobAnswer>;
