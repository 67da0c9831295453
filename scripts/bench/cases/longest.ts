import { change } from '../../../functions/src/ledger/change.ts';
import { ref } from '../../../functions/src/ledger/documents.ts';
import type { Draft } from '../../../functions/src/ledger/draft.ts';
import { laneOf, randomId, shardOf } from '../../../functions/src/platform/digest.ts';
import { read } from '../../../functions/src/platform/firestore.ts';
import type { Action } from '../../../functions/src/protocol/action.ts';
import type { Verification } from '../../../functions/src/protocol/entry.ts';
import { LIMITS, MINUTE } from '../../../functions/src/protocol/limits.ts';
import type { DryRun, Reversal } from '../../../functions/src/protocol/reversal.ts';
import type { ServedStack } from '../../stack/served.ts';
import { waitFor } from '../../stack/wait.ts';
import { Bench, type Case } from '../bench.ts';
import { callOf, openBusiness, repeat } from '../business.ts';
import { type Figure, insist } from '../figures.ts';
import { post } from '../served-function.ts';
import { memoryOf, SMALL_HEAP } from './memory.ts';

const AT_ONCE = 400;

/** The entries are written from this process, whose Firestore client serves one project. So the parts share one. */
export const longest: Case = async (bench) => {
  const stack = await bench.project(['regret']);
  Object.assign(process.env, stack.env);
  const figures: Figure[] = [];
  for (const measure of [longestRun, widestReversal]) {
    const part = bench.own(new Bench(bench.options));
    figures.push(...(await measure(part, stack)));
    await part.stop();
  }
  return figures;
};

/** Memory with a run at its limit of entries, each of them an action. */
async function longestRun(bench: Bench, stack: ServedStack): Promise<Figure[]> {
  const { fleet, far, model, api, regret, preview, undo } = await prepare(bench, stack);
  const run = { fleet: fleet.name, runId: 'long' };
  const actionId = await change(run, { apply: (draft) => copyAction(draft, model) });
  // Regret reads no document of an action that is out of its scope.
  for (let left = LIMITS.entriesPerRun - 1; left > 0; left -= AT_ONCE) {
    const length = Math.min(AT_ONCE, left);
    await change(run, { apply: (draft) => Array.from({ length }, () => copyEntry(draft, model)) });
  }

  await undo({ runId: 'long' }, 'needs_attention');
  const headers = { authorization: `Bearer ${fleet.operatorKey}` };
  const [plan, { intact, length }] = await Promise.all([
    preview({ actionId }),
    fetch(`${api.url}/runs/long/verify`, { headers }).then((reply) => reply.json() as Promise<Verification>),
    undo({ actionId }, 'done'),
  ]);
  insist(intact && length >= LIMITS.entriesPerRun, true, 'Whether all of the run verifies');
  insist(plan.steps.length, 1, 'The number of steps in the dry run');
  insist(far.calls('unbook').length, 1, 'The number of undos');
  return Promise.all([
    memoryOf('api, verifying 100,000 actions beside a dry run of one', api),
    memoryOf('regret, undoing one of them', regret),
  ]);
}

/** Memory with a reversal at its limits of actions and runs. One step fails, so that the timer takes a second turn. */
async function widestReversal(bench: Bench, stack: ServedStack): Promise<Figure[]> {
  const { fleet, far, model, api, regret, preview, undo, reaches } = await prepare(bench, stack);
  const timer = await bench.serve(stack, 'timer', SMALL_HEAP);
  const { actionsPerReversal, runsPerReversal } = LIMITS;
  const scope = { agent: 'clerk', since: model.createdAt + 1 };
  const length = actionsPerReversal / runsPerReversal;
  await repeat(runsPerReversal, (n) =>
    change(
      { fleet: fleet.name, runId: `run-${n}` },
      { apply: (draft) => Array.from({ length }, () => copyAction(draft, model)) },
    ),
  );

  insist((await preview(scope)).steps.length, actionsPerReversal, 'The number of steps in the dry run');
  far.fail('unbook', { before: 400 });
  const { id } = await undo(scope, 'needs_attention');
  await fleet.post(`reversals/${id}/resume`);
  await reaches(id, 'done');
  insist(far.effects('unbook').length, actionsPerReversal, 'The number of undos');
  return Promise.all([
    memoryOf('api, a dry run of 10,000 actions in 1,000 runs', api),
    memoryOf('regret, undoing them', regret),
    memoryOf('timer, resuming that', timer),
  ]);
}

async function prepare(bench: Bench, stack: ServedStack) {
  const { fleet, agent, far } = await openBusiness(bench, stack);
  const { actionId } = await agent.execute(callOf('model'));
  const model = (await read(ref(fleet.name, 'actions', actionId))) as Action;
  const [api, regret] = await Promise.all([
    bench.serve(stack, 'api', SMALL_HEAP),
    bench.serve(stack, 'regret', SMALL_HEAP),
  ]);
  const preview = (scope: object): Promise<DryRun> =>
    post({ url: `${api.url}/undo` }, fleet.operatorKey, { ...scope, dryRun: true });
  const reaches = async (id: string, status: Reversal['status']): Promise<Reversal> => {
    const ended = await waitFor(
      async () => {
        const reversal = await read(ref(fleet.name, 'reversals', id));
        return reversal?.status !== 'queued' && reversal?.status !== 'running' && reversal;
      },
      { timeoutMs: 10 * MINUTE },
    );
    insist(ended.status, status, `The status of the reversal (${ended.note})`);
    return ended;
  };
  const undo = async (scope: object, status: Reversal['status']): Promise<Reversal> =>
    reaches((await fleet.post<{ reversalId: string }>('undo', scope)).reversalId, status);
  return { fleet, far, model, api, regret, preview, undo, reaches };
}

/** An action like a real one that has run, told in one signed entry. */
function copyEntry(draft: Draft, model: Action): Action {
  const [id, seq] = [randomId(), draft.run.seq + 1];
  const own = { id, callId: id, resourceKey: id, shard: shardOf(id), lane: laneOf(id) };
  const place = { runId: draft.runId, seq, lastSeq: seq, order: model.order + seq, createdAt: draft.now };
  const set = { ...model, ...own, ...place };
  draft.append({ kind: 'decided', by: 'bench', actionId: id, set });
  draft.changeRun({ actionCount: seq });
  return set;
}

function copyAction(draft: Draft, model: Action): string {
  const action = copyEntry(draft, model);
  draft.create(ref(draft.fleet, 'actions', action.id), action);
  return action.id;
}
