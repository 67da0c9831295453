import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { root } from '../bootstrap/setup.js';
import type { Stack } from '../stack/stack.ts';

const SERVER = join(root, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');

/** The reference filesystem server on `folder`: direct, or behind `palinode proxy` with a fleet of its own. */
export async function openFilesystem(folder: string, proxy?: { stack: Stack; cli: string }) {
  const fleet = await proxy?.stack.fleet({
    connectors: { files: { type: 'worker', agents: ['agent'], server: 'filesystem' } },
    agents: { agent: { owner: 'bench', tools: ['*'] } },
  });
  const env = fleet && {
    PALINODE_URL: fleet.url,
    PALINODE_AGENT_KEY: await fleet.agent('agent').key(),
    PALINODE_STATE_DIR: `${folder}-state`,
  };
  const args = [...(proxy ? [proxy.cli, 'proxy', '--', process.execPath] : []), SERVER, folder];
  const client = new Client({ name: 'bench', version: '1' });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: 'ignore' }));
  return {
    async call(name: string, given: Record<string, unknown>): Promise<void> {
      const reply = await client.callTool({ name, arguments: given });
      if (reply.isError) throw new Error(JSON.stringify(reply));
    },
    stop: () => client.close(),
  };
}
