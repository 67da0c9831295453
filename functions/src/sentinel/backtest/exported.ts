import type { Action, Contract } from '../../protocol/action.ts';
import type { Entry, ExportLine } from '../../protocol/entry.ts';
import { FLEET_RUN } from '../../protocol/words.ts';
import type { Setup } from '../../registry/setup.ts';
import { type Deed, type Fact, factsOf, needsPayload } from '../facts.ts';
import { bindCall, type Replay } from './bind.ts';

type Gathered = Replay & { at: number; deeds: Map<string | undefined, Deed> };
type EntryLine = Extract<ExportLine, { type: 'entry' }>;

/** Gathers the lines of an export into runs. It trusts them: `palinode verify` is what checks an export. */
export class ExportedRuns {
  /** The vendor list, as operators gave it. */
  readonly listed: { party: string; payee?: string }[] = [];
  /** Payloads that Sentinel would have read, and that were erased or left out. */
  missingPayloads = 0;
  readonly #setup: Setup;
  readonly #runs = new Map<string, Gathered>();

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  add({ body, payload }: EntryLine): void {
    const entry: Entry = JSON.parse(body);
    const content = payload && 'json' in payload ? JSON.parse(payload.json) : undefined;
    if (entry.runId === FLEET_RUN) {
      if (entry.data?.act === 'parties_listed') this.listed.push(...(content?.parties ?? []));
      return;
    }
    if (entry.payload && content === undefined && needsPayload(entry)) this.missingPayloads++;
    const run: Gathered = this.#runs.get(entry.runId) ?? {
      id: entry.runId,
      at: entry.at,
      agents: new Set(),
      facts: [],
      refused: [],
      deeds: new Map(),
    };
    this.#runs.set(run.id, run);

    if (entry.kind !== 'decided') {
      run.facts.push(...factsOf(entry, content, run.deeds.get(entry.actionId)));
      return;
    }
    for (const recorded of factsOf(entry, content, undefined)) {
      if (recorded.kind === 'decided') run.agents.add(recorded.deed.agent);
      const fact = this.#rebound(recorded, entry, content);
      if ('reason' in fact) {
        run.refused.push(fact);
        continue;
      }
      if (fact.kind === 'decided') run.deeds.set(fact.deed.id, fact.deed);
      run.facts.push(fact);
    }
  }

  /** In the order in which they began. */
  replays(): Replay[] {
    return [...this.#runs.values()].sort((a, b) => a.at - b.at);
  }

  /** Under the configuration being tried, and out of shadow mode. Without its arguments, a call stays as it was bound. */
  #rebound(fact: Fact, { set }: Entry, contract: Contract | undefined): Fact | Replay['refused'][number] {
    if (fact.kind !== 'decided') return fact;
    if (contract)
      return bindCall(this.#setup, { ...(set as Action), args: contract.args, before: contract.before });
    const { tier, shadow } = fact.deed;
    const held = fact.held || (shadow && (tier === 'T2' || tier === 'T3'));
    return { ...fact, held, deed: { ...fact.deed, shadow: false } };
  }
}
