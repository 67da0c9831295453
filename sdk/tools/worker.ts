import { randomUUID } from 'node:crypto';
import { type JobAnswer, workerAudience } from '../../functions/src/protocol/jobs.ts';
import { jsonBytes } from '../../functions/src/protocol/json.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { type Api, ApiError, pause, waitAfter } from '../api.ts';
import { messageOf } from '../client/failure.ts';
import { Answerer } from './answerer.ts';
import { machineLabel } from './machine.ts';
import type { ToolSource } from './source.ts';
import { prune } from './store.ts';

const POLL_MS = 20_000;

/** Takes the jobs of one worker connector. It outlasts any outage, and keeps the process alive. */
export class Worker {
  readonly #api: Api;
  readonly #find: () => ToolSource | Promise<ToolSource>;
  readonly #report: (error: unknown) => void;
  readonly #stopping = new AbortController();
  readonly #working = new Set<Promise<void>>();
  readonly #polling: Promise<void>;
  #source: ToolSource | undefined;
  #answerer: Answerer | undefined;

  constructor(api: Api, find: () => ToolSource | Promise<ToolSource>, report: (error: unknown) => void) {
    this.#api = api;
    this.#find = find;
    this.#report = report;
    this.#polling = this.#poll();
  }

  /** Takes no more jobs, and finishes those that it has. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#polling;
    await Promise.all(this.#working);
  }

  async #poll(): Promise<void> {
    const { signal } = this.#stopping;
    for (let failures = 0; !signal.aborted; ) {
      try {
        await this.#takeJobs(signal);
        failures = 0;
      } catch (cause) {
        if (signal.aborted) return;
        if (failures === 0) {
          const who = this.#source ? `The worker for ${this.#source.connector}` : 'The worker';
          this.#report(new Error(`${who} will keep trying: ${messageOf(cause)}`, { cause }));
        }
        await pause(waitAfter(cause, failures++), signal).catch(() => undefined);
      }
    }
  }

  async #takeJobs(signal: AbortSignal): Promise<void> {
    this.#source ??= await this.#find();
    const { connector } = this.#source;
    this.#answerer ??= new Answerer(this.#source, {
      palinodeUrl: this.#api.url,
      audience: workerAudience(connector),
      fleet: (await this.#api.call('status', { signal, retries: 0 })).fleet,
    });
    const answerer = this.#answerer;
    const machine = machineLabel(this.#source);
    prune().catch(this.#report);
    const { jobs } = await this.#api.call('waitForJobs', {
      input: { connector, machine, waitMs: POLL_MS },
      timeoutMs: 2 * POLL_MS,
      retries: 0,
      signal,
    });
    // Every claim ends before the next poll, which would otherwise be offered the same jobs.
    const claims = await Promise.allSettled(jobs.map((id) => this.#claim(id, machine, answerer)));
    const failed = claims.find((claim) => claim.status === 'rejected');
    if (failed) throw failed.reason;
  }

  async #claim(id: string, machine: string, answerer: Answerer): Promise<void> {
    const claim = randomUUID();
    const job = await this.#api
      .call('claimJob', { id, input: { claim, machine }, repeatable: true })
      .catch(unlessGone);
    if (!job) return;
    const working = answerer
      .answer(job.token, job.body, job)
      .catch((error): JobAnswer => ({ outcome: 'retry', error: messageOf(error) }))
      .then((answer) => this.#answer(id, claim, answer))
      .catch(this.#report)
      .finally(() => this.#working.delete(working));
    this.#working.add(working);
  }

  async #answer(id: string, claim: string, whole: JobAnswer): Promise<void> {
    // Only a read can be this large, and part of one would pass for the resource's state.
    const answer: JobAnswer =
      jsonBytes(whole) > LIMITS.storedBytes
        ? { outcome: 'failed', error: `The result is over ${LIMITS.storedBytes} bytes.` }
        : whole;
    await this.#api.call('answerJob', { id, input: { claim, answer }, repeatable: true, retries: 6 });
  }
}

/** Another worker was first, or the job has been withdrawn. */
function unlessGone(error: unknown): undefined {
  if (error instanceof ApiError && ['not_found', 'wrong_state'].includes(error.code)) return undefined;
  throw error;
}
