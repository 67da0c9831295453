import { setTimeout as sleep } from 'node:timers/promises';
import { type AuthClient, GoogleAuth } from 'google-auth-library';
import { isLocal, isLoopback } from '../../functions/src/platform/environment.ts';
import { standInCredentials } from '../../functions/src/platform/stand-in.ts';
import { type ErrorCode, PalinodeError } from '../../functions/src/protocol/errors.ts';

type Method = 'GET' | 'POST' | 'PATCH';

interface Operation {
  name: string;
  done?: boolean;
  error?: { message: string };
}

/** A refusal by one of Google's APIs. */
export class GoogleError extends PalinodeError {
  readonly status: number;

  constructor(status: number, message: string) {
    const codes: Record<number, ErrorCode> = { 401: 'unauthenticated', 403: 'forbidden', 404: 'not_found' };
    super(codes[status] ?? (status >= 400 && status < 429 ? 'wrong_state' : 'unavailable'), message);
    this.status = status;
  }
}

/** One project's APIs, under the user's own credentials. A path begins with its service: `iam/v1/...`. */
export class Google {
  readonly project: string;
  /** A loopback server in place of every Google host. */
  readonly standIn: URL | undefined;
  readonly #auth: AuthClient;

  private constructor(project: string, auth: AuthClient, standIn?: URL) {
    this.project = project;
    this.standIn = standIn;
    this.#auth = auth;
  }

  static async open(project: string): Promise<Google> {
    const standIn = standInUrl();
    if (standIn) return new Google(project, (await standInCredentials()).authClient, standIn);
    if (isLocal() || project.startsWith('demo-')) {
      const why = isLocal() ? 'FIRESTORE_EMULATOR_HOST is set' : `${project} exists only on the emulators`;
      throw new PalinodeError('invalid_request', `This needs a real Google Cloud project, but ${why}.`);
    }
    const auth = new GoogleAuth({
      projectId: project,
      scopes: 'https://www.googleapis.com/auth/cloud-platform',
    });
    const client = await auth.getClient().catch(() => {
      throw new PalinodeError(
        'unauthenticated',
        'There are no Google credentials. Run `gcloud auth application-default login`.',
      );
    });
    // Firebase's and Identity Toolkit's APIs refuse a person's credentials unless they name a project to bill.
    client.quotaProjectId ??= project;
    return new Google(project, client);
  }

  /** For the constructor of a generated client, such as Cloud Scheduler's. */
  clientOptions(apiEndpoint?: string) {
    const { standIn } = this;
    const where = standIn
      ? { apiEndpoint: standIn.hostname, port: Number(standIn.port), protocol: 'http' }
      : { apiEndpoint };
    // Each client bundles its own major of google-auth-library: the same shape, but distinct types.
    return { ...where, fallback: true, projectId: this.project, authClient: this.#auth as never };
  }

  async send<T>(method: Method, path: string, data?: object): Promise<T> {
    const [service, ...rest] = path.split('/');
    const origin = this.standIn ? `${this.standIn.origin}/${service}` : `https://${service}.googleapis.com`;
    try {
      const url = `${origin}/${rest.join('/')}`;
      return (await this.#auth.request<T>({ method, url, data, timeout: 60_000, retry: true })).data;
    } catch (error) {
      // Only Google's own sentence is passed on: the error also holds the request, and so a secret.
      const { response } = error as {
        response?: { status: number; data?: { error?: { message?: string } } };
      };
      const said = response
        ? `answered ${response.status}: ${response.data?.error?.message ?? ''}`
        : 'could not be reached';
      throw new GoogleError(response?.status ?? 0, `${service}.googleapis.com ${said}`);
    }
  }

  /** Undefined where there is no such thing. */
  async find<T>(path: string): Promise<T | undefined> {
    try {
      return await this.send<T>('GET', path);
    } catch (error) {
      if (error instanceof GoogleError && error.status === 404) return undefined;
      throw error;
    }
  }

  /** Every item under `field`, from all the pages. */
  async list<T>(path: string, field: string): Promise<T[]> {
    const items: T[] = [];
    let token: string | undefined;
    do {
      const next = token ? `${path.includes('?') ? '&' : '?'}pageToken=${encodeURIComponent(token)}` : '';
      const page = await this.find<Record<string, T[]> & { nextPageToken?: string }>(path + next);
      items.push(...(page?.[field] ?? []));
      token = page?.nextPageToken;
    } while (token);
    return items;
  }

  /** Starts a long-running operation, and waits for its end. */
  async operate(path: string, data: object, method: Method = 'POST'): Promise<void> {
    const api = path.split('/', 2).join('/');
    let operation = await this.send<Operation>(method, path, data);
    for (let tries = 0; !operation.done; tries++) {
      if (tries === 130) throw new GoogleError(0, `${operation.name} has not finished in ten minutes.`);
      await sleep(backOff(tries));
      operation = await this.send<Operation>('GET', `${api}/${operation.name}`);
    }
    if (operation.error) throw new GoogleError(0, `${path} failed: ${operation.error.message}`);
  }
}

export function backOff(tries: number): number {
  return Math.min(5000, 50 * 2 ** tries);
}

export function standInUrl(): URL | undefined {
  const url = URL.parse(process.env.PALINODE_GOOGLE_STAND_IN ?? '');
  return url && isLocal() && isLoopback(url.hostname) ? url : undefined;
}
