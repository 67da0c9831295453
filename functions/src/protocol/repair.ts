import { z } from 'zod';
import { Label, Name, Note, Tier, Time } from './words.ts';

/** A case's id is also its run's, and begins with this. */
export const CASE_PREFIX = 'case-';
export const MOST_ROUNDS = 3;
const MOST_STEPS = 10;

/** The configuration's `repair` key. Without it the fleet takes no failure reports. */
export const RepairSettings = z.strictObject({
  agent: Name.describe('The agent whose tools a repair may use. It is always under the supervised preset.'),
  sources: z
    .array(Label)
    .min(1)
    .max(100)
    .describe("Whose reports the fleet takes: a report's source, or a log's name. * stands for any text."),
  runbook: z.string().max(20_000).optional().describe('What the models should know about these systems.'),
  redact: z
    .array(z.string().regex(/^[\w.-]{1,100}$/, 'must be the name of a field, such as patient_id'))
    .max(100)
    .default([])
    .describe('More fields whose values are removed from a report.'),
  casesPerHour: z.int().min(0).max(1000).default(20).describe('Further cases go straight to a person.'),
});
export type RepairSettings = z.infer<typeof RepairSettings>;

export const Diagnosis = z.object({
  kind: z.enum([
    'schema_drift',
    'bad_data',
    'configuration',
    'permission',
    'capacity',
    'outage',
    'code_defect',
    'unknown',
  ]),
  summary: z.string().min(1).max(2000).describe('What broke and why, in a sentence or two'),
});
export type Diagnosis = z.infer<typeof Diagnosis>;

/** Values are JSON texts, so that no number is rounded on the way and Firestore can hold any shape. */
export const ProposedStep = z.object({
  tool: Label,
  args: z.string().max(8000).describe("The tool's arguments: a JSON object, as text"),
  why: z.string().max(1000),
  rollback: z.string().max(1000).describe('What taking this step back would restore'),
  success: z
    .array(
      z.object({
        path: z.string().max(200).describe('A JSON Pointer into the resource as it is read back'),
        op: z.enum(['equals', 'contains', 'changedTo', 'exists', 'unchanged']),
        value: z.string().max(500).optional().describe('JSON as text. Not for exists or unchanged'),
      }),
    )
    .max(10),
});
export type ProposedStep = z.infer<typeof ProposedStep>;

export const Plan = z.object({
  summary: z.string().min(1).max(2000),
  steps: z.array(ProposedStep).max(MOST_STEPS),
});
export type Plan = z.infer<typeof Plan>;

export const Audit = z.object({
  verdict: z.enum(['accept', 'reject']),
  objections: z.array(z.string().max(1000)).max(10),
});
export type Audit = z.infer<typeof Audit>;

export const Round = z.object({
  plan: Plan,
  /** Null until the plan is audited. `code` rejects a plan that could not be run as it is written. */
  audit: Audit.extend({ by: z.enum(['auditor', 'code']) }).nullable(),
});
export type Round = z.infer<typeof Round>;

/** `needs_person` alone waits on the case itself. `awaiting_approval` waits in the queue of approvals. */
export const CaseStatus = z.enum([
  'debating',
  'running',
  'awaiting_approval',
  'rolling_back',
  'needs_person',
  'repaired',
  'closed',
]);
export type CaseStatus = z.infer<typeof CaseStatus>;

/** `cases/{id}`. Members can read it, so it holds only redacted text and what models made of that. */
export const Case = z.object({
  id: z.string(),
  /** The W3C traceparent of its opening, while telemetry is on. */
  trace: z.string().optional(),
  status: CaseStatus,
  /** Why it stands there, in Palinode's own words. */
  code: z.string(),
  reason: z.string(),
  source: z.string(),
  report: z.string(),
  agent: z.string(),
  /** Model Armor found nothing in the report. Until then no model sees it. */
  screened: z.boolean(),
  diagnosis: Diagnosis.nullable(),
  rounds: z.array(Round),
  /** The steps of the last round's plan that have reached the Warden. `step` counts from 1. */
  actions: z.array(z.object({ step: z.number(), actionId: z.string(), tool: z.string(), tier: Tier })),
  /** The approval that it waits for. */
  approvalId: z.string().nullable(),
  reversalId: z.string().nullable(),
  /** The case before it, for the same failure. */
  follows: z.string().nullable(),
  closedBy: z.string().nullable(),
  /** How often the debate's next move has been started. */
  attempts: z.number(),
  createdAt: Time,
  /** When the failure was last reported, to the minute. */
  lastSeenAt: Time,
  /** Until this is set, the same failure joins this case. */
  finishedAt: Time.nullable(),
  dueAt: Time.nullable(),
  shard: z.number(),
});
export type Case = z.infer<typeof Case>;

export const CloseCase = z.strictObject({
  outcome: z.enum(['fixed', 'dismissed']).describe('A person repaired it, or it needs no repair.'),
  note: Note.optional(),
});
export type CloseCase = z.infer<typeof CloseCase>;
