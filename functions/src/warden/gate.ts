import { loadAction } from '../executor/load.ts';
import { type Performed, perform } from '../executor/perform.ts';
import { isFrozenFor } from '../ledger/reversals.ts';
import { derivedId, randomId } from '../platform/digest.ts';
import { secretsIn } from '../policy/redaction.ts';
import { type Action, intentOf } from '../protocol/action.ts';
import type { ExecuteReply, ExecuteRequest, InterceptReply, InterceptRequest } from '../protocol/gate.ts';
import type { Caller } from '../registry/authenticate.ts';
import { issueCapability, START_WITHIN } from './capability.ts';
import { actionIdOf, type Proposal } from './proposal.ts';
import { type Proposed, propose } from './propose.ts';
import { allowReply, executeReply, interceptReply, ranReply } from './standing.ts';

function proposalOf(
  caller: Caller,
  request: ExecuteRequest,
  via: Proposal['via'],
  invocation: string,
): Proposal {
  const id = actionIdOf(caller.fleet, request.runId, caller.name, request.callId);
  return { ...request, id, agent: caller.name, via, invocation };
}

/** Decides a call that the agent runs itself. `now` is for writing history. */
export async function interceptCall(
  caller: Caller,
  request: InterceptRequest,
  now?: number,
): Promise<InterceptReply> {
  const proposal = proposalOf(caller, request, 'intercept', derivedId('attempt', request.attempt));
  const proposed = await propose(caller, proposal, now);
  const capabilityFor = (action: Action): string =>
    issueCapability(
      caller.fleet,
      action,
      secretsIn(request.args, proposed.setup.tools.get(request.tool)?.redact),
    );
  const at = now ?? Date.now();
  if (request.ran) return ranReply(proposed.action, capabilityFor, at);
  const performed = await catchUp(proposed, proposal);
  const { action } = performed;
  if (!proposed.contract && action.state === 'held' && action.queued && (action.releaseAt ?? 0) < at) {
    const { turnComesIn } = await import('./holds.ts');
    const retryAfterMs = await turnComesIn(caller.fleet, action, proposed.run, at);
    return { ...interceptReply(performed, at), retryAfterMs };
  }
  const fresh =
    intentOf(action).invocation === proposal.invocation && at < (action.startedAt ?? 0) + START_WITHIN;
  const stopped = action.tier !== 'read' && (action.wantedBy || isFrozenFor(proposed.run, action));
  if (
    action.state !== 'running' ||
    action.ran ||
    !((action.shadow && !proposed.paused) || (fresh && !stopped))
  )
    return interceptReply(performed, at);
  return allowReply(action, capabilityFor(action), at);
}

/** Decides a call, and runs it. `now` is for writing history. */
export async function executeCall(
  caller: Caller,
  request: ExecuteRequest,
  now?: number,
): Promise<ExecuteReply> {
  const proposal = proposalOf(caller, request, 'execute', randomId());
  const proposed = await propose(caller, proposal, now);
  const { setup, action } = proposed;
  const intent = intentOf(action);
  if (action.state !== 'running' || intent.invocation !== proposal.invocation) {
    return executeReply(await catchUp(proposed, proposal), Date.now());
  }
  const contract = proposed.contract ?? (await loadAction(setup.fleet, action)).contract;
  // A call that is written into the past is still sent now.
  const deadline = intent.deadline + (now === undefined ? 0 : Date.now() - now);
  return executeReply(
    await perform(setup, { ...action, intent: { ...intent, deadline } }, contract, request.args),
    Date.now(),
  );
}

/** A repeated call does its own overdue work, and is told its stored result. */
async function catchUp({ setup, action, contract }: Proposed, proposal: Proposal): Promise<Performed> {
  if (contract) return { action };
  const { advance } = await import('./advance.ts');
  const performed = await advance(setup, action, proposal);
  if (!performed.action.outcome || performed.result !== undefined) return performed;
  const { result, error } = await loadAction(setup.fleet, performed.action);
  return { action: performed.action, result, error };
}
