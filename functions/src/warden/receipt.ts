import { checkEffect } from '../executor/check.ts';
import { scopeOf } from '../executor/contract.ts';
import { ERASED } from '../executor/load.ts';
import { agentObserves, type Look, look, reportedLook } from '../executor/observe.ts';
import { applyFailedWhen, type Ending, recordLateResult } from '../executor/outcome.ts';
import { canBeRead, recordWeighed, weighByRead } from '../executor/weigh.ts';
import { actionIn } from '../ledger/actions.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import { payloadIn } from '../ledger/payloads.ts';
import type { Action, Contract } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { ReceiptReply, ReceiptRequest } from '../protocol/gate.ts';
import { deeperThan } from '../protocol/json.ts';
import { SECOND } from '../protocol/limits.ts';
import { type Caller, confirm, credentialReads } from '../registry/authenticate.ts';
import { loadSetup } from '../registry/configs.ts';
import { readCapability } from './capability.ts';

const USUAL_SECONDS = 30;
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

  const settle = (seen?: Look, firstHand = false) =>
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
          const ending = applyFailedWhen(
            { ...claimed, prompt: firstHand || isPrompt(action, contract, draft.now) },
            action,
            contract,
          );
          const found = { configDigest, action, contract, doubtful: false, recorded: false };
          if (action.awaitsResult)
            return { ...found, action: recordLateResult(draft, action, contract, ending, secrets) };
          if (!isNews(action, ending)) return found;
          if (ending.state !== 'executed' && !seen && canBeRead(contract))
            return { ...found, doubtful: true };
          const weighed = seen ? weighByRead(ending, { action, contract }, seen) : ending;
          return {
            ...found,
            recorded: true,
            action: recordWeighed(draft, action, contract, weighed, secrets),
          };
        },
      },
    );

  let settled = await settle();
  const setup = await loadSetup(fleet, settled.configDigest);
  const { contract } = settled;
  const reported =
    contract.manifest && agentObserves(setup, contract.manifest)
      ? reportedLook(contract.manifest, after)
      : undefined;
  if (settled.doubtful)
    settled = await settle(
      reported ?? (await look(setup, contract.manifest ?? {}, scopeOf(settled.action, contract))),
      reported?.observed !== undefined,
    );

  const loaded = { action: settled.action, contract, result: deeperThan(result) ? undefined : result };
  const given = reported?.observed === undefined ? undefined : reported;
  const { state, check } = settled.recorded
    ? await checkEffect(setup, loaded, { secrets, reported: given, firstHand: !reported })
    : settled.action;
  return { actionId: id, state, check };
}

/** A late receipt can overturn what Palinode or a person had assumed, but never an earlier receipt. */
function isNews({ state, confirmed }: Action, ending: Ending): boolean {
  if (state === 'failed') return ending.state === 'executed' && confirmed === true;
  return state === 'running' || (state === 'unknown' && ending.state !== 'unknown');
}

/** A receipt does not say when its call ended. One that took longer may have been held up on its way. */
function isPrompt({ state, startedAt = 0, ran }: Action, { manifest }: Contract, now: number): boolean {
  return (
    state === 'running' && !ran && now <= startedAt + (manifest?.deadlineSeconds ?? USUAL_SECONDS) * SECOND
  );
}
