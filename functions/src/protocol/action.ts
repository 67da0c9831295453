import { z } from 'zod';
import { Json, JsonObject } from './json.ts';
import { Effect, Manifest, Predicate } from './manifest.ts';
import { Money } from './money.ts';
import { State, stayedDone } from './states.ts';
import { Check, Tier, Time } from './words.ts';

/** Where a payload is, and its salted digest. */
export const PayloadRef = z.object({
  id: z.string(),
  digest: z.string(),
  /** Given only for a large one. */
  bytes: z.number().optional(),
});
export type PayloadRef = z.infer<typeof PayloadRef>;

/** Recorded before a call is sent, or allowed, in either direction. While it is here, the call may have landed. */
export const Intent = z.object({
  /** The idempotency key of every send. */
  key: z.string(),
  /** The digest of where the connector led, for the first send. */
  connector: z.string(),
  /** For how long that receiver said that it deduplicates. */
  deduplicatesMs: z.number(),
  /** Who alone may make the latest send: an invocation of a function, or the digest of an agent's attempt. */
  invocation: z.string(),
  firstAt: Time,
  deadline: Time,
  sends: z.number(),
});
export type Intent = z.infer<typeof Intent>;

export const UndoProgress = z.object({
  reversalId: z.string(),
  /** Which of the undo's calls is next. */
  call: z.number(),
  /** Counts definite failures, so that an operator's retry is not answered with the stored failure. */
  round: z.number(),
  intent: Intent.nullable(),
  /** When the receiver said that it took the call. It is then only read back, never sent again. */
  acceptedAt: Time.nullable(),
  check: Check,
  note: z.string(),
  /** Since when its current call has been waited for. */
  since: Time,
  finishedAt: Time.nullable(),
  /** It has ended, and some of what the action did is still there. */
  partial: z.boolean().optional(),
  /** It has not begun, because a step that must come first needs a person. */
  blocked: z.boolean().optional(),
  /** The person who last had it tried again. */
  retriedBy: z.string().optional(),
});
export type UndoProgress = z.infer<typeof UndoProgress>;

/**
 * `actions/{id}`: the fold of the `set` of each of its entries. Arguments, results and the names of
 * parties are only in payloads, which can be erased.
 */
export const Action = z.object({
  id: z.string(),
  runId: z.string(),
  callId: z.string(),
  agent: z.string(),
  onBehalfOf: z.string().optional(),
  tool: z.string(),
  tier: Tier,
  connector: z.string().optional(),
  via: z.enum(['execute', 'intercept']),
  /** Seen in shadow mode, or only after it ran: `code` and `reason` say what would have been decided. */
  shadow: z.boolean(),
  /** Its agent made it before any answer came. */
  ran: z.boolean().optional(),
  /** Where its agent made it, for a tool whose state is on that machine. */
  machine: z.string().optional(),
  undoable: z.boolean(),
  state: State,
  check: Check,
  code: z.string(),
  reason: z.string(),
  rule: z.string().optional(),
  /** The entry that decided it. */
  seq: z.number(),
  /** The entry that last changed it. */
  lastSeq: z.number(),
  /** Greater than the order of everything it is known to follow, whatever the clocks say. */
  order: z.number(),
  createdAt: Time,
  updatedAt: Time,
  /** Derived: see `waitOf`. */
  dueAt: Time.nullable(),
  /** Palinode has looked, and will look again then, or never. Any news for the action clears it. */
  putOff: z.object({ until: Time.nullable() }).nullable().optional(),
  shard: z.number(),
  lane: z.number(),
  argsDigest: z.string(),
  configDigest: z.string(),

  amount: Money.optional(),
  /** Minor units of `amount` that cannot be had back. */
  exposure: z.number(),
  /** The slot of its agent's budget that holds `amount`, or one call. */
  reservedAt: Time.nullable().optional(),
  partyKeys: z.array(z.string()),
  payeeKey: z.string().optional(),
  resourceKey: z.string().optional(),
  ordered: z.boolean().optional(),
  uniqueKey: z.string().optional(),
  previousWriter: z.string().optional(),
  causedBy: z.array(z.string()),
  /** Other runs that hold one of its causes. */
  causeRuns: z.array(z.string()),
  /** Digests of the ids that it produced, and of those in its arguments. */
  produces: z.array(z.string()),
  uses: z.array(z.string()),

  /** Held, stopped in its hold or being sent: later held actions of the run wait behind it. */
  queued: z.boolean(),
  releaseAt: Time.optional(),
  approval: z
    .object({
      id: z.string(),
      round: z.number(),
      code: z.string(),
      expiresAt: Time,
      status: z.enum(['pending', 'approved', 'denied', 'cancelled']),
      /** The configuration under which it was asked for, if not the action's. */
      configDigest: z.string().optional(),
    })
    .optional(),
  /** Read it with `intentOf`. */
  intent: Intent.optional(),
  startedAt: Time.optional(),
  /** Until then, a read shows what the call left. Afterwards it may show someone else's work. */
  freshUntil: Time.optional(),
  checkedAt: Time.optional(),
  /** When to read its effect again. */
  recheckAt: Time.nullable().optional(),
  /** The entry that recorded its check. */
  checkedSeq: z.number().optional(),
  /** Set while the effect has still to be checked. */
  checkUntil: Time.nullable().optional(),
  /** Palinode saw the result itself, and does not have only the agent's word. */
  confirmed: z.boolean().optional(),
  /** A person said that it ran, and gave no result. A late receipt may still bring one. */
  awaitsResult: z.boolean().optional(),
  /** The reversal that wants it undone. */
  wantedBy: z.string().nullable().optional(),
  undo: UndoProgress.optional(),
  /** Actions that have replaced what it wrote. Its undo is tried again when theirs ends. */
  overtakenBy: z.array(z.string()).optional(),
  incidentId: z.string().optional(),
  erased: z.boolean().optional(),
  /** The W3C traceparent of its decision, while telemetry is on. */
  trace: z.string().optional(),

  contract: PayloadRef,
  outcome: PayloadRef.optional(),
  observation: PayloadRef.optional(),
  /** The call of its undo that an approver is asked about. */
  undoAsked: PayloadRef.optional(),
  undoOutcome: PayloadRef.optional(),
});
export type Action = z.infer<typeof Action>;

