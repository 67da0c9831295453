import type { Known } from '../client/registry.ts';

/** The worker connector, if any, of which `holder` has every tool that the agent is granted. */
export async function connectorOf(
  known: Known,
  holder: { toolNames(): Promise<string[]> },
): Promise<string | undefined> {
  const granted = known.registry.tools.filter(
    (tool) => known.isWorker(tool.connector) && known.isGranted(tool.name),
  );
  if (granted.length === 0) return undefined;
  const offered = new Set(await holder.toolNames());
  const fitting = [...new Set(granted.map(({ connector }) => connector))].filter((name) =>
    granted.every((tool) => tool.connector !== name || offered.has(tool.calls ?? tool.name)),
  );
  if (fitting.length > 1) {
    throw new Error(`These tools fit ${fitting.join(' and ')}. Name one in the option connector.`);
  }
  return fitting[0];
}
