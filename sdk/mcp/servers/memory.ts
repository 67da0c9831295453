// The memory server's graph as separate facts, each of which an undo can compare and put back by itself.
import { z } from 'zod';
import { type Json, JsonObject, own, sameJson } from '../../../functions/src/protocol/json.ts';
import { Conflict } from '../../client/failure.ts';
import { argumentsOf, type CallTool } from '../../tools/reads.ts';

const Texts = z.array(z.string());
const Entity = z.object({ name: z.string(), entityType: z.string(), observations: Texts });
const Relation = z.object({ from: z.string(), to: z.string(), relationType: z.string() });
const Graph = z.object({ entities: z.array(Entity), relations: z.array(Relation) });
type Relation = z.infer<typeof Relation>;
type Graph = z.infer<typeof Graph>;

const Named = z.object({
  entities: Texts.default([]),
  relations: z.array(Relation).default([]),
  observations: z
    .array(z.object({ entityName: z.string(), contents: Texts.optional(), observations: Texts.optional() }))
    .default([]),
  /** For a deletion. A fact cannot be put back on an entity that has since gone, so that shows in the state. */
  anchored: z.boolean().default(false),
});
type Named = z.infer<typeof Named>;

/** An entity with all that hangs on it, in a list so that it is compared whole. */
const Whole = z.tuple([z.array(Entity), z.array(Relation)]);

/**
 * For each entity that a call names, all that deleting it would remove. For each relation and observation, how
 * many times it is there: the server lets one call add the same twice.
 */
export async function readFacts(call: CallTool, args: JsonObject): Promise<JsonObject> {
  return factsIn(await graphOf(call), argumentsOf(Named, args));
}

export async function restoreFacts(call: CallTool, args: JsonObject): Promise<void> {
  const named = argumentsOf(Named, args);
  const wanted = argumentsOf(JsonObject, args.to);
  const graph = await graphOf(call);
  const now = factsIn(graph, named);
  const differs = (key: string): boolean => !sameJson(own(now, key), own(wanted, key));
  const copies = <T>(key: string, fact: T): T[] => Array(Number(own(wanted, key)) || 0).fill(fact);
  const send = async (tool: string, field: string, list: Json[]): Promise<unknown> =>
    list.length > 0 && call(tool, { [field]: list });

  const names = [...new Set(named.entities)].filter((name) => differs(entityKey(name)));
  const wholes = names.map((name) => argumentsOf(Whole, own(wanted, entityKey(name))));
  // A relation between two of them is in both.
  const attached = wholes.flatMap(([, relations], i) =>
    relations.filter(({ from, to }) => !names.slice(0, i).some((name) => name === from || name === to)),
  );
  const relations = distinct(named.relations, relationKey).filter((one) => differs(relationKey(one)));
  const notes = notesIn(named).filter(({ key }) => differs(key));
  const added = notes.map(({ key, entityName, text }) => ({ entityName, contents: copies(key, text) }));
  if (added.some((one) => one.contents.length > 0 && !has(graph, one.entityName))) {
    throw new Conflict('The entity of an observation no longer exists.');
  }

  await send(
    'delete_entities',
    'entityNames',
    names.filter((name) => has(graph, name)),
  );
  await send(
    'create_entities',
    'entities',
    wholes.flatMap(([entities]) => entities),
  );
  await send(
    'delete_relations',
    'relations',
    relations.filter((one) => own(now, relationKey(one)) !== 0),
  );
  await send('create_relations', 'relations', [
    ...attached,
    ...relations.flatMap((one) => copies(relationKey(one), one)),
  ]);
  const removed = notes.filter(({ key }) => own(now, key) !== 0);
  await send(
    'delete_observations',
    'deletions',
    removed.map(({ entityName, text }) => ({ entityName, observations: [text] })),
  );
  await send(
    'add_observations',
    'observations',
    added.filter(({ contents }) => contents.length > 0),
  );
}

/** All of it, because `open_nodes` leaves out a relation whose entity does not exist. */
async function graphOf(call: CallTool): Promise<Graph> {
  return Graph.parse(await call('read_graph', {}));
}

function factsIn(graph: Graph, named: Named): JsonObject {
  const entities = groups(graph.entities, ({ name }) => [name]);
  const attached = groups(graph.relations, ({ from, to }) => [...new Set([from, to])]);
  const relations = groups(graph.relations, (one) => [relationKey(one)]);
  const counted = (count: number, ends: string[]): Json => {
    const missing = named.anchored && count === 0 ? ends.filter((name) => !entities.has(name)) : [];
    return missing.length > 0 ? `There is no ${missing.join(' and no ')}.` : count;
  };
  // An observation that is put back goes last, which must not look like an edit. A deleted entity keeps its order.
  const whole = (name: string): Json => [
    (entities.get(name) ?? []).map((one) =>
      named.anchored ? one : { ...one, observations: one.observations.toSorted() },
    ),
    (attached.get(name) ?? []).toSorted((a, b) => (relationKey(a) < relationKey(b) ? -1 : 1)),
  ];
  return Object.fromEntries([
    ...named.entities.map((name) => [entityKey(name), whole(name)]),
    ...named.relations.map((one) => [
      relationKey(one),
      counted(relations.get(relationKey(one))?.length ?? 0, [one.from, one.to]),
    ]),
    ...notesIn(named).map(({ key, entityName, text }) => {
      const held = entities.get(entityName)?.[0]?.observations ?? [];
      return [key, counted(held.filter((one) => one === text).length, [entityName])];
    }),
  ]);
}

function notesIn({ observations }: Named): { key: string; entityName: string; text: string }[] {
  const notes = observations.flatMap(({ entityName, contents, observations: texts }) =>
    [...(contents ?? []), ...(texts ?? [])].map((text) => {
      return { key: `observation ${JSON.stringify([entityName, text])}`, entityName, text };
    }),
  );
  return distinct(notes, ({ key }) => key);
}

function entityKey(name: string): string {
  return `entity ${JSON.stringify(name)}`;
}

function relationKey({ from, relationType, to }: Relation): string {
  return `relation ${JSON.stringify([from, relationType, to])}`;
}

function has({ entities }: Graph, name: string): boolean {
  return entities.some((one) => one.name === name);
}

function distinct<T>(items: T[], keyOf: (item: T) => string): T[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

function groups<T>(items: T[], keysOf: (item: T) => string[]): Map<string, T[]> {
  const grouped = new Map<string, T[]>();
  for (const item of items) {
    for (const key of keysOf(item)) grouped.get(key)?.push(item) ?? grouped.set(key, [item]);
  }
  return grouped;
}
