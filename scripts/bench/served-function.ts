import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { LOOPBACK } from '../stack/loopback.ts';

const FRAMEWORK = join(
  dirname(fileURLToPath(import.meta.resolve('@google-cloud/functions-framework'))),
  'main.js',
);

export interface Target {
  source: string;
  name: string;
  isEvent?: boolean;
  env: NodeJS.ProcessEnv;
  nodeArgs?: string[];
}

/** One function in a process of its own, started by the command that starts it in production. */
export class ServedFunction {
  url = '';
  readonly #child: ChildProcess;
  readonly #ended: Promise<unknown>;

  static async start(target: Target): Promise<ServedFunction> {
    const served = new ServedFunction(target);
    served.url = `http://${LOOPBACK}:${await served.#message<number>()}`;
    return served;
  }

  private constructor({ source, name, isEvent, env, nodeArgs = [] }: Target) {
    this.#child = fork(FRAMEWORK, {
      execArgv: ['--import', join(import.meta.dirname, 'probe.js'), ...nodeArgs],
      stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
      env: {
        ...env,
        NODE_ENV: 'production',
        FUNCTION_SOURCE: source,
        FUNCTION_TARGET: name,
        FUNCTION_SIGNATURE_TYPE: isEvent ? 'cloudevent' : 'http',
      },
    });
    createInterface(this.#child.stdout as Readable).on('line', (line) => {
      // The case `memory` alters the ledger on purpose.
      if (line.includes('"severity":"ERROR"') && !line.includes('has been altered')) console.error(line);
    });
    this.#ended = once(this.#child, 'exit');
  }

  async peakMegabytes(): Promise<number> {
    this.#child.send('usage');
    return ((await this.#message<number>()) * 1024) / 1e6;
  }

  async stop(): Promise<void> {
    if (this.#child.connected) this.#child.disconnect();
    await this.#ended;
  }

  async #message<T>(): Promise<T> {
    const message = await Promise.race([once(this.#child, 'message'), this.#ended.then(() => undefined)]);
    if (!message) throw new Error("A function's process ended.");
    return message[0];
  }
}

/** Lighter than `fetch`, whose own time would be added to both sides of a ratio and flatter it. */
export async function post<T>({ url }: { url: string }, key: string, body: unknown): Promise<T> {
  const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
  const [response] = await once(
    request(url, { method: 'POST', headers }).end(JSON.stringify(body)),
    'response',
  );
  const reply = await text(response);
  if (response.statusCode !== 200) throw new Error(`${url} answered ${response.statusCode}: ${reply}`);
  return JSON.parse(reply);
}
