import type { Outcome } from '../connectors/connector.ts';
import { actionIn } from '../ledger/actions.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import { secretsIn } from '../policy/redaction.ts';
import type { Action, Contract, Reported } from '../protocol/action.ts';
import { deeperThan, type JsonObject } from '../protocol/json.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { checkEffect, isLate } from './check.ts';
import { keepError } from './keep.ts';
import { applyFailedWhen, type Ending, recordOutcome } from './outcome.ts';
import { send } from './send.ts';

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
  const { id, runId, deadline = 0 } = action;
  const outcome = await send(setup, action.connector, {
    purpose: 'act',
    tool: contract.manifest?.calls ?? action.tool,
    args,
    actionId: id,
    idempotencyKey: id,
    before: contract.before,
    deadline,
  });
  const ending = applyFailedWhen(endingOf(outcome), action, contract);
  // A refusal of a second send says nothing of the first.
  if (action.state === 'unknown' && ending.state !== 'executed') return { action };

  const secrets = secretsIn(args, contract.manifest?.redact);
  const settled = await change(
    { fleet, runId },
    {
      reads: [ref(fleet, 'actions', id)],
      apply(draft) {
        const now = actionIn(draft, id);
        const news =
          now.state === 'running' ||
          (now.state === 'unknown' && now.sends === 1 && ending.state === 'failed') ||
          ((now.state === 'unknown' || now.state === 'failed') && ending.state === 'executed');
        return news ? recordOutcome(draft, now, contract, ending, secrets) : now;
      },
    },
  );
  const result = deeperThan(ending.result) ? undefined : ending.result;
  const late = action.state === 'unknown' && isLate(action, contract, Date.now());
  const checked = await checkEffect(setup, { action: settled, contract, result }, { secrets, late });
  return { action: checked, result, error: keepError(ending.error, contract, secrets) };
}

function endingOf(outcome: Outcome): Ending {
  const from = { source: 'connector', by: 'executor' } as const;
  switch (outcome.kind) {
    case 'succeeded':
      return { ...from, state: 'executed', result: outcome.result };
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
