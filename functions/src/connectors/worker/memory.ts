import type { JsonObject } from '../../protocol/json.ts';
import type { Manifest, UndoCall } from '../../protocol/manifest.ts';

/**
 * The server skips what is already there and says nothing of what was not, so a call's arguments do not tell what
 * it changed. The proxy reads each fact that the call names, and the undo puts back those that differ.
 */
function writer(facts: JsonObject, checks: Partial<UndoCall> = {}): Manifest {
  return {
    tier: 'T0',
    observe: { tool: 'palinode.facts', args: facts, ignore: ['neighbours'] },
    undo: { tool: 'palinode.restore_facts', args: { ...facts, to: '${before}' }, ...checks },
  };
}

/** A deleted entity comes back with its relations, which must still lead somewhere. */
const NEIGHBOURS_REMAIN: Partial<UndoCall> = {
  observe: { tool: 'palinode.facts', args: { needed: '${before.?neighbours.orValue([])}' } },
  require: [{ path: '/missing', op: 'equals', value: [] }],
};

/** For `@modelcontextprotocol/server-memory`, behind `palinode proxy`. */
export const MEMORY: Record<string, Manifest> = {
  read_graph: { tier: 'read' },
  search_nodes: { tier: 'read' },
  open_nodes: { tier: 'read' },
  create_entities: writer({ entities: '${args.entities.map(one, one.name)}' }),
  delete_entities: writer({ entities: '${args.entityNames}', anchored: true }, NEIGHBOURS_REMAIN),
  create_relations: writer({ relations: '${args.relations}' }),
  delete_relations: writer({ relations: '${args.relations}', anchored: true }),
  add_observations: writer({ observations: '${args.observations}' }),
  delete_observations: writer({ observations: '${args.deletions}', anchored: true }),
};
