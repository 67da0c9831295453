import { isGranted, type Manifest } from '../../functions/src/protocol/manifest.ts';
import type { Registry } from '../../functions/src/protocol/views.ts';
import { type Api, ApiError, type SendOptions } from '../api.ts';

const FRESH_MS = 10_000;

export const WHERE_FROM = '`palinode agents add NAME` prints the variables that an agent needs.';

/** The registry, as one agent sees it. */
export class Known {
  readonly registry: Registry;
  readonly shadow: boolean;
  /** The agent, or in shadow mode its fleet. */
  readonly paused: boolean;
  readonly #self: Registry['agents'][number] | undefined;
  readonly #tools: Map<string, Manifest>;

  constructor(registry: Registry, fleetPaused = false) {
    this.registry = registry;
    this.#self = registry.agents.find(({ name }) => name === registry.agent);
    this.#tools = new Map(registry.tools.map((tool) => [tool.name, tool]));
    this.shadow = this.#self?.mode === 'shadow';
    this.paused = fleetPaused || this.#self?.paused === true;
  }

  manifest(tool: string): Manifest | undefined {
    return this.#tools.get(tool);
  }

  isGranted(tool: string): boolean {
    return isGranted(this.#self?.tools ?? [], tool);
  }

  /** Whatever its arguments, it changes nothing. */
  onlyReads(tool: string): boolean {
    const { tier, cases = [] } = this.manifest(tool) ?? {};
    return tier === 'read' && cases.every((one) => (one.tier ?? 'read') === 'read');
  }

  /** It only reads, this agent may call it, and no rule names it. Palinode decides all else. */
  isFreeRead(tool: string): boolean {
    const isRuled = isGranted(this.registry.ruled ?? [], tool);
    return this.onlyReads(tool) && !this.#self?.paused && this.isGranted(tool) && !isRuled;
  }

  mustScreen(tool: string): boolean {
    return this.registry.screening && this.manifest(tool)?.untrusted === true;
  }

  isWorker(connector: string | undefined): boolean {
    return this.registry.connectors.some(({ name, type }) => name === connector && type === 'worker');
  }
}

/** Only the first call waits for the registry. After that the last copy serves while a newer one is fetched. */
export class RegistryCache {
  readonly #api: Api;
  #known: Known | undefined;
  #loading: Promise<Known> | undefined;
  #staleAt = 0;
  #doubts = 0;
  #doubtsSettled = 0;

  constructor(api: Api) {
    this.#api = api;
  }

  get last(): Known | undefined {
    return this.#known;
  }

  /** Palinode has answered a call in a way that the last copy may not explain, and no newer one has come. */
  get doubted(): boolean {
    return this.#doubts > this.#doubtsSettled;
  }

  doubt(): void {
    this.#doubts++;
    this.#staleAt = 0;
    this.peek();
  }

  /** The last copy, with a newer one sent for if it is stale. */
  peek(): Known | undefined {
    // A failure is met again, and reported, by the next call that needs Palinode.
    if (Date.now() >= this.#staleAt) this.load().catch(() => undefined);
    return this.#known;
  }

  load(options?: SendOptions): Promise<Known> {
    this.#loading ??= this.#fetch(options).finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }

  async #fetch(options?: SendOptions): Promise<Known> {
    const doubts = this.#doubts;
    this.#staleAt = Date.now() + FRESH_MS;
    const registry = await this.#api.call('registry', options).catch((error) => {
      if (error instanceof ApiError) this.#staleAt += error.retryAfterMs ?? 0;
      throw error;
    });
    if (registry.agent === undefined) {
      const message = `This key is a person's. Set PALINODE_AGENT_KEY to an agent's. ${WHERE_FROM}`;
      throw new ApiError('forbidden', 403, message);
    }
    const known = new Known(registry);
    // Only in shadow mode can a call run on the strength of this copy, so only there does a pause belong in it.
    const fleetPaused = known.shadow && (await this.#api.call('status', options)).paused;
    this.#known = fleetPaused ? new Known(registry, true) : known;
    this.#doubtsSettled = doubts;
    return this.#known;
  }
}
