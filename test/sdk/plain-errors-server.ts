// A server in the manner of Python's MCP SDK. Each result is a text under `result`, and none is marked `isError`.
import { readFileSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const file = process.argv[2] as string;
const error = (code, message) => JSON.stringify({ error: true, code, message });
const TOOLS = {
  project_register: (state, { name, path }) => {
    if (name in state) return error('conflict', `project '${name}' already registered`);
    if (!path.startsWith('/')) return error('invalid_path', 'path must be absolute');
    state[name] = { name, path };
    return JSON.stringify(state[name]);
  },
  project_get: (state, { name }) =>
    name in state ? JSON.stringify(state[name]) : error('not_found', `project '${name}' not registered`),
  project_remove: (state, { name }) =>
    name === 'pinned' ? error('busy', 'it is in use') : JSON.stringify({ removed: delete state[name] }),
};
const tools = Object.keys(TOOLS).map((name) => {
  const required = name === 'project_register' ? ['name', 'path'] : ['name'];
  const properties = Object.fromEntries(required.map((field) => [field, { type: 'string' }]));
  const outputSchema = { type: 'object', properties: { result: { type: 'string' } } };
  return { name, inputSchema: { type: 'object', properties, required }, outputSchema };
});
const METHODS = {
  initialize: () => ({
    protocolVersion: '2025-11-25',
    capabilities: { tools: {} },
    serverInfo: { name: 'projects', version: '1' },
  }),
  'tools/list': () => ({ tools }),
  'tools/call': ({ name, arguments: args }) => {
    const state = JSON.parse(readFileSync(file, 'utf8'));
    const text = TOOLS[name](state, args);
    if (name !== 'project_get') writeFileSync(file, JSON.stringify(state));
    return { content: [{ type: 'text', text }], structuredContent: { result: text } };
  },
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const reply = METHODS[method]
    ? { result: METHODS[method](params) }
    : { error: { code: -32601, message: 'Method not found' } };
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
}
