// The undo of a call by another tool: an archive for a creation, a removal for an addition.
import type { Observe, UndoCall } from '../../../functions/src/protocol/manifest.ts';
import { classifyByRules } from '../../../functions/src/warden/classifier/rules.ts';
import { signOfChange } from './changes.ts';
import { observeWith, partnersOf, type Sources, sourcesFor, usesResult } from './partners.ts';
import { nounsIn, recordIn, type SeenTool, subjectOf, templatesOf, verbOf } from './seen.ts';
import { fieldsShown, type Undoing } from './write-back.ts';

const DELETES = /^(delete|remove|drop|destroy)$/;
const MAKES = /^(create|add|insert|set|put)$/;
const LISTS = /^(list|search|find|query)$/;
const MAY_FIND = /\b(or|ensure|upsert|existing|already|idempotent)\b/i;
const STATE = ['status', 'state', 'active', 'enabled'];
/** A field with one of these words could point at a thing of any kind. */
const POINTS = ['parent', 'entity', 'container', 'target', 'related', 'depend', 'ref', 'reference', 'link'];
const GONE = { path: '', op: 'equals', value: null } as const;

export function takingBack(tool: SeenTool, inverses: SeenTool[], tools: SeenTool[]): Undoing | undefined {
  const usable = inverses.flatMap((inverse) => {
    const sources = sourcesFor(inverse, tool, { result: true });
    return sources && !invents(tool, inverse) ? [{ inverse, sources }] : [];
  });
  // What is archived or cancelled can be had back, with all that hangs on it.
  const gentle = usable.find(({ inverse, sources }) => !DELETES.test(verbOf(inverse)) && usesResult(sources));
  const { inverse, sources } = gentle ?? usable[0] ?? {};
  if (!inverse || !sources) return undefined;

  const isProduct = usesResult(sources);
  const deletes = DELETES.test(verbOf(inverse));
  const shown = readFor(tool, tools, sources);
  const read = shown ?? (deletes && !isProduct ? lookupFor(tool, tools, sources) : undefined);
  const removesRecord = deletes && (read?.isWhole ?? true);
  const { listings = [], unchecked } = removesRecord && read ? dependantsOf(tool, read.keys, tools) : {};
  const doubt =
    (isProduct && MAY_FIND.test(`${nounsIn(tool.tool).join(' ')} ${tool.description ?? ''}`)
      ? 'the call may give back something that was already there'
      : undefined) ??
    (!shown && (deletes || !isProduct) ? 'no read is known to show what the call changed' : unchecked);
  const undo: UndoCall = {
    tool: inverse.tool,
    args: templatesOf(sources),
    ...(removesRecord && read && { expect: [GONE] }),
    ...(listings.length > 0 && { dependants: listings }),
    ...(doubt && { confirm: true }),
  };
  const mayExist = read?.isWhole && !isProduct && (deletes || MAKES.test(verbOf(tool)));
  return {
    ...(isProduct && !deletes && classifyByRules(tool).tier === 'T0' && { tier: 'T1' }),
    ...(read && { observe: read.observe }),
    undo,
    ...(mayExist && { cases: [{ when: '${before != null}', tier: 'T3', undo: 'none' }] }),
    notes: doubt ? [`Its undo waits for an operator's yes, because ${doubt}.`] : [],
  };
}

/** Making a deleted thing again gives a new one, without what hung on the old. A link is no more than its ends. */
function invents(tool: SeenTool, inverse: SeenTool): boolean {
  if (!MAKES.test(verbOf(inverse))) return false;
  return inverse.required.length < 2 || [...inverse.fields.keys()].some((field) => !tool.fields.has(field));
}

interface Read {
  observe: Observe;
  keys: Sources;
  /** It reads the very thing that the tool names, and not one that holds it. */
  isWhole: boolean;
}

