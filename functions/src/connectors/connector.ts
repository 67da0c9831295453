import type { z } from 'zod';
import type { Json, JsonObject } from '../protocol/json.ts';
import type { Manifest } from '../protocol/manifest.ts';

export interface ConnectorCall {
  purpose: 'act' | 'observe' | 'undo' | 'notice';
  tool: string;
  args: JsonObject;
  /** The original action's, also in its undo. */
  actionId: string;
  /** The same for every send of one call. */
  idempotencyKey: string;
  /** For a conditional write: what the resource must still hold. */
  expected?: Json;
  /** For an action with a pre-state: the snapshot that its undo will rely on. */
  before?: Json;
  /** For a read that follows an action: what is known of that action. */
  about?: { before?: Json; result: Json };
  /** Nothing may be sent after this time. `signal` aborts then. */
  deadline: number;
  signal: AbortSignal;
}

/** Each kind asks something different of the caller. An error's text never holds a secret. */
export type Outcome =
  /**
   * `unsure`: a read by a worker that has not shown that it sees where the action was made.
   * `shown`: for the caller, in place of a result that holds stand-ins.
   */
  | { kind: 'succeeded'; result: Json; shown?: Json; unsure?: true }
  /** It had no effect, and sending it again would not help. */
  | { kind: 'failed'; error: string }
  /** It had no effect, because the resource no longer holds what was expected. */
  | { kind: 'conflict'; error: string }
  /**
   * It had no effect, and may be sent again: a rate limit, a refused connection, no worker online.
   * After a rate limit, other calls of the same tool wait too.
   */
  | { kind: 'retry'; error: string; afterMs: number; rateLimited?: true }
  /** It may have had its effect. `ended`: the tool itself said so, and will do nothing more. */
  | { kind: 'unknown'; error: string; ended?: true };

/** For each call that was rehearsed: why it would be refused, or null. */
export type Rehearsal = ({ kind: 'conflict' | 'failed'; error: string } | null)[];

export interface Connector {
  /** Sends once, and never retries by itself. A throw counts as `unknown`. */
  call(call: ConnectorCall): Promise<Outcome>;
  /** Ends its connections, once the calls under way have ended. No call may begin afterwards. */
  close?(): Promise<void>;
}

export interface ConnectorHome {
  fleet: string;
  /** The connector's name in the configuration. */
  name: string;
  /** The operator says that nothing real is behind it. */
  sandbox: boolean;
  secret(name: string): Promise<string>;
}

export interface NoticeMessage {
  id: string;
  kind: string;
  text: string;
  url?: string;
}

/** A kind of service. This part loads with every configuration, so only `open` may import a client. */
export interface ConnectorType<S> {
  /** Its own settings, without `type`, `sandbox` and `concurrency`. */
  settings: z.ZodType<S>;
  /** Calls at once, in one instance, unless the configuration says otherwise. */
  concurrency: number;
  /** Its own tools. Each is registered as `NAME.TOOL`, and called here as `TOOL`. */
  manifests?(settings: S): Record<string, Manifest>;
  /** How long the receiver remembers an idempotency key for this tool. Absent or 0: it does not. */
  deduplicatesMs?(settings: S, tool: string): number;
  /** It keeps what calls wrote, until its tool `forget` is given their idempotency `keys`. */
  journals?(settings: S): boolean;
  /** Palinode cannot reach these tools in time, so the agent's process reports their state. */
  agentObserves?: boolean;
  /** A read answers with the resource itself, so one that looks like an error is none. */
  readsExactly?: boolean;
  /**
   * It answers a read of the tool `rehearse`, whose `calls` are a plan's undo calls in order, with a `Rehearsal`.
   * That changes nothing.
   */
  rehearses?: boolean;
  /** Given a list of undo calls as the argument `foreseen`, this read answers as if they had been made. */
  foresees?(settings: S, tool: string): boolean;
  /** The call that delivers a notice to a route of `notify`. */
  notice?(notice: NoticeMessage, to: string | undefined, settings: S): { tool: string; args: JsonObject };
  open(settings: S, home: ConnectorHome): Promise<Connector>;
}

export function rateLimited(error: string, afterMs: number): Extract<Outcome, { kind: 'retry' }> {
  return { kind: 'retry', error, afterMs, rateLimited: true };
}
