// The calls of an undo, and what each does with the values that were there before.
import { writtenFields } from '../executor/contract.ts';
import { type Asked, byName, isBookkeeping, type Path } from '../executor/footprint.ts';
import { isIdKey } from '../executor/ids.ts';
import { opened } from '../executor/reply.ts';
import { ExpressionError, evaluateExactly, isTrue, type Scope } from '../policy/expression.ts';
import { conditionOf, fill, fillObject, mentions, pathsUsed } from '../policy/template.ts';
import { isObject, type Json, type JsonObject, sameJson } from '../protocol/json.ts';
import { type UndoCall, undoCalls } from '../protocol/manifest.ts';
import { vocabulary, wordsOf } from '../warden/classifier/words.ts';
import type { Undoable } from './evidence.ts';

/** One call of an undo, with `when` and `each` worked out. */
export interface PlannedCall {
  call: UndoCall;
  scope: Scope;
  connector?: string;
  first: boolean;
  last: boolean;
  /** For `restore`: the fields that the action wrote. */
  written?: JsonObject;
  /** The parts of `before` whose values it sends. An id only says where to send them. */
  draws: Path[];
  /** It sends the read as it came, envelope and all, so that is not opened. */
  raw: boolean;
  /** It is the action's own tool again. */
  sameTool: boolean;
}

const EARLIER = vocabulary('old prev previous prior before original former was');
const DESTROYS = vocabulary('delete del remove rm unlink drop clear purge destroy erase');
const CHANGES =
  vocabulary(`set update put patch write edit replace rename change modify assign reassign reset save upsert
  overwrite restore revert rollback move scale toggle enable disable mark`);
const CREATES = vocabulary('create add insert new make post send open book register upload');
const REMOVES = new Set([...DESTROYS, 'revoke', 'cancel', 'archive', 'close']);

export function callsOf({ action, manifest, scope }: Undoable): PlannedCall[] {
  const calls = undoCalls(manifest).flatMap((call) => {
    const items = call.each === undefined ? undefined : fill(call.each, scope, evaluateExactly);
    if (call.each !== undefined && !Array.isArray(items))
      throw new ExpressionError(`${call.each} is not a list`);
    const scopes: Scope[] = Array.isArray(items) ? items.map((item) => ({ ...scope, item })) : [scope];
    const wanted = scopes.filter((one) => call.when === undefined || isTrue(conditionOf(call.when), one));
    const met = new Set<string>();
    return wanted.map((one) => {
      const item = JSON.stringify(one.item ?? null);
      // What `expect` finds of an item's twin says nothing of the item, which is sent all the same.
      const twin = met.has(item);
      met.add(item);
      return { call: twin ? { ...call, expect: undefined } : call, scope: one };
    });
  });
  return calls.map(({ call, scope: own }, i) => ({
    call,
    scope: own,
    connector: call.connector ?? manifest.connector,
    first: i === 0,
    last: i === calls.length - 1,
    written: call.restore && fillObject(writtenFields(call), own),
    ...drawsOf(call, own.before ?? null),
    sameTool: call.tool === (manifest.calls ?? action.tool),
  }));
}

function drawsOf(call: UndoCall, before: Json): Pick<PlannedCall, 'draws' | 'raw'> {
  const drawn = call.restore
    ? []
    : drawnBy(call).filter((path) => !isBookkeeping(path) && !isIdKey(path.at(-1) ?? ''));
  const raw =
    drawn.some(([name]) => name !== 'structuredContent') || (drawn.length > 0 && opened(before) === before);
  return { raw, draws: raw ? drawn : drawn.map((path) => path.slice(1)) };
}

export function drawnBy({ args }: UndoCall): Path[] {
  return pathsUsed(args).flatMap(([root, ...path]) => (root === 'before' ? [path] : []));
}

/** It sends values of the pre-state, so Palinode chooses them. */
export function writesPreState({ written, draws }: PlannedCall): boolean {
  return written !== undefined || draws.length > 0;
}

/** It sends earlier values from anywhere: the pre-state, the result, the arguments or the manifest. */
export function sendsEarlierValues(planned: PlannedCall, undoable: Undoable): boolean {
  const { action } = undoable;
  // A message is retracted by another, and money returned by the tool that sent it.
  const repeats =
    planned.sameTool &&
    planned.call.args !== undefined &&
    action.tier !== 'T2' &&
    !action.amount &&
    !removesByArgument(planned);
  return (
    writesPreState(planned) || repeats || namesEarlierValues(planned) || takesOtherValues(planned, undoable)
  );
}

/** From the result it takes, for something that the call set, another value than the call asked for. */
function takesOtherValues({ call, scope }: PlannedCall, { action, manifest, asked }: Undoable): boolean {
  const makes = wordsOf(manifest.calls ?? action.tool).some((word) => CREATES.has(word));
  const removes = wordsOf(call.tool).some((word) => REMOVES.has(word));
  if (makes || removes || action.amount || action.tier === 'T2' || manifest.produces) return false;
  return [...fromResult([call], scope)].some(
    ([name, value]) =>
      asked.has(name) && !isIdKey(name) && !isObject(value) && !sameJson(value, asked.get(name)),
  );
}

