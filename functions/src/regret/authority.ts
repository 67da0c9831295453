import { approvalFault, isStale } from '../executor/approval-terms.ts';
import { record } from '../ledger/actions.ts';
import {
  awaiting,
  openApproval,
  type Question,
  undoApprovalOf,
  withdrawApproval,
} from '../ledger/approvals.ts';
import { ref } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { closeIncidentOf } from '../ledger/incidents.ts';
import { read, readAll } from '../platform/firestore.ts';
import { REGRET, type Ruling } from '../policy/rules.ts';
import type { Action, UndoProgress } from '../protocol/action.ts';
import { type JsonObject, jsonBytes } from '../protocol/json.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { stayedDone } from '../protocol/states.ts';
import { personIn } from '../protocol/words.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { stateOf, watchRef } from '../sentinel/store.ts';
import { bindingRuling } from './binding-rules.ts';
import type { Undoable } from './evidence.ts';

type Authority =
  | { kind: 'granted' }
  | { kind: 'ask'; question: Question }
  | { kind: 'asked' }
  | { kind: 'refused'; state: 'undo_failed' | 'unrecoverable'; note: string };

const BY_RULE = 'undo_approval_required';
const UNGUARDED = 'undo_unguarded';

/**
 * A compensation's authority is the recorded contract. Only a rule that names `regret` stands in its way, money
 * that would move on nothing but an agent's word, or a call that nothing could check before it overwrites or deletes.
 */
export async function authorityFor(
  setup: FleetSetup,
  undoable: Undoable,
  unguarded = false,
): Promise<Authority> {
  const { action } = undoable;
  const ruling = await bindingRuling(setup, undoable);
  if (ruling.verdict === 'deny') return { kind: 'refused', state: 'undo_failed', note: ruling.reason };
  const why = whyAsk(action, ruling, unguarded);
  if (!why) return { kind: 'granted' };

  const question = {
    ...why,
    seconds: setup.config.policy.approvalSeconds,
    configDigest: setup.digest ?? undefined,
  };
  const asked = undoApprovalOf(action);
  const stale =
    asked !== undefined &&
    ((why.code === BY_RULE && asked.code !== BY_RULE) || (await isStale(setup, undoable)));
  const fault = approvalFault(action, { stale, now: Date.now() });
  // An undo that has begun is finished, however long its service takes.
  if (asked?.status === 'approved' && !stale && (!fault || action.state === 'reversing'))
    return { kind: 'granted' };
  // Whoever has an ended undo tried again asks afresh.
  if (!asked || asked.status === 'approved' || stayedDone(action.state)) return { kind: 'ask', question };
  if (asked.status === 'denied')
    return {
      kind: 'refused',
      state: 'unrecoverable',
      note: 'An approver declined the undo. It can be asked for again.',
    };
  if (fault === 'expired')
    return { kind: 'refused', state: 'undo_failed', note: 'Nobody approved the undo in time.' };
  return fault ? { kind: 'ask', question } : { kind: 'asked' };
}

function whyAsk(
  { amount, confirmed }: Action,
  ruling: Ruling,
  unguarded: boolean,
): Pick<Question, 'code' | 'reason' | 'needsTicket'> | undefined {
  const blind = 'Nothing can show whether it would overwrite or remove later work.';
  if (ruling.verdict === 'approval')
    return {
      code: BY_RULE,
      reason: unguarded ? `${ruling.reason} ${blind}` : ruling.reason,
      needsTicket: ruling.ticket,
    };
  if (amount && !confirmed)
    return {
      code: 'undo_unconfirmed',
      reason: "It would move money, and Palinode has only the agent's word for the result.",
    };
  return unguarded ? { code: UNGUARDED, reason: blind } : undefined;
}

/** Whoever asked for a reversal, or had it go on. One that a flag caused was asked for by whoever set the flag. */
export async function askersOf(fleet: string, { by, scope, resumedBy = [] }: Reversal): Promise<string[]> {
  if (personIn(by) || scope.kind !== 'run') return [by, ...resumedBy];
  const { signals } = stateOf(await read(watchRef({ fleet, runId: scope.runId })));
  const keys = signals.flatMap(({ name, partyKeys }) => (name === 'flagged' ? partyKeys : []));
  const flags = await readAll(keys.map((key) => ref(fleet, 'intel', key)));
  return [by, ...flags.flatMap((flag) => flag?.by ?? []), ...resumedBy];
}

/** A rule wants a second person. Any other question may be answered by whoever asked for the undo. */
export function askToUndo(
  draft: Draft,
  action: Action,
  question: Question,
  { undo, call }: { undo: UndoProgress; call: { tool: string; args: JsonObject } },
  asking: readonly string[],
): Action {
  const askers = undo.retriedBy ? [...asking, undo.retriedBy] : asking;
  const barred = {
    [BY_RULE]: [action.onBehalfOf, ...askers.map(personIn)].filter((name) => name !== undefined),
    [UNGUARDED]: [],
  }[question.code];
  withdrawApproval(draft, action, 'cancelled');
  closeIncidentOf(draft, action, ['conflict', 'undo_failed'], REGRET);
  const waiting = record(draft, action, {
    kind: 'approval_requested',
    by: REGRET,
    keep: jsonBytes(call) < LIMITS.storedBytes ? { content: call, as: 'undoAsked' } : undefined,
    set: {
      ...awaiting(action, question, draft.now),
      state: stayedDone(action.state) ? 'reversing' : undefined,
      wantedBy: undo.reversalId,
      undo: { ...undo, note: 'Waiting for approval.' },
    },
  });
  openApproval(
    draft,
    waiting,
    { ...question, requestedBy: askers.at(-1), askedBy: barred && [...new Set(barred)] },
    'undo',
  );
  return waiting;
}
