import { type Bound, bindContract, scopeOf } from '../executor/contract.ts';
import { agentObserves, look, reportedLook } from '../executor/observe.ts';
import { derivedId } from '../platform/digest.ts';
import { projectId } from '../platform/environment.ts';
import type { Scope } from '../policy/expression.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { ExecuteRequest } from '../protocol/gate.ts';
import { deeperThan, type Json, jsonBytes } from '../protocol/json.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Manifest } from '../protocol/manifest.ts';
import { readsPreState } from '../registry/check-manifest.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { type Call, type Decision, deny } from './decide.ts';
import { type Keys, keysOf } from './touched.ts';

/** A call as it reaches the Warden, by either door. */
export interface Proposal extends Call, ExecuteRequest {
  id: string;
  /** Who may make the call: the digest of an agent's attempt, or this invocation. */
  invocation: string;
  /** The pre-state as the agent reports it. */
  before?: Json;
  machine?: string;
  /** The agent has already made the call. */
  ran?: boolean;
}

/** What had to be fetched from outside before a decision. */
export interface Gathered {
  before?: Json;
  refusal?: Decision;
}

export type Prepared = { bound: Bound; keys: Keys; scope: Scope } | { refusal: Decision };

/** The project is part of it, because the id is also the idempotency key that a receiver sees. */
export function actionIdOf(fleet: string, runId: string, agent: string, callId: string): string {
  return derivedId('action', projectId(), fleet, runId, agent, callId);
}

export function refuseOversized({
  args,
  effect,
  before,
}: Pick<Proposal, 'args' | 'effect' | 'before'>): void {
  const predicates = Object.values(effect ?? {}).flat();
  if ([args, before, ...predicates].some((part) => deeperThan(part))) {
    throw new PalinodeError('too_deep', `args: nested more than the limit of ${LIMITS.depth} levels`);
  }
  const text = JSON.stringify(args);
  if (Buffer.byteLength(text) > LIMITS.argsBytes || jsonBytes(predicates) > LIMITS.argsBytes) {
    throw new PalinodeError(
      'too_large',
      `args and effect: each has a limit of ${LIMITS.argsBytes} bytes (256 KB)`,
    );
  }
  // JSON.stringify escapes a surrogate only where it stands alone.
  if (/(?<!\\)(\\\\)*\\ud[89a-f]/.test(text)) {
    throw new PalinodeError('invalid_request', 'args: holds half of a character (a lone surrogate)');
  }
}

function needsPreState(manifest: Manifest | undefined): manifest is Manifest {
  return (
    manifest !== undefined && (manifest.tier !== 'read' || Boolean(manifest.cases)) && readsPreState(manifest)
  );
}

export function needsGathering(setup: FleetSetup, tool: string): boolean {
  return needsPreState(setup.tools.get(tool)) || Object.keys(setup.config.screening?.prose ?? {}).length > 0;
}

/** Screens the prose, then reads the pre-state. */
export async function gather(setup: FleetSetup, proposal: Proposal, createdAt: number): Promise<Gathered> {
  const { screening } = setup.config;
  if (screening && !proposal.ran) {
    const { screenProse } = await import('../screening/prose.ts');
    // Unredacted: text copied into a redacted field would otherwise be blanked here and still be sent.
    const screened = await screenProse(screening, proposal.tool, proposal.args);
    if (screened?.blocked) return { refusal: deny(`screening_${screened.verdict}`, screened.reason) };
  }
  return readPreState(setup, proposal, createdAt);
}

export async function readPreState(
  setup: FleetSetup,
  proposal: Proposal,
  createdAt: number,
): Promise<Gathered> {
  const manifest = setup.tools.get(proposal.tool);
  if (!needsPreState(manifest)) return {};
  const reported = proposal.via === 'intercept' && agentObserves(setup, manifest);
  // What Palinode could read now is what the call left.
  if (proposal.ran && !reported) return {};
  const scope = scopeOf({ ...proposal, createdAt }, { args: proposal.args });
  const { observed: before } = reported
    ? reportedLook(manifest, proposal.before)
    : await look(setup, manifest, scope);
  if (before === undefined) {
    if (proposal.ran) return {};
    return reported && proposal.before === undefined
      ? {
          refusal: deny(
            'pre_state_required',
            'This tool runs on a worker, so the call must bring its pre-state as before.',
          ),
        }
      : {
          refusal: deny(
            'pre_state_unavailable',
            `${manifest.observe?.tool} could not read the resource, so no undo could be written.`,
          ),
        };
  }
  return jsonBytes(before) > LIMITS.keptBytes
    ? {
        refusal: deny(
          'pre_state_too_large',
          `The resource is over the limit of ${LIMITS.keptBytes} bytes for a snapshot.`,
        ),
      }
    : { before };
}

export function prepare(
  setup: FleetSetup,
  proposal: Proposal,
  { before, refusal }: Gathered,
  createdAt: number,
): Prepared {
  const manifest = setup.tools.get(proposal.tool);
  if (refusal || !manifest)
    return { refusal: refusal ?? deny('no_manifest', `${proposal.tool} has no manifest.`) };
  const scope = scopeOf({ ...proposal, createdAt }, { args: proposal.args, before });
  const bound = bindContract(manifest, scope);
  return 'code' in bound
    ? { refusal: deny(bound.code, bound.reason) }
    : { bound, keys: keysOf(proposal.tool, bound), scope };
}
