// What a worker keeps on its machine, and how Palinode tells one worker from another.
import { randomUUID } from 'node:crypto';
import { linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { digestOf, labelFor } from '../client/plain.ts';
import type { ToolSource } from './source.ts';

const THIS_PROCESS = randomUUID();
const ids = new Map<string, string>();

export function stateFolder(): string {
  const { PALINODE_STATE_DIR, XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  if (PALINODE_STATE_DIR) return resolve(PALINODE_STATE_DIR);
  return join(XDG_STATE_HOME || LOCALAPPDATA || join(homedir(), '.local', 'state'), 'palinode');
}

/** `MACHINE/PLACE`. Workers with the same label are taken to see the same state. */
export function machineLabel(source?: Pick<ToolSource, 'place'>): string {
  const { PALINODE_MACHINE } = process.env;
  if (PALINODE_MACHINE) return labelFor(PALINODE_MACHINE.replaceAll('/', '-'));
  const id = machineId();
  // Containers of one image, and hosts that share a home, share the id. A laptop's name changes with its network.
  const machine = digestOf(id, process.platform === 'linux' ? hostname() : '');
  return `${machine}/${digestOf(id, source?.place ?? THIS_PROCESS)}`;
}

function machineId(): string {
  let folder = '';
  try {
    folder = stateFolder();
    if (!ids.has(folder)) ids.set(folder, readOrMake(folder));
  } catch {
    // With nowhere to write, no later process can be known for the same machine.
    ids.set(folder, THIS_PROCESS);
  }
  return ids.get(folder) ?? THIS_PROCESS;
}

function readOrMake(folder: string): string {
  const file = join(folder, 'machine');
  try {
    return readFileSync(file, 'utf8');
  } catch {
    const draft = `${file}.${randomUUID()}`;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(draft, randomUUID(), { mode: 0o600 });
    try {
      // Of two processes that start together, one wins, and neither reads half a file.
      linkSync(draft, file);
    } catch {
      // The winner's is read below.
    }
    rmSync(draft);
    return readFileSync(file, 'utf8');
  }
}
