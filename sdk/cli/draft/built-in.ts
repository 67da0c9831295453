import { SERVERS } from '../../../functions/src/connectors/worker/worker.ts';
import { pathsUsed } from '../../../functions/src/policy/template.ts';
import type { SeenTool } from './seen.ts';

export type BuiltIn = keyof typeof SERVERS;

/**
 * The server with built-in manifests that these tools are from. A server's list must have every one of its tools.
 * Shadow mode may have seen only some, and then none may be a stranger.
 */
export function builtInServer(tools: SeenTool[]): BuiltIn | undefined {
  const byName = new Map(tools.map((tool) => [tool.tool, tool]));
  return (Object.keys(SERVERS) as BuiltIn[]).find((server) => {
    const manifests = Object.entries(SERVERS[server]);
    const known = manifests.filter(([name]) => byName.has(name));
    const wanted = tools.some(({ listed }) => listed) ? manifests : tools;
    const fits = known.every(([name, { observe }]) =>
      pathsUsed(observe).every(
        ([root, field = '']) => root !== 'args' || field === 'real' || byName.get(name)?.fields.has(field),
      ),
    );
    return known.length > 0 && known.length === wanted.length && fits;
  });
}
