// For each field that an action changed: whose value is there now, and what it goes back to.
import {
  askedAt,
  byName,
  changesBetween,
  isBookkeeping,
  isEmpty,
  orNull,
  type Path,
  valueAt,
} from '../executor/footprint.ts';
import { opened } from '../executor/reply.ts';
import { unseenArguments, unseenFields } from '../executor/unseen.ts';
import { REDACTED } from '../policy/redaction.ts';
import { isObject, type Json, sameJson } from '../protocol/json.ts';
import { drawnBy, type PlannedCall, sendsEarlierValues, writesPreState } from './calls.ts';
import { countedBack } from './counters.ts';
import type { Undoable } from './evidence.ts';
import { isRenderingOf } from './rendering.ts';
import {
  agreesWithCall,
  holdsMore,
  isNoPreState,
  listState,
  type States,
  statesOf,
} from './resource-states.ts';
import {
  foundAt,
  laterWriterOf,
  overlap,
  overtakenNote,
  type Writer,
  writerOf,
  writesAt,
} from './writers.ts';

export interface Field {
  path: Path;
  now: Json;
  restoreTo: Json;
  /** `back`: it holds its earlier value. `ours`: it holds what the action left. Otherwise it must stay. */
  state: 'back' | 'ours' | 'stays';
  /** The call named it. */
  asked: boolean;
  /** Why it stays. */
  note?: string;
  /** The action whose value is there. */
  by?: string;
}

export const NOTES = {
  edited: 'Someone has changed it since, so what they changed stays.',
  gone: 'The resource no longer exists.',
  respelt: 'The service has stored another value than the earlier one that it was sent.',
  existed: 'It was there before the action, and its undo would delete it.',
  unread: "What the action left was never read, so a later edit cannot be told from the agent's own.",
  landedLate:
    'It was seen to change nothing, and now holds what the call asked for. Whose work that is cannot be told.',
  unasked: 'Just after the call it held a value that the call did not ask for. Whose that is cannot be told.',
  raced: 'Another action ran beside it, and the read has no fields by which to tell their work apart.',
  emptied: 'An empty resource of the same name is in its place.',
  unseen: 'It wrote fields that observe does not show, so their earlier values are not known.',
  noPreState:
    'What was read before the call does not look like the resource, so its earlier values are not known.',
  redacted: 'The undo needs a value that was redacted.',
};

/** `others` are the actions that have written the same resource. */
export function fieldsOf(
  planned: PlannedCall,
  undoable: Undoable,
  others: readonly Writer[],
  reply: Json,
  earlier: Json = reply,
): Field[] {
  const states = statesOf(planned, undoable, reply);
  const known = { planned, undoable, others, states };
  const { before } = undoable.contract;
  const after = undoable.after ?? earlier;
  const absent = states.was === null && states.left === null;
  const unseen =
    before === undefined || absent
      ? []
      : planned.written
        ? unseenFields(planned.written, before, after)
        : planned.draws.length > 0
          ? unseenArguments(undoable.contract, before, after)
          : [];
  const seen = pathsOf(known, statesOf(planned, undoable, earlier).is).filter(
    ([name = '']) => !unseen.includes(name),
  );
  return [
    ...seen.flatMap((path) => judge(known, path) ?? []),
    ...unseen.map((name) => stays(known, [name], NOTES.unseen)),
  ];
}

interface Known {
  planned: PlannedCall;
  undoable: Undoable;
  others: readonly Writer[];
  states: States;
}

/** The fields that the action may have changed. */
function pathsOf({ planned, undoable, states: { was, left, is } }: Known, earlier: Json): Path[] {
  const { manifest, asked } = undoable;
  const seen = (left === undefined ? [is, earlier] : [left]).flatMap((state) =>
    changesBetween(was, state, manifest.observe, asked),
  );
  if (planned.written) {
    const names = [...Object.keys(planned.written), ...seen.flatMap((path) => path.slice(0, 1))];
    return [...new Set(names)].map((name) => [name]);
  }
  if (seen.some((path) => path.length === 0)) return [[]];
  const since = left === undefined ? [] : changesBetween(left, is, manifest.observe, asked);
  // A call that only bumps a revision is undone by naming the earlier one.
  const drawn =
    seen.length > 0
      ? []
      : drawnBy(planned.call).filter((path) => isBookkeeping(path) && !isObject(valueAt(was, path)));
  const hidden =
    writesPreState(planned) && isObject(was)
      ? Object.keys(was).filter((name) => asked.get(name) === REDACTED)
      : [];
  const late = since.filter((path) => path.length > 0 || seen.length === 0);
  const paths = [
    ...seen,
    ...late,
    ...(planned.draws.length > 0 ? [] : drawn),
    ...hidden.map((name) => [name]),
  ];
  return [...new Map(paths.map((path) => [JSON.stringify(path), path])).values()];
}

