import { LRUCache } from 'lru-cache';
import { PalinodeError } from '../protocol/errors.ts';
import { MINUTE, SECOND } from '../protocol/limits.ts';
import { isLocal, projectId } from './environment.ts';

/**
 * A fleet's secret, in Secret Manager and in a local environment alike. A fleet's name has no
 * two hyphens together, so no two fleets can spell the same id.
 */
export function secretId(fleet: string, name: string): string {
  return `PALINODE_SECRET_${fleet.toUpperCase().replaceAll('-', '_')}__${name}`;
}

const fetched = new LRUCache<string, string>({ max: 500, ttl: 5 * MINUTE, fetchMethod: fromSecretManager });

export async function readSecret(fleet: string, name: string): Promise<string> {
  const id = secretId(fleet, name);
  const value = isLocal() ? process.env[id] : await fetched.fetch(id).catch(unlessRefused);
  if (!value) throw new PalinodeError('misconfigured', `The secret ${name} cannot be read. Set ${id}.`);
  return value;
}

/** Secret Manager answers 400 for a version that is disabled. An outage says nothing of the secret. */
function unlessRefused({ status = 0 }: { status?: number }): undefined {
  if ([400, 403, 404].includes(status)) return undefined;
  throw new PalinodeError('unavailable', 'Secret Manager could not be reached.');
}

async function fromSecretManager(id: string): Promise<string> {
  const { GoogleAuth } = await import('google-auth-library');
  const auth = new GoogleAuth({ scopes: 'https://www.googleapis.com/auth/cloud-platform' });
  const { data } = await auth.request<{ payload: { data: string } }>({
    url: `https://secretmanager.googleapis.com/v1/projects/${projectId()}/secrets/${id}/versions/latest:access`,
    timeout: 10 * SECOND,
  });
  return Buffer.from(data.payload.data, 'base64').toString();
}
