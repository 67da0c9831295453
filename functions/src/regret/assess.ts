// One rule for "done": Palinode saw what the action changed, and then saw it changed back.
import { examineTemplates } from '../executor/check.ts';
import {
  byName,
  changesBetween,
  isEmpty,
  orNull,
  pathsTo,
  reachesBeyondRead,
  unseenArguments,
  valueAt,
} from '../executor/footprint.ts';
import { isIdKey } from '../executor/ids.ts';
import { opened, putInside } from '../executor/reply.ts';
import { evaluateExactly } from '../policy/expression.ts';
import { conclude } from '../policy/predicates.ts';
import { REDACTED } from '../policy/redaction.ts';
import { fill, pathsUsed } from '../policy/template.ts';
import { isObject, type Json, type JsonObject, sameJson } from '../protocol/json.ts';
import type { FieldChange } from '../protocol/reversal.ts';
import type { Check } from '../protocol/words.ts';
import { leavesTrace } from '../registry/check-manifest.ts';
import { argumentsFor, overwritesLaterWork, withEmptied } from './arguments.ts';
import {
  altersWhatWasThere,
  concerns,
  deletesWhatIsRead,
  losesLaterWork,
  type PlannedCall,
  sendsEarlierValues,
  toldBy,
  writesBack,
  writesPreState,
} from './calls.ts';
import type { Undoable } from './evidence.ts';
import { type Field, fieldsOf, NOTES, statesOf, withoutAction, withValues } from './fields.ts';
import { isRenderingOf } from './rendering.ts';
import type { Writer } from './writers.ts';

/** What was read for one call. A part is absent where it was not read. */
export interface Seen {
  /** By the tool's own `observe`. */
  resource?: Json;
  /** By the call's, where it has one. */
  own?: Json;
  dependants?: Json[];
  /** The resource just before the call was sent, which shows the fields that the undo has since emptied. */
  earlier?: Json;
  /** What was sent then. */
  args?: JsonObject;
  /** The reads may be of another place than the action's, so they prove nothing. */
  unsure?: boolean;
}

export interface Situation {
  planned: PlannedCall;
  /** All of the undo's calls. */
  calls: readonly PlannedCall[];
  undoable: Undoable;
  others: readonly Writer[];
  seen: Seen;
  /** It may already have landed. */
  sent: boolean;
  /** The action's connector has been pointed somewhere else since it ran. */
  elsewhere?: boolean;
}

export interface Conflict {
  note: string;
  overtakenBy: string[];
}

export type Assessment = { changes: FieldChange[] } & (
  | { kind: 'nothing'; note: string }
  /** `inexact` says how things still differ from before. */
  | { kind: 'done'; check: Check; inexact?: string }
  | { kind: 'pending' }
  /** The call has emptied fields that it did not name. These arguments put them back. */
  | { kind: 'mend'; args: JsonObject }
  /** `final`: the call has landed, and waiting would change nothing. */
  | ({ kind: 'conflict'; final?: boolean } & Conflict)
  | {
      kind: 'send';
      args: JsonObject;
      expected?: Json;
      /** No read could show that it has landed. */
      blind: boolean;
      /** It writes over what is there, and nothing has shown that to be the action's own. */
      unguarded: boolean;
      /** What will still be wrong once it has landed. */
      thenConflict?: Conflict;
      fields: Field[];
    }
);

const UNCOVERED = 'Its undo does not write back what the call changed, so that stays.';
const ELSEWHERE =
  'Its connector has another address now, and nothing of the action is there. Look where it was made.';
const HUSK = 'Its fields are emptied, but the resource that it created is still there.';
const SIDE_EFFECTS =
  'What its undo writes is back. Other things that changed with the call are not as they were.';

/** A situation, with what follows from its reads. */
interface Judged extends Situation {
  /** All that the action changed, and the part that this call answers for. */
  fields: Field[];
  mine: Field[];
  /** What the undo's expressions see as `before`. */
  target?: Json;
  expect: Check;
  /** `expect` held just after the action too, so it cannot show an undo. */
  expectsNothing: boolean;
}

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

type Verdict = Assessment extends infer One ? (One extends unknown ? Omit<One, 'changes'> : never) : never;