/** A read that is shown to change with the call. One that does not would make the call seem to have done nothing. */
function readFor(tool: SeenTool, tools: SeenTool[], undone: Sources): Read | undefined {
  for (const reader of partnersOf(tool, 'reader', tools)) {
    const keys = sourcesFor(reader, tool, { result: true });
    if (!keys || !reader.result || usesResult(keys) !== usesResult(undone)) continue;
    const parts = subjectOf(tool).filter((word) => !subjectOf(reader).includes(word));
    const words = [...recordIn(reader.result).record.fields.keys()].flatMap(nounsIn);
    const verb = verbOf(tool);
    const stem = verb.replace(/^un|e$/g, '');
    const shown = fieldsShown(reader, tool);
    const isWhole = parts.length === 0 && [...undone.keys()].length <= keys.size;
    const shows = !isWhole
      ? !usesResult(keys) && parts.some((word) => words.includes(word))
      : DELETES.test(verb) || MAKES.test(verb) || usesResult(keys)
        ? shown.some((field) => tool.fields.has(field))
        : words.some((word) => STATE.includes(word) || word.startsWith(stem));
    if (shows) return { observe: observeWith(reader, keys), keys, isWhole };
  }
  return undefined;
}

/** A read of the very thing that the undo deletes. Whatever its result is like, it shows whether that was there before. */
function lookupFor(tool: SeenTool, tools: SeenTool[], undone: Sources): Read | undefined {
  for (const reader of partnersOf(tool, 'reader', tools)) {
    const keys = sourcesFor(reader, tool);
    const isSame = subjectOf(tool).every((word) => subjectOf(reader).includes(word));
    if (keys && isSame && [...undone.keys()].every((key) => keys.has(key)) && !LISTS.test(verbOf(reader))) {
      // How it says "not found" is not known, and a wording that is not understood must not refuse every creation.
      const observe = observeWith(reader, keys);
      return {
        observe: { ...observe, args: { ...Object(observe.args), orError: true } },
        keys,
        isWhole: true,
      };
    }
  }
  return undefined;
}

/** The listings that would show what depends on the tool's product, and why they may not be all, if so. */
function dependantsOf(
  tool: SeenTool,
  keys: Sources,
  tools: SeenTool[],
): { listings: Observe[]; unchecked?: string } {
  const own = subjectOf(tool);
  const thing = own.at(-1) ?? '';
  const [key, source] =
    [...keys].findLast(([, one]) => !one.includes('?') && (!usesResult(keys) || one.startsWith('result'))) ??
    [];
  const kindOf = (other: SeenTool): string =>
    subjectOf(other).findLast((word) => !own.includes(word)) ?? thing;
  const pointersOf = (other: SeenTool): string[] =>
    [...other.fields.keys()].filter((field) => {
      const words = nounsIn(field);
      if (words.some((word) => POINTS.includes(word))) return true;
      return (
        kindOf(other) !== thing &&
        (words.includes(thing) || (field === key && subjectOf(other).includes(thing)))
      );
    });
  const isRead = (other: SeenTool): boolean => classifyByRules(other).tier === 'read' && !signOfChange(other);

  const listed = tools.filter(isRead).flatMap((other) => {
    // Only the key itself will do: a listing by `customer_email` finds nothing for an id.
    const field = pointersOf(other).find((one) =>
      nounsIn(one).every((word) => [...own, 'parent', ...nounsIn(key ?? '')].includes(word)),
    );
    if (!field || !source || !givesList(other)) return [];
    const scope = [...keys].filter(([name]) => name !== key && other.fields.has(name));
    const args = new Map([...scope, [field, source]]);
    if (!other.required.every((name) => args.has(name))) return [];
    return [{ kind: kindOf(other), observe: { tool: other.tool, args: templatesOf(args) } }];
  });
  const written = new Set(tools.filter((other) => !isRead(other)).map(kindOf));
  // A kind of thing that can only be read has fields that are not known, and any of them could point here.
  const open = tools.find(
    (other) =>
      !listed.some(({ kind }) => kind === kindOf(other)) &&
      (pointersOf(other).length > 0 || (givesList(other) && !written.has(kindOf(other)))),
  );
  const listings = listed.map(({ observe }) => observe);
  if (listings.length > 20) return { listings: [], unchecked: 'too many kinds of thing may depend on it' };
  if (open)
    return {
      listings,
      unchecked: `no listing shows whether ${open.tool} deals with things that depend on it`,
    };
  const isBlind = !tool.listed && listings.length === 0;
  return { listings, unchecked: isBlind ? 'no listing of what may depend on it has been seen' : undefined };
}

function givesList(tool: SeenTool): boolean {
  const { result } = tool;
  const isListing = LISTS.test(verbOf(tool)) || /[^su]s$/.test(tool.tool);
  const types = result && [result, recordIn(result).record, ...recordIn(result).record.fields.values()];
  return isListing && (types?.some((shape) => shape.types.includes('array')) ?? true);
}
