import { z } from 'zod';

/** From nothing changes, to nothing brings it back. */
export const TIERS = ['read', 'T0', 'T1', 'T2', 'T3'] as const;
export const Tier = z.enum(TIERS);
export type Tier = z.infer<typeof Tier>;

export const Check = z.enum(['verified', 'mismatch', 'inconclusive', 'unchecked']);
export type Check = z.infer<typeof Check>;

export const Role = z.enum(['agent', 'auditor', 'approver', 'operator']);
export type Role = z.infer<typeof Role>;
export const PersonRole = Role.exclude(['agent']);

/** The name in the `ROLE:NAME` by which the ledger knows a person. Nothing, for an agent or a function. */
export function personIn(by = ''): string | undefined {
  return /^(?:auditor|approver|operator):(.+)$/s.exec(by)?.[1];
}

export const Mode = z.enum(['active', 'propose_only', 'shadow']);
export type Mode = z.infer<typeof Mode>;

/** The run that records fleet-wide acts: configuration, keys, intel. */
export const FLEET_RUN = '_fleet';

export const FleetName = z
  .string()
  .regex(
    /^(?=.{1,63}$)[a-z0-9]+(-[a-z0-9]+)*$/,
    'must be up to 63 lower-case letters, digits and single hyphens',
  );
export const Name = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,99}$/, 'must be up to 100 letters, digits, dots, hyphens and underscores');
export const SecretName = z
  .string()
  .regex(/^[A-Z][A-Z0-9_]{0,79}$/, 'must be the name of a secret, such as STRIPE_KEY, and never its value');

/** Short text that is stored in the open. */
export const Label = z
  .string()
  .min(1)
  .max(256)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'must not hold control characters');
export const Note = z
  .string()
  .max(2000)
  .regex(/^\P{Cs}*$/u, 'must be well-formed text');
export const RunId = Label.refine((id) => id !== FLEET_RUN, `${FLEET_RUN} is reserved`);

/** Milliseconds since 1970, UTC. */
export const Time = z.number();
const TIME_FORMS = 'must be an ISO 8601 time or milliseconds since 1970';
/** Seconds, a year or a date with no hyphens would fall before 1974, and an undo since then takes everything. */
const Milliseconds = z
  .number()
  .nonnegative()
  .refine((time) => time < 1000 || time >= 1e11, TIME_FORMS);
export const TimeInput = z.union([
  Milliseconds,
  z.string().regex(/^\d+$/, TIME_FORMS).transform(Number).pipe(Milliseconds),
  z.union([z.iso.datetime({ offset: true }), z.iso.date()]).transform((text) => Date.parse(text)),
]);
