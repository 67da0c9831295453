import type { JsonObject } from '../../protocol/json.ts';
import type { Manifest } from '../../protocol/manifest.ts';

/**
 * The server skips what is already there and says nothing of what was not, so a call's arguments do not tell what
 * it changed. The proxy reads each fact that the call names, and the undo puts back those that differ.
 */
function writer(facts: JsonObject): Manifest {
  return {
    tier: 'T0',
    observe: { tool: 'palinode.facts', args: facts },
    undo: { tool: 'palinode.restore_facts', args: { ...facts, to: '${before}' } },
  };
}

/** For `@modelcontextprotocol/server-memory`, behind `palinode proxy`. */
export const MEMORY: Record<string, Manifest> = {
  read_graph: { tier: 'read' },
  search_nodes: { tier: 'read' },
  open_nodes: { tier: 'read' },
  create_entities: writer({ entities: '${args.entities.map(one, one.name)}' }),
  delete_entities: writer({ entities: '${args.entityNames}', anchored: true }),
  create_relations: writer({ relations: '${args.relations}' }),
  delete_relations: writer({ relations: '${args.relations}', anchored: true }),
  add_observations: writer({ observations: '${args.observations}' }),
  delete_observations: writer({ observations: '${args.deletions}', anchored: true }),
};
