// Whether a call of an undo has nothing left to do.
import { byName, changesBetween, isEmpty, orNull, valueAt } from '../executor/footprint.ts';
import { isIdKey } from '../executor/ids.ts';
import { opened } from '../executor/reply.ts';
import { sameJson } from '../protocol/json.ts';
import type { Check } from '../protocol/words.ts';
import { withEmptied } from './arguments.ts';
import { sendsEarlierValues, writesPreState } from './calls.ts';
import { hasUnseenArguments, isCoveredByRead, uncovered } from './coverage.ts';
import type { Field } from './fields.ts';
import { isGuarded } from './guard.ts';
import { statesOf, withValues } from './resource-states.ts';
import { conflict, type Judged, type Verdict } from './situation.ts';
import { overtakenNote, type Writer } from './writers.ts';

const ELSEWHERE =
  'Its connector has another address now, and nothing of the action is there. Look where it was made.';
const HUSK = 'Its fields are emptied, but the resource that it created is still there.';
const SIDE_EFFECTS =
  'What its undo writes is back. Other things that changed with the call are not as they were.';

export function emptiedMore({ planned, undoable, seen, sent, fields }: Judged): Verdict | undefined {
  const { earlier, resource, args } = seen;
  if (!sent || !args || earlier === undefined || resource === undefined || !writesPreState(planned))
    return undefined;
  const { find, is } = statesOf(planned, undoable, resource);
  const meant = fields.flatMap(({ path }) => (path.length > 0 ? { path, restoreTo: null } : []));
  const mended = withEmptied(args, withValues(find(earlier), null, meant), is);
  return mended && meant.length === fields.length ? { kind: 'mend', args: mended } : undefined;
}

export function nothingToUndo(judged: Judged): Verdict | undefined {
  const { planned, calls, undoable, others, seen, sent, fields, mine } = judged;
  const { action, contract, after, asked } = undoable;
  if (!planned.first || sent || contract.before === undefined || seen.resource === undefined)
    return undefined;
  const named = planned.written !== undefined || planned.draws.some((path) => asked.has(path.at(-1) ?? ''));
  const onlyNoise = planned.last && named && mine.length === 0 && !fields.some((field) => field.asked);
  // Another action's undo may have taken what this one left along.
  const wasPassed =
    writesPreState(planned) &&
    (action.overtakenBy !== undefined || others.some(({ wroteBack }) => wroteBack));
  const quiet =
    after === undefined
      ? !wasPassed && fields.every(({ state }) => state === 'back')
      : fields.length === 0 || onlyNoise || addedWhatWasThere(judged);
  if (!quiet) return undefined;
  // What it left was never read, but a later action found it there.
  const foundChanged = ({ order, standing, before }: Writer): boolean => {
    const { was, is } = statesOf(planned, undoable, before);
    const changes = changesBetween(was, is, undoable.manifest.observe);
    return (
      order > action.order &&
      standing !== 'gone' &&
      changes.some((path) => path.length === 0 || asked.has(path.at(-1) ?? ''))
    );
  };
  const finder = after === undefined ? others.find(foundChanged) : undefined;
  if (finder) return { kind: 'conflict', note: overtakenNote(finder), overtakenBy: [finder.id] };
  if (action.ran)
    return conflict('Its pre-state may have been read after the call, so its earlier values are not known.');
  if (!calls.every((one) => isCoveredByRead(one, undoable))) return undefined;
  const note =
    after === undefined
      ? 'It holds its earlier values. What the call left was never read.'
      : 'It changed nothing, so there is nothing to undo.';
  return { kind: 'nothing', note };
}

/** The call named an item that a list already held, and only a count or the like has moved. */
function addedWhatWasThere({ planned, undoable: { action, contract, asked }, fields }: Judged): boolean {
  const isCount = ({ restoreTo, asked: named }: Field): boolean => !named && typeof restoreTo === 'number';
  if (writesPreState(planned) || action.amount || !fields.every(isCount)) return false;
  const items = [...byName(opened(contract.before ?? null)).values()].filter(Array.isArray).flat();
  const given = [...asked].filter(([name]) => !isIdKey(name));
  return given.length > 0 && given.every(([, value]) => typeof value === 'string' && items.includes(value));
}

