import pLimit from 'p-limit';
import type { Rehearsal } from '../connectors/connector.ts';
import { scrub } from '../executor/keep.ts';
import { look } from '../executor/observe.ts';
import { byWeight } from '../ledger/weight.ts';
import { derivedId, sha256 } from '../platform/digest.ts';
import { maskMadeFrom } from '../platform/masking/mask.ts';
import type { Action } from '../protocol/action.ts';
import { jsonBytes } from '../protocol/json.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { DryRun, PlannedStep, Scope } from '../protocol/reversal.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { readUndoable, type Undoable } from './evidence.ts';
import { totalExposure } from './finish.ts';
import { type Foreseen, foregone, foresee, only, prefetch } from './foresee.ts';
import { ForeseenWorld } from './foreseen-world.ts';
import { History } from './history.ts';
import { relatedTo } from './leads.ts';
import { BLOCKED, blockedBy, planOf, type StepResult } from './plan.ts';
import { stepOf } from './progress.ts';
import { gatherScope, refuseBroken } from './scope.ts';
import { pastLimit } from './sieve.ts';
import { isStep, membersDigest } from './store.ts';
import { overlap, spanOf } from './writers.ts';

const UNTRIED = 'The service could not be asked in time whether it would take the call.';

type Played = Foreseen & { action: Action; shown: Pick<PlannedStep, 'parties' | 'calls' | 'changes'> };

