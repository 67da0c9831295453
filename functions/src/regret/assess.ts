// One rule for "done": Palinode saw what the action changed, and then saw it changed back.
import { pathsTo, valueAt } from '../executor/footprint.ts';
import { opened } from '../executor/reply.ts';
import { evaluateExactly } from '../policy/expression.ts';
import { REDACTED } from '../policy/redaction.ts';
import { fill } from '../policy/template.ts';
import { isObject, type JsonObject, sameJson } from '../protocol/json.ts';
import type { FieldChange } from '../protocol/reversal.ts';
import { leavesTrace } from '../registry/check-manifest.ts';
import { argumentsFor } from './arguments.ts';
import { sendsEarlierValues, toldBy, writesBack, writesPreState } from './calls.ts';
import { hasUnseenArguments, showsInFields, uncovered } from './coverage.ts';
import { NOTES } from './fields.ts';
import { isGuarded, refusal } from './guard.ts';
import { emptiedMore, landed, nothingToUndo } from './landed.ts';
import {
  type Assessment,
  conflict,
  conflictIn,
  holds,
  type Judged,
  judge,
  type Situation,
  type Verdict,
} from './situation.ts';

/** What is to be done about one call, given what has just been read. */
export function assess(situation: Situation): Assessment {
  const judged = judge(situation);
  const changes = changesOf(judged);
  return {
    ...(emptiedMore(judged) ??
      nothingToUndo(judged) ??
      landed(judged) ??
      pending(judged) ??
      refusal(judged) ??
      send(judged)),
    changes,
  };
}

function pending(judged: Judged): Verdict | undefined {
  return holds(judged, 'pending') === 'verified' ? { kind: 'pending' } : undefined;
}

function send(judged: Judged): Verdict {
  const { planned, undoable, seen, fields, mine, target, expect, expectsNothing } = judged;
  const { call, scope, written } = planned;
  const { contract, manifest } = undoable;
  const going = mine.filter(({ state }) => state === 'ours');
  const named = (value: 'now' | 'restoreTo'): JsonObject =>
    Object.fromEntries(going.map((field) => [field.path[0], field[value]]));
  const args = argumentsFor(planned, undoable, { target, now: seen.resource, fields });
  const expected = fill(call.expected, scope, evaluateExactly);
  const sending = written
    ? { args: { ...args, fields: named('restoreTo') }, expected: expected ?? named('now') }
    : { args, expected };
  if (manifest.redact && JSON.stringify(sending).includes(REDACTED)) return conflict(NOTES.redacted);
  const compared =
    contract.before !== undefined ||
    (!leavesTrace(manifest) && (undoable.after !== undefined || mine.some(({ asked }) => asked)));
  const watched =
    Boolean(call.require?.length) || (compared && (seen.resource !== undefined || !planned.first));
  // No read shows these fields, so none can guard them.
  const hidden =
    !writesPreState(planned) &&
    sendsEarlierValues(planned, undoable) &&
    (hasUnseenArguments({ ...undoable, after: undoable.after ?? seen.resource }) ||
      (mine.length === 0 && typeof opened(seen.resource ?? null) === 'string'));
  // Earlier values can empty a resource that the action made, and cannot remove it.
  const told = toldBy(undoable);
  const made =
    planned.sameTool && going.find(({ path, restoreTo }) => path.length === 0 && restoreTo === null);
  const emptied = made ? pathsTo(made.now, told).map((path) => ({ ...made, path })) : [];
  return {
    kind: 'send',
    ...sending,
    blind:
      (hidden && mine.length === 0 && (expectsNothing || expect === 'unchecked')) ||
      (expectsNothing && expect === 'verified' && !showsInFields(planned, undoable)),
    shows:
      going.length > 0 &&
      contract.before !== undefined &&
      (told.size > 0 || Boolean(made && writesPreState(planned))),
    unguarded: hidden || (!watched && writesBack(planned, undoable)),
    thenConflict: (written && conflictIn(mine)) || uncovered(judged),
    fields: emptied.length > 0 ? emptied : going,
  };
}

/** What this call will put back, and what it must leave. */
function changesOf(judged: Judged): FieldChange[] {
  const { planned, undoable, mine } = judged;
  if (!isGuarded(planned, undoable) && undoable.manifest.tier !== 'T0') return [];
  return mine.flatMap(({ path, now, restoreTo, state, by }): FieldChange[] => {
    const conflict = state === 'stays';
    if (
      state === 'back' ||
      (!conflict && undoable.contract.before === undefined && undoable.manifest.tier !== 'T0')
    )
      return [];
    if (path.length > 0 || ![now, restoreTo].every((one) => one === null || isObject(one)))
      return [{ field: path.join('.'), now, restoreTo, conflict, by }];
    return [...new Set([now, restoreTo].flatMap((one) => Object.keys(one ?? {})))].flatMap((field) => {
      const [is, was] = [valueAt(now, [field]), valueAt(restoreTo, [field])];
      const edited = conflict && !sameJson(is, valueAt(undoable.after, [field]));
      return sameJson(is, was) || (conflict && !edited)
        ? []
        : { field, now: is, restoreTo: was, conflict, by };
    });
  });
}
