import { z } from 'zod';
import { Action } from './action.ts';
import { Drill, DrillRequest } from './drill.ts';
import { Jwks, Verification } from './entry.ts';
import { Context, ExecuteRequest, Verdict } from './gate.ts';
import { JobAnswer, JobClaim, JobsWanted, SignedJob } from './jobs.ts';
import { Json, JsonObject } from './json.ts';
import { LIMITS } from './limits.ts';
import { Approval, HourlyExposure, Incident, KeyInfo, Member, Notice, Run, RunStatus } from './records.ts';
import { Case, CaseStatus, CloseCase } from './repair.ts';
import { DryRun, Reversal, ReversalStatus, UndoRequest } from './reversal.ts';
import { Flag, Score } from './sentinel.ts';
import { State } from './states.ts';
import {
  ActionView,
  AgentView,
  ApprovalView,
  BlastRadius,
  EntryView,
  IncidentView,
  next,
  Registry,
  ReversalView,
  RunView,
  Status,
} from './views.ts';
import { Label, Mode, Name, Note, PersonRole, type Role, RunId, Tier, TimeInput } from './words.ts';

export interface Route<I extends z.ZodType = z.ZodType, O extends z.ZodType = z.ZodType> {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** Under `api/`, with at most one `{id}`. */
  path: string;
  roles: readonly Role[] | 'public';
  summary: string;
  /** The query of a GET or DELETE; otherwise the body. */
  input: I;
  reply: O;
}

const OPERATOR = ['operator'] as const;
const APPROVERS = ['approver', ...OPERATOR] as const;
const PEOPLE = ['auditor', ...APPROVERS] as const;
const AGENT = ['agent'] as const;
const ALL = [...AGENT, ...PEOPLE] as const;

const none = z.strictObject({});
const ok = z.object({ ok: z.literal(true) });
const pageOf = (size: number) =>
  z.strictObject({
    limit: z.coerce.number().int().min(1).max(LIMITS.pageSize).default(size),
    after: z.string().max(2000).optional(),
  });
const page = pageOf(100);
const Party = z.string().trim().min(1).max(1000);
const period = { since: TimeInput.optional(), until: TimeInput.optional() };

function route<I extends z.ZodType, O extends z.ZodType>(
  line: `${Route['method']} ${string}`,
  roles: Route['roles'],
  summary: string,
  input: I,
  reply: O,
): Route<I, O> {
  const [method, path] = line.split(' ') as [Route['method'], string];
  return { method, path, roles, summary, input, reply };
}

