import type { Octokit } from '@octokit/core';
import { Ended, fetchWithin, type ToolCall } from '../tools.ts';

/** A later version of the API leaves `merge_commit_sha` out of a pull request. */
const HEADERS = { 'x-github-api-version': '2022-11-28' };
const PAGE = 100;

/** The HTTP status that GitHub refused a request with, if it answered. */
export function statusOf(error: unknown): number | undefined {
  return (error as { response?: { status?: number } } | undefined)?.response?.status;
}

/** A redirect, which is never followed. */
export class Moved extends Ended {
  constructor(status: number) {
    super({ kind: 'failed', error: `GitHub answered ${status}: the repository or the issue has moved.` });
  }
}

/** One repository, for the length of one call. */
export class Repo {
  readonly name: string;
  readonly call: ToolCall;
  readonly #octokit: Octokit;

  constructor(octokit: Octokit, name: string, call: ToolCall) {
    this.#octokit = octokit;
    this.name = name;
    this.call = call;
  }

  /** Unlike its name, this tells it from a repository on another server. */
  get url(): string {
    return `${this.#octokit.request.endpoint.DEFAULTS.baseUrl}/repos/${this.name}`;
  }

  async send<T>(method: string, path: string, parameters: object = {}): Promise<T> {
    const url = `/repos/${this.name}${path}`;
    const request = { fetch: fetchWithin(this.call) };
    const { status, data } = await this.#octokit.request(`${method} ${url}`, {
      ...parameters,
      headers: HEADERS,
      request,
    });
    if (status >= 300) throw new Moved(status);
    // The client gives an empty string for a body that was cut short.
    if (status !== 204 && typeof data !== 'object') throw new Error('The reply was cut short.');
    return data;
  }

  get<T>(path: string, parameters?: object): Promise<T> {
    return this.send('GET', path, parameters);
  }

  /** The request that has the effect. */
  write<T>(method: string, path: string, parameters?: object): Promise<T> {
    this.call.commit();
    return this.send(method, path, parameters);
  }

  /** GitHub also answers 404 to a token that may not look, so a thing is gone only if `witness` can be read. */
  async find<T>(path: string, witness: string): Promise<T | undefined> {
    try {
      return await this.get<T>(path);
    } catch (error) {
      if (statusOf(error) !== 404 && statusOf(error) !== 410) throw error;
      await this.get(witness, { per_page: 1 });
      return undefined;
    }
  }

  async *list<T>(path: string, parameters: object): AsyncGenerator<T> {
    for (let page = 1; ; page++) {
      const items = await this.get<T[]>(path, { ...parameters, per_page: PAGE, page });
      yield* items;
      if (items.length < PAGE) return;
    }
  }
}

/** A branch that a person named may hold any character. */
export function refPath(branch: string): string {
  return `heads/${branch.split('/').map(encodeURIComponent).join('/')}`;
}
