// Builds a temporary copy of the functions. A safeguard can be taken out of the copy, to show that chaos
// notices. The product has no such switch.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { root, SetupError } from '../bootstrap/setup.js';

interface Patch {
  file: string;
  find: string;
  put: string;
}

const FENCE: Patch = {
  file: 'regret/lease.ts',
  find: 'draft.run.fence !== this.#fences.get(runId)',
  put: 'false',
};
const LAST_ENTRY: Patch = { file: 'regret/work.ts', find: 'lastSeq > action.lastSeq', put: 'false' };

export const SAFEGUARDS = {
  'fencing-number': [FENCE],
  'last-entry-check': [LAST_ENTRY],
  fencing: [FENCE, LAST_ENTRY],
  // Until something has been sent, the resource is taken to be as the action left it.
  'look-first': [
    {
      file: 'regret/compensate.ts',
      find: 'look(setup, { observe }, planned.scope)',
      put: 'sent || undoable.after === undefined ? look(setup, { observe }, planned.scope) : Promise.resolve({ observed: undoable.after })',
    },
  ],
  // The intent stays in memory, where a crash loses it.
  intent: [
    {
      file: 'regret/compensate.ts',
      find: "return record(draft, action, {\n          kind: 'undo_intent',",
      put: "return { ...action, undo: set.undo }; ({\n          kind: 'undo_intent',",
    },
  ],
} satisfies Record<string, Patch[]>;
export type Safeguard = keyof typeof SAFEGUARDS;

/** Copies the functions into `folder`, without the safeguard. Returns the copy. */
export function copyFunctions(folder: string, without?: Safeguard): string {
  const copy = join(folder, 'functions');
  for (const name of ['src', 'build.js', 'package.json'])
    cpSync(join(root, 'functions', name), join(copy, name), { recursive: true });
  for (const modules of ['node_modules', join('functions', 'node_modules')]) {
    if (existsSync(join(root, modules))) symlinkSync(join(root, modules), join(folder, modules), 'junction');
  }
  for (const { file, find, put } of without ? SAFEGUARDS[without] : []) {
    const parts = readFileSync(join(copy, 'src', file), 'utf8').split(find);
    if (parts.length !== 2)
      throw new SetupError(
        `The patch for ${without} no longer applies: ${file} must hold this once:\n${find}`,
      );
    writeFileSync(join(copy, 'src', file), parts.join(put));
  }
  return copy;
}

/** Returns the built entry module. */
export async function buildCopy(folder: string, without?: Safeguard): Promise<string> {
  const copy = copyFunctions(folder, without);
  await promisify(execFile)(process.execPath, [join(copy, 'build.js')]);
  return join(copy, 'lib', 'index.js');
}
