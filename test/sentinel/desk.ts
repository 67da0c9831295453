// The real Warden and Sentinel in this process, on the Firestore emulator. No trigger fires: a test says when a run is scored.
import { Firestore, Query, Transaction } from '@google-cloud/firestore';
import { vi } from 'vitest';
import { all, ref } from '../../functions/src/ledger/documents.ts';
import { entryPages, parseEntry } from '../../functions/src/ledger/entries.ts';
import { randomId } from '../../functions/src/platform/digest.ts';
import { queryAll, read } from '../../functions/src/platform/firestore.ts';
import type { Entry } from '../../functions/src/protocol/entry.ts';
import type { Context } from '../../functions/src/protocol/gate.ts';
import type { JsonObject } from '../../functions/src/protocol/json.ts';
import { applyConfig } from '../../functions/src/registry/apply-config.ts';
import { callerOf } from '../../functions/src/registry/authenticate.ts';
import { createFleet } from '../../functions/src/registry/fleets.ts';
import { flagParty } from '../../functions/src/sentinel/intel.ts';
import { recall } from '../../functions/src/sentinel/recall.ts';
import { scoreRun } from '../../functions/src/sentinel/score.ts';
import { watchRun } from '../../functions/src/sentinel/watch.ts';
import { executeCall, interceptCall } from '../../functions/src/warden/gate.ts';
import { takeReceipt } from '../../functions/src/warden/receipt.ts';
import { officeConfig, USUAL } from './office.ts';

type Call = { tool: string; args: object };
type Options = { context?: Context; now?: number; agent?: string };

export async function openDesk(settings = {}, more = {}) {
  const { fleet } = await createFleet(`f-${randomId()}`);
  const config = { ...officeConfig(undefined, settings, 0), ...more };
  const setup = await applyConfig(fleet, config as JsonObject, 'operator:test');
  const run = (runId: string) => ({ fleet, runId });

  /** Asks, and goes no further: a message or a payment is left held. */
  async function ask(runId: string, call: Call, { context, now, agent = 'payables' }: Options = {}) {
    const caller = callerOf({ fleet, role: 'agent', name: agent }, setup);
    const request = {
      runId,
      callId: randomId(),
      attempt: 'a',
      tool: call.tool,
      args: call.args as JsonObject,
      context,
    };
    const again = () => interceptCall(caller, request, now);
    return { ...(await again()), again, caller };
  }

  async function carryOut(runId: string, call: Call & { result?: unknown }, options: Options = {}) {
    const asked = await ask(runId, call, options);
    const { capability, reason } = asked.verdict === 'hold' ? await asked.again() : asked;
    if (!capability) throw new Error(`${call.tool} was not allowed: ${reason}`);
    const result = (call.result ?? {}) as JsonObject;
    await takeReceipt(asked.caller, { capability, outcome: 'succeeded', result }, options.now);
    return asked.actionId;
  }

  async function entries(runId: string): Promise<Entry[]> {
    const found: Entry[] = [];
    const { seq = 0 } = (await read(ref(fleet, 'runs', runId))) ?? {};
    for await (const page of entryPages(run(runId), 1, seq)) {
      found.push(...page.flatMap((stored) => (stored ? [parseEntry(stored)] : [])));
    }
    return found;
  }

  return {
    fleet,
    setup,
    run,
    ask,
    carryOut,
    execute(runId: string, { tool, args }: Call, now?: number) {
      const caller = callerOf({ fleet, role: 'agent', name: 'payables' }, setup);
      return executeCall(caller, { runId, callId: randomId(), tool, args: args as JsonObject }, now);
    },
    entries,
    watch: (runId: string) => watchRun(run(runId)),
    score: (runId: string) => scoreRun(run(runId)),
    stored: (runId: string) => read(ref(fleet, 'runs', runId)),
    action: (id: string) => read(ref(fleet, 'actions', id)),
    reversals: () =>
      queryAll(all(fleet, 'reversals').orderBy('createdAt', 'desc')).then((found) => found.reverse()),
    count: async (runId: string, kind: Entry['kind']) =>
      (await entries(runId)).filter((one) => one.kind === kind).length,

    async flag(party: string) {
      const { key } = await flagParty(fleet, { party, source: 'the bank', by: 'operator:test' });
      await recall(fleet, key);
      return key;
    },

    async history(callFor: (dollars: number) => Call, options: Options = {}) {
      for (const dollars of USUAL) {
        await carryOut(`usual-${dollars}`, callFor(dollars), options);
        await watchRun(run(`usual-${dollars}`));
      }
    },
  };
}

/** The documents that Firestore would bill for: each one asked for by id, and each result of a query, at least one. */
export async function documentsRead(work: () => Promise<unknown>): Promise<number> {
  const byId = vi.spyOn(Firestore.prototype, 'getAll');
  const locked = vi.spyOn(Transaction.prototype, 'getAll');
  const queries = vi.spyOn(Query.prototype, 'get');
  try {
    await work();
    const found = await Promise.all(queries.mock.results.map(({ value }) => value));
    return (
      [...byId.mock.calls, ...locked.mock.calls].flat().length +
      found.reduce((sum, { size }) => sum + Math.max(1, size), 0)
    );
  } finally {
    byId.mockRestore();
    locked.mockRestore();
    queries.mockRestore();
  }
}
