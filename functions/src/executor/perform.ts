import type { Outcome } from '../connectors/connector.ts';
import { changeAction } from '../ledger/actions.ts';
import { secretsIn } from '../policy/redaction.ts';
import { pathsUsed } from '../policy/template.ts';
import { type Action, type Contract, intentOf, type Reported } from '../protocol/action.ts';
import { fit } from '../protocol/fit.ts';
import { deeperThan, type Json, type JsonObject } from '../protocol/json.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { checkEffect } from './check.ts';
import { scopeOf } from './contract.ts';
import { keepError } from './keep.ts';
import { look } from './observe.ts';
import { applyFailedWhen, type Ending } from './outcome.ts';
import { send } from './send.ts';
import { canBeRead, recordWeighed, weighByRead } from './weigh.ts';

export interface Performed extends Reported {
  action: Action;
}

/** Makes the call whose intent this invocation has recorded, then records how it ended and checks its effect. */
export async function perform(
  setup: FleetSetup,
  action: Action,
  contract: Contract,
  args: JsonObject,
): Promise<Performed> {
  const { fleet } = setup;
  const { id } = action;
  const { key, deadline } = intentOf(action);
  const outcome = await send(setup, action.connector, {
    purpose: 'act',
    tool: contract.manifest?.calls ?? action.tool,
    args,
    actionId: id,
    idempotencyKey: key,
    before: contract.before,
    deadline,
  });
  // A receiver that deduplicates answers a second send from memory, perhaps long after the effect.
  const prompt = action.state === 'running';
  let ending = applyFailedWhen({ ...endingOf(outcome, contract), prompt }, action, contract);
  // A refusal of a second send says nothing of the first.
  if (action.state === 'unknown' && ending.state !== 'executed') return { action };

  const hasEnded = outcome.kind === 'succeeded' || (outcome.kind === 'unknown' && outcome.ended);
  if (ending.state === 'unknown' && hasEnded && canBeRead(contract))
    ending = weighByRead(
      ending,
      { action, contract },
      await look(setup, contract.manifest ?? {}, scopeOf(action, contract)),
    );

  const secrets = secretsIn(args, contract.manifest?.redact);
  const settled = await changeAction(fleet, action, (draft, now) => {
    const news =
      now.state === 'running' ||
      (now.state === 'unknown' && intentOf(now).sends === 1 && ending.state === 'failed') ||
      ((now.state === 'unknown' || now.state === 'failed') && ending.state === 'executed');
    return news ? recordWeighed(draft, now, contract, ending, secrets) : now;
  });
  const result = deeperThan(ending.result) ? undefined : ending.result;
  const checked = await checkEffect(
    setup,
    { action: settled, contract, result },
    { secrets, firstHand: true },
  );
  const whole =
    outcome.kind === 'succeeded' && result !== undefined ? (outcome.shown ?? outcome.result) : result;
  return { action: checked, result: whole, error: keepError(ending.error, contract, secrets) };
}

function endingOf(outcome: Outcome, contract: Contract): Ending {
  const from = { source: 'connector', by: 'executor' } as const;
  switch (outcome.kind) {
    case 'succeeded':
      return { ...from, state: 'executed', result: resultToRecord(outcome.result, contract) };
    case 'retry':
      return {
        ...from,
        state: 'failed',
        error: outcome.error,
        code: 'not_sent',
        reason: 'The tool would not take the call just now. It had no effect.',
      };
    case 'unknown':
      return { ...from, state: 'unknown', error: outcome.error };
    default:
      return { ...from, state: 'failed', error: outcome.error };
  }
}

/** Of a large result the ledger keeps the fields that the manifest names. One that takes it whole names none. */
function resultToRecord(result: Json, { manifest }: Contract): Json {
  const isTakenWhole = pathsUsed(manifest).some((path) => path.length === 1 && path[0] === 'result');
  return isTakenWhole && !deeperThan(result) ? fit(result, LIMITS.keptBytes) : result;
}