function judge(situation: Situation): Judged {
  const { planned, undoable, others, seen } = situation;
  const { call, first } = planned;
  const { contract, after } = undoable;
  const fields =
    seen.resource === undefined ? [] : fieldsOf(planned, undoable, others, seen.resource, seen.earlier);
  // Earlier calls have left the resource as a whole in a state that nobody has seen.
  const mine = fields.filter(
    ({ path }) => concerns(planned, path) && (first || path.length > 0 || !writesPreState(planned)),
  );
  const target = targetOf(situation, fields);
  const expectOf = (state: Json | undefined): Check =>
    conclude(
      examineTemplates(
        call.expect,
        'expect',
        { ...planned.scope, before: target },
        { before: target, after: state },
      ),
    );
  const unseen =
    contract.before === undefined &&
    orNull(after ?? undoable.checked) === null &&
    orNull(seen.resource) === null;
  const expectsNothing = first && !call.observe && expectOf(unseen ? null : after) === 'verified';
  return {
    ...situation,
    fields,
    mine,
    target,
    expect: expectOf(call.observe ? seen.own : seen.resource),
    expectsNothing,
  };
}

function targetOf(
  { planned, undoable, seen: { resource } }: Situation,
  fields: readonly Field[],
): Json | undefined {
  const { before } = undoable.contract;
  if (resource === undefined || before === undefined) return before;
  const states = statesOf(planned, undoable, resource);
  const state = withoutAction(states, fields, undoable.manifest.observe?.ignore);
  if (state === null) return before;
  return planned.raw ? state : putInside(before, states.way, state);
}

function emptiedMore({ planned, undoable, seen, sent, fields }: Judged): Verdict | undefined {
  const { earlier, resource, args } = seen;
  if (!sent || !args || earlier === undefined || resource === undefined || !writesPreState(planned))
    return undefined;
  const { find, is } = statesOf(planned, undoable, resource);
  const meant = fields.flatMap(({ path }) => (path.length > 0 ? { path, restoreTo: null } : []));
  const mended = withEmptied(args, withValues(find(earlier), null, meant), is);
  return mended && meant.length === fields.length ? { kind: 'mend', args: mended } : undefined;
}

