// A task is a view of an action, and a message is a call. Nothing is stored for A2A, so any instance can answer.
import { type Message, Task } from '@a2a-js/sdk';
import { openKeys, sealRequest } from '../../platform/sealed-keys.ts';
import type { Action, Reported } from '../../protocol/action.ts';
import { PalinodeError, parseOrRefuse } from '../../protocol/errors.ts';
import { ExecuteRequest } from '../../protocol/gate.ts';
import { isObject, type JsonObject, parseJson } from '../../protocol/json.ts';
import { isInFlight } from '../../protocol/states.ts';

/** A message that is sent again keeps its id, and so is the same call. */
export function callIn(sealed: Message | undefined): ExecuteRequest {
  // A text part is JSON that the sealing of the request's keys could not see into.
  const message = openKeys(sealed);
  const [proposal, another] = (message?.parts ?? []).flatMap(({ content }): JsonObject[] => {
    const isJsonText = content?.$case === 'text' && content.value.trimStart().startsWith('{');
    const value = isJsonText ? parseJson(content.value) : content?.$case === 'data' && content.value;
    return isObject(value) ? [value] : [];
  });
  if (!message || !proposal || another) {
    throw new PalinodeError(
      'invalid_request',
      'Send exactly one proposal, {tool, args}, as a data part or as JSON text.',
    );
  }
  const { contextId, messageId } = message;
  return parseOrRefuse(
    ExecuteRequest,
    sealRequest({ runId: contextId || messageId, callId: messageId, ...proposal }),
  );
}

export function taskOf(action: Action, { result, error }: Reported): Task {
  const { id, runId, tier, state, check, code, reason, rule, approval, lastSeq, updatedAt } = action;
  const standing = {
    outcome: outcomeOf(action),
    actionId: id,
    tier,
    state,
    check,
    code,
    reason,
    rule,
    approvalId: approval?.id,
  };
  const data = { ...standing, error };
  return Task.fromJSON({
    id,
    contextId: runId,
    status: {
      state: `TASK_STATE_${stateOf(action)}`,
      timestamp: new Date(updatedAt).toISOString(),
      message: {
        messageId: `${id}-${lastSeq}`,
        taskId: id,
        contextId: runId,
        role: 'ROLE_AGENT',
        parts: [
          { text: `The call is ${state.replaceAll('_', ' ')}, and its effect is ${check}. ${reason}` },
          { data },
        ],
      },
    },
    artifacts:
      result === undefined ? [] : [{ artifactId: 'result', name: 'result', parts: [{ data: { result } }] }],
    metadata: standing,
  });
}

function outcomeOf({ state }: Action): 'allowed' | 'approval_required' | 'blocked' {
  if (state === 'awaiting_approval') return 'approval_required';
  return state === 'denied' || state === 'cancelled' ? 'blocked' : 'allowed';
}

/** A client repeats what has failed, so a call that ran is completed, whatever its `check` or a later undo says. */
function stateOf({ state, checkUntil }: Action): string {
  if (state === 'awaiting_approval') return 'AUTH_REQUIRED';
  if (state === 'denied') return 'REJECTED';
  if (state === 'cancelled') return 'CANCELED';
  if (state === 'held' || isInFlight(state) || (state === 'executed' && checkUntil)) return 'WORKING';
  return state === 'failed' ? 'FAILED' : 'COMPLETED';
}