/** The payload of a decision: all that is needed to run, check and undo the action. */
export const Contract = z.object({
  args: JsonObject,
  /** Absent where no pre-state was read; null where there was no resource. */
  before: Json.optional(),
  /** With its case applied. Absent for a tool that has none. */
  manifest: Manifest.optional(),
  /** What the tool redacts, where its manifest could not be bound. Shadow mode runs such a call. */
  redact: Manifest.shape.redact,
  /** The agent's own predicates. */
  effect: Effect.optional(),
  parties: z.array(z.string()),
  payee: z.string().optional(),
  resource: z.array(Json).optional(),
  /** Values were left out of `args`, so the call cannot be made from this record alone. */
  redacted: z.boolean().optional(),
});
export type Contract = z.infer<typeof Contract>;

/** The payload of an outcome. */
export const Reported = z.object({
  result: Json.optional(),
  error: z.string().optional(),
  /** The secret that the call's arguments name, so that this is masked wherever it is shown. */
  name: z.string().optional(),
  /** The digest of the whole, where only what the contract needs was kept. */
  wholeDigest: z.string().optional(),
});
export type Reported = z.infer<typeof Reported>;

export const Finding = z.object({
  list: z.enum(['require', 'expect', 'forbid']),
  predicate: Predicate,
  from: z.enum(['operator', 'agent', 'palinode']),
  met: z.boolean().nullable(),
  found: Json.optional(),
});
export type Finding = z.infer<typeof Finding>;

/** The payload of a check. `observed` is absent where the read failed. */
export const Observation = z.object({
  observed: Json.optional(),
  /** What the call was seen to leave, where an earlier read than the last showed it. */
  left: Json.optional(),
  /** No read came soon enough to tell the call's work from anyone else's. */
  late: z.boolean().optional(),
  name: Reported.shape.name,
  error: z.string().optional(),
  findings: z.array(Finding),
});
export type Observation = z.infer<typeof Observation>;

/** What the first release recorded of an intent. It says nothing of the receiver, so it is never sent again. */
type BareIntent = Partial<Pick<Intent, 'invocation' | 'firstAt' | 'deadline' | 'sends'>>;

export function wholeIntent(stored: BareIntent & Partial<Intent>): Intent {
  const {
    key = '',
    connector = '',
    deduplicatesMs = 0,
    invocation = '',
    firstAt = 0,
    deadline = 0,
    sends = 1,
  } = stored;
  return { key, connector, deduplicatesMs, invocation, firstAt, deadline, sends };
}

/** Of the action's own call. The first release kept these fields in the action itself. */
export function intentOf(action: Action & BareIntent): Intent {
  const { id, startedAt, invocation, deadline, sends } = action;
  return action.intent ?? wholeIntent({ key: id, firstAt: startedAt, invocation, deadline, sends });
}

export function exposureOf({ amount, state, undoable, tier }: Omit<Action, 'exposure'>): number {
  const gone = !undoable && tier !== 'read' && (state === 'executed' || state === 'unknown');
  return amount && (gone || stayedDone(state)) ? amount.minor : 0;
}

/** Of an agent's own call in shadow mode, Palinode waits for no outcome and counts nothing against the budget. */
export function isOnlyWatched({ shadow, via }: Pick<Action, 'shadow' | 'via'>): boolean {
  return shadow && via === 'intercept';
}
