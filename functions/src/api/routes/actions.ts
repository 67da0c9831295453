import { readAction } from '../../executor/load.ts';
import { acrossLanes, acrossShards, all, entryRef } from '../../ledger/documents.ts';
import { readPayloads } from '../../ledger/payloads.ts';
import { read } from '../../platform/firestore.ts';
import type { Contract, Observation, Reported } from '../../protocol/action.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import { inOrder } from '../../regret/graph.ts';
import { relatedTo } from '../../regret/leads.ts';
import { stepOf } from '../../regret/progress.ts';
import { resolveAction } from '../../regret/resolve.ts';
import { gatherScope, refuseBroken } from '../../regret/scope.ts';
import { cancelWaiting } from '../../warden/cancel.ts';
import { simulate } from '../../warden/simulate.ts';
import type { Handlers } from '../handlers.ts';
import { pageOf } from '../paging.ts';

export const actionRoutes = {
  simulate: ({ caller, input }) => simulate(caller.setup, input),

  async listActions({ fleet, input }) {
    const { agent, state } = input;
    const actions = agent ? all(fleet, 'actions').where('agent', '==', agent) : all(fleet, 'actions');
    const queries = state ? acrossLanes(actions.where('state', '==', state)) : acrossShards(actions);
    const { items, next } = await pageOf(queries, input);
    return { actions: items, next };
  },

  async getAction({ caller: { role, name }, fleet, id }) {
    const action = await readAction(fleet, id);
    const { runId, agent, checkedSeq } = action;
    if (role === 'agent' && agent !== name)
      throw new PalinodeError('forbidden', 'An agent reads only its own actions.');
    const [[contract, reported, observation], checked] = await Promise.all([
      readPayloads<[Contract, Reported, Observation]>(fleet, [
        action.contract,
        action.outcome,
        action.observation,
      ]),
      checkedSeq === undefined ? undefined : read(entryRef({ fleet, runId }, checkedSeq)),
    ]);
    // Snapshots were read with Palinode's credentials, and may hold more than the agent is granted.
    const detail =
      role === 'agent' ? { args: contract?.args, ...reported } : { ...contract, ...observation, ...reported };
    const attestation = checked && {
      body: checked.body,
      hash: checked.hash,
      sig: checked.sig,
      keyId: checked.keyId,
    };
    return { ...action, detail, attestation };
  },

  async blastRadius({ fleet, id }) {
    await readAction(fleet, id);
    const { actions, edges } = refuseBroken(await gatherScope(fleet, { kind: 'action', actionId: id }));
    const descendants = inOrder(actions.filter((action) => action.id !== id)).map(stepOf);
    return { actionId: id, descendants, edges, related: (await relatedTo(fleet, actions)).map(stepOf) };
  },

  cancelAction: async ({ caller, fleet, id, input }) =>
    cancelWaiting(caller, await readAction(fleet, id), input.reason || 'An operator cancelled it.'),

  resolveAction: ({ caller, fleet, id, input }) => resolveAction(fleet, id, input, caller.id),
} satisfies Handlers;
