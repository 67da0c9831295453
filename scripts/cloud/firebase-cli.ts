import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { isLocal } from '../../functions/src/platform/environment.ts';
import { PalinodeError } from '../../functions/src/protocol/errors.ts';
import { firebaseCli } from '../bootstrap/dependencies.js';
import { root } from '../bootstrap/setup.js';

export type FirebaseCli = (args: string[]) => Promise<void>;

/**
 * Only functions get --force, which a retry policy needs. There it removes nothing outside Palinode's
 * own codebase; for Firestore it would delete every index that the file does not list.
 */
export function deployArguments(part: 'firestore' | 'functions' | 'hosting', project: string): string[] {
  const only = part === 'functions' ? ['functions:palinode', '--force'] : [part];
  return ['deploy', '--project', project, '--non-interactive', '--only', ...only];
}

/** Its output goes to stderr, which leaves stdout to the result. */
export const runFirebase: FirebaseCli = async (args) => {
  if (isLocal())
    throw new PalinodeError('invalid_request', 'Nothing is deployed while FIRESTORE_EMULATOR_HOST is set.');
  const child = spawn(process.execPath, [await firebaseCli(), ...args], {
    cwd: root,
    // It takes only a token from the default credentials, and Firebase's APIs refuse a person's that names no project to bill.
    env: { GOOGLE_CLOUD_QUOTA_PROJECT: args[args.indexOf('--project') + 1], ...process.env },
    stdio: ['ignore', 2, 2],
  });
  const [code] = await once(child, 'exit');
  if (code === 0) return;
  throw new PalinodeError(
    'unavailable',
    `\`firebase ${args.join(' ')}\` failed. It is safe to deploy again: a new project's permissions take some minutes to spread.`,
  );
};
