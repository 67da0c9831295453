// JavaScript's values as JSON, and back. Plain JSON stays as it is, and all else is tagged where it stands.
import { EventEmitter } from 'node:events';
import SuperJSON, { type SuperJSONResult } from 'superjson';
import { isObject, type Json, mapValues, own } from '../../functions/src/protocol/json.ts';
import { LongNumber } from '../../functions/src/protocol/long-number.ts';
import { isTagged, type Tagged } from '../../functions/src/protocol/values.ts';
import { NoEffect } from '../client/failure.ts';

/** A value that would not come back from the ledger as it is. Its message says where that is, and quotes none. */
export class NotExact extends Error {
  override readonly name = 'NotExact';
}

export const NOT_JSON = '[not JSON]';

/** Beyond anything that Palinode accepts, and well short of the stack's end. */
const DEEPEST = 200;
const SCALARS: unknown[] = [Date.prototype, RegExp.prototype, URL.prototype];
const VIEWS = {
  ...{ Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array },
  ...{ Float32Array, Float64Array, BigInt64Array, BigUint64Array, DataView },
} as Record<string, new (buffer: ArrayBuffer) => unknown>;

/** Throws `NotExact` unless `decode` gives the same value back. `name` is what the error calls it. */
export function encodeExactly(value: unknown, name: 'args' | 'before'): Json {
  const refuse = (path: string[], what: string): never => {
    const where = [name, ...path].join('.').slice(0, 200);
    throw new NotExact(`${where} is ${what}, which an undo could not be given back. Use plain data.`);
  };
  return encodeWith(value, { changed: refuse, lost: refuse, keepsUnset: name === 'before' });
}

/** An instance of a class becomes its JSON. Throws `NotExact` for a cycle. */
export function encode(value: unknown, options?: Options): Json {
  return encodeWith(value, {
    ...options,
    lost(path, what) {
      throw new NotExact(`${path.join('.').slice(0, 200)} is ${what}.`);
    },
  });
}

/** For what has already happened. It never throws, and leaves out only the parts that JSON cannot hold. */
export function salvage(value: unknown, options?: Options): Json {
  try {
    return encode(value, options);
  } catch {
    const depths = depthsIn(value);
    const spelled = new Set<object>();
    // Each object is spelled once, where it is nearest the top, since a web of them has no end of paths.
    const skips = (object: object, depth: number): boolean =>
      spelled.has(object) || depth > (depths.get(object) ?? depth) || !spelled.add(object);
    return encodeWith(value, { ...options, skips, lost: () => undefined });
  }
}

interface Options {
  deepest?: number;
  /** A field that is undefined stays, as a state needs. In arguments and results it means one that was not given. */
  keepsUnset?: boolean;
}

interface Rules extends Options {
  /** A part has JSON, but would come back as something else. */
  changed?(path: string[], what: string): void;
  /** A part has no JSON. */
  lost(path: string[], what: string): void;
  skips?(object: object, depth: number): boolean;
}

