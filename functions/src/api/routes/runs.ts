import type { Query } from '@google-cloud/firestore';
import { change } from '../../ledger/change.ts';
import { recordContext } from '../../ledger/context.ts';
import { acrossShards, all, dealingsWith, ref } from '../../ledger/documents.ts';
import { partyKey } from '../../platform/digest.ts';
import { read, readAll } from '../../platform/firestore.ts';
import { PalinodeError, parseOrRefuse } from '../../protocol/errors.ts';
import type { Run } from '../../protocol/records.ts';
import type { RouteInput, RouteReply } from '../../protocol/routes.ts';
import { FLEET_RUN, RunId } from '../../protocol/words.ts';
import { edgesOf } from '../../regret/graph.ts';
import { scrubContext } from '../../warden/write-decision.ts';
import type { Handlers } from '../handlers.ts';
import { pageOf } from '../paging.ts';

export async function readRun(fleet: string, id: string): Promise<Run> {
  const stored = await read(ref(fleet, 'runs', id));
  if (!stored) throw new PalinodeError('not_found', 'There is no such run in this fleet.');
  return viewRun(stored);
}

/** Without the sweeper's own timestamp. */
function viewRun({ changedAt: _changedAt, ...run }: Run & { changedAt?: unknown }): Run {
  return run;
}

export const runRoutes = {
  async listRuns({ fleet, input }) {
    if (input.party !== undefined) return runsOfParty(fleet, input.party, input);
    let query = during(acrossShards(all(fleet, 'runs')), input);
    if (input.agent) query = query.where('agents', 'array-contains', input.agent);
    if (input.status) query = query.where('status', '==', input.status);
    const { items, next } = await pageOf(query, input, undefined, ({ id }) => id !== FLEET_RUN);
    return { runs: items.map(viewRun), next };
  },

  async getRun({ caller: { role, name }, fleet, id, input }) {
    const inRun = all(fleet, 'actions').where('runId', '==', id);
    const [run, { items, next }] = await Promise.all([
      readRun(fleet, id),
      pageOf(role === 'agent' ? inRun.where('agent', '==', name) : inRun, input, ['seq', 'asc']),
    ]);
    if (role === 'agent' && !run.agents.includes(name))
      throw new PalinodeError('forbidden', 'An agent reads only the runs that it has acted in.');
    return { ...run, actions: items, edges: edgesOf(items), next };
  },

  async addContext({ caller, fleet, id, input }) {
    const context = scrubContext(caller.setup, {}, input);
    await change(
      { fleet, runId: parseOrRefuse(RunId, id) },
      {
        apply(draft) {
          const { seq, agents } = draft.run;
          draft.refuseIfFull();
          recordContext(draft, context, { by: caller.id, agent: caller.name });
          if (draft.run.seq > seq && !agents.includes(caller.name))
            draft.changeRun({ agents: [...agents, caller.name] });
        },
      },
    );
    return { ok: true };
  },
} satisfies Handlers;

function during<T>(query: Query<T>, { since, until }: { since?: number; until?: number }): Query<T> {
  const from = since === undefined ? query : query.where('createdAt', '>=', since);
  return until === undefined ? from : from.where('createdAt', '<=', until);
}

/** Parties are indexed on actions, so a page holds the runs of one page of that party's actions. */
async function runsOfParty(
  fleet: string,
  party: string,
  input: RouteInput<'listRuns'>,
): Promise<RouteReply<'listRuns'>> {
  const dealings = dealingsWith(fleet, partyKey(party)).map((query) => during(query, input));
  const { items, next } = await pageOf(dealings, input);
  const runIds = new Set(
    items.filter(({ agent }) => !input.agent || agent === input.agent).map(({ runId }) => runId),
  );
  const runs = await readAll([...runIds].map((id) => ref(fleet, 'runs', id)));
  return {
    runs: runs.flatMap((run) => (run && (!input.status || run.status === input.status) ? viewRun(run) : [])),
    next,
  };
}
