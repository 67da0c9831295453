import { z } from 'zod';
import { isObject, Json, JsonObject, own, sameJson } from '../../protocol/json.ts';
import { conflict, fail, type Tool, type ToolCall, tool } from '../tools.ts';

/** One record, held against other writers until its change has committed. */
export interface HeldRecord {
  now: JsonObject | null;
  /** How its set is laid out now, where a migration can change that. Its undo is given this back. */
  layout?(): Json;
  insert(fields: JsonObject, restoring: boolean): Promise<{ key: Json; record: JsonObject }>;
  /** Gives the whole record afterwards. `absent` fields are removed, where a record can lack one. */
  update(fields: JsonObject, absent: string[]): Promise<JsonObject>;
  remove(): Promise<void>;
  /** Refuses if anything added since would be left without this record, and the service would not say so. */
  refuseOrphans?(since: number | undefined): Promise<void>;
}

/** What an action knew of its record. With it, the record is given in the names and forms of that time. */
export interface Known {
  layout?: Json;
  /** Every field, as the action made the record or found it. */
  whole?: JsonObject;
  /** The action made the record. */
  made?: boolean;
  /** The fields that it wrote. */
  written?: JsonObject;
}

export interface RecordSet {
  read(key: Json, call: ToolCall, known?: Known): Promise<JsonObject | null>;
  /** All or nothing. With a journal, a repeated call gets its first result and `act` does not run. */
  change(
    key: Json | undefined,
    call: ToolCall,
    act: (held: HeldRecord) => Promise<Json>,
    known?: Known,
  ): Promise<Json>;
}

const Key = z.custom<Json>((key) => key !== undefined && key !== null, 'is required');
const Keyed = z.object({ key: Key });
const Write = Keyed.extend({ fields: JsonObject });
const Undo = Keyed.extend({ layout: Json.optional() });

/** The arguments of `forget`. */
export const Forgotten = z.object({ keys: z.array(z.string()) });

/** The tools that the manifests beside this file name. Every write is conditional. */
export function recordTools(name: string, set: RecordSet, ignore: readonly string[]): Record<string, Tool> {
  const everyField = (...records: (Json | undefined)[]): string[] =>
    records
      .flatMap((one) => (isObject(one) ? Object.keys(one) : []))
      .filter((field) => !ignore.includes(field));

  const create = tool(Write.partial({ key: true }), ({ key, fields }, call) =>
    set.change(key, call, (held) => insert(held, fields)),
  );
  const tools: Record<string, Tool> = {
    get: tool(Keyed, ({ key }, call) => set.read(key, call, knownFrom(call))),
    exists: tool(Keyed, async ({ key }, call) => ({
      exists: (await set.read(key, call, knownFrom(call) ?? {})) !== null,
    })),
    create,
    insert: create,
    update: tool(Write, ({ key, fields }, call) =>
      set.change(key, call, (held) => update(held, fields, call)),
    ),
    upsert: tool(Write, ({ key, fields }, call) =>
      set.change(key, call, (held) => {
        // The undo was chosen by the pre-state, so that decides here too.
        const wasThere = call.before === undefined ? held.now !== null : call.before !== null;
        return wasThere ? update(held, fields, call) : insert(held, fields);
      }),
    ),
    delete: tool(Keyed, ({ key }, call) =>
      set.change(key, call, async (held) => {
        requireSame(held, call.before, everyField(held.now, call.before));
        await held.remove();
        return { deleted: true, ...layoutOf(held) };
      }),
    ),

    restore: tool(
      Undo.extend({ fields: JsonObject, absent: z.array(z.string()).default([]) }),
      ({ key, layout, fields, absent }, call) => {
        const restore = async (held: HeldRecord): Promise<Json> => {
          requireSame(held, call.expected, Object.keys(fields));
          await held.update(
            fields,
            absent.filter((field) => Object.hasOwn(fields, field)),
          );
          return { restored: Object.keys(fields) };
        };
        return set.change(key, call, restore, { layout, written: objectOr(call.expected) });
      },
    ),
    remove: tool(Undo.extend({ since: z.number().optional() }), ({ key, layout, since }, call) => {
      const remove = async (held: HeldRecord): Promise<Json> => {
        if (held.now === null) return { removed: false };
        requireSame(held, call.expected, everyField(held.now, call.expected));
        await held.refuseOrphans?.(since);
        await held.remove();
        return { removed: true };
      };
      return set.change(key, call, remove, { layout, whole: objectOr(call.expected), made: true });
    }),
    reinsert: tool(Undo.extend({ record: JsonObject }), ({ key, layout, record }, call) => {
      const reinsert = async (held: HeldRecord): Promise<Json> => {
        if (held.now !== null) conflict('Another record now has this key.');
        await held.insert(record, true);
        return { reinserted: true };
      };
      return set.change(key, call, reinsert, { layout, whole: record });
    }),
  };
  return Object.fromEntries(Object.entries(tools).map(([verb, run]) => [`${name}.${verb}`, run]));
}

/** The table or collection that a tool's name begins with. */
export function setOf(tool: string): string {
  return tool.slice(0, Math.max(0, tool.lastIndexOf('.')));
}

function knownFrom({ about }: ToolCall): Known | undefined {
  if (!about) return undefined;
  const { layout, record, written } = objectOr(about.result) ?? {};
  return {
    layout,
    whole: objectOr(record ?? about.before),
    made: isObject(record),
    written: objectOr(written),
  };
}

function objectOr(value: Json | undefined): JsonObject | undefined {
  return isObject(value) ? value : undefined;
}

function layoutOf({ layout }: HeldRecord): JsonObject {
  return layout === undefined ? {} : { layout: layout() };
}

async function insert(held: HeldRecord, fields: JsonObject): Promise<Json> {
  if (held.now !== null) fail('A record with this key already exists.');
  const { key, record } = await held.insert(fields, false);
  const id = isObject(key) ? Object.values(key).join('/') : key;
  return { id, key, record, written: pick(record, fields), ...layoutOf(held) };
}

async function update(held: HeldRecord, fields: JsonObject, { before }: ToolCall): Promise<Json> {
  requireSame(held, before, Object.keys(fields));
  return { written: pick(await held.update(fields, []), fields), ...layoutOf(held) };
}

function requireSame({ now }: HeldRecord, expected: Json | undefined, fields: string[]): void {
  if (now === null) conflict('The record does not exist.');
  if (expected === undefined) return;
  const earlier = isObject(expected) ? expected : {};
  const changed = new Set(fields.filter((field) => !sameJson(own(now, field), own(earlier, field))));
  if (changed.size > 0) conflict(`Someone else has changed ${[...changed].join(', ')}.`);
}

function pick(record: JsonObject, fields: JsonObject): JsonObject {
  return Object.fromEntries(Object.keys(fields).map((field) => [field, own(record, field) ?? null]));
}
