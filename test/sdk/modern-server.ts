// An MCP server of the current protocol line. Run as a program, it serves standard input and output.
import { acceptedContent, inputRequired, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const say = (text: string) => ({ content: [{ type: 'text' as const, text }] });
const inputSchema = z.object({ text: z.string() });
const Confirm = z.object({ confirm: z.boolean() });

export function registerOffice(server: McpServer): void {
  server.registerResource('motd', 'office://motd', {}, (uri) => ({
    contents: [{ uri: uri.href, text: 'a\u2028b' }],
  }));
  server.registerPrompt('greet', {}, () => ({
    messages: [{ role: 'user', content: { type: 'text', text: 'Hello' } }],
  }));
  server.registerTool('lookup', {}, () =>
    say(
      Object.keys(process.env)
        .filter((name) => name.startsWith('PALINODE_'))
        .join(),
    ),
  );
  server.registerTool('wire', { inputSchema }, ({ text }) => say(`wired ${text}`));
  server.registerTool('note', { inputSchema }, async ({ text }, { mcpReq }) => {
    if (text === 'crash') process.exit(7);
    if (text.startsWith('throw ')) throw new Error(text);
    if (text === 'hang') await new Promise(() => {});
    const progressToken = mcpReq._meta?.progressToken;
    if (progressToken !== undefined)
      await mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: 1 } });
    return { ...say(`noted ${text}`), _meta: { 'office/own': true } };
  });
  server.registerTool('email', { inputSchema }, ({ text }, { mcpReq }) =>
    acceptedContent(mcpReq.inputResponses, 'sure', Confirm)?.confirm
      ? say(`sent ${text}`)
      : inputRequired({
          inputRequests: { sure: inputRequired.elicit({ message: 'Send?', requestedSchema: Confirm }) },
        }),
  );
}

if (import.meta.main) {
  serveStdio(() => {
    const server = new McpServer({ name: 'office', version: '1' });
    registerOffice(server);
    return server;
  });
}