function nothingToUndo(judged: Judged): Verdict | undefined {
  const { planned, calls, undoable, others, seen, sent, fields, mine } = judged;
  const { action, contract, after, asked } = undoable;
  if (!planned.first || sent || contract.before === undefined || seen.resource === undefined)
    return undefined;
  const named = planned.written !== undefined || planned.draws.some((path) => asked.has(path.at(-1) ?? ''));
  const onlyNoise = planned.last && named && mine.length === 0 && !fields.some((field) => field.asked);
  // A later action's pre-state can show what this one left.
  const wasShown =
    writesPreState(planned) &&
    others.some(({ order, before }) => {
      const { was, is } = statesOf(planned, undoable, before);
      return (
        order > action.order && mine.some(({ path }) => !sameJson(valueAt(was, path), valueAt(is, path)))
      );
    });
  const quiet =
    after === undefined
      ? !wasShown && fields.every(({ state }) => state === 'back')
      : fields.length === 0 || onlyNoise || addedWhatWasThere(judged);
  if (!quiet) return undefined;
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

/** Whether a resource that has not changed means that this call has nothing to take back. */
function isCoveredByRead(planned: PlannedCall, undoable: Undoable): boolean {
  const { action, contract, manifest, asked } = undoable;
  if (writesPreState(planned)) return true;
  if (
    reachesBeyondRead(action, contract) ||
    hasUnseenArguments(undoable) ||
    (planned.call.observe && !planned.first)
  )
    return false;
  const read = opened(contract.before ?? null);
  const spelt = (value: Json): string =>
    typeof read === 'string' && typeof value === 'string' ? value : JSON.stringify(value);
  const before = spelt(read);
  const wasThere = (value: Json): boolean =>
    before.includes(spelt(value)) ||
    (isObject(value) && Object.keys(value).length > 0 && Object.values(value).every(wasThere));
  const returned = pathsUsed(planned.call.args).filter(
    ([root, ...path]) => root === 'result' && path.length > 0,
  );
  // The call has made something new, which the read does not show.
  if (returned.some(([, ...path]) => !wasThere(valueAt(undoable.result, path)))) return false;
  if (manifest.tier === 'T0' || manifest.resource || returned.length > 0 || altersWhatWasThere(undoable))
    return true;
  return [...asked.values()].flat().every((value) => isObject(value) || wasThere(value));
}

function hasUnseenArguments({ contract, after = null }: Undoable): boolean {
  return unseenArguments(contract, contract.before ?? null, after).length > 0;
}

function landed(judged: Judged): Verdict | undefined {
  const { planned, undoable, sent, mine, expect, expectsNothing } = judged;
  const { action, contract, manifest, after, checked } = undoable;
  const isBack = mine.every(({ state }) => state === 'back');
  const shows = expect === 'verified' && !expectsNothing;
  if (writesFields(judged)) {
    const settled = isBack && (!sent || expect === 'verified' || expect === 'unchecked');
    const byExpect = sent && shows && !planned.written && !mine.some(({ state }) => state === 'ours');
    return settled || byExpect ? ending(judged, 'verified') : undefined;
  }
  const isMade =
    planned.sameTool && mine.some(({ path, restoreTo }) => path.length === 0 && restoreTo === null);
  if (sent && isMade && !isBack && isEmpty(judged.seen.resource ?? null, manifest.observe))
    return { kind: 'done', check: 'unchecked', inexact: HUSK };
  const wasSeen = contract.before === undefined ? orNull(after ?? checked) !== null : after !== undefined;
  // What a later action has left may look like this undo, but undoing that action would bring this one back.
  // Nor is a resource back that only has the name of the one which was deleted.
  const isOthers = mine.some(({ by, state }) => by || (state === 'stays' && writesPreState(planned)));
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

/** For a call that has landed. The last answers for the whole undo. */
function ending(judged: Judged, shown: Check): Verdict {
  const { planned, calls, undoable, fields, seen } = judged;
  // Unless another action's undo has taken this one's along, things only look as they were because they are others.
  if (judged.elsewhere && planned.first && !judged.sent && !undoable.action.overtakenBy?.length)
    return conflict(ELSEWHERE);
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

/** What the action changed and no call of its undo writes. */
function uncovered({ calls, fields }: Judged): Conflict | undefined {
  const apart = fields.filter(({ path }) => !calls.some((one) => concerns(one, path)));
  const left = apart.filter(
    ({ state, asked }) => state !== 'back' && (asked || apart.length === fields.length),
  );
  const unseen = left.some(({ note }) => note === NOTES.unseen);
  return left.length > 0 ? { note: unseen ? NOTES.unseen : UNCOVERED, overtakenBy: [] } : undefined;
}

function pending(judged: Judged): Verdict | undefined {
  return holds(judged, 'pending') === 'verified' ? { kind: 'pending' } : undefined;
}

function holds({ planned: { call, scope }, undoable, seen }: Judged, list: 'require' | 'pending'): Check {
  const states = { before: undoable.contract.before, after: call.observe ? seen.own : seen.resource };
  return conclude(examineTemplates(call[list], 'expect', scope, states));
}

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

function refusal(judged: Judged): Verdict | undefined {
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

function conflict(note: string): Verdict & Conflict {
  return { kind: 'conflict', note, overtakenBy: [] };
}

function conflictIn(fields: readonly Field[]): Conflict | undefined {
  const staying = fields.filter(({ state }) => state === 'stays');
  const note = (staying.find(({ by }) => !by) ?? staying[0])?.note;
  return note === undefined
    ? undefined
    : { note, overtakenBy: [...new Set(staying.flatMap(({ by }) => by ?? []))].slice(0, 30) };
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
    unguarded: hidden || (!watched && writesBack(planned, undoable)),
    thenConflict: (written && conflictIn(mine)) || uncovered(judged),
    fields: emptied.length > 0 ? emptied : going,
  };
}

/** Whether a read can show that this call has landed. */
export function canReadBack(planned: PlannedCall, undoable: Undoable): boolean {
  return Boolean(planned.call.expect?.length) || showsInFields(planned, undoable);
}

function showsInFields(planned: PlannedCall, undoable: Undoable): boolean {
  const {
    contract: { before },
    manifest,
    after,
  } = undoable;
  if (planned.written || before === undefined) return planned.written !== undefined;
  const changed =
    after === undefined
      ? undefined
      : changesBetween(opened(before), opened(after), manifest.observe, undoable.asked);
  if (planned.draws.length > 0 && (changed ?? []).every((path) => path.length > 0)) return true;
  return (
    (manifest.tier === 'T0' || (changed ?? []).some((path) => toldBy(undoable).has(path.at(-1) ?? ''))) &&
    planned.last &&
    !planned.call.observe &&
    (changed?.length ? true : isCoveredByRead(planned, undoable))
  );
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