function encodeWith(root: unknown, { changed, lost, skips, keepsUnset, deepest = DEEPEST }: Rules): Json {
  const path: string[] = [];
  const above = new Set<object>();

  function leaveOut(what: string): Json {
    lost(path, what);
    return NOT_JSON;
  }

  function child(key: string | number, read: () => unknown): Json | undefined {
    path.push(String(key));
    try {
      return visit(read());
    } catch (error) {
      if (error instanceof NotExact) throw error;
      return leaveOut('unreadable');
    } finally {
      path.pop();
    }
  }

  function visit(value: unknown): Json | undefined {
    if (value === undefined || value === null) return value;
    if (typeof value === 'string' || typeof value === 'boolean') return value;
    if (Object.is(value, -0)) return tag('-0', 0);
    if (typeof value === 'number') return Number.isFinite(value) ? value : scalar(value);
    if (typeof value === 'bigint') return scalar(value);
    if (typeof value !== 'object') return void changed?.(path, `a ${typeof value}`);
    if (value instanceof LongNumber) return tag('digits', value.digits);
    if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return bytes(value);
    if (SCALARS.includes(Object.getPrototypeOf(value))) {
      return value instanceof Date && Number.isNaN(value.getTime()) ? tag('Date', null) : scalar(value);
    }
    if (above.has(value) || skips?.(value, path.length)) return leaveOut('part of a cycle');
    if (path.length >= deepest) return leaveOut('nested too deeply');
    above.add(value);
    try {
      return container(value);
    } finally {
      above.delete(value);
    }
  }

  function container(value: object): Json | undefined {
    const kind = Object.getPrototypeOf(value);
    const isPlain = kind === null || Object.getPrototypeOf(kind) === null;
    if (!isPlain && ![Array.prototype, Set.prototype, Map.prototype].includes(kind)) {
      changed?.(path, `an instance of ${kind.constructor?.name || 'a class'}`);
    }
    const { toJSON } = value as { toJSON?: unknown };
    if (typeof toJSON === 'function' && !(isPlain && changed)) return visit(toJSON.call(value));
    if (Array.isArray(value)) return items(value);
    if (value instanceof Set) return tag('Set', items([...value]));
    if (value instanceof Map) {
      // As an object where that keeps its order, so that `redact` and an undo find its fields by name.
      const named = [...value.keys()].every(
        (key) => typeof key === 'string' && !/^(\d+|\$palinode)$/.test(key),
      );
      const whole = named && ![...value.values()].includes(undefined);
      return tag('Map', whole ? fields(Object.fromEntries(value)) : items([...value]));
    }
    // A socket or a request leads to credentials, and to nothing that an undo needs.
    if (skips && path.length > 0 && value instanceof EventEmitter) return NOT_JSON;
    const object = fields(value);
    return isTagged(object) ? tag('object', Object.entries(object)) : object;
  }

  function items(list: unknown[]): Json[] {
    return Array.from(list, (item, i) => {
      const json = child(i, () => item);
      return json === undefined ? tag('undefined', null) : json;
    });
  }

  function fields(object: object): Json {
    const read = (key: string) => () => (object as Record<string, unknown>)[key];
    const unset = keepsUnset ? tag('undefined', null) : undefined;
    const entries = Object.keys(object).map((key) => {
      const json = child(key, read(key));
      return [key, json === undefined ? unset : json];
    });
    return Object.fromEntries(entries.filter(([, json]) => json !== undefined));
  }

  try {
    return visit(root) ?? null;
  } catch (error) {
    if (error instanceof NotExact) throw error;
    return leaveOut('unreadable');
  }
}

function depthsIn(root: unknown): Map<object, number> {
  const depths = new Map<object, number>([[Object(root), 0]]);
  for (const [object, depth] of depths) {
    if (ArrayBuffer.isView(object) || (depth > 0 && object instanceof EventEmitter)) continue;
    if (typeof Object.getPrototypeOf(object)?.toJSON === 'function') continue;
    for (const { value, enumerable } of Object.values(Object.getOwnPropertyDescriptors(object))) {
      if (enumerable && typeof value === 'object' && value && !depths.has(value))
        depths.set(value, depth + 1);
    }
  }
  return depths;
}

function tag($palinode: string, value: Json): Tagged {
  return { $palinode, value };
}

function scalar(value: unknown): Tagged {
  const { json, meta } = SuperJSON.serialize(value as never);
  return tag(String(meta?.values), json as Json);
}

function bytes(value: ArrayBuffer | ArrayBufferView): Tagged {
  const view = ArrayBuffer.isView(value) ? value : new Uint8Array(value);
  const kind = Buffer.isBuffer(value) ? 'Buffer' : Object.prototype.toString.call(value).slice(8, -1);
  return tag(kind, Buffer.from(view.buffer, view.byteOffset, view.byteLength).toString('base64'));
}

/** The content of a tagged Buffer or typed array. */
export function bytesIn({ $palinode: kind, value }: Tagged): Buffer | undefined {
  const isBytes = kind === 'Buffer' || kind === 'ArrayBuffer' || Object.hasOwn(VIEWS, kind);
  return isBytes && typeof value === 'string' ? Buffer.from(value, 'base64') : undefined;
}

export function decode(json: Json | undefined): unknown {
  if (Array.isArray(json)) return json.map(decode);
  if (!isObject(json)) return json;
  if (!isTagged(json)) return mapValues(json, decode);
  const { $palinode: kind, value } = json;
  const content = bytesIn(json);
  if (content) {
    if (kind === 'Buffer') return content;
    const { buffer } = new Uint8Array(content);
    const View = own(VIEWS, kind);
    return View ? new View(buffer) : buffer;
  }
  const inner = decode(value);
  try {
    if (kind === '-0') return -0;
    if (kind === 'digits') return new LongNumber(String(value));
    if (kind === 'object') return Object.fromEntries(inner as [string, unknown][]);
    if (kind === 'Set') return new Set(inner as unknown[]);
    if (kind === 'Map') return new Map(Array.isArray(inner) ? inner : Object.entries(inner as object));
    if (kind === 'Date' && value === null) return new Date(Number.NaN);
    return SuperJSON.deserialize({ json: value, meta: { values: [kind], v: 1 } } as SuperJSONResult);
  } catch {
    throw new NoEffect('The call holds a tagged value that this version cannot read.');
  }
}
