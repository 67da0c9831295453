import { join } from 'node:path';
import { z } from 'zod';
import { REGION } from '../../functions/src/platform/environment.ts';
import { PalinodeError } from '../../functions/src/protocol/errors.ts';
import { readIfPresent, root } from '../bootstrap/setup.js';
import { localSettings } from '../stack/settings.ts';

const ProjectId = z
  .string()
  .regex(
    /^[a-z][a-z0-9-]{4,28}[a-z0-9]$/,
    'must be a Google Cloud project id: 6 to 30 lower-case letters, digits and hyphens',
  );

/** The project given, else GCLOUD_PROJECT, else that of .firebaserc. The functions' code then uses it too. */
export function chooseProject(given?: string): string {
  const usual = JSON.parse(readIfPresent(join(root, '.firebaserc')) ?? '{}').projects?.default;
  const project = checkName('--project', ProjectId, given || process.env.GCLOUD_PROJECT || usual || '');
  process.env.GCLOUD_PROJECT = project;
  return project;
}

export function checkName(what: string, schema: z.ZodString, name: string): string {
  const [issue] = schema.safeParse(name).error?.issues ?? [];
  if (issue) throw new PalinodeError('invalid_request', `${what} ${issue.message}.`);
  return name;
}

export function deployedUrl(project: string): string {
  return `https://${REGION}-${project}.cloudfunctions.net`;
}

/** What the local functions are given. */
export function localEnvironment(): NodeJS.ProcessEnv {
  return { ...process.env, ...localSettings() };
}

/** Those of `npm run emulate`, of `npm run dev`, or of a plain `firebase emulators:start`. */
export function localSigningKeys(): string | undefined {
  const kept = readIfPresent(
    join(process.env.PALINODE_DEV_DATA || join(root, '.palinode', 'dev'), 'stack.json'),
  );
  const { signingKeys, ports } = JSON.parse(kept ?? '{}');
  const isDev = process.env.FIRESTORE_EMULATOR_HOST?.endsWith(`:${ports?.firestore}`);
  return (
    process.env.PALINODE_SIGNING_KEYS || (isDev ? signingKeys : localEnvironment().PALINODE_SIGNING_KEYS)
  );
}
