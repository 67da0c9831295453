import { Client, StreamableHTTPClientTransport, type Tool } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { serverEnvironment, type Target, urlOf } from './target.ts';

async function connectTo(target: Target, headers: Record<string, string> = {}): Promise<Client> {
  const [command = '', ...args] = target;
  const url = urlOf(target);
  const client = new Client({ name: 'palinode', version: '1' }, { versionNegotiation: { mode: 'auto' } });
  await client.connect(
    url
      ? new StreamableHTTPClientTransport(url, { requestInit: { headers } })
      : new StdioClientTransport({ command, args, env: serverEnvironment() }),
  );
  return client;
}

/** Every tool of a server, which is started and stopped for the purpose. */
export async function listTools(target: Target, headers?: Record<string, string>): Promise<Tool[]> {
  const client = await connectTo(target, headers);
  try {
    return (await client.listTools()).tools;
  } finally {
    await client.close();
  }
}