/** All of `api/`. The router, OpenAPI, the SDK and the dashboard derive from this table. */
// biome-ignore format: a table reads best with one row to a route
export const ROUTES = {
  status: route('GET status', ALL, 'What is live and what is off', none, Status),
  registry: route('GET registry', ALL, 'Agents and tools', none, Registry),
  openapi: route('GET openapi.json', 'public', 'This description', none, JsonObject),
  configSchema: route('GET config.schema.json', 'public', 'A JSON Schema for the configuration', none, JsonObject),
  jwks: route('GET jwks.json', 'public', 'The public signing keys', none, Jwks),

  getConfig: route('GET config', OPERATOR, 'The configuration in force', none, z.object({ digest: z.string().nullable(), config: JsonObject })),
  putConfig: route('PUT config', OPERATOR, 'Check and apply a configuration, in JSON or YAML', JsonObject, Status.pick({ features: true, off: true }).extend({ digest: z.string() })),
  listKeys: route('GET keys', OPERATOR, 'Keys, without their secrets', page, z.object({ keys: z.array(KeyInfo), next })),
  createKey: route('POST keys', OPERATOR, 'Make a key, shown once', z.union([z.strictObject({ agent: Name }), z.strictObject({ role: PersonRole, name: Label })], 'give either agent, or role and name'), z.object({ id: z.string(), key: z.string() })),
  revokeKey: route('DELETE keys/{id}', OPERATOR, 'Revoke a key', none, ok),
  listMembers: route('GET members', OPERATOR, 'People who may sign in', none, z.object({ members: z.array(Member) })),
  putMember: route('PUT members/{id}', OPERATOR, 'Give a role to an email address', z.strictObject({ role: PersonRole }), Member),
  removeMember: route('DELETE members/{id}', OPERATOR, 'Take a role away', none, ok),
  pause: route('POST pause', OPERATOR, 'Stop the fleet, or one agent', z.strictObject({ agent: Name.optional(), reason: Note.optional() }), ok),
  resume: route('POST resume', OPERATOR, 'Start the fleet again, or one agent', z.strictObject({ agent: Name.optional(), reason: Note.optional() }), ok),
  setMode: route('POST agents/{id}/mode', OPERATOR, "Set an agent's mode", z.strictObject({ mode: Mode }), AgentView),
  simulate: route('POST simulate', PEOPLE, 'What would this call get? Records nothing', ExecuteRequest.pick({ tool: true, args: true, onBehalfOf: true }).extend({ agent: Name, runId: RunId.optional(), before: Json.optional() }), z.object({ tier: Tier, verdict: Verdict, code: z.string(), reason: z.string(), rule: z.string().optional() })),

  listRuns: route('GET runs', PEOPLE, 'Runs, newest first', page.extend({ agent: Name.optional(), party: Party.optional(), status: RunStatus.optional(), ...period }), z.object({ runs: z.array(Run), next })),
  getRun: route('GET runs/{id}', ALL, 'A run and its actions; an agent sees only its own', pageOf(LIMITS.pageSize), RunView),
  listEntries: route('GET runs/{id}/entries', PEOPLE, "A run's entries, with their payloads", page, z.object({ entries: z.array(EntryView), next })),
  addContext: route('POST runs/{id}/context', AGENT, 'Record reads that no action followed', Context, ok),
  verifyRun: route('GET runs/{id}/verify', PEOPLE, "Verify a run's chain and payloads", none, Verification),
  scoreRun: route('GET runs/{id}/sentinel', PEOPLE, 'Score a run without acting', none, Score),
  watchRun: route('POST runs/{id}/watch', OPERATOR, 'Score a run and act', none, Score),
  releaseRun: route('POST runs/{id}/release', OPERATOR, 'Call an alarm false, which teaches history', z.strictObject({ reason: Note.optional() }), Run),
  closeRun: route('POST runs/{id}/close', OPERATOR, 'Close a true alarm that has left nothing to undo', z.strictObject({ reason: Note.optional() }), Run),
  export: route('GET export', PEOPLE, 'The ledger as JSON lines, which verify offline', z.strictObject({ runId: Label.optional(), payloads: z.enum(['true', 'false']).default('true') }), z.string()),
  erase: route('POST erase', OPERATOR, 'Erase payloads by run or party', z.union([z.strictObject({ runId: RunId }), z.strictObject({ party: Party })], 'give either runId or party'), z.object({ payloads: z.number(), noLongerUndoable: z.array(z.string()), message: z.string() })),

  listActions: route('GET actions', PEOPLE, 'Actions, newest first', page.extend({ state: State.optional(), agent: Name.optional() }), z.object({ actions: z.array(Action), next })),
  getAction: route('GET actions/{id}', ALL, 'An action with its payloads; an agent sees only its own', none, ActionView),
  blastRadius: route('GET actions/{id}/blast-radius', PEOPLE, 'What follows from an action, and why', none, BlastRadius),
  cancelAction: route('POST actions/{id}/cancel', OPERATOR, 'Cancel an action that has not left', z.strictObject({ reason: Note.optional() }), Action),
  resolveAction: route('POST actions/{id}/resolve', OPERATOR, 'Settle an unknown outcome, a conflict or a failed undo', z.strictObject({ outcome: z.enum(['executed', 'failed', 'retry', 'undone', 'unrecoverable']), result: Json.optional(), note: Note.optional() }), Action),

  undo: route('POST undo', OPERATOR, 'Take back a run, an action, a party or an agent', UndoRequest, z.union([z.object({ reversalId: z.string() }), DryRun])),
  drill: route('POST drill', OPERATOR, 'Do an action on a sandbox connector, undo it, and compare', DrillRequest, Drill),
  listReversals: route('GET reversals', PEOPLE, 'Reversals, newest first', page.extend({ status: ReversalStatus.optional() }), z.object({ reversals: z.array(Reversal), next })),
  getReversal: route('GET reversals/{id}', PEOPLE, 'A reversal and its steps', pageOf(LIMITS.pageSize), ReversalView),
  resumeReversal: route('POST reversals/{id}/resume', OPERATOR, 'Waive the brakes, and retry what failed', none, Reversal),
  exposure: route('GET exposure', PEOPLE, 'Exposure by hour, agent and currency; a week by default', z.strictObject(period), z.object({ hours: z.array(HourlyExposure) })),

  listIntel: route('GET intel', PEOPLE, 'Flagged parties', page, z.object({ intel: z.array(Flag), next })),
  flagParty: route('POST intel', OPERATOR, 'Flag a party', z.strictObject({ party: Party, source: Label }), Flag),
  unflagParty: route('DELETE intel/{id}', OPERATOR, 'Lift a flag', none, ok),
  addParties: route('POST parties', OPERATOR, 'Add to the vendor list', z.strictObject({ parties: z.array(z.union([z.strictObject({ party: Party, payee: Party.optional() }), Party.transform((party) => ({ party, payee: undefined }))]), 'must be a list, as in {"parties": ["ann@example.com"]}').min(1).max(LIMITS.pageSize) }), z.object({ added: z.number() })),
  sweep: route('POST sweep', OPERATOR, 'Finish all that is due, and sign a checkpoint', none, z.object({ due: z.number(), runs: z.number(), failed: z.number(), complete: z.boolean() })),

  listApprovals: route('GET approvals', PEOPLE, 'Approvals; those pending by default', page.extend({ status: Approval.shape.status.default('pending') }), z.object({ approvals: z.array(ApprovalView), next })),
  getApproval: route('GET approvals/{id}', PEOPLE, 'One approval', none, ApprovalView),
  decideApproval: route('POST approvals/{id}', APPROVERS, 'Approve or deny', z.strictObject({ decision: z.enum(['approve', 'deny']), ticket: Label.optional(), note: Note.optional() }), Approval.extend({ state: State })),
  listIncidents: route('GET incidents', PEOPLE, 'Incidents, newest first', page.extend({ status: Incident.shape.status.optional() }), z.object({ incidents: z.array(Incident), next })),
  getIncident: route('GET incidents/{id}', PEOPLE, 'An incident with its evidence', none, IncidentView),
  changeIncident: route('POST incidents/{id}', OPERATOR, 'Acknowledge or resolve an incident', z.strictObject({ status: Incident.shape.status.exclude(['open']), note: Note.optional() }), Incident),
  listNotices: route('GET notices', PEOPLE, 'Notices, newest first', page.extend({ kind: Notice.shape.kind.optional() }), z.object({ notices: z.array(Notice), next })),

  listCases: route('GET cases', PEOPLE, 'Repair cases, newest first', pageOf(20).extend({ status: CaseStatus.optional() }), z.object({ cases: z.array(Case), next })),
  getCase: route('GET cases/{id}', PEOPLE, 'A repair case with its debate', none, Case),
  closeCase: route('POST cases/{id}/close', OPERATOR, 'Close a case that is debating or needs a person', CloseCase, Case),

  waitForJobs: route('GET jobs', AGENT, "Wait for a worker connector's open jobs", JobsWanted, z.object({ jobs: z.array(z.string()) })),
  claimJob: route('POST jobs/{id}/claim', AGENT, 'Take a job, which only one worker can', JobClaim, SignedJob),
  answerJob: route('POST jobs/{id}/answer', AGENT, 'Say how a job ended', JobClaim.extend({ answer: JobAnswer }), ok),
} satisfies Record<string, Route>;

export type RouteName = keyof typeof ROUTES;
/** What a client sends, what the handler gets, and what it answers. */
export type RouteRequest<N extends RouteName> = z.input<(typeof ROUTES)[N]['input']>;
export type RouteInput<N extends RouteName> = z.output<(typeof ROUTES)[N]['input']>;
export type RouteReply<N extends RouteName> = z.output<(typeof ROUTES)[N]['reply']>;
