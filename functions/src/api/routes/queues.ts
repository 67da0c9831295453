import { isStale } from '../../executor/approval-terms.ts';
import { plannedUndo, scopeOf } from '../../executor/contract.ts';
import { loadAction } from '../../executor/load.ts';
import { change } from '../../ledger/change.ts';
import { acrossShards, all, ref } from '../../ledger/documents.ts';
import { changeIncident } from '../../ledger/incidents.ts';
import { readPayloads } from '../../ledger/payloads.ts';
import { read, readSoon } from '../../platform/firestore.ts';
import { ExpressionError } from '../../policy/expression.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { Approval, Incident } from '../../protocol/records.ts';
import type { ApprovalView } from '../../protocol/views.ts';
import type { FleetSetup } from '../../registry/configs.ts';
import { decideApproval, readApproval, withAsker } from '../../warden/approvals.ts';
import type { Handlers } from '../handlers.ts';
import { pageOf } from '../paging.ts';

export const queueRoutes = {
  async listApprovals({ caller, fleet, input }) {
    const approvals = acrossShards(all(fleet, 'approvals'));
    const { items, next } = await pageOf(approvals.where('status', '==', input.status), input);
    return {
      approvals: await Promise.all(items.map((approval) => viewApproval(caller.setup, approval))),
      next,
    };
  },

  getApproval: async ({ caller, fleet, id }) => viewApproval(caller.setup, await readApproval(fleet, id)),

  async decideApproval({ caller, id, input }) {
    const { approval, action } = await decideApproval(caller, id, input);
    return { ...approval, state: action.state };
  },

  async listIncidents({ fleet, input }) {
    const incidents = acrossShards(all(fleet, 'incidents'));
    const { items, next } = await pageOf(
      input.status ? incidents.where('status', '==', input.status) : incidents,
      input,
    );
    return { incidents: items, next };
  },

  async getIncident({ fleet, id }) {
    const incident = await readIncident(fleet, id);
    const [content] = await readPayloads<[Json]>(fleet, [incident.detail]);
    return { ...incident, content };
  },

  async changeIncident({ caller, fleet, id, input }) {
    const document = ref(fleet, 'incidents', id);
    const { runId } = await readIncident(fleet, id);
    return change(
      { fleet, runId },
      {
        reads: [document],
        apply(draft) {
          const incident = draft.get(document) as Incident;
          if (incident.status === input.status) return incident;
          if (incident.status === 'resolved')
            throw new PalinodeError('wrong_state', 'The incident is already resolved.');
          return changeIncident(draft, incident, { ...input, by: caller.id });
        },
      },
    );
  },

  async listNotices({ fleet, input }) {
    const notices = acrossShards(all(fleet, 'notices'));
    const { items, next } = await pageOf(
      input.kind ? notices.where('kind', '==', input.kind) : notices,
      input,
    );
    return { notices: items, next };
  },
} satisfies Handlers;

async function readIncident(fleet: string, id: string): Promise<Incident> {
  const incident = await read(ref(fleet, 'incidents', id));
  if (!incident) throw new PalinodeError('not_found', 'There is no such incident in this fleet.');
  return incident;
}

/** All that an approver needs: the arguments, the undo, the exposure and why they are asked. */
async function viewApproval(setup: FleetSetup, approval: Approval): Promise<ApprovalView> {
  const { fleet } = setup;
  const action = await readSoon(ref(fleet, 'actions', approval.actionId));
  if (!action) return { ...approval, parties: [], undo: [], exposure: {} };
  const loaded = await loadAction(fleet, action);
  const { contract, result } = loaded;
  const stale = (approval.status === 'pending' && (await isStale(setup, loaded))) || undefined;
  const { args, before, parties, manifest } = contract;
  const exposure = action.amount && !action.undoable ? { [action.amount.currency]: action.amount.minor } : {};
  const view = { ...(await withAsker(fleet, approval, action)), stale, args, before, parties, exposure };
  try {
    const calls = manifest ? plannedUndo(manifest, scopeOf(action, contract, result)) : [];
    // Regret has looked, and knows which fields are still to go back.
    const isLatest = approval.of === 'undo' && action.approval?.id === approval.id && calls.length === 1;
    const [asked] = await readPayloads<[ApprovalView['undo'][number]]>(fleet, [
      isLatest ? action.undoAsked : undefined,
    ]);
    return { ...view, undo: asked ? [asked] : calls };
  } catch (error) {
    if (error instanceof ExpressionError) return { ...view, undo: [] };
    throw error;
  }
}
