// Runs the command line as a user does: a process of its own, with only the variables given.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll } from 'vitest';
import { root } from '../../scripts/bootstrap/setup.js';

export const MAIN = join(root, 'sdk', 'cli', 'main.ts');
const COMPILE_CACHE = join(root, 'node_modules', '.cache', 'palinode-cli');

export function commandEnv() {
  const { PATH, HOME, PALINODE_CACHE, PALINODE_STATE_DIR } = process.env;
  return {
    PATH,
    HOME,
    PALINODE_CACHE,
    PALINODE_STATE_DIR,
    METADATA_SERVER_DETECTION: 'none',
    NODE_COMPILE_CACHE: COMPILE_CACHE,
  };
}

export function start(args, { env = {}, cwd = root, main = MAIN } = {}) {
  return spawn(process.execPath, [main, ...args], { cwd, env: { ...commandEnv(), ...env } });
}

export async function finish(child) {
  const [out, err, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return {
    code,
    out,
    err,
    get json() {
      return JSON.parse(out);
    },
  };
}

export function palinode(args, { input = '', ...options } = {}) {
  const child = start(args, options);
  child.stdin.on('error', () => {}).end(input);
  return finish(child);
}

export function envOf(fleet, key = fleet.operatorKey) {
  return { PALINODE_URL: fleet.url, PALINODE_KEY: key };
}

/** The command line, as a fleet's operator. */
export function operatorOf(fleet) {
  return (args, options = {}) => palinode(args, { env: envOf(fleet), ...options });
}

/** A folder that lasts as long as the test file. Returns the path of a file in it, written if given. */
export function useFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'palinode-cli-'));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return (name = '', content = undefined) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
}