export function landed(judged: Judged): Verdict | undefined {
  const { planned, undoable, sent, mine, expect, expectsNothing } = judged;
  const { action, contract, manifest, after, checked } = undoable;
  const isBack = mine.every(({ state }) => state === 'back');
  const shows = expect === 'verified' && !expectsNothing;
  if (writesFields(judged)) {
    const settled = isBack && (!sent || expect === 'verified' || expect === 'unchecked');
    const byExpect = sent && shows && !planned.written && !mine.some(({ state }) => state === 'ours');
    return settled || byExpect ? ending(judged, 'verified') : undefined;
  }
  // The action that made the resource has been undone too, so there is nothing to write back to.
  const wentAlong = mine.some(({ path, restoreTo }) => path.length === 0 && restoreTo === null);
  if (!sent && isBack && wentAlong && writesPreState(planned)) return ending(judged, 'verified');
  const isMade =
    planned.sameTool && mine.some(({ path, restoreTo }) => path.length === 0 && restoreTo === null);
  if (sent && isMade && !isBack && isEmpty(judged.seen.resource ?? null, manifest.observe))
    return { kind: 'done', check: 'unchecked', inexact: HUSK };
  const wasSeen = contract.before === undefined ? orNull(after ?? checked) !== null : after !== undefined;
  // What a later action has left may look like this undo, but undoing that action would bring this one back.
  // Nor is a resource back that only has the name of the one which was deleted.
  const isOthers = mine.some(
    ({ by, state }) => by || (state === 'stays' && sendsEarlierValues(planned, undoable)),
  );
  if (!sent && isOthers && isGuarded(planned, undoable)) return undefined;
  if (shows) return ending(judged, sent || wasSeen ? 'verified' : 'unchecked');
  if ((planned.call.expect?.length && !expectsNothing) || !isBack || !(planned.first || planned.last))
    return undefined;
  // With no read after the call, a resource that differed from its pre-state was seen before the undo was sent.
  const differed =
    sent &&
    after === undefined &&
    contract.before !== undefined &&
    judged.seen.resource !== undefined &&
    isCoveredByRead(planned, undoable);
  if (mine.length === 0 ? !differed : !wasSeen && !differed) return undefined;
  if (contract.before === undefined && sendsEarlierValues(planned, undoable)) return undefined;
  // Money that is back by chance has not been returned, and a later call may have a purpose of its own.
  const needsSend = Boolean(action.amount) || (!planned.first && manifest.tier !== 'T0');
  if (hasUnseenArguments(undoable)) return sent ? ending(judged, 'unchecked') : undefined;
  return sent || !needsSend ? ending(judged, 'verified') : undefined;
}

/** It writes earlier values into a resource that was there before the action and after it. */
function writesFields({ planned, fields, seen }: Judged): boolean {
  return (
    planned.written !== undefined ||
    (planned.draws.length > 0 && seen.resource !== undefined && fields.every(({ path }) => path.length > 0))
  );
}

/** At a new address things may look as they were because they are others, unless another action's undo took this one's along. */
function isOtherSystem({ elsewhere, planned, sent, others, seen, mine, undoable }: Judged): boolean {
  if (!elsewhere || !planned.first || sent) return false;
  if (undoable.action.overtakenBy || others.some(({ wroteBack }) => wroteBack)) return false;
  const { left } = statesOf(planned, undoable, seen.resource ?? null);
  return !left || mine.length === 0 || mine.some(({ path, now }) => !sameJson(now, valueAt(left, path)));
}

/** For a call that has landed. The last answers for the whole undo. */
function ending(judged: Judged, shown: Check): Verdict {
  const { planned, calls, undoable, fields, seen } = judged;
  if (isOtherSystem(judged)) return conflict(ELSEWHERE);
  const check = seen.unsure ? 'unchecked' : shown;
  if (!planned.last || seen.resource === undefined) return { kind: 'done', check };
  const stuck = uncovered(judged);
  if (stuck) return { kind: 'conflict', ...stuck, final: true };
  if (planned.written && statesOf(planned, undoable, seen.resource).was === null)
    return { kind: 'done', check: 'unchecked', inexact: HUSK };
  const exact = undoable.manifest.tier === 'T0' || calls.every(writesPreState);
  const left = fields.filter(
    ({ state, asked, path }) =>
      path.length > 0 && (state === 'ours' || (state === 'stays' && (asked || undoable.after === undefined))),
  );
  if (exact && left.length > 0) return { kind: 'done', check: 'unchecked', inexact: SIDE_EFFECTS };
  const remains = fields.some(({ path, state }) => path.length === 0 && state !== 'back');
  return { kind: 'done', check, inexact: remains ? 'Read back.' : undefined };
}
