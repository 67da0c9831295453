// What a dry run's reads would find once the steps before them had been taken.
import { LRUCache } from 'lru-cache';
import { isIdKey } from '../executor/ids.ts';
import { type Look, look } from '../executor/observe.ts';
import { derivedId } from '../platform/digest.ts';
import { ExpressionError, type Scope } from '../policy/expression.ts';
import { fillObject, stringsIn } from '../policy/template.ts';
import {
  isObject,
  type Json,
  type JsonObject,
  jsonBytes,
  mapValues,
  own,
  sameJson,
} from '../protocol/json.ts';
import type { Observe } from '../protocol/manifest.ts';
import type { FleetSetup } from '../registry/configs.ts';

const MOST_BYTES = 32 * 1024 * 1024;

export class ForeseenWorld {
  readonly #setup: FleetSetup;
  /** Real reads, of the steps that are about to be played. */
  readonly #reads = new Map<string, Promise<Look>>();
  /** What a step has left where it read. */
  readonly #left = new LRUCache<string, { state: Json }>({ maxSize: MOST_BYTES, sizeCalculation: jsonBytes });
  /** The names that undone moves have swapped, the latest first. */
  readonly #swaps: [string, string][] = [];
  /** What steps have removed or changed, and the texts by which they read it. */
  readonly #taken: JsonObject[] = [];
  readonly #names = new Set<string>();
  readonly #calls: { connector?: string; tool: string; args: JsonObject; texts: string[] }[] = [];

  constructor(setup: FleetSetup) {
    this.#setup = setup;
  }

  async read(observe: Observe, scope: Scope): Promise<Look> {
    const real = this.#locate(observe, scope);
    if (!real) return look(this.#setup, { observe }, scope);
    const left = this.#left.get(real.key);
    if (left) return { observed: left.state };
    // The arguments are passed as values, so that nothing in them is read as an expression.
    const reading =
      this.#reads.get(real.key) ??
      look(this.#setup, { observe: { ...observe, args: '${item}' } }, { ...scope, item: real.args });
    this.#reads.set(real.key, reading);
    return reading;
  }

  /** Whether the connector can make this read as if the plan's calls so far had been made. */
  foresees({ connector = '', tool }: Observe): boolean {
    const { type, settings } = this.#setup.connectors.get(connector) ?? {};
    return Boolean(type?.foresees?.(settings, tool));
  }

  /** For such a read. It is given the calls that share a text with it. */
  readAfterCalls(observe: Observe, scope: Scope): Promise<Look> {
    const { args } = this.#locate(observe, scope) ?? {};
    if (!args) return this.read(observe, scope);
    const texts = new Set(Array.from(stringsIn(args), ({ text }) => text));
    const foreseen = this.#calls
      .filter((call) => call.connector === observe.connector && call.texts.some((text) => texts.has(text)))
      .map((call) => ({ tool: call.tool, args: call.args }));
    return look(
      this.#setup,
      { observe: { ...observe, args: '${item}' } },
      { ...scope, item: { ...args, foreseen } },
    );
  }

  make(call: { connector?: string; tool: string; args: JsonObject }): void {
    if (this.#setup.connectors.get(call.connector ?? '')?.type.foresees)
      this.#calls.push({ ...call, texts: Array.from(stringsIn(call.args), ({ text }) => text) });
  }

  /** Whether a step has said what this read will find. */
  knows(observe: Observe, scope: Scope): boolean {
    return this.#left.has(this.#locate(observe, scope)?.key ?? '');
  }

  /** Whether a step has changed something at or under one of these names. */
  hasTouched(names: readonly string[]): boolean {
    return names.some((name) => this.#names.has(this.#realName(name)));
  }

  leave(observe: Observe, scope: Scope, { was, is }: { was: Json; is: Json }): void {
    const real = this.#locate(observe, scope);
    if (!real) return;
    this.#left.set(real.key, { state: is });
    for (const { text } of stringsIn(real.args)) if (text.length < 1000) this.#names.add(text);
    const ids = Object.entries(isObject(was) && is === null ? was : {}).filter(
      ([name]) => isIdKey(name) || name === 'name',
    );
    if (ids.length > 0) this.#taken.push(Object.fromEntries(ids));
  }

  /** The undo of a move: what is now at `to` will be at `from`. */
  moveBack([from, to]: [string, string]): void {
    this.#swaps.unshift([from, to].map((name) => name.replace(/(?<=.)\/$/, '')) as [string, string]);
  }

  /** Whether a step will have removed this item of a listing. */
  hasRemoved(item: Json): boolean {
    // An undone move takes it away.
    if (isObject(item) && typeof item.id === 'string' && this.#realName(item.id) !== item.id) return true;
    return this.#taken.some((ids) => {
      const shared = Object.keys(ids).filter((name) => isObject(item) && Object.hasOwn(item, name));
      if (!isObject(item)) return sameJson(item, own(ids, 'id'));
      return shared.length > 0 && shared.every((name) => sameJson(own(item, name), own(ids, name)));
    });
  }

  forgetReads(): void {
    this.#reads.clear();
  }

  #locate(
    { connector, tool, args, at }: Observe,
    scope: Scope,
  ): { key: string; args: JsonObject } | undefined {
    try {
      const real = this.#renamed(fillObject(args, scope)) as JsonObject;
      return { key: derivedId(connector ?? null, tool, real, at ?? null), args: real };
    } catch (error) {
      if (error instanceof ExpressionError) return undefined;
      throw error;
    }
  }

  #renamed(value: Json): Json {
    if (typeof value === 'string') return this.#realName(value);
    if (Array.isArray(value)) return value.map((item) => this.#renamed(item));
    return isObject(value) ? mapValues(value, (child) => this.#renamed(child)) : value;
  }

  /** Where the thing that will have this name is now. */
  #realName(name: string): string {
    return this.#swaps.reduce((current, [a, b]) => {
      const under = (folder: string): boolean => current === folder || current.startsWith(`${folder}/`);
      if (under(a)) return b + current.slice(a.length);
      return under(b) ? a + current.slice(b.length) : current;
    }, name);
  }
}
