import type { Api } from '../api.ts';
import type { ToolSource } from '../tools/source.ts';
import type { Known, RegistryCache } from './registry.ts';
import type { Shadow } from './shadow.ts';

/** How long to wait before a call is handed back as pending. */
export interface Patience {
  /** By default, until the hold ends. */
  holdMs?: number;
  /** By default, a minute. */
  approvalMs?: number;
}

/** What the runs of one client share. */
export interface Link {
  api: Api;
  registry: RegistryCache;
  shadow: Shadow;
  patience: Patience;
  receiptMs: number;
  /** This process's own tools, by connector. */
  sources: Map<string, ToolSource>;
  /** For a fault that no caller is waiting to hear of. */
  report(error: unknown): void;
  /** Work that the agent does not wait for, and `flush` does. A rejection is reported. */
  later(work: Promise<unknown>): void;
}

export async function knownTo({ registry, shadow }: Link): Promise<Known | undefined> {
  if (!registry.peek()) await (shadow.applies ? shadow.refresh() : registry.load());
  return registry.last;
}
