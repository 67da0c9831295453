import { z } from 'zod';
import { GeminiSettings, ScreeningSettings } from './judgement.ts';
import { Manifest } from './manifest.ts';
import { NoticeKind } from './records.ts';
import { RepairSettings } from './repair.ts';
import { SentinelSettings } from './sentinel.ts';
import { Label, Mode, Name, PersonRole } from './words.ts';

export const DEFAULT_HOLD_SECONDS = 30;

const Preset = z.enum(['autonomous', 'supervised']);
const Seconds = z.number().min(0).max(86_400);
const Count = z.number().int().nonnegative();
const Amounts = z.record(z.string(), z.union([z.string(), z.number()])).describe('Major units by currency.');

export const Rule = z.strictObject({
  name: Label,
  when: z.string().optional().describe('A CEL condition over args, before and action.'),
  agents: z
    .array(Name)
    .optional()
    .describe('Only these agents. An undo is bound only where this names regret.'),
  tools: z.array(Label).optional().describe('Only these tools; * stands for any text.'),
  verdict: z.enum(['allow', 'hold', 'approval', 'deny']),
  holdSeconds: Seconds.optional(),
  ticket: z.boolean().optional().describe('The approver must give a ticket.'),
  reason: Label.optional(),
});
export type Rule = z.infer<typeof Rule>;

export const AgentSettings = z.strictObject({
  owner: Name,
  tools: z.array(Label).default([]),
  budgetPerHour: Amounts.default({}),
  callsPerHour: Count.default(10).describe('T3 calls that have no amount.'),
  mode: Mode.default('active'),
  onAlarm: z.enum(['reverse', 'freeze', 'alert']).default('reverse'),
  paysNamedBills: z.boolean().optional().describe('A bill that the user names vouches for its account.'),
  preset: Preset.optional(),
  serviceAccount: z.email().optional(),
});
export type AgentSettings = z.infer<typeof AgentSettings>;

/** Each type of connector checks the rest of its own settings. */
export const ConnectorSettings = z.looseObject({
  type: z.string(),
  sandbox: z.boolean().optional(),
  concurrency: z.number().int().min(1).max(1000).optional(),
});
export type ConnectorSettings = z.infer<typeof ConnectorSettings>;

export const NotifyRoute = z
  .strictObject({
    url: z.string().optional().describe('A webhook.'),
    connector: Name.optional(),
    to: z.string().optional().describe('A Slack channel or an email address.'),
    on: z.array(NoticeKind).optional(),
  })
  .refine(
    ({ url, connector }) => (url === undefined) !== (connector === undefined),
    'give either url or connector',
  );
export type NotifyRoute = z.infer<typeof NotifyRoute>;

export const Config = z.strictObject({
  $schema: z.string().optional(),
  policy: z
    .strictObject({
      preset: Preset.default('autonomous'),
      rules: z.array(Rule).max(1000).default([]),
      approvalSeconds: z.number().positive().max(604_800).default(86_400),
      holdSeconds: z.strictObject({ T2: Seconds.optional(), T3: Seconds.optional() }).default({}),
    })
    .prefault({}),
  connectors: z.record(Name, ConnectorSettings).default({}),
  agents: z.record(Name, AgentSettings).default({}),
  tools: z
    .record(Label, Manifest.partial())
    .default({})
    .describe("Manifests. One named like a connector's own tool changes only the fields that it gives."),
  sentinel: SentinelSettings.prefault({}),
  regret: z
    .strictObject({
      maxRunsPerHour: Count.default(20),
      maxActionsPerHour: Count.default(200),
      maxAmountPerHour: Amounts.optional(),
      leaseSeconds: z.number().min(1).max(600).default(30),
    })
    .prefault({}),
  notify: z.array(NotifyRoute).max(20).default([]),
  dashboardUrl: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe('Where the links in notices lead.'),
  serviceAccounts: z.record(z.email(), PersonRole).default({}),
  requestsPerSecond: z.number().positive().default(1000).describe('For each principal, in each instance.'),
  gemini: GeminiSettings.optional(),
  screening: ScreeningSettings.optional(),
  repair: RepairSettings.optional(),
});
export type Config = z.infer<typeof Config>;
export type ConfigInput = z.input<typeof Config>;
