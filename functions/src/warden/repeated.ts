import { loadAction } from '../executor/load.ts';
import { ref } from '../ledger/documents.ts';
import { read } from '../platform/firestore.ts';
import { REDACTED } from '../platform/scrubber.ts';
import type { ExecuteRequest } from '../protocol/gate.ts';
import { isObject, type Json, type JsonObject, own } from '../protocol/json.ts';
import type { Caller } from '../registry/authenticate.ts';
import { actionIdOf, refuseOversized } from './proposal.ts';

/** An agent may repeat its own call as `GET actions/{id}` shows it, secrets masked. It is then the recorded call. */
export async function asRecorded({ fleet, name }: Caller, request: ExecuteRequest): Promise<ExecuteRequest> {
  refuseOversized(request);
  if (!JSON.stringify(request.args).includes(REDACTED)) return request;
  const action = await read(ref(fleet, 'actions', actionIdOf(fleet, request.runId, name, request.callId)));
  const { contract } = action ? await loadAction(fleet, action) : {};
  const isSame = contract && !contract.redacted && differsOnlyWhereMasked(request.args, contract.args);
  return isSame ? { ...request, args: contract.args } : request;
}

function differsOnlyWhereMasked(shown: Json, recorded: Json | undefined): boolean {
  if (typeof shown === 'string' && shown.includes(REDACTED)) return recorded !== undefined;
  if (!shown || !recorded || typeof shown !== 'object' || typeof recorded !== 'object')
    return shown === recorded;
  return (
    isObject(shown) === isObject(recorded) &&
    Object.keys(shown).length === Object.keys(recorded).length &&
    Object.entries(shown).every(([key, child]) =>
      differsOnlyWhereMasked(child, own(recorded as JsonObject, key)),
    )
  );
}
