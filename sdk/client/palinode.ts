import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { ReceiptReply, ReceiptRequest } from '../../functions/src/protocol/gate.ts';
import { MINUTE } from '../../functions/src/protocol/limits.ts';
import { type Api, type ApiOptions, createApi } from '../api.ts';
import type { ToolSource } from '../tools/source.ts';
import { Worker } from '../tools/worker.ts';
import { addressFault } from './address.ts';
import { Backlog } from './backlog.ts';
import { messageOf } from './failure.ts';
import { knownTo, type Link, type Patience } from './link.ts';
import { labelFor } from './plain.ts';
import { postReceipt } from './receipts.ts';
import { type Known, RegistryCache, WHERE_FROM } from './registry.ts';
import { Run, type RunOptions } from './run.ts';
import { Shadow } from './shadow.ts';

export interface PalinodeOptions extends Partial<ApiOptions>, Patience {
  /**
   * The agent is in shadow mode, so its calls run even if Palinode is down from the start.
   * Once Palinode has answered, the mode that it gives applies. By default, `PALINODE_MODE=shadow`.
   */
  shadow?: boolean;
  /** This process's own tools, whose state the client reads before and after each call. */
  tools?: ToolSource[];
  /** How long a receipt is sent again before it is given up. Five minutes by default. */
  receiptMs?: number;
  /** Hears of faults that no call can throw, such as `ReceiptUndelivered`. By default they go to stderr. */
  onError?(error: Error): void;
}

/** The task in progress. Every client that is called inside it joins the same run. */
interface Scope extends RunOptions {
  id: string;
  joined: Map<Palinode, Run>;
}
const scopes = new AsyncLocalStorage<Scope>();

const NOT_IN_SHADOW =
  'This agent is not in shadow mode, but was told that it is, so its calls run unchecked if Palinode is down as it starts. ' +
  'Unset PALINODE_MODE, and the option shadow.';

/** One agent's connection to Palinode. Share it between all of that agent's runs. */
export class Palinode {
  /** The rest of the interface, with this agent's key. */
  readonly api: Api;
  readonly #link: Link;
  readonly #unfinished = new Set<Promise<unknown>>();
  readonly #runs = new LRUCache<string, Run>({ max: 1000 });

  /** `url` and `key` default to `PALINODE_URL`, and to `PALINODE_AGENT_KEY` or else `PALINODE_KEY`. */
  constructor(options: PalinodeOptions = {}) {
    const { env } = process;
    const { url = env.PALINODE_URL, token, holdMs, approvalMs, tools = [], onError = warn } = options;
    const key = options.key ?? (token ? undefined : env.PALINODE_AGENT_KEY || env.PALINODE_KEY);
    if (!url) throw new Error(`Set PALINODE_URL, or pass url. ${WHERE_FROM}`);
    const fault = addressFault(url);
    if (fault) throw new Error(fault);
    if (!key && !token) throw new Error(`Set PALINODE_AGENT_KEY, or pass key. ${WHERE_FROM}`);
    const shadow = options.shadow ?? env.PALINODE_MODE === 'shadow';
    // Unsent records keep a process from exiting, which in shadow mode it should hardly notice.
    const inShadow = (): boolean => this.#link.shadow.applies;
    this.api = createApi({
      ...options,
      url,
      key,
      fetch: async (...request) => {
        const response = await (options.fetch ?? fetch)(...request);
        if (response.status < 500) this.#link.shadow.heard();
        return response;
      },
      get timeoutMs() {
        return options.timeoutMs ?? (inShadow() ? 5000 : 20_000);
      },
      get retries() {
        return options.retries ?? (inShadow() ? 1 : 2);
      },
    });
    const report = (error: unknown): void => {
      try {
        onError(error instanceof Error ? error : new Error(String(error)));
      } catch (thrown) {
        warn(thrown);
      }
    };
    const registry = new RegistryCache(this.api);
    this.#link = {
      api: this.api,
      registry,
      shadow: new Shadow(registry, new Backlog(report), shadow),
      patience: { holdMs, approvalMs },
      receiptMs: options.receiptMs ?? 5 * MINUTE,
      sources: new Map(tools.map((source) => [source.connector, source])),
      report,
      later: (work) => {
        const settled = work.catch(report).finally(() => this.#unfinished.delete(settled));
        this.#unfinished.add(settled);
      },
    };
    // A failure is met again, and reported, by the first call that needs Palinode.
    this.refresh().then(
      (known) => shadow && !known.shadow && report(new Error(NOT_IN_SHADOW)),
      () => undefined,
    );
  }

  /** The last copy of the registry, if there is one yet. It never waits. */
  get known(): Known | undefined {
    return this.#link.registry.peek();
  }

  get isShadow(): boolean {
    this.#link.registry.peek();
    return this.#link.shadow.applies;
  }

  /** The registry, waited for only if there is no copy yet, and in shadow mode only briefly. */
  ready(): Promise<Known | undefined> {
    return knownTo(this.#link);
  }

  /** Does one task. Supervised calls made inside `work`, by any agent of this process, belong to its run. */
  async run<T>(options: RunOptions, work: (run: Run) => T | PromiseLike<T>): Promise<T> {
    const run = this.open(options);
    const scope: Scope = { id: run.id, onBehalfOf: run.onBehalfOf, joined: new Map([[this, run]]) };
    try {
      return await scopes.run(scope, work, run);
    } finally {
      await Promise.all([...scope.joined.values()].map((joined) => joined.end()));
    }
  }

  /** A run that you pass around and `end` yourself. The same id gives the same run. */
  open({ id = randomUUID(), task, onBehalfOf }: RunOptions = {}): Run {
    if (!id) throw new Error("A run's id must not be empty.");
    const key = JSON.stringify([id, onBehalfOf]);
    const run = this.#runs.get(key) ?? new Run(this.#link, labelFor(id), onBehalfOf);
    this.#runs.set(key, run);
    run.setTask(task);
    this.#link.registry.peek();
    return run;
  }

  /** This agent's part in the run that the caller is inside, if there is one. */
  current(): Run | undefined {
    const scope = scopes.getStore();
    if (scope && !scope.joined.has(this)) scope.joined.set(this, this.open(scope));
    return scope?.joined.get(this);
  }

  /**
   * Polls for undo calls and reads of a worker connector, and answers them, until it is stopped.
   * A function in place of the source is tried until it gives one.
   */
  work(source: ToolSource | (() => Promise<ToolSource>)): Worker {
    if (typeof source === 'function') return new Worker(this.api, source, this.#link.report);
    this.#link.sources.set(source.connector, source);
    return new Worker(this.api, () => source, this.#link.report);
  }

  /** Reads the registry now. Await it at start-up to learn at once of a wrong address or key. */
  refresh(): Promise<Known> {
    return this.#link.registry.load();
  }

  /** Waits until all reads, receipts and shadow records are sent, or cannot be. Call it before `process.exit`. */
  async flush(): Promise<void> {
    await Promise.all([...this.#runs.values()].map((run) => run.end()));
    while (this.#unfinished.size > 0) await Promise.all(this.#unfinished);
    await this.#link.shadow.backlog.flush();
  }

  /** Delivers the receipt of a `ReceiptUndelivered`. A late receipt is always accepted. */
  resend(receipt: ReceiptRequest): Promise<ReceiptReply> {
    return postReceipt(this.#link, receipt);
  }
}

function warn(error: unknown): void {
  console.warn(`palinode: ${messageOf(error)}`);
}
