// Whether sending a call of an undo would lose someone's work.
import { byName, changesBetween, orNull } from '../executor/footprint.ts';
import { sameJson } from '../protocol/json.ts';
import { leavesTrace } from '../registry/check-manifest.ts';
import { argumentsFor, overwritesLaterWork } from './arguments.ts';
import { deletesWhatIsRead, losesLaterWork, type PlannedCall, writesPreState } from './calls.ts';
import type { Undoable } from './evidence.ts';
import { type Field, NOTES } from './fields.ts';
import { isRenderingOf } from './rendering.ts';
import { statesOf } from './resource-states.ts';
import { conflict, conflictIn, holds, type Judged, type Verdict } from './situation.ts';

/** A manifest's own `require` stands in for the guard, except where later work would be lost. An empty one always does. */
export function isGuarded(planned: PlannedCall, undoable: Undoable): boolean {
  const { first, call } = planned;
  if (writesPreState(planned)) return true;
  if (!first) return false;
  if (call.require) return call.require.length > 0 && losesLaterWork(planned, undoable);
  // A trace goes through stages by itself, and an undo that is read back another way does not act on it.
  const standsApart = leavesTrace(undoable.manifest) && call.observe && call.expect?.length;
  return !standsApart || (call.expected === undefined && losesLaterWork(planned, undoable));
}

export function refusal(judged: Judged): Verdict | undefined {
  const { planned, undoable, seen, mine, expectsNothing, expect } = judged;
  const staying = conflictIn(mine);
  // Fields are restored one by one, so those that are still the action's go back whatever the others hold.
  const goesOn = planned.written && mine.some(({ state }) => state === 'ours');
  // Once a refund may have landed, a change is most likely its own.
  const guarded = isGuarded(planned, undoable) && (!judged.sent || losesLaterWork(planned, undoable));
  if (staying && guarded && !goesOn)
    return { kind: 'conflict', ...staying, ...(isRespelt(judged) && { note: NOTES.respelt }) };
  const overwrote = mine.some(({ asked, path, restoreTo }) => asked && path.length > 0 && Boolean(restoreTo));
  if (overwrote && deletesWhatIsRead(planned, undoable)) return conflict(NOTES.existed);
  if (!['verified', 'unchecked'].includes(holds(judged, 'require')))
    return {
      kind: 'conflict',
      ...(staying?.overtakenBy.length ? staying : conflict('A precondition of the undo no longer holds.')),
    };
  if (seen.dependants?.length) return conflict('Other things now depend on it, and would be lost with it.');
  if (!guarded) return undefined;
  if (writesPreState(planned)) return judged.sent ? undefined : laterWorkLost(judged);
  const wasSeen = undoable.contract.before !== undefined || orNull(undoable.after) !== null;
  if (wasSeen && mine.length > 0 && mine.every(({ state }) => state === 'back'))
    return conflict(NOTES.edited);
  if (undoable.action.amount && expectsNothing && expect === 'verified' && orNull(seen.resource) !== null)
    return conflict(
      'What its undo expects held just after the call too, so a read cannot show whether it is needed.',
    );
  return laterWorkLost(judged);
}

function isRespelt({ seen, mine }: Judged): boolean {
  const sent = byName(seen.args ?? null);
  const isSentBack = ({ path, now, restoreTo }: Field): boolean =>
    sameJson(sent.get(path.at(-1) ?? ''), restoreTo) && isRenderingOf(now, restoreTo);
  return mine.every((field) => field.state !== 'stays' || (field.note === NOTES.edited && isSentBack(field)));
}

function laterWorkLost({ planned, undoable, seen, fields, mine, target }: Judged): Verdict | undefined {
  if (seen.resource === undefined) return undefined;
  const { left, is } = statesOf(planned, undoable, seen.resource);
  const since = left === undefined ? [] : changesBetween(left, is, undoable.manifest.observe);
  const others = since.filter(
    (path) => !mine.some((field) => field.state === 'ours' && sameJson([...field.path], [...path])),
  );
  if (others.length === 0) return undefined;
  const args = argumentsFor(planned, undoable, { target, now: seen.resource, fields });
  return overwritesLaterWork(planned, undoable, { args, now: is, since: others })
    ? conflict(NOTES.edited)
    : undefined;
}
