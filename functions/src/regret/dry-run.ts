import { plannedUndo } from '../executor/contract.ts';
import { scrub } from '../executor/keep.ts';
import { look } from '../executor/observe.ts';
import { withRoomFor } from '../ledger/weight.ts';
import { derivedId, sha256 } from '../platform/digest.ts';
import { ExpressionError } from '../policy/expression.ts';
import type { Action } from '../protocol/action.ts';
import { isObject, type Json, jsonBytes } from '../protocol/json.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { DryRun, PlannedStep, Scope } from '../protocol/reversal.ts';
import { hadNoEffect, isInFlight, isUndone, isWaiting } from '../protocol/states.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { assess, callsOf, needsLook, type Undoable } from './assess.ts';
import { readUndoable, whyItStays } from './evidence.ts';
import { totalExposure } from './finish.ts';
import { inOrder } from './graph.ts';
import { relatedTo } from './leads.ts';
import { inPool } from './pool.ts';
import { stepOf } from './progress.ts';
import { gatherScope, refuseBroken } from './scope.ts';
import { pastLimit } from './sieve.ts';
import { isStep, membersDigest } from './store.ts';

type Foreseen = Pick<PlannedStep, 'will' | 'note' | 'calls' | 'changes'>;

/** What an undo would do. It reads, and changes nothing. `members` is what binds the real undo. */
export async function dryRun(
  setup: FleetSetup,
  scope: Scope,
  include: string[],
): Promise<{ plan: DryRun; members: string }> {
  const { fleet } = setup;
  const { actions } = refuseBroken(await gatherScope(fleet, scope, include));
  const latestFirst = inOrder(actions.filter(isStep)).reverse();

  // Steps on one resource go in turn, each seeing the resource as the one before would leave it.
  const foreseen = new Map<string, PlannedStep>();
  let bytes = 0;
  const lanes = Map.groupBy(latestFirst, ({ id, resourceKey }) => resourceKey ?? id).values();
  await inPool([...lanes], 128, async (lane) => {
    const resource: { state?: Json } = {};
    const add = async (action: Action): Promise<void> => {
      if (bytes > LIMITS.dryRunBytes) return;
      const undoable = await readUndoable(fleet, action);
      const parties = undoable?.contract.parties ?? [];
      const step = { ...stepOf(action), parties, ...(await foresee(setup, action, undoable, resource)) };
      bytes += jsonBytes(step);
      foreseen.set(action.id, step);
    };
    for (const action of lane) await withRoomFor(action, () => add(action));
  });
  if (bytes > LIMITS.dryRunBytes) throw pastLimit(`${LIMITS.dryRunBytes / 2 ** 20} MB in a dry run`);

  const steps = latestFirst.flatMap(({ id }) => foreseen.get(id) ?? []);
  const staying = latestFirst.map(({ id, amount, undoable }) => {
    const { will } = foreseen.get(id) ?? {};
    return {
      amount,
      exposure:
        will === 'stay' || will === 'conflict' || (will === 'wait' && !undoable) ? (amount?.minor ?? 0) : 0,
    };
  });
  const plan: DryRun = {
    dryRun: true,
    planDigest: derivedId(
      steps.map(({ actionId, will, calls, changes }) =>
        sha256(JSON.stringify([actionId, will, calls, changes])),
      ),
    ),
    steps,
    conflicts: steps.filter(({ will }) => will === 'conflict').map(({ actionId }) => actionId),
    related: (await relatedTo(fleet, actions)).map(stepOf),
    exposure: totalExposure(staying),
  };
  return { plan, members: membersDigest(actions) };
}

async function foresee(
  setup: FleetSetup,
  action: Action,
  undoable: Undoable | undefined,
  resource: { state?: Json },
): Promise<Foreseen> {
  const { state } = action;
  const only = (will: PlannedStep['will'], note: string): Foreseen => ({
    will,
    note,
    calls: [],
    changes: [],
  });
  if (isWaiting(state)) return only('cancel', 'It has not been sent.');
  if (hadNoEffect(state)) return only('nothing', 'It had no effect.');
  if (isUndone(state)) return only('nothing', 'It has already been taken back.');
  if (isInFlight(state)) return only('wait', 'Whether it ran is not known yet.');
  const stays = state === 'unrecoverable' ? action.undo?.note : whyItStays(action, undoable, Date.now());
  if (stays !== undefined || !undoable) return only('stay', stays ?? '');
  try {
    return await foreseeCalls(setup, action, undoable, resource);
  } catch (error) {
    if (error instanceof ExpressionError)
      return only('conflict', `The undo cannot be worked out: ${error.message}.`);
    throw error;
  }
}

/** Only the next call can be judged: those after it depend on what it does. */
async function foreseeCalls(
  setup: FleetSetup,
  action: Action,
  undoable: Undoable,
  resource: { state?: Json },
): Promise<Foreseen> {
  const calls = plannedUndo(undoable.manifest, undoable.scope);
  const next = callsOf(undoable)[action.undo?.call ?? 0];
  if (!next) return { will: 'undo', note: '', calls, changes: [] };
  const shared = !next.call.observe;
  let now = shared ? resource.state : undefined;
  if (now === undefined && needsLook(next, undoable)) {
    now = (await look(setup, next, next.scope)).observed;
    if (now === undefined)
      return { will: 'wait', note: 'The resource cannot be read just now.', calls, changes: [] };
  }
  const found = assess(next, undoable, now, Boolean(action.undo?.intent));
  const changes = scrub(found.changes, undoable.contract, undefined);
  const restored = found.changes
    .filter(({ conflict }) => !conflict)
    .map(({ field, restoreTo }) => [field, restoreTo]);
  if (shared && found.kind === 'send') {
    resource.state =
      next.call.restore && isObject(now)
        ? { ...now, ...Object.fromEntries(restored) }
        : undoable.contract.before;
  }
  if (found.kind === 'conflict') return { will: 'conflict', note: found.note, calls: [], changes };
  if (found.kind !== 'send') {
    const done = found.kind === 'done';
    return {
      will: done ? 'undo' : 'wait',
      note: done ? 'It is already as it was.' : 'Accepted, and not yet settled.',
      calls: next.last ? [] : calls.slice(1),
      changes,
    };
  }
  const partly = changes.some(({ conflict }) => conflict);
  const note = partly ? 'Someone has changed some fields since. Those stay, and the others go back.' : '';
  return {
    will: partly ? 'conflict' : 'undo',
    note,
    calls: next.first && next.last ? [{ tool: next.call.tool, args: found.args }] : calls,
    changes,
  };
}
