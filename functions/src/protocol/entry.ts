import { z } from 'zod';
import { Action, PayloadRef } from './action.ts';
import { JsonObject } from './json.ts';
import { Time } from './words.ts';

export const FORMAT_VERSION = 1;

export const EntryKind = z.enum([
  // An action's life. The payloads are a Contract, Reported and an Observation.
  'decided',
  'approval_requested',
  'approval_decided',
  'postponed',
  'released',
  'cancelled',
  'outcome',
  'checked',
  // Evidence. The payload of `context` is a Context.
  'context',
  'screened',
  'party_flagged',
  // Sentinel.
  'signal',
  'alarm',
  'reviewed',
  'frozen',
  'run_released',
  'alarm_closed',
  // Regret.
  'reversal_requested',
  'undo_wanted',
  'undo_intent',
  'undo_waiting',
  'undo_outcome',
  'reversal_ended',
  // People and the fleet.
  'incident_opened',
  'incident_changed',
  'resolved',
  'erased',
  'fleet_act',
  'repair',
]);
export type EntryKind = z.infer<typeof EntryKind>;

/** What is hashed and signed, as RFC 8785 JSON. */
export const Entry = z.object({
  v: z.number(),
  fleet: z.string(),
  runId: z.string(),
  /** From 1, with no gaps. */
  seq: z.number(),
  prev: z.string(),
  at: Time,
  /** An agent's SPIFFE id, `ROLE:NAME` for a person, or the name of one of Palinode's own functions. */
  by: z.string(),
  kind: EntryKind,
  actionId: z.string().optional(),
  /** What this entry changes in its action; all of it, for `decided`. */
  set: Action.partial().optional(),
  /** Facts that may stay for ever. Anything personal belongs in the payload. */
  data: JsonObject.optional(),
  payload: PayloadRef.optional(),
  /** The W3C traceparent of the work that wrote it. */
  trace: z.string().optional(),
});
export type Entry = z.infer<typeof Entry>;

export const Signed = z.object({ body: z.string(), hash: z.string(), sig: z.string(), keyId: z.string() });
export type Signed = z.infer<typeof Signed>;

/** `runs/{run}/ledger/{seq}`. */
export const StoredEntry = Signed.extend({ v: z.number(), seq: z.number(), prev: z.string() });
export type StoredEntry = z.infer<typeof StoredEntry>;

/** `payloads/{id}`. An erased one leaves a signed tombstone, so that a removal by anyone else shows. */
export const StoredPayload = z.union([
  z.object({ json: z.string(), salt: z.string() }),
  z.object({ erased: z.literal(true), sig: z.string(), keyId: z.string() }),
]);
export type StoredPayload = z.infer<typeof StoredPayload>;

export const Head = z.object({ runId: z.string(), seq: z.number(), hash: z.string() });
export type Head = z.infer<typeof Head>;

/** `checkpoints/{n}`: the heads of the runs that changed, chained to the checkpoint before. */
export const Checkpoint = z.object({
  v: z.number(),
  fleet: z.string(),
  n: z.number(),
  prev: z.string(),
  at: Time,
  heads: z.array(Head),
});
export type Checkpoint = z.infer<typeof Checkpoint>;

export const Verification = z.object({
  intact: z.boolean(),
  length: z.number(),
  /** The last entry that a checkpoint covers, or 0. */
  anchoredThrough: z.number(),
  brokenAt: z.number().optional(),
  reason: z.string(),
});
export type Verification = z.infer<typeof Verification>;

export const Jwks = z.object({
  keys: z.array(z.looseObject({ kty: z.string(), crv: z.string(), x: z.string(), kid: z.string() })),
});
export type Jwks = z.infer<typeof Jwks>;

/**
 * On a line whose secrets are withheld. It signs for the line's `body` and `payload` as they stand, while
 * `hash` and `sig` stay those of the original.
 */
const masked = Signed.pick({ sig: true, keyId: true }).optional();

/** One line of an export: the header, every checkpoint, each run's entries in order, and the end. */
export const ExportLine = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('header'),
    v: z.number(),
    fleet: z.string(),
    at: Time,
    runId: z.string().optional(),
  }),
  Signed.extend({ type: z.literal('checkpoint'), masked }),
  StoredEntry.extend({
    type: z.literal('entry'),
    runId: z.string(),
    payload: StoredPayload.optional(),
    masked,
  }),
  Signed.extend({ type: z.literal('end') }),
]);
export type ExportLine = z.infer<typeof ExportLine>;
