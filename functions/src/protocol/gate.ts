import { z } from 'zod';
import { Json, JsonObject } from './json.ts';
import { LIMITS } from './limits.ts';
import { Effect } from './manifest.ts';
import { State } from './states.ts';
import { Check, Label, RunId, Tier } from './words.ts';

export const ClassifyRequest = z.strictObject({
  tool: Label,
  description: z.string().max(100_000).optional(),
  args: Json.optional(),
  annotations: JsonObject.nullish(),
  wait: z.boolean().optional().describe('Wait for the model, where the rules are not sure.'),
});
export type ClassifyRequest = z.infer<typeof ClassifyRequest>;
export const ClassifyReply = z.object({
  tier: Tier,
  source: z.enum(['manifest', 'rules', 'model', 'default']),
  reason: z.string(),
});
export type ClassifyReply = z.infer<typeof ClassifyReply>;

export const Read = z.object({ tool: Label.optional(), args: Json.optional(), result: Json.optional() });
export type Read = z.infer<typeof Read>;

/** A read in another shape, such as `{ text }`, is kept as its result, so that Sentinel still sees it. */
const GivenRead = z.union([
  Read.catchall(Json).transform(
    ({ tool, args, result, ...rest }): Read => ({
      tool,
      args,
      result: result === undefined && Object.keys(rest).length > 0 ? rest : result,
    }),
  ),
  z.string().transform((result): Read => ({ result })),
]);

/** What the user asked for, and what the agent has read since its last action. */
export const Context = z.strictObject({
  task: z.string().optional(),
  reads: z.array(GivenRead).max(1000).optional(),
});
export type Context = z.infer<typeof Context>;

export const ExecuteRequest = z.strictObject({
  runId: RunId,
  callId: Label,
  tool: Label,
  args: JsonObject.describe(`At most ${LIMITS.argsBytes} bytes and ${LIMITS.depth} levels.`),
  causedBy: z
    .union([z.array(Label).max(100), Label.transform((id) => [id])])
    .optional()
    .describe("Action ids, or this agent's call ids in this run."),
  effect: Effect.optional().describe("Predicates beside the operator's. They are never read as expressions."),
  onBehalfOf: Label.optional(),
  context: Context.optional(),
});
export type ExecuteRequest = z.infer<typeof ExecuteRequest>;

export const InterceptRequest = ExecuteRequest.extend({
  attempt: Label,
  before: Json.optional().describe('The pre-state. Taken only for the tools of a worker connector.'),
  machine: Label.optional().describe('Where the call is made, for a tool whose state is on that machine.'),
  ran: z.boolean().optional().describe('The call has already been made, because no answer came in time.'),
});
export type InterceptRequest = z.infer<typeof InterceptRequest>;

export const Verdict = z.enum(['allow', 'hold', 'approval', 'deny', 'done']);
export type Verdict = z.infer<typeof Verdict>;

const Standing = z.object({
  actionId: z.string(),
  tier: Tier,
  code: z.string(),
  reason: z.string(),
  rule: z.string().optional(),
  retryAfterMs: z.number().optional(),
  result: Json.optional(),
  error: z.string().optional().describe('What the tool said when it failed.'),
});
export const InterceptReply = Standing.extend({ verdict: Verdict, capability: z.string().optional() });
export type InterceptReply = z.infer<typeof InterceptReply>;
export const ExecuteReply = Standing.extend({ state: State, check: Check });
export type ExecuteReply = z.infer<typeof ExecuteReply>;

export const ReceiptRequest = z.strictObject({
  capability: z.string().min(1),
  outcome: z.enum(['succeeded', 'failed', 'unknown']),
  result: Json.optional(),
  error: Json.optional(),
  after: Json.optional().describe('The state afterwards. Taken only for the tools of a worker connector.'),
});
export type ReceiptRequest = z.infer<typeof ReceiptRequest>;
export const ReceiptReply = z.object({ actionId: z.string(), state: State, check: Check });
export type ReceiptReply = z.infer<typeof ReceiptReply>;

export const ErrorReply = z.object({ error: z.object({ code: z.string(), message: z.string() }) });
export type ErrorReply = z.infer<typeof ErrorReply>;
