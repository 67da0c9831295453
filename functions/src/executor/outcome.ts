import { record } from '../ledger/actions.ts';
import type { Draft } from '../ledger/draft.ts';
import { closeIncidentOf } from '../ledger/incidents.ts';
import { notify, runLink } from '../ledger/notices.ts';
import { costOf, slotAt } from '../ledger/spending.ts';
import { ExpressionError, isTrue } from '../policy/expression.ts';
import { conditionOf } from '../policy/template.ts';
import type { Action, Contract, Reported } from '../protocol/action.ts';
import { deeperThan } from '../protocol/json.ts';
import { SECOND } from '../protocol/limits.ts';
import { undoCalls } from '../protocol/manifest.ts';
import { scopeOf } from './contract.ts';
import { producedIds } from './ids.ts';
import { keepReported, type Secrets } from './keep.ts';
import { isErrorReply } from './reply.ts';

/** How a call ended, and on whose word. */
export interface Ending extends Reported {
  state: 'executed' | 'failed' | 'unknown';
  source: 'connector' | 'receipt' | 'trace' | 'read' | 'deadline' | 'person';
  /** The call has only just ended, so a read now shows what it left. */
  prompt?: boolean;
  /** A failure that a later read may yet overturn. */
  lookAgain?: boolean;
  by: string;
  code?: string;
  reason?: string;
}

/** How long after a prompt outcome a read is still taken to show the call's own work. */
const FRESH = 2 * SECOND;

const REASONS = {
  executed: 'The call went through.',
  failed: 'The call failed, and had no effect.',
  unknown: 'Whether the call had its effect is not known. It is not sent again blindly.',
};

export function windowOf({ manifest }: Contract): number {
  return (manifest?.effect?.windowSeconds ?? 10) * SECOND;
}

/** Some tools report an error as an ordinary result. Only the manifest can say that it had no effect. */
export function applyFailedWhen(ending: Ending, action: Action, contract: Contract): Ending {
  const { result = null } = ending;
  const condition = contract.manifest?.failedWhen;
  if (ending.state !== 'executed' || deeperThan(result)) return ending;
  const ended = (state: Ending['state']): Ending => ({
    ...ending,
    state,
    error: typeof result === 'string' ? result : JSON.stringify(result),
  });
  // Undoing a call that was refused could remove what was there before it.
  if (!condition) return action.undoable && isErrorReply(result) ? ended('unknown') : ending;
  try {
    return isTrue(conditionOf(condition), scopeOf(action, contract, result)) ? ended('failed') : ending;
  } catch (error) {
    // The reply said that it succeeded, and nothing readable says otherwise.
    if (error instanceof ExpressionError) return ending;
    throw error;
  }
}

export function recordOutcome(
  draft: Draft,
  action: Action,
  contract: Contract,
  ending: Ending,
  secrets: Secrets,
): Action {
  const { state, source, by } = ending;
  const { manifest } = contract;
  const reported = keepReported(ending, contract, secrets);
  const executed = state === 'executed';
  const checks =
    executed && action.tier !== 'read' && manifest?.observe !== undefined && needsLook(contract, source);
  const checkUntil = checks ? draft.now + windowOf(contract) : null;
  const settled = record(draft, action, {
    kind: 'outcome',
    by,
    data: { source },
    keep: { content: reported, as: 'outcome' },
    set: {
      state,
      // In shadow mode these keep saying what would have been decided.
      ...(!action.shadow && { code: ending.code ?? state, reason: ending.reason ?? REASONS[state] }),
      confirmed: source !== 'receipt' && source !== 'deadline' && !(source === 'read' && executed),
      awaitsResult: executed && source === 'person' && ending.result === undefined ? true : undefined,
      produces:
        executed && manifest ? producedIds(manifest, scopeOf(action, contract, reported.result)) : undefined,
      // An action that turns out to have happened after all counts against the budget again.
      reservedAt:
        executed && action.state === 'failed' && action.tier === 'T3' && costOf(action).size > 0
          ? slotAt(draft.now)
          : undefined,
      checkUntil,
      freshUntil: ending.prompt ? draft.now + FRESH : undefined,
    },
  });
  if (state === 'failed' && source !== 'person') tellOfLateFailure(draft, settled);
  if (state !== 'unknown') closeIncidentOf(draft, settled, ['unknown_outcome'], by);
  return settled;
}

/** The agent was told that its call would leave later, and has gone on. */
function tellOfLateFailure(draft: Draft, { id, runId, via, releaseAt, tool, agent }: Action): void {
  if (via !== 'execute' || releaseAt == null) return;
  const text = `${tool} by ${agent} had waited to be sent, and then failed. It had no effect.`;
  notify(draft, { kind: 'failure', text, link: runLink(runId), actionId: id, tool });
}

/** Adds a late receipt's result to what a person had settled, unless an undo has been sent without it. */
export function recordLateResult(
  draft: Draft,
  action: Action,
  contract: Contract,
  ending: Ending,
  secrets: Secrets,
): Action {
  const { manifest } = contract;
  const needed = action.state === 'executed' || (action.state === 'undo_failed' && !action.undo?.intent);
  if (!needed || !manifest || ending.state !== 'executed' || ending.result === undefined) return action;
  const reported = keepReported(ending, contract, secrets);
  const produces = producedIds(manifest, scopeOf(action, contract, reported.result));
  return record(draft, action, {
    kind: 'outcome',
    by: ending.by,
    data: { source: ending.source },
    keep: { content: reported, as: 'outcome' },
    set: { awaitsResult: false, confirmed: false, produces },
  });
}

/** A result that Palinode saw itself needs a look only for predicates, or to know what the undo must find. */
function needsLook({ manifest, effect }: Contract, source: Ending['source']): boolean {
  const predicates = [manifest?.effect, effect].some(
    (lists) => lists?.expect?.length || lists?.forbid?.length,
  );
  return predicates || source === 'receipt' || undoCalls(manifest ?? {}).length > 0;
}