function stays({ undoable, states }: Known, path: Path, note: string, by?: string): Field {
  const asked = askedAt(undoable.asked, path) !== undefined;
  return {
    path,
    now: valueAt(states.is, path),
    restoreTo: valueAt(states.was, path),
    state: 'stays',
    asked,
    note,
    by,
  };
}

/** Nothing, for a field that the action did not change. */
function judge(known: Known, path: Path): Field | undefined {
  const { planned, undoable, others, states } = known;
  const { manifest } = undoable;
  const same = (a: Json, b: Json): boolean =>
    path.length > 0 ? sameJson(a, b) : changesBetween(a, b, manifest.observe).length === 0;
  const self = { ...writerOf(undoable), after: states.left === undefined ? undefined : undoable.after };
  const [was, now] = [foundAt(self, others, path, states.find), valueAt(states.is, path)];
  const asked = askedAt(undoable.asked, path);
  const skips = writesPreState(planned);
  const hides = (...values: (Json | undefined)[]): boolean =>
    manifest.redact !== undefined && JSON.stringify(values).includes(REDACTED);
  if (skips && asked !== undefined && hides(asked, was)) return stays(known, path, NOTES.redacted);
  if (
    !skips &&
    path.length === 0 &&
    typeof states.left === 'string' &&
    others.some((one) => overlap(self, one))
  )
    return stays(known, path, NOTES.raced);

  const counted = countedBack(planned, undoable, { self, others, path, find: states.find }, now);
  if (counted) return { path, now, ...counted, asked: asked !== undefined };

  const writes = writesAt([self, ...others], path, states.find, same);
  const own = writes.find(({ writer }) => writer === self);
  if (!own && states.left !== undefined) {
    const hasLanded =
      path.length > 0 ? asked !== undefined && same(now, asked) : agreesWithCall(undoable, now) === true;
    const isOthers = writes.some(({ values }) => values.some((value) => same(value, now)));
    return hasLanded && !same(now, was) && !isOthers ? stays(known, path, NOTES.landedLate) : undefined;
  }
  if (skips && was === null && path.length > 0 && isNoPreState(states, undoable.asked))
    return stays(known, path, NOTES.noPreState);

  // A create or a delete passes over no waiting undo, which needs the resource to be there, or gone, as it left it.
  const passable =
    (path.length === 0 ? (states.left ?? null) : states.was) === null ? ['gone'] : ['gone', 'going'];
  const earlier = earlierValues(was, self, writes, same, passable);
  const restoreTo = (skips ? earlier.at(-1) : was) ?? null;
  const field = (state: Field['state']): Field => ({
    path,
    now,
    restoreTo,
    state,
    asked: asked !== undefined,
  });
  const holders = writes.filter(
    ({ writer, values }) => writer.standing !== 'gone' && values.some((value) => same(value, now)),
  );
  // A rival whose value the action replaced wrote first, though it was decided later.
  const wroteFirst = (writer: Writer): boolean => !skips && overlap(self, writer) && same(now, was);
  // One whose undo has written may have had the earlier value only by chance.
  const hasLeft = (writer: Writer): boolean => writer.wroteBack && same(now, restoreTo);
  const later = holders.findLast(
    ({ writer }) => writer.order > self.order && !wroteFirst(writer) && !hasLeft(writer),
  );
  const overtaken = ({ writer }: { writer: Writer }): Field => ({
    ...stays(known, path, overtakenNote(writer), writer.id),
    restoreTo,
  });
  if (later) return overtaken(later);
  const unread = others.findLast(
    ({ order, standing, after }) => order > self.order && standing !== 'gone' && after === undefined,
  );
  if (unread && path.length === 0 && states.left !== undefined && !same(now, states.left))
    return overtaken({ writer: unread });
  const isGone = path.length > 0 && states.is === null && states.left !== null;
  if (!isGone && same(now, restoreTo)) return field('back');
  if (own && holders.includes(own) && !isGone) {
    const replaced = writes.some(
      ({ writer, from }) =>
        writer.order > self.order &&
        writer.standing === 'stands' &&
        writer.after !== undefined &&
        same(from, now) &&
        (asked === undefined || writer.tool !== self.tool || askedAt(writer.asked, path) !== undefined),
    );
    if (replaced) return stays(known, path, NOTES.edited);
    return isUnaskedFor(known, path) ? stays(known, path, NOTES.unasked) : field('ours');
  }
  if (!isGone && earlier.some((value) => same(value, now))) return field('back');
  // A rival's undo has gone back to what both had read.
  const wentWithRival = others.some((one) => one.wroteBack && overlap(self, one));
  if (!isGone && wentWithRival && same(now, valueAt(states.was, path))) return field('back');
  const rival = holders.findLast(({ overlaps }) => overlaps(self));
  if (rival) return skips && rival.writer.standing !== 'stands' ? field('ours') : overtaken(rival);
  const explains = laterWriterOf([self, ...others], path, states, manifest.observe);
  if (explains) return overtaken({ writer: explains });
  // It went with the resource, when the action that had made that was undone.
  if (
    isGone &&
    writes.some(({ made, writer }) => made && writer.standing === 'gone' && writer.goneAt > self.to)
  )
    return field('back');
  if (isGone) return stays(known, path, NOTES.gone);
  if (states.left === null && isEmpty(now, manifest.observe)) return stays(known, path, NOTES.emptied);
  if (states.left === undefined) return unreadField(known, path, field);

  const left = valueAt(states.left, path);
  // An echo of a redacted value was removed from what was kept, so the two cannot be compared.
  if (hides(left) && !skips) return field('ours');
  // What has only been taken out of the action's own product is not lost with it.
  const onlyLess =
    was === null &&
    path.length === 0 &&
    isObject(now) &&
    changesBetween(left, now, manifest.observe).every((one) => valueAt(now, one) === null);
  if (onlyLess) return field('ours');
  const byItems = sendsEarlierValues(planned, undoable) ? undefined : listState(was, left, now);
  return byItems
    ? field(byItems)
    : stays(known, path, now === null && path.length === 0 ? NOTES.gone : NOTES.edited);
}

