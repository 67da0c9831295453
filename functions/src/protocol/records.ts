import { z } from 'zod';
import { PayloadRef } from './action.ts';
import { Exposure, Money } from './money.ts';
import { Mode, PersonRole, Role, Tier, Time } from './words.ts';

/** `fleets/{fleet}`. */
export const Fleet = z.object({
  name: z.string(),
  configDigest: z.string().nullable(),
  paused: z.boolean(),
  createdAt: Time,
});
export type Fleet = z.infer<typeof Fleet>;

export const RunStatus = z.enum([
  'active',
  'frozen',
  'reversing',
  'reversed',
  'partly_reversed',
  'closed',
  'needs_attention',
]);

/** How many of a run's actions stand, are being undone, need a person, stayed done, or were taken back. */
export const Tally = z.object({
  standing: z.number(),
  undoing: z.number(),
  stuck: z.number(),
  stayed: z.number(),
  takenBack: z.number(),
});
export type Tally = z.infer<typeof Tally>;

/** `runs/{run}`. */
export const Run = z.object({
  id: z.string(),
  /** Derived: see `statusOf`. */
  status: RunStatus,
  tally: Tally,
  /** The head of its chain. */
  seq: z.number(),
  hash: z.string(),
  order: z.number(),
  agents: z.array(z.string()),
  actionCount: z.number(),
  exposure: Exposure,
  /** Why the whole run is frozen. */
  frozen: z.string().nullable(),
  /** An operator has closed its alarm as true. It stays frozen. */
  closed: z.boolean().optional(),
  /** Parties that are frozen in a batch whose other actions carry on. */
  frozenParties: z.array(z.string()),
  /** Entries made while an irreversible action waited that then did not go through. */
  stopped: z.object({ from: z.number(), to: z.number() }).nullable(),
  /** The action that last left the queue of holds, and when: the turn of the next began then. */
  dequeued: z.object({ seq: z.number(), at: Time }).optional(),
  lease: z.object({ reversalId: z.string(), until: Time }).nullable(),
  fence: z.number(),
  reversalId: z.string().nullable(),
  createdAt: Time,
  updatedAt: Time,
  shard: z.number(),
  lane: z.number(),
});
export type Run = z.infer<typeof Run>;

/** `agents/{name}`: what outlives a configuration. */
export const AgentState = z.object({
  /** Overrides the configured mode. */
  mode: Mode.nullable(),
  paused: z.boolean(),
  /** By time slot, then by currency; `calls` counts those with no amount. */
  spent: z.record(z.string(), z.record(z.string(), z.number())),
});
export type AgentState = z.infer<typeof AgentState>;

/** `resources/{key}`. */
export const Resource = z.object({
  heldBy: z.array(z.string()),
  lastWriter: z.object({ actionId: z.string(), order: z.number() }).nullable(),
});
export type Resource = z.infer<typeof Resource>;

export const KeyInfo = z.object({
  id: z.string(),
  role: Role,
  name: z.string(),
  revoked: z.boolean(),
  createdAt: Time,
});
export type KeyInfo = z.infer<typeof KeyInfo>;

/** `members/{email}`: a person who signs in with Firebase Auth. */
export const Member = z.object({ email: z.string(), role: PersonRole, fleet: z.string() });
export type Member = z.infer<typeof Member>;

/** `approvals/{id}`. */
export const Approval = z.object({
  id: z.string(),
  of: z.enum(['action', 'undo']),
  status: z.enum(['pending', 'approved', 'denied', 'expired', 'cancelled']),
  actionId: z.string(),
  runId: z.string(),
  agent: z.string(),
  tool: z.string(),
  tier: Tier,
  amount: Money.optional(),
  code: z.string(),
  reason: z.string(),
  needsTicket: z.boolean(),
  /** Names that may not decide it: whoever asked, and on whose behalf. */
  askedBy: z.array(z.string()),
  /** Who asked for the undo. */
  requestedBy: z.string().optional(),
  createdAt: Time,
  expiresAt: Time,
  decidedBy: z.string().optional(),
  ticket: z.string().optional(),
  shard: z.number(),
});
export type Approval = z.infer<typeof Approval>;

/** `incidents/{id}`. */
export const Incident = z.object({
  id: z.string(),
  kind: z.enum([
    'mismatch',
    'inconclusive',
    'unknown_outcome',
    'conflict',
    'undo_failed',
    'tampering',
    'stuck',
    'left_behind',
    'ran_unasked',
  ]),
  status: z.enum(['open', 'acknowledged', 'resolved']),
  summary: z.string(),
  runId: z.string(),
  actionId: z.string().optional(),
  /** The resource that it holds against agents. */
  resourceKey: z.string().optional(),
  detail: PayloadRef.optional(),
  createdAt: Time,
  changedBy: z.string().optional(),
  shard: z.number(),
});
export type Incident = z.infer<typeof Incident>;

export const NoticeKind = z.enum([
  'disclosure',
  'approval',
  'incident',
  'alarm',
  'reversal',
  'budget',
  'failure',
  'case',
]);

/** `notices/{id}`. */
export const Notice = z.object({
  id: z.string(),
  kind: NoticeKind,
  text: z.string(),
  /** The item's place in the dashboard, such as `approvals/ID`. */
  link: z.string(),
  runId: z.string().optional(),
  actionId: z.string().optional(),
  /** In a disclosure: who was affected, by what, and how much. */
  parties: z.array(z.string()).optional(),
  tool: z.string().optional(),
  amount: Money.optional(),
  status: z.enum(['pending', 'delivered']),
  deliveredTo: z.array(z.string()),
  attempts: z.number(),
  createdAt: Time,
  dueAt: Time.nullable(),
  shard: z.number(),
});
export type Notice = z.infer<typeof Notice>;

/** `exposure/{id}`, by the hour in which the actions were decided. Several documents can share an hour's sum. */
export const HourlyExposure = z.object({
  hour: Time,
  agent: z.string(),
  currency: z.string(),
  minor: z.number(),
});
export type HourlyExposure = z.infer<typeof HourlyExposure>;
