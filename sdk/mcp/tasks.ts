import { isObject, type JsonObject } from '../../functions/src/protocol/json.ts';
import { isTask } from '../../functions/src/protocol/outcome.ts';
import { pause } from '../api.ts';
import { messageOf, OutcomeUnknown } from '../client/failure.ts';

type Ask = (method: string, params: JsonObject) => Promise<JsonObject>;

const POLL_MS = { least: 50, most: 5000 };

/**
 * The tool's own reply to a call that the server may have taken as a task. The protocol of 2025 gives it
 * through `tasks/result`, and the later extension inside the task.
 */
export async function followTask(reply: JsonObject, ask: Ask, signal: AbortSignal): Promise<JsonObject> {
  if (!isTask(reply)) return reply;
  let task = isObject(reply.task) ? reply.task : reply;
  const which = { taskId: task.taskId ?? null };
  try {
    for (;;) {
      task = await ask('tasks/get', which);
      if (task.status !== 'working' && task.status !== 'input_required') break;
      const wanted = Number(task.pollIntervalMs ?? task.pollInterval) || 500;
      await pause(Math.min(Math.max(wanted, POLL_MS.least), POLL_MS.most), signal);
    }
    if (task.status !== 'completed')
      throw new Error(`it ended as ${task.status}. ${task.statusMessage ?? ''}`);
    return isObject(task.result) ? task.result : await ask('tasks/result', which);
  } catch (error) {
    throw new OutcomeUnknown(`The server ran the call as a task, and gave no result: ${messageOf(error)}`);
  }
}
