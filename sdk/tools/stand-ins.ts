// What may not go to Palinode, or would not fit, stays on this machine. A stand-in with its digest goes instead.
import { isObject, type Json, jsonBytes } from '../../functions/src/protocol/json.ts';
import { holdsOwnKey } from '../../functions/src/protocol/own-keys.ts';
import { digestIn, holdsStandIn, isTagged, standInFor } from '../../functions/src/protocol/values.ts';
import { bytesIn } from './exact.ts';
import { digestOfText, load, save } from './store.ts';

export interface Stowed {
  json: Json;
  /** Writes what the stand-ins stand for to this machine's store. */
  save(): Promise<void>;
}

/** Which parts may be replaced for their size. A manifest can no longer see inside one that is. */
type Reach = 'texts' | 'lists' | 'objects';

/** As little is hidden as will do: the longest texts first. The sizes are fixed, so that two states agree. */
const SIZES = [256, 64, 16, 4, 1].map((kb) => kb * 1024);
const REACHES: Reach[] = ['texts', 'lists', 'objects'];

/**
 * Replaces each text that holds one of Palinode's keys, and then large parts until it fits `maxBytes`, if it can.
 * A text that imitates a stand-in is replaced too, so each one that comes out is genuine.
 */
export function stow(whole: Json, maxBytes: number, furthest: Reach = 'objects'): Stowed {
  let stowed = replace(whole, 'texts', Infinity);
  for (const reach of REACHES.slice(0, REACHES.indexOf(furthest) + 1)) {
    for (const size of SIZES) {
      if (jsonBytes(stowed.json) <= maxBytes) return stowed;
      stowed = replace(whole, reach, size);
    }
  }
  return stowed;
}

/** For what is recorded whole. It could otherwise name a text that this machine keeps, and have it opened. */
export function stowImitations(whole: Json): Stowed {
  return replace(whole, 'texts', Infinity, () => false);
}

function replace(whole: Json, reach: Reach, size: number, isSecret = holdsOwnKey): Stowed {
  const kept = new Map<string, string>();

  function standIn(json: Json): string {
    const text = JSON.stringify(json);
    const digest = digestOfText(text);
    kept.set(digest, text);
    return standInFor(digest);
  }

  function visitText(text: string, field = ''): string {
    // A signing key is known by the name of its field.
    const secret = isSecret(text) || (text.length < 100 && isSecret(JSON.stringify({ [field]: text })));
    // JSON spells a character in six bytes at most.
    const long = text.length > size || (text.length > size / 6 && jsonBytes(text) > size);
    return secret || long || digestIn(text) ? standIn(text) : text;
  }

  function visit(json: Json, field?: string): Json {
    if (typeof json === 'string') return visitText(json, field);
    if (Array.isArray(json)) {
      return reach !== 'texts' && jsonBytes(json) > size ? standIn(json) : json.map((item) => visit(item));
    }
    if (!isObject(json)) return json;
    if (isTagged(json) && isSecret(bytesIn(json)?.toString('latin1') ?? ''))
      return { ...json, value: standIn(json.value) };
    const fields = Object.entries(json).map(([key, child]) => [visitText(key), visit(child, key)]);
    const object = Object.fromEntries(fields);
    return reach === 'objects' && jsonBytes(object) > size ? standIn(json) : object;
  }

  return {
    json: visit(whole),
    async save() {
      for (const [digest, text] of kept) await save(digest, text);
    },
  };
}

/** Puts back what each stand-in stands for. What is put back is not looked at again. */
export async function unstow(json: Json): Promise<Json> {
  if (!holdsStandIn(json)) return json;
  const digest = digestIn(json);
  if (digest) return JSON.parse(await load(digest));
  const parts: [string, Json][] = [];
  for (const [key, child] of Object.entries(json as object)) {
    parts.push([String(await unstow(key)), await unstow(child)]);
  }
  return Array.isArray(json) ? parts.map(([, item]) => item) : Object.fromEntries(parts);
}
