// Real MCP servers behind a real `palinode proxy`, each in a scratch folder.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  lstatSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { onTestFinished } from 'vitest';
import { commandEnv, MAIN } from '../cli/palinode.ts';
import { waitFor } from '../stack/index.ts';

const serverIn = (name) => [process.execPath, resolve('node_modules', name, 'dist/index.js')];
export const FILESYSTEM = serverIn('@modelcontextprotocol/server-filesystem');
export const MEMORY = serverIn('@modelcontextprotocol/server-memory');
export const TASKS = serverIn('@stevestomp/ohno-mcp');

export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'palinode-scratch-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The variables of a machine of its own. */
export async function machineOf(fleet, agent = 'clerk') {
  const home = scratch();
  const key = await fleet.agent(agent).key();
  return {
    ...commandEnv(),
    HOME: home,
    PALINODE_STATE_DIR: join(home, 'state'),
    PALINODE_URL: fleet.url,
    PALINODE_AGENT_KEY: key,
  };
}

export async function clientOf([command, ...args], env) {
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(new StdioClientTransport({ command, args, env, stderr: 'ignore' }));
  onTestFinished(() => client.close());
  return {
    client,
    close: () => client.close(),
    call: (name, given = {}) => client.callTool({ name, arguments: given }),
  };
}

export const proxied = (server, env, run = 'r') =>
  clientOf([process.execPath, MAIN, 'proxy', '--run', run, '--', ...server], env);

/** `palinode proxy --worker`, once it has begun. */
export async function undoing(server, env) {
  const child = spawn(process.execPath, [MAIN, 'proxy', '--worker', '--', ...server], { env });
  const exited = once(child, 'exit');
  const stop = () => child.kill() && exited;
  onTestFinished(stop);
  let said = '';
  child.stderr.on('data', (text) => {
    said += text;
  });
  await waitFor(() => said.includes('Taking the undo calls'));
  return { stop };
}

/** Everything under a folder: a file's text, `/` for a folder, and where a link leads. */
export function treeOf(folder, under = '') {
  const entries = readdirSync(join(folder, under)).flatMap((name) => {
    const [path, whole] = [join(under, name), join(folder, under, name)];
    const found = lstatSync(whole);
    if (found.isSymbolicLink()) return [[path, `-> ${readlinkSync(whole)}`]];
    if (found.isFile()) return [[path, readFileSync(whole, 'utf8')]];
    return [[path, '/'], ...Object.entries(treeOf(folder, path))];
  });
  return Object.fromEntries(entries);
}

/** Undoes a run, and gives its actions once the reversal has ended. */
export async function undo(fleet, runId = 'r') {
  const { reversalId } = await fleet.post('undo', { runId });
  await waitFor(async () => {
    const reply = await fleet.get(`reversals/${reversalId}`);
    return ['done', 'needs_attention'].includes(reply.status);
  });
  return (await fleet.run(runId)).actions;
}

/** The text of every document of a fleet. */
export async function everythingIn(document) {
  const collections = await document.listCollections();
  const documents = (await Promise.all(collections.map((one) => one.listDocuments()))).flat();
  const inner = await Promise.all(documents.map(everythingIn));
  return [JSON.stringify((await document.get()).data() ?? {}), ...inner].join('\n');
}
