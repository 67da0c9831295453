import { all } from '../../ledger/documents.ts';
import { closeRun } from '../../sentinel/close.ts';
import { flagParty, listParties, unflagParty } from '../../sentinel/intel.ts';
import { releaseRun } from '../../sentinel/release.ts';
import { scoreRun } from '../../sentinel/score.ts';
import { watchRun } from '../../sentinel/watch.ts';
import type { Handlers } from '../handlers.ts';
import { pageOf } from '../paging.ts';

export const sentinelRoutes = {
  scoreRun: ({ fleet, id }) => scoreRun({ fleet, runId: id }),

  async watchRun({ fleet, id }) {
    await watchRun({ fleet, runId: id });
    return scoreRun({ fleet, runId: id });
  },

  releaseRun: ({ fleet, id, caller, input }) => releaseRun({ fleet, runId: id }, { ...input, by: caller.id }),

  closeRun: ({ fleet, id, caller, input }) => closeRun({ fleet, runId: id }, { ...input, by: caller.id }),

  async listIntel({ fleet, input }) {
    const { items, next } = await pageOf(all(fleet, 'intel'), input);
    return { intel: items, next };
  },

  flagParty: ({ fleet, caller, input }) => flagParty(fleet, { ...input, by: caller.id }),

  async unflagParty({ fleet, id, caller }) {
    await unflagParty(fleet, id, caller.id);
    return { ok: true };
  },

  addParties: async ({ fleet, caller, input }) => ({
    added: await listParties(fleet, input.parties, caller.id),
  }),
} satisfies Handlers;