/** What an undo would do. It reads, and changes nothing. `members` is what binds the real undo. */
export async function dryRun(
  setup: FleetSetup,
  scope: Scope,
  include: string[],
): Promise<{ plan: DryRun; members: string }> {
  const { fleet } = setup;
  const { actions } = refuseBroken(await gatherScope(fleet, scope, include));
  let played = await play(setup, actions, new Map());
  const { refused, untried } = await rehearse(setup, played);
  if (refused.size > 0) played = await play(setup, actions, refused);

  const steps = played.map(({ action, will, note, shown }) => ({
    ...stepOf(action),
    will,
    note: untried.has(action.id) ? `${note} ${UNTRIED}`.trim() : note,
    ...shown,
  }));
  const staying = played.map(({ action: { amount, undoable }, will }) => ({
    amount,
    exposure:
      will === 'stay' || will === 'conflict' || (will === 'wait' && !undoable) ? (amount?.minor ?? 0) : 0,
  }));
  const plan: DryRun = {
    dryRun: true,
    planDigest: derivedId(
      played.map(({ action: { id: actionId }, will, calls, changes }) =>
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

/** Plays the steps in the order of undoing, each on what those before it would leave. Reads run ahead in parallel. */
async function play(
  setup: FleetSetup,
  actions: readonly Action[],
  refused: ReadonlyMap<string, string>,
): Promise<Played[]> {
  const world = new ForeseenWorld(setup);
  const history = new History(setup, actions);
  const played = new Map<string, Played>();
  const results = new Map<string, StepResult>();
  const touched = new Set<string | undefined>();
  /** An action as the steps so far would leave it. */
  const asPlayed = (action: Action, step: Action): Action[] => {
    const will = played.get(action.id)?.will;
    // What a rival wrote still explains the step's own reads.
    if (will === 'undo' && action.order > step.order && overlap(spanOf(action), spanOf(step)))
      return [{ ...action, state: 'reversed' }];
    if (will === 'undo' || will === 'nothing') return [];
    return [will === 'conflict' ? { ...action, state: 'conflict' } : action];
  };
  /** Steps that another action has overtaken, by that action. They are played again once it is undone. */
  const waiting = new Map<string, (() => Promise<void>)[]>();
  let bytes = 0;

  const playStep = async (action: Action, read: ReadAhead, blocked?: StepResult): Promise<void> => {
    const { undoable, around = [] } = read;
    const others = async (thorough: boolean) => {
      const found = thorough && undoable ? await history.around(action, undoable, true) : around;
      return history.writers(
        action,
        found.flatMap((other) => asPlayed(other, action)),
      );
    };
    const stage = { setup, world, others, touched: touched.has(action.resourceKey ?? action.id) };
    const refusal = refused.get(action.id);
    const foreseen =
      foregone(action, undoable) ??
      (blocked && only('wait', BLOCKED)) ??
      (refusal ? only('conflict', refusal) : await foresee(stage, undoable as Undoable));
    results.set(action.id, foreseen.will === 'conflict' ? 'failed' : (blocked ?? 'settled'));
    if (foreseen.calls.length > 0) touched.add(action.resourceKey);
    const step = { ...foreseen, action, calls: [...(played.get(action.id)?.calls ?? []), ...foreseen.calls] };
    const shown = shownOf(step, undoable);
    played.set(action.id, { ...step, shown });
    bytes += jsonBytes([stepOf(action), shown]);
    if (bytes > LIMITS.dryRunBytes) throw pastLimit(`${LIMITS.dryRunBytes / 2 ** 20} MB in a dry run`);

    const again = async (): Promise<void> => {
      if (played.get(action.id)?.will === 'conflict') await playStep(action, read);
    };
    for (const id of foreseen.will === 'conflict' ? (foreseen.overtakenBy ?? []) : [])
      waiting.set(id, [...(waiting.get(id) ?? []), again]);
    if (foreseen.will === 'undo') for (const freed of waiting.get(action.id) ?? []) await freed();
  };

  for (const some of byWeight(planOf(actions), ({ action }) => action.contract)) {
    const ahead = await pLimit(128).map(some, ({ action }) => readAhead(setup, { world, history }, action));
    for (const [i, { action, after }] of some.entries()) {
      const blocked = blockedBy(
        after.map(({ id, kind }) => ({ kind, result: results.get(id) ?? 'settled' })),
      );
      results.set(action.id, blocked ?? 'settled');
      if (isStep(action)) await playStep(action, ahead[i] ?? {}, blocked);
    }
    world.forgetReads();
  }
  return [...played.values()];
}

function shownOf({ calls, changes }: Foreseen, undoable: Undoable | undefined): Played['shown'] {
  const { args, before, result } = undoable?.scope ?? {};
  const scrubbed = calls.map((call) => ({
    tool: call.tool,
    args: undoable ? scrub(call.args, undoable.contract, undefined) : call.args,
  }));
  // An undo may carry a secret of the action's under another name.
  return maskMadeFrom(
    { args, before, result },
    { parties: undoable?.contract.parties ?? [], calls: scrubbed, changes },
  );
}

interface ReadAhead {
  undoable?: Undoable;
  around?: Action[];
}

async function readAhead(
  { fleet }: FleetSetup,
  { world, history }: { world: ForeseenWorld; history: History },
  action: Action,
): Promise<ReadAhead> {
  const undoable = isStep(action) ? await readUndoable(fleet, action) : undefined;
  if (!undoable || foregone(action, undoable)) return { undoable };
  const [around] = await Promise.all([history.around(action, undoable), prefetch(world, undoable)]);
  return { undoable, around };
}

/** Some services can try the calls out, and know of constraints that no read shows. Returns why each step would be refused. */
async function rehearse(
  setup: FleetSetup,
  played: readonly Played[],
): Promise<{ refused: Map<string, string>; untried: Set<string> }> {
  const calls = played.flatMap(({ action, calls }) => calls.map((call) => ({ id: action.id, ...call })));
  const refused = new Map<string, string>();
  const untried = new Set<string>();
  for (const [connector, some] of Map.groupBy(calls, (call) => call.connector)) {
    if (!setup.connectors.get(connector ?? '')?.type.rehearses) continue;
    const item = {
      calls: some.map(({ tool, args, expected }) => ({
        tool,
        args,
        ...(expected !== undefined && { expected }),
      })),
    };
    const { observed } = await look(
      setup,
      { connector, observe: { tool: 'rehearse', args: '${item}' } },
      { item },
    );
    if (observed === undefined) for (const { id } of some) untried.add(id);
    for (const [i, refusal] of ((observed ?? []) as Rehearsal).entries())
      if (refusal && some[i]) refused.set(some[i].id, `The service would refuse it: ${refusal.error}`);
  }
  return { refused, untried };
}
