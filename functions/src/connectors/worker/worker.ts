import { z } from 'zod';
import { Name } from '../../protocol/words.ts';
import type { ConnectorType } from '../connector.ts';
import { FILESYSTEM } from './filesystem.ts';
import { MEMORY } from './memory.ts';

/** The MCP servers whose manifests are built in. Each keeps its state on the machine where it runs. */
export const SERVERS = { filesystem: FILESYSTEM, memory: MEMORY };

export const WorkerSettings = z.strictObject({
  agents: z.array(Name).min(1).describe('The agents whose keys may take its jobs.'),
  server: z.enum(['filesystem', 'memory']).optional().describe('Brings the manifests of this MCP server.'),
});
type WorkerSettings = z.infer<typeof WorkerSettings>;

/** For tools that the cloud cannot reach: a process beside them polls for the calls. */
export const worker: ConnectorType<WorkerSettings> = {
  settings: WorkerSettings,
  concurrency: 16,
  agentObserves: true,
  manifests: ({ server }) => (server ? SERVERS[server] : {}),
  foresees: ({ server }, tool) => server === 'memory' && tool === 'palinode.facts',
  async open({ server }, { fleet, name }) {
    const { dispatch } = await import('./dispatch.ts');
    return { call: (call) => dispatch({ fleet, connector: name, server }, call) };
  },
};
