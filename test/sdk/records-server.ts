// An MCP server whose ids no double can hold, as those of a server written in Python or Go may be.
import { readFileSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

export const [PERSONS, AGENTS] = ['9007199254740992', '9007199254740993'];

/** The reply to one line, if it wants one. `file` lists the ids of the records. */
export function answer(line: string, file: string): string | undefined {
  const { id, method, params } = JSON.parse(line);
  const reply = (result: string) => `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${result}}`;
  const ids = readFileSync(file, 'utf8').split(' ');
  if (id === undefined) return undefined;
  if (method === 'initialize')
    return reply(
      '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"r","version":"1"}}',
    );
  if (method === 'server/discover')
    return JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32601, message: 'Method not found' } });
  if (method === 'tools/list')
    return reply(
      JSON.stringify({ tools: ['add', 'remove'].map((name) => ({ name, inputSchema: { type: 'object' } })) }),
    );
  if (params?.name === 'add') {
    writeFileSync(file, [...ids, AGENTS].join(' '));
    return reply(`{"content":[],"structuredContent":{"id":${AGENTS}}}`);
  }
  const digits = /"record":(\d+)/.exec(line)?.[1];
  writeFileSync(file, ids.filter((one) => one !== digits).join(' '));
  return reply(`{"content":[],"isError":${digits === undefined}}`);
}

if (process.argv[1] === import.meta.filename) {
  for await (const line of createInterface(process.stdin)) {
    const text = answer(line, process.argv[2] as string);
    if (text) console.log(text);
  }
}