/** A person may have written a restored field between the call and the read after it. */
function isUnaskedFor({ planned, undoable, others, states }: Known, path: Path): boolean {
  const now = valueAt(states.is, path);
  const asked = askedAt(undoable.asked, path);
  if (!planned.written || asked === undefined || undoable.action.check === 'mismatch') return false;
  const self = writerOf(undoable);
  const beside = others.filter((other) => overlap(self, other)).map((other) => askedAt(other.asked, path));
  const reported = askedAt(byName(opened(undoable.result ?? null)), path);
  const isAskedFor = (value?: Json): boolean =>
    value !== undefined && (sameJson(now, value) || isRenderingOf(now, value));
  return ![asked, ...beside].some(isAskedFor) && (reported === undefined || !sameJson(now, reported));
}

/** With no read just after the call, only what it asked for is taken to be its own. */
function unreadField(known: Known, path: Path, field: (state: Field['state']) => Field): Field {
  const { undoable, states } = known;
  if (path.length > 0 || states.was !== null) return stays(known, path, NOTES.unread);
  const { checked = null, contract, manifest } = undoable;
  const movedOn = orNull(checked) !== null && changesBetween(checked, states.is, manifest.observe).length > 0;
  const agrees = agreesWithCall(undoable, states.is);
  // Found by what the call gave, it is the call's own product. Found by name, it could be anyone's.
  const isOwn = !movedOn && (agrees ?? contract.before === undefined) && !holdsMore(undoable, states.is);
  return isOwn ? { ...field('ours'), asked: agrees === true } : stays(known, path, NOTES.unread);
}

/** The field's earlier values, past each action that has been, or is to be, taken back. */
function earlierValues(
  was: Json,
  self: Writer,
  writes: ReturnType<typeof writesAt>,
  same: (a: Json, b: Json) => boolean,
  passable: readonly string[],
): Json[] {
  const values = [was];
  let reader = self;
  for (const { writer, from, values: left, made } of writes.toReversed()) {
    const hadGone = writer.standing === 'gone' && writer.goneAt < reader.from;
    if (writer.order >= self.order || hadGone || !left.some((value) => same(value, values.at(-1) ?? null)))
      continue;
    if (made || !passable.includes(writer.standing)) break;
    values.push(from);
    reader = writer;
  }
  return values;
}
