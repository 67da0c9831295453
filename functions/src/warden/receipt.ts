import { checkEffect, findingsOf, isLate, type Loaded } from '../executor/check.ts';
import { fieldOf, scopeOf, writtenFields } from '../executor/contract.ts';
import { ERASED } from '../executor/load.ts';
import { agentObserves, type Look, look, steady } from '../executor/observe.ts';
import { applyFailedWhen, type Ending, recordLateResult, recordOutcome } from '../executor/outcome.ts';
import { actionIn, record } from '../ledger/actions.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { payloadIn } from '../ledger/payloads.ts';
import { conclude } from '../policy/predicates.ts';
import { fill, mentions } from '../policy/template.ts';
import type { Action, Contract } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { ReceiptReply, ReceiptRequest } from '../protocol/gate.ts';
import { deeperThan, isObject, sameJson } from '../protocol/json.ts';
import { MINUTE } from '../protocol/limits.ts';
import { undoCalls } from '../protocol/manifest.ts';
import { type Caller, confirm, credentialReads } from '../registry/authenticate.ts';
import { leavesTrace } from '../registry/check-manifest.ts';
import { loadSetup } from '../registry/configs.ts';
import { readCapability } from './capability.ts';

const STATES = { succeeded: 'executed', failed: 'failed', unknown: 'unknown' } as const;

/** Records how an agent's own call ended, and checks its effect. A capability settles its action once. */
export async function takeReceipt(
  caller: Caller,
  receipt: ReceiptRequest,
  now?: number,
): Promise<ReceiptReply> {
  const { fleet } = caller;
  const { secrets, jti: id, ...capability } = readCapability(receipt.capability);
  if (capability.fleet !== fleet || capability.sub !== caller.name) {
    throw new PalinodeError('forbidden', 'The capability was issued to another agent.');
  }
  const { result, after } = receipt;
  const error =
    receipt.error == null
      ? undefined
      : typeof receipt.error === 'string'
        ? receipt.error
        : JSON.stringify(deeperThan(receipt.error) ? null : receipt.error);
  const claimed: Ending = { state: STATES[receipt.outcome], source: 'receipt', by: caller.id, result, error };

  const settle = (seen?: Look) =>
    change(
      { fleet, runId: capability.runId },
      {
        now,
        reads: [
          ...credentialReads(caller),
          ref(fleet, 'actions', id),
          ref(fleet, 'payloads', capability.contractId),
        ],
        apply(draft) {
          const { configDigest } = confirm(draft, caller);
          const action = actionIn(draft, id);
          const contract = payloadIn<Contract>(draft, action.contract) ?? ERASED;
          const ending = applyFailedWhen(claimed, action, contract);
          const found = { configDigest, action, contract, doubtful: false, recorded: false };
          if (action.awaitsResult)
            return { ...found, action: recordLateResult(draft, action, contract, ending, secrets) };
          if (!isNews(action, ending)) return found;
          if (ending.state === 'failed' && !seen && canBeDoubted(contract))
            return { ...found, doubtful: true };
          const weighed = seen ? weighFailure(ending, { action, contract }, seen) : ending;
          const ended = recordOutcome(draft, action, contract, weighed, secrets);
          return {
            ...found,
            recorded: true,
            action: seen?.error ? lookLater(draft, ended, contract) : ended,
          };
        },
      },
    );

  let settled = await settle();
  const setup = await loadSetup(fleet, settled.configDigest);
  const { contract } = settled;
  const reported =
    contract.manifest && agentObserves(setup, contract.manifest)
      ? { observed: deeperThan(after) ? undefined : after }
      : undefined;
  if (settled.doubtful)
    settled = await settle(
      reported ?? (await look(setup, contract.manifest ?? {}, scopeOf(settled.action, contract))),
    );

  const loaded = { action: settled.action, contract, result: deeperThan(result) ? undefined : result };
  const given = reported?.observed === undefined ? undefined : reported;
  const late = isLate(settled.action, contract, now ?? Date.now());
  const { state, check } = settled.recorded
    ? await checkEffect(setup, loaded, { secrets, reported: given, late })
    : settled.action;
  return { actionId: id, state, check };
}

/** A late receipt can overturn what Palinode or a person had assumed, but never an earlier receipt. */
function isNews({ state, confirmed }: Action, ending: Ending): boolean {
  if (state === 'failed') return ending.state === 'executed' && confirmed === true;
  return state === 'running' || (state === 'unknown' && ending.state !== 'unknown');
}

function canBeDoubted({ manifest, before }: Contract): boolean {
  return manifest !== undefined && (leavesTrace(manifest) || before !== undefined);
}

/** An agent that says "failed" may only have timed out, and a failed action is never undone. */
function weighFailure(ending: Ending, loaded: Loaded, seen: Look): Ending {
  const { manifest, before } = loaded.contract;
  if (ending.state !== 'failed' || !manifest || seen.observed === undefined) return ending;
  if (leavesTrace(manifest)) {
    return seen.observed === null
      ? ending
      : { ...ending, state: 'executed', source: 'trace', result: seen.observed };
  }
  if (
    sameJson(steady(before, manifest.observe), steady(seen.observed, manifest.observe)) ||
    !looksDone(loaded, seen)
  )
    return ending;
  return {
    ...ending,
    state: 'unknown',
    reason: 'It was reported as failed, but the resource now looks as if it had run.',
  };
}

/** What made the call seem to fail may also have kept its trace from being read. */
function lookLater(draft: Draft, action: Action, { manifest }: Contract): Action {
  if (action.state !== 'failed' || !leavesTrace(manifest ?? {})) return action;
  return record(draft, action, {
    kind: 'postponed',
    by: 'executor',
    set: { dueAt: action.dueAt ?? draft.now + MINUTE },
  });
}

function looksDone(loaded: Loaded, seen: Look): boolean {
  const { action, contract } = loaded;
  const restore = undoCalls(contract.manifest ?? {}).find(
    (call) => call.restore && !mentions(call.fields, 'result'),
  );
  const written = restore && fill(writtenFields(restore), scopeOf(action, contract));
  if (!isObject(written)) return conclude(findingsOf(loaded, seen)) === 'verified';
  return Object.entries(written).every(([field, value]) => sameJson(fieldOf(seen.observed, field), value));
}
