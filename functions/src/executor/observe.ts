import { randomId } from '../platform/digest.ts';
import { ExpressionError, type Scope } from '../policy/expression.ts';
import { pointAt } from '../policy/predicates.ts';
import { fillObject } from '../policy/template.ts';
import { deeperThan, isObject, type Json } from '../protocol/json.ts';
import { SECOND } from '../protocol/limits.ts';
import type { Manifest, Observe } from '../protocol/manifest.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { isAbsent, isErrorReply, opened } from './reply.ts';
import { send } from './send.ts';

/** `observed` is null where there is no resource, and absent where the read failed. */
export interface Look {
  observed?: Json;
  error?: string;
  /** The connector asked for patience, for this long. */
  retryAfterMs?: number;
  /** The read was refused, so trying again would not help. */
  refused?: boolean;
  /** Whoever read it may not see the place where the action was made. */
  unsure?: boolean;
}

const LOOK_TIME = 10 * SECOND;

export async function look(
  setup: FleetSetup,
  { connector, observe }: { connector?: string; observe?: Observe },
  scope: Scope,
): Promise<Look> {
  if (!observe) return { error: 'The tool has no observe.' };
  try {
    const outcome = await send(setup, observe.connector ?? connector, {
      purpose: 'observe',
      tool: observe.tool,
      args: fillObject(observe.args, scope),
      actionId: String(scope.action?.id),
      about: scope.result === undefined ? undefined : { before: scope.before, result: scope.result },
      // A receiver that deduplicates must not answer a read from memory.
      idempotencyKey: randomId(),
      deadline: Date.now() + LOOK_TIME,
    });
    if (outcome.kind === 'retry') return { error: outcome.error, retryAfterMs: outcome.afterMs };
    if (outcome.kind !== 'succeeded') return { error: outcome.error, refused: outcome.kind !== 'unknown' };
    const exact = setup.connectors.get(observe.connector ?? connector ?? '')?.type.readsExactly;
    return { ...lookIn(outcome.result, observe, exact), unsure: outcome.unsure };
  } catch (error) {
    if (error instanceof ExpressionError) return { error: `${error.message}.`, refused: true };
    throw error;
  }
}

/** What the agent's own process read. */
export function reportedLook({ observe }: Pick<Manifest, 'observe'>, reply: Json | undefined): Look {
  return reply === undefined ? {} : lookIn(reply, observe);
}

function lookIn(reply: Json, observe: Observe | undefined, exact = observe?.at === ''): Look {
  if (deeperThan(reply)) return { error: 'What was read is nested too deeply.' };
  if (!exact && isErrorReply(reply))
    return { error: `The read answered with an error: ${JSON.stringify(reply)}` };
  if (!observe?.at) return { observed: reply };
  const { at } = observe;
  const observed = isAbsent(reply)
    ? null
    : [reply, opened(reply)].map((one) => pointAt(one, at)).find((one) => one !== undefined);
  return observed === undefined
    ? { error: `The reply has nothing at ${observe.at}.`, refused: true }
    : { observed };
}

/** Whether the agent's own process reports this tool's state, because Palinode cannot reach it in time. */
export function agentObserves({ connectors }: FleetSetup, { connector, observe }: Manifest): boolean {
  return connectors.get(observe?.connector ?? connector ?? '')?.type.agentObserves ?? false;
}

/** The trace that a read has found, if any. */
export function traceIn({ observed }: Look): Json | undefined {
  return observed === undefined || isAbsent(observed) ? undefined : observed;
}

/** A trace is this very call as the far end recorded it, so its fields outrank what was reported. */
export function withTrace(result: Json | undefined, trace: Json): Json {
  return isObject(result) && isObject(trace) ? { ...result, ...trace } : trace;
}
