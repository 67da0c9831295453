import { setTimeout as sleep } from 'node:timers/promises';
import { type AgentCard, type SendMessageRequest, type Task, TaskState } from '@a2a-js/sdk';
import {
  A2AError,
  ExtendedAgentCardNotConfiguredError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from '@a2a-js/sdk/errors';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import { loadAction } from '../../executor/load.ts';
import { ref } from '../../ledger/documents.ts';
import { read } from '../../platform/firestore.ts';
import { mask } from '../../platform/masking/mask.ts';
import type { Action } from '../../protocol/action.ts';
import { ERROR_STATUS, PalinodeError } from '../../protocol/errors.ts';
import { MINUTE, SECOND } from '../../protocol/limits.ts';
import type { Caller } from '../../registry/authenticate.ts';
import { advance } from '../../warden/advance.ts';
import { cancelWaiting } from '../../warden/cancel.ts';
import { executeCall } from '../../warden/gate.ts';
import { callIn, taskOf } from './task.ts';

/** A blocking send waits this long for a hold and a check, and then answers with a task that is still working. */
const LONGEST_WAIT = 2 * MINUTE;

/**
 * The Warden for one request of one agent. The SDK would send the text of any error to the client, so one
 * that is not the client's own fault goes to `onFailure`, whose caller answers with an HTTP status.
 */
export function wardenAgent(
  caller: Caller,
  card: AgentCard,
  onFailure: (error: unknown) => void,
): A2ARequestHandler {
  const answer = (task: Promise<Task>): Promise<Task> =>
    task.catch((error) => {
      if (error instanceof PalinodeError && [400, 409, 413].includes(ERROR_STATUS[error.code])) {
        const Refusal = error.code === 'wrong_state' ? TaskNotCancelableError : RequestMalformedError;
        throw new Refusal(`${error.code}: ${error.message}`);
      }
      if (!(error instanceof A2AError)) onFailure(error);
      throw error;
    });
  const unsupported = (): never => {
    throw new UnsupportedOperationError('Send a proposal, and follow its task by its id.');
  };
  const noPush = (): Promise<never> => Promise.reject(new PushNotificationNotSupportedError());
  return {
    getAgentCard: async () => card,
    sendMessage: (request) => answer(propose(caller, request)),
    getTask: ({ id }) => answer(follow(caller, id)),
    cancelTask: ({ id }) => answer(withdraw(caller, id)),
    getAuthenticatedExtendedAgentCard: () => Promise.reject(new ExtendedAgentCardNotConfiguredError()),
    sendMessageStream: unsupported,
    resubscribe: unsupported,
    listTasks: unsupported,
    createTaskPushNotificationConfig: noPush,
    getTaskPushNotificationConfig: noPush,
    listTaskPushNotificationConfigs: noPush,
    deleteTaskPushNotificationConfig: noPush,
  };
}

async function propose(caller: Caller, { message, configuration }: SendMessageRequest): Promise<Task> {
  if (message?.taskId) {
    await ownAction(caller, message.taskId);
    throw new UnsupportedOperationError('A task takes no further message. Only an approver can approve it.');
  }
  const call = callIn(message);
  const stopAt = configuration?.returnImmediately ? 0 : Date.now() + LONGEST_WAIT;
  for (;;) {
    const { actionId, retryAfterMs = SECOND } = await executeCall(caller, call);
    const task = await replyTask(caller, await ownAction(caller, actionId));
    if (task.status?.state !== TaskState.TASK_STATE_WORKING || Date.now() + retryAfterMs > stopAt)
      return task;
    await sleep(retryAfterMs);
  }
}

/** Asking does the action's overdue work, as repeating a call does. */
async function follow(caller: Caller, id: string): Promise<Task> {
  const { action } = await advance(caller.setup, await ownAction(caller, id));
  return viewTask(caller, action);
}

async function withdraw(caller: Caller, id: string): Promise<Task> {
  const action = await ownAction(caller, id);
  if (action.state === 'cancelled') return viewTask(caller, action);
  return viewTask(caller, await cancelWaiting(caller, action, 'Its agent withdrew it.'));
}

/** Another agent's task is not told apart from one that does not exist. */
async function ownAction({ fleet, name }: Caller, id: string): Promise<Action> {
  const action = /^[0-9a-f]{24}$/.test(id) ? await read(ref(fleet, 'actions', id)) : undefined;
  if (action?.agent !== name || action.via !== 'execute') throw new TaskNotFoundError();
  return action;
}

/** Like any view, and unlike the reply to the call itself, it shows no secret. */
async function viewTask({ fleet }: Caller, action: Action): Promise<Task> {
  return taskOf(action, action.outcome ? mask(await loadAction(fleet, action)) : {});
}

async function replyTask({ fleet }: Caller, action: Action): Promise<Task> {
  return taskOf(action, action.outcome ? await loadAction(fleet, action) : {});
}
