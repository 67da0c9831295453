// The memory server's graph as separate facts, each of which an undo can compare and put back by itself.
import { z } from 'zod';
import { type Json, JsonObject, own, sameJson } from '../../../functions/src/protocol/json.ts';
import { Conflict } from '../../client/failure.ts';
import { argumentsOf, type CallTool } from '../../tools/reads.ts';

const Texts = z.array(z.string());
const Entity = z.object({ name: z.string(), entityType: z.string(), observations: Texts });
const Relation = z.object({ from: z.string(), to: z.string(), relationType: z.string() });
const Graph = z.object({ entities: z.array(Entity), relations: z.array(Relation) });
type Entity = z.infer<typeof Entity>;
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
  /** Entities that must be there for an undo. The state lists those that are not. */
  needed: Texts.optional(),
});
type Named = z.infer<typeof Named>;

/** For a dry run: the undo calls that would have been made before this read. */
const Foreseen = z.object({ foreseen: z.array(z.object({ args: JsonObject })).default([]) });

/** What to give each of the server's tools, in this order. */
interface Changes {
  delete_entities: string[];
  create_entities: Entity[];
  delete_relations: Relation[];
  create_relations: Relation[];
  delete_observations: { entityName: string; observations: string[] }[];
  add_observations: { entityName: string; contents: string[] }[];
}

/** An entity with all that hangs on it, in a list so that it is compared whole. */
const Whole = z.tuple([z.array(Entity), z.array(Relation)]);

/**
 * For each entity that a call names, all that deleting it would remove. For each relation and observation, how
 * many times it is there: the server lets one call add the same twice.
 */
export async function readFacts(call: CallTool, args: JsonObject): Promise<JsonObject> {
  const { foreseen } = argumentsOf(Foreseen, args);
  const graph = foreseen.reduce((so, undo) => changed(so, changesFor(so, undo.args)), await graphOf(call));
  return factsIn(graph, argumentsOf(Named, args));
}

export async function restoreFacts(call: CallTool, args: JsonObject): Promise<void> {
  const changes = changesFor(await graphOf(call), args);
  const send = async (tool: keyof Changes, field: string): Promise<unknown> =>
    changes[tool].length > 0 && call(tool, { [field]: changes[tool] });
  await send('delete_entities', 'entityNames');
  await send('create_entities', 'entities');
  await send('delete_relations', 'relations');
  await send('create_relations', 'relations');
  await send('delete_observations', 'deletions');
  await send('add_observations', 'observations');
}

function changesFor(graph: Graph, args: JsonObject): Changes {
  const named = argumentsOf(Named, args);
  const wanted = argumentsOf(JsonObject, args.to);
  const now = factsIn(graph, named);
  const differs = (key: string): boolean => !sameJson(own(now, key), own(wanted, key));
  const copies = <T>(key: string, fact: T): T[] => Array(Number(own(wanted, key)) || 0).fill(fact);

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

  return {
    delete_entities: names.filter((name) => has(graph, name)),
    create_entities: wholes.flatMap(([entities]) => entities),
    delete_relations: relations.filter((one) => own(now, relationKey(one)) !== 0),
    create_relations: [...attached, ...relations.flatMap((one) => copies(relationKey(one), one))],
    delete_observations: notes
      .filter(({ key }) => own(now, key) !== 0)
      .map(({ entityName, text }) => ({ entityName, observations: [text] })),
    add_observations: added.filter(({ contents }) => contents.length > 0),
  };
}

/** The graph as the server would leave it. */
function changed({ entities, relations }: Graph, changes: Changes): Graph {
  const gone = new Set(changes.delete_entities);
  const cut = new Set(changes.delete_relations.map(relationKey));
  const dropped = groups(changes.delete_observations, ({ entityName }) => [entityName]);
  const added = groups(changes.add_observations, ({ entityName }) => [entityName]);
  const noted = (entity: Entity): Entity => {
    const texts = new Set(dropped.get(entity.name)?.flatMap(({ observations }) => observations));
    const more = added.get(entity.name)?.flatMap(({ contents }) => contents) ?? [];
    return { ...entity, observations: [...entity.observations.filter((one) => !texts.has(one)), ...more] };
  };
  const kept = relations.filter(
    (one) => !gone.has(one.from) && !gone.has(one.to) && !cut.has(relationKey(one)),
  );
  const there = new Set(kept.map(relationKey));
  return {
    entities: [...entities.filter(({ name }) => !gone.has(name)), ...changes.create_entities].map(noted),
    relations: [...kept, ...changes.create_relations.filter((one) => !there.has(relationKey(one)))],
  };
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
  const ends = named.entities
    .flatMap((name) => attached.get(name) ?? [])
    .flatMap(({ from, to }) => [from, to]);
  const neighbours = [...new Set(ends)].filter(
    (name) => entities.has(name) && !named.entities.includes(name),
  );
  return Object.fromEntries([
    ...(named.anchored && neighbours.length > 0 ? [['neighbours', neighbours]] : []),
    ...(named.needed ? [['missing', named.needed.filter((name) => !entities.has(name))]] : []),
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