/** The earlier values that the far end gave and the undo sends. They outrank a pre-state that a rival call has outdated. */
export function toldBy({ manifest, scope }: Undoable): Asked {
  const telling = undoCalls(manifest).filter((call) => !call.each && namesEarlierValues({ call }));
  return fromResult(telling, scope);
}

function fromResult(calls: readonly UndoCall[], scope: Scope): Asked {
  const given = calls.flatMap(({ args }) =>
    Object.entries(isObject(args) ? args : {}).filter(([, value]) => mentions(value, 'result')),
  );
  try {
    return byName(fillObject(Object.fromEntries(given), scope));
  } catch (error) {
    if (error instanceof ExpressionError) return new Map();
    throw error;
  }
}

/** As in `${result.previous}`. */
function namesEarlierValues({ call }: Pick<PlannedCall, 'call'>): boolean {
  return pathsUsed(call.args).some(([, ...path]) => path.flatMap(wordsOf).some((word) => EARLIER.has(word)));
}

/** Whether later work would be lost to it, which a refund or a cancellation leaves in place. */
export function losesLaterWork(planned: PlannedCall, undoable: Undoable): boolean {
  const destroys =
    wordsOf(planned.call.tool).some((word) => DESTROYS.has(word)) || removesByArgument(planned);
  return destroys || sendsEarlierValues(planned, undoable);
}

/** It deletes the very thing that the tool's read is of, as `delete_order` does for `get_order`. */
export function deletesWhatIsRead(
  { call, scope, first, last }: PlannedCall,
  { manifest: { observe } }: Undoable,
): boolean {
  const words = wordsOf(call.tool);
  if (!observe?.args || !first || !last || !words.some((word) => DESTROYS.has(word))) return false;
  const address = JSON.stringify([observe.tool, fillObject(observe.args, scope)]);
  const values = Object.values(fillObject(call.args, scope));
  return (
    words.every((word) => DESTROYS.has(word) || wordsOf(observe.tool).includes(word)) &&
    values.length > 0 &&
    values.every((value) => address.includes(`:${JSON.stringify(value)}`))
  );
}

/** As in `label_write` with `method: delete`. */
function removesByArgument({ call }: PlannedCall): boolean {
  return [...byName(call.args ?? null).values()].some(
    (value) => typeof value === 'string' && REMOVES.has(value),
  );
}

/** Whether it writes over what is there, as against removing or making up for what the action made. */
export function writesBack(planned: PlannedCall, undoable: Undoable): boolean {
  if (sendsEarlierValues(planned, undoable) || altersWhatWasThere(undoable)) return true;
  const { tool, args } = planned.call;
  const ofOwnProduct = mentions(args, 'result') || mentions(args, 'action', 'id');
  return !ofOwnProduct && wordsOf(tool).some((word) => CHANGES.has(word));
}

/** By the tool's name, which is all there is to go by where nothing was read. */
export function altersWhatWasThere({ action, manifest }: Undoable): boolean {
  return wordsOf(manifest.calls ?? action.tool).some((word) => CHANGES.has(word) || REMOVES.has(word));
}

/** Whether a call answers for this field of the resource. One that names no part of the pre-state answers for all. */
export function concerns({ call, written, draws }: PlannedCall, path: Path): boolean {
  if (path.length === 0) return true;
  if (written) return Object.hasOwn(written, path[0] ?? '');
  const related = (drawn: Path): boolean => drawn.every((name, i) => i >= path.length || path[i] === name);
  // With no other argument, a field of the pre-state can only say which resource is meant.
  const addressed =
    mentions(call.args, 'args') || mentions(call.args, 'result') || mentions(call.args, 'item');
  return (
    draws.length === 0 ||
    !addressed ||
    draws.some(related) ||
    byName(call.args ?? null).has(path.at(-1) ?? '')
  );
}

/** The names that a move or a rename goes from and to. */
export function movedBy({ action, manifest, contract }: Undoable): [string, string] | undefined {
  // The proxy records where each path really leads, and the reads go there.
  const args = isObject(contract.args.real) ? contract.args.real : contract.args;
  const isMove = wordsOf(manifest.calls ?? action.tool).some((word) =>
    ['move', 'rename', 'mv'].includes(word),
  );
  if (!isMove || Object.values(args).some((value) => typeof value === 'number')) return undefined;
  const named = (words: string): Json | undefined =>
    Object.entries(args).find(([key]) => wordsOf(key).some((word) => words.split(' ').includes(word)))?.[1];
  const [from, to] = [named('source src from old'), named('destination dest dst to target new')];
  return typeof from === 'string' && typeof to === 'string' ? [from, to] : undefined;
}
