// Whether a worker that did not make an action can see it, judged by what it has just read.
import { type Job, machineOf, type Sight } from '../connectors/worker/jobs.ts';
import { changesBetween, orNull, valueAt } from '../executor/footprint.ts';
import { readAction } from '../executor/load.ts';
import { reportedLook } from '../executor/observe.ts';
import { ExpressionError } from '../policy/expression.ts';
import { fillObject } from '../policy/template.ts';
import { type Json, sameJson } from '../protocol/json.ts';
import type { CallBody } from '../protocol/signed-call.ts';
import { isInFlight, isUndone, tookEffect } from '../protocol/states.ts';
import { readUndoable, type Undoable } from '../regret/evidence.ts';

/** Undefined where the read says nothing about that. */
export async function sightOf(fleet: string, job: Job, read: Json): Promise<Sight | undefined> {
  const action = await readAction(fleet, job.actionId);
  const { state, machine, undo } = action;
  const isAfar = machine !== undefined && machineOf(machine) !== machineOf(job.machine ?? '');
  const stands = tookEffect(state) && !isUndone(state) && undo?.acceptedAt == null;
  if (!stands && !(isInFlight(state) && isAfar)) return undefined;
  const undoable = await readUndoable(fleet, action);
  if (!undoable || !isOwnRead(undoable, JSON.parse(job.body)))
    return orNull(read) === null ? 'absent' : undefined;
  const { observed } = reportedLook(undoable.manifest, read);
  return observed === undefined ? 'nothing' : compare(undoable, orNull(observed));
}

/** As against a read that only the undo makes, of which no earlier answer is known. */
function isOwnRead({ manifest: { observe }, scope }: Undoable, { tool, args }: CallBody): boolean {
  try {
    return observe?.tool === tool && sameJson(fillObject(observe.args, scope), args);
  } catch (error) {
    if (error instanceof ExpressionError) return false;
    throw error;
  }
}

function compare({ contract, manifest: { observe }, after, asked }: Undoable, now: Json): Sight {
  const before = orNull(contract.before);
  const differs = (state: Json): boolean => changesBetween(state, now, observe, asked).length > 0;
  if (after === undefined) return now !== null && differs(before) ? 'other' : 'nothing';
  const left = orNull(after);
  if (now === null) return left === null ? 'absent' : 'nothing';
  const changed = changesBetween(before, left, observe, asked);
  const holds = (state: Json): boolean =>
    changed.every((path) =>
      path.length > 0 ? sameJson(valueAt(now, path), valueAt(state, path)) : !differs(state),
    );
  if (changed.length === 0) return 'other';
  if (holds(left)) return 'left';
  return holds(before) ? 'nothing' : 'other';
}
