import { type Asked, askedAt, changesBetween, type Path, valueAt } from '../executor/footprint.ts';
import type { Action } from '../protocol/action.ts';
import { type Json, sameJson } from '../protocol/json.ts';
import type { Observe } from '../protocol/manifest.ts';
import { toldBy } from './calls.ts';
import type { Undoable } from './evidence.ts';

/** An action, as one of several that wrote a resource. */
export interface Writer extends Pick<Action, 'id' | 'tool' | 'order'>, Span {
  /**
   * `stands`: nobody wants it back. `stuck`: its undo cannot go on. `planned`: it is later in this very plan.
   * `going`: its undo only waits for the resource to be free. `gone`: it has been taken back.
   */
  standing: 'stands' | 'stuck' | 'planned' | 'going' | 'gone';
  goneAt: number;
  /** Its undo has written the resource, if only in part. */
  wroteBack: boolean;
  before: Json;
  after?: Json;
  asked: Asked;
  /** The far end's own word of the values that it replaced. */
  told: Asked;
}

/** From the reading of its pre-state to the read after its call. */
interface Span {
  from: number;
  to: number;
}

export function spanOf({ createdAt, releaseAt, startedAt = createdAt, checkedAt, state }: Action): Span {
  const unended = state === 'running' || state === 'unknown';
  return {
    from: releaseAt === undefined ? createdAt : startedAt,
    to: checkedAt ?? (unended ? Infinity : startedAt),
  };
}

export function overlap(a: Span, b: Span): boolean {
  return a.from <= b.to && b.from <= a.to;
}

export function writerOf(undoable: Undoable, standing: Writer['standing'] = 'stands'): Writer {
  const { action, contract, after, asked } = undoable;
  const { id, tool, order, undo } = action;
  return {
    id,
    tool,
    order,
    ...spanOf(action),
    standing,
    goneAt: undo?.finishedAt ?? Infinity,
    wroteBack: standing === 'gone' || (undo?.round ?? 0) > 0,
    before: contract.before ?? null,
    after,
    asked,
    told: toldBy(undoable),
  };
}

export function overtakenNote({ tool, id }: Writer): string {
  return `Another action, ${tool} ${id}, has replaced what it wrote. It goes back once that is undone too.`;
}

/** What one action did to one field. */
export interface Write {
  writer: Writer;
  from: Json;
  /** What it may have left there. */
  values: Json[];
  /** It made the resource, so the field had no earlier value. */
  made: boolean;
  /** Either may have written between the other's two reads. */
  overlaps(other: Writer): boolean;
}

/** What a field held when the action wrote it. */
export function foundAt(
  writer: Writer,
  all: readonly Writer[],
  path: Path,
  find: (reply: Json) => Json,
): Json {
  const raced = all.some((other) => other !== writer && overlap(writer, other));
  const told = raced ? askedAt(writer.told, path) : undefined;
  return told === undefined ? valueAt(find(writer.before), path) : told;
}

/** Those of these actions that changed a field, in order. `find` finds the resource in a read. */
export function writesAt(
  writers: readonly Writer[],
  path: Path,
  find: (reply: Json) => Json,
  same: (a: Json, b: Json) => boolean,
): Write[] {
  const seen = writers
    .toSorted((a, b) => a.order - b.order)
    .map((writer) => {
      const from = foundAt(writer, writers, path, find);
      const to = writer.after === undefined ? undefined : valueAt(find(writer.after), path);
      return { writer, from, to, asked: askedAt(writer.asked, path) };
    });
  type Seen = (typeof seen)[number];
  const race = (a: Seen, b: Seen): boolean => a !== b && overlap(a.writer, b.writer);
  return seen.flatMap((one) => {
    const { writer, from, to, asked } = one;
    const rivals = seen.filter(
      (other) => race(one, other) && other.asked !== undefined && !same(other.asked, other.from),
    );
    // The read after one call can show the work of another that ran beside it.
    const isRivals =
      to !== undefined &&
      (asked === undefined
        ? rivals.length > 0
        : !same(to, asked) && rivals.some((other) => same(other.asked ?? null, to)));
    const left = to === undefined || isRivals ? [asked] : rivals.length > 0 ? [to, asked] : [to];
    // A rival that was told of another value than both had read was told of this one's.
    const shown = rivals.filter((other) => !same(other.from, valueAt(find(other.writer.before), path)));
    const values = [...left, ...shown.map((other) => other.from)].filter(
      (value): value is Json => value !== undefined && !same(value, from),
    );
    const overlaps = (other: Writer): boolean =>
      other !== writer &&
      (overlap(writer, other) || seen.some((them) => them.writer === other && same(them.from, from)));
    return values.length > 0
      ? { writer, from, values, made: path.length > 0 && find(writer.before) === null, overlaps }
      : [];
  });
}

/**
 * The last action after the first of `writers` that accounts for a value which no read after a call holds whole:
 * its own read failed, it made anew what was deleted, or the resource is a blend of the fields that several left.
 */
export function laterWriterOf(
  writers: readonly [Writer, ...Writer[]],
  path: Path,
  { left, is, find }: { left?: Json; is: Json; find(reply: Json): Json },
  observe: Observe | undefined,
): Writer | undefined {
  const isLater = ({ order, standing }: Writer): boolean => order > writers[0].order && standing !== 'gone';
  const writerAt = (part: Path): Writer | undefined =>
    writesAt(writers, part, find, sameJson).findLast(
      ({ writer, values }) => isLater(writer) && values.some((value) => sameJson(value, valueAt(is, part))),
    )?.writer ??
    writers.findLast(
      (one) =>
        isLater(one) &&
        (one.after === undefined
          ? part.length === 0 || is === null || askedAt(one.asked, part) !== undefined
          : left === null && find(one.before) === null),
    ) ??
    // The read after it may have shown the work of a rival that has since been undone.
    writers.findLast(
      (one) => isLater(one) && part.length > 0 && sameJson(askedAt(one.asked, part), valueAt(is, part)),
    );
  const parts = path.length > 0 || left === undefined ? [path] : changesBetween(left, is, observe);
  const found = parts.map(writerAt);
  return found.includes(undefined)
    ? undefined
    : found.toSorted((a, b) => (a?.order ?? 0) - (b?.order ?? 0)).at(-1);
}
