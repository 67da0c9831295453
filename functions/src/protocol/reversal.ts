import { z } from 'zod';
import { Json } from './json.ts';
import { Exposure, Money } from './money.ts';
import { State } from './states.ts';
import { Check, Label, Name, Note, RunId, Tier, Time, TimeInput } from './words.ts';

export const UndoRequest = z
  .strictObject({
    runId: RunId.optional(),
    actionId: Label.optional(),
    party: z.string().min(1).max(1000).optional(),
    agent: Name.optional(),
    since: TimeInput.optional(),
    until: TimeInput.optional().describe('Only actions decided before this, and what follows from them.'),
    include: z.array(Label).max(500).optional().describe('Actions that the dry run listed as related.'),
    dryRun: z.boolean().optional(),
    planDigest: z.string().optional(),
    reason: Note.optional(),
  })
  .refine(
    ({ runId, actionId, party, agent }) => [runId, actionId, party, agent].filter(Boolean).length === 1,
    'give exactly one of runId, actionId, party, or agent with since',
  )
  .refine(({ agent, since }) => !agent || since !== undefined, 'agent needs since')
  .refine(
    ({ actionId, since, until }) => !actionId || (since === undefined && until === undefined),
    'since and until go with runId, party or agent',
  );
export type UndoRequest = z.infer<typeof UndoRequest>;

const Period = { since: Time, until: Time.optional() };

export const Scope = z.discriminatedUnion('kind', [
  /** With `partyKeys`, only those parties' actions in the run, and their descendants. */
  z.object({
    kind: z.literal('run'),
    runId: z.string(),
    partyKeys: z.array(z.string()).optional(),
    ...Period,
    since: Time.optional(),
  }),
  z.object({ kind: z.literal('action'), actionId: z.string() }),
  z.object({ kind: z.literal('party'), partyKey: z.string(), ...Period }),
  z.object({ kind: z.literal('agent'), agent: z.string(), ...Period }),
]);
export type Scope = z.infer<typeof Scope>;

export const ReversalStatus = z.enum(['queued', 'running', 'paused', 'done', 'needs_attention']);

/** `reversals/{id}`. */
export const Reversal = z.object({
  id: z.string(),
  scope: Scope,
  include: z.array(z.string()),
  status: ReversalStatus,
  /** Asked for by Palinode itself, so the brakes apply until an operator resumes it. */
  automatic: z.boolean(),
  by: z.string(),
  reason: z.string(),
  /** Why it is paused, waiting or in need of attention. */
  note: z.string(),
  pausedBy: z.enum(['brakes', 'fleet']).nullable(),
  /** Where a plan digest was given: the digest of the actions in that plan. */
  boundTo: z.string().nullable(),
  /** The brakes have counted it, or an operator has waived them. */
  cleared: z.boolean(),
  /** An operator released its run, so it starts no more steps. */
  calledOff: z.boolean().optional(),
  /** It is a drill, on a sandbox, so no step waits for a yes that no rule wants. */
  drill: z.boolean().optional(),
  /** Those who have resumed it, and so asked for it too. */
  resumedBy: z.array(z.string()).optional(),
  /** An operator asked for conflicts and failed steps to be tried again. */
  retryAt: Time.nullable(),
  /** Null until the plan is stored. From then on the scope does not grow. */
  stepCount: z.number().nullable(),
  /** The steps, then the reads and refusals through which edges may pass. */
  planLength: z.number(),
  exposure: Exposure,
  /** The invocation that is working on it. */
  worker: z.object({ invocation: z.string(), until: Time }).nullable(),
  /** Something changed while the worker was busy, so it looks once more before it stops. */
  again: z.boolean(),
  createdAt: Time,
  finishedAt: Time.nullable(),
  dueAt: Time.nullable(),
  shard: z.number(),
  trace: z.string().optional(),
});
export type Reversal = z.infer<typeof Reversal>;

export const Edge = z.object({
  /** `to` follows from `from`, so it is undone first. */
  from: z.string(),
  to: z.string(),
  kind: z.enum(['declared', 'id', 'resource']),
  why: z.string(),
});
export type Edge = z.infer<typeof Edge>;

export const Step = z.object({
  actionId: z.string(),
  runId: z.string(),
  callId: z.string(),
  agent: z.string(),
  tool: z.string(),
  tier: Tier,
  state: State,
  /** Of the undo. */
  check: Check,
  note: z.string(),
  amount: Money.optional(),
  /** The approval that it waits for. */
  approvalId: z.string().optional(),
});
export type Step = z.infer<typeof Step>;

export const FieldChange = z.object({
  field: z.string(),
  now: Json,
  restoreTo: Json,
  /** It does not hold what the action left, so it stays. */
  conflict: z.boolean(),
  /** The action whose value it holds, if it is not a person's. */
  by: z.string().optional(),
});
export type FieldChange = z.infer<typeof FieldChange>;

export const PlannedStep = Step.extend({
  will: z.enum(['undo', 'cancel', 'wait', 'conflict', 'stay', 'nothing']),
  parties: z.array(z.string()),
  calls: z.array(z.object({ tool: z.string(), args: Json })),
  changes: z.array(FieldChange),
});
export type PlannedStep = z.infer<typeof PlannedStep>;

export const DryRun = z.object({
  dryRun: z.literal(true),
  planDigest: z.string(),
  /** In the order of undoing. */
  steps: z.array(PlannedStep),
  conflicts: z.array(z.string()),
  /** Up to 500 actions in other runs that used an id from this plan. Pass them as `include` to undo them too. */
  related: z.array(Step),
  exposure: Exposure,
});
export type DryRun = z.infer<typeof DryRun>;
