import { z } from 'zod';
import { Action, Contract, Observation, Reported } from './action.ts';
import { AgentSettings } from './config.ts';
import { Entry, Signed } from './entry.ts';
import { Json } from './json.ts';
import { Manifest } from './manifest.ts';
import { Exposure } from './money.ts';
import { Approval, Incident, Run } from './records.ts';
import { Edge, Reversal, Step } from './reversal.ts';
import { Role, Time } from './words.ts';

/** Pass as `after` for the next page. */
export const next = z.string().nullable();

export const Feature = z.object({ name: z.string(), live: z.boolean(), detail: z.string() });
export type Feature = z.infer<typeof Feature>;

export const Status = z.object({
  project: z.string(),
  fleet: z.string(),
  you: z.object({ id: z.string(), role: Role, name: z.string() }),
  paused: z.boolean(),
  configDigest: z.string().nullable(),
  features: z.array(Feature),
  /** The names of the features that are not live. */
  off: z.array(z.string()),
  sweptAt: Time.nullable(),
});
export type Status = z.infer<typeof Status>;

export const AgentView = AgentSettings.extend({
  name: z.string(),
  id: z.string(),
  paused: z.boolean(),
  /** In minor units, over the last hour. */
  budget: Exposure,
  spent: Exposure,
});
export type AgentView = z.infer<typeof AgentView>;

export const Registry = z.object({
  configDigest: z.string().nullable(),
  /** The caller's own name, where it is an agent. */
  agent: z.string().optional(),
  /** The whole fleet is. */
  paused: z.boolean(),
  screening: z.boolean(),
  agents: z.array(AgentView),
  tools: z.array(Manifest.extend({ name: z.string() })),
  /** For an agent: the tools that rules can stop or delay, by name or pattern. It asks before it reads with one. */
  ruled: z.array(z.string()).optional(),
  connectors: z.array(z.object({ name: z.string(), type: z.string(), sandbox: z.boolean() })),
});
export type Registry = z.infer<typeof Registry>;

export const RunView = Run.extend({ actions: z.array(Action), edges: z.array(Edge), next });
export type RunView = z.infer<typeof RunView>;

/** An action with its payloads, which are absent once erased. */
export const ActionView = Action.extend({
  detail: Contract.partial().extend(Reported.shape).extend(Observation.partial().shape),
  /** The entry that recorded its check: a signed statement that can be shown to others. */
  attestation: Signed.optional(),
});
export type ActionView = z.infer<typeof ActionView>;

export const EntryView = Entry.extend({ hash: z.string(), content: Json.optional() });
export type EntryView = z.infer<typeof EntryView>;

export const ApprovalView = Approval.extend({
  /** The configuration has changed in a way that bears on the call, so it can no longer be approved. */
  stale: z.literal(true).optional(),
  args: Json.optional(),
  before: Json.optional(),
  parties: z.array(z.string()),
  /** The undo as far as it is known; what depends on the result shows as its expression. */
  undo: z.array(z.object({ tool: z.string(), args: Json })),
  /** What could not be had back if it ran. */
  exposure: Exposure,
});
export type ApprovalView = z.infer<typeof ApprovalView>;

export const IncidentView = Incident.extend({ content: Json.optional() });
export type IncidentView = z.infer<typeof IncidentView>;

export const ReversalView = Reversal.extend({ steps: z.array(Step), next });
export type ReversalView = z.infer<typeof ReversalView>;

export const BlastRadius = z.object({
  actionId: z.string(),
  descendants: z.array(Step),
  edges: z.array(Edge),
  related: z.array(Step),
});
export type BlastRadius = z.infer<typeof BlastRadius>;
