// A reversal as the terminal tells it: the plan, the wait, and how it ended.
import type { Command } from 'commander';
import { type Exposure, formatExposure, formatMoney } from '../../functions/src/protocol/money.ts';
import type { DryRun, PlannedStep, Step } from '../../functions/src/protocol/reversal.ts';
import { isInFlight, isUndone, isWaiting } from '../../functions/src/protocol/states.ts';
import type { ReversalView } from '../../functions/src/protocol/views.ts';
import { type Api, pause } from '../api.ts';
import { exitWithFinding } from './exit.ts';
import { collect } from './options.ts';
import { count, progress, report, table, note as tell } from './terminal.ts';

const START_A_WORKER =
  'The undo waits for a worker. Start the process that calls `work` with these tools, or for an MCP server ' +
  '`palinode proxy --worker -- SERVER`.';

export function describePlan({ steps, related, exposure, planDigest }: DryRun): string[] {
  const [header = '', ...rows] = table(
    ['will', 'tool', 'tier', 'amount', 'run', 'action', 'note'],
    steps.map((step) => [step.will, ...stepCells(step)]),
  );
  const tally = new Map<string, number>();
  for (const { will } of steps) tally.set(will, (tally.get(will) ?? 0) + 1);
  return [
    header,
    ...steps.flatMap((step, i) => [rows[i] ?? '', ...detailsOf(step).map((line) => `    ${line}`)]),
    '',
    `Plan: ${[...tally].map(([will, n]) => `${will} ${n}`).join(', ') || 'no action'}.`,
    describeLoss(
      exposure,
      steps.filter(({ will }) => will === 'stay'),
      steps.filter(({ will }) => will === 'undo'),
    ),
    ...related.map(
      ({ actionId, tool, runId }) =>
        `Related, and left alone: ${tool} in ${runId}. Add --include ${actionId}`,
    ),
    `Plan digest: ${planDigest}`,
  ];
}

/** Exposure is only money, and an email that stays, or has been read before its retraction, is a loss too. */
function describeLoss(exposure: Exposure, staying: Step[], undone: Step[]): string {
  const seen = undone.filter(({ tier }) => tier === 'T2').length;
  const unpriced = staying.filter(({ amount }) => !amount).length;
  const losses = [
    ...(Object.keys(exposure).length > 0 ? [formatExposure(exposure)] : []),
    ...(unpriced > 0 ? [`${count(unpriced, 'action')} with no amount`] : []),
    ...(seen > 0 ? [`${count(seen, 'action')} that people may have seen`] : []),
  ];
  return `Cannot be had back: ${losses.join(', and ') || 'none'}.`;
}

function stepCells({ tool, tier, amount, runId, actionId, note }: Step): (string | undefined)[] {
  return [tool, tier, amount && formatMoney(amount), runId, actionId, note];
}

function detailsOf({ calls, changes }: PlannedStep): string[] {
  return [
    ...calls.map(({ tool, args }) => `call ${tool} ${JSON.stringify(args)}`),
    ...changes.map(({ field, now, restoreTo, conflict, by }) =>
      conflict
        ? `${field}: stays ${JSON.stringify(now)}${by ? `, which action ${by} wrote` : ''}`
        : `${field}: ${JSON.stringify(now)} -> ${JSON.stringify(restoreTo)}`,
    ),
  ];
}

/** Waits up to `seconds` for a reversal to stop, and reports it. Anything short of `done` is a finding. */
export async function followReversal(api: Api, id: string, seconds: number, command: Command): Promise<void> {
  const until = Date.now() + seconds * 1000;
  let reversal = await readReversal(api, id);
  let advised = false;
  for (
    let wait = 50;
    isUnderWay(reversal) && !waitsForPeople(reversal) && Date.now() < until;
    wait = Math.min(2000, wait * 1.3)
  ) {
    if (!advised && reversal.steps.some(({ note }) => note.includes('waiting for worker'))) {
      tell(START_A_WORKER);
      advised = true;
    }
    const settled = reversal.steps.filter(isSettled).length;
    progress(`Undoing: ${settled} of ${reversal.stepCount ?? '?'} steps settled. ${reversal.note}`.trim());
    await pause(wait);
    reversal = await readReversal(api, id);
  }
  report(command, reversal, () => describeReversal(reversal));
  if (reversal.status !== 'done') exitWithFinding();
}

async function readReversal(api: Api, id: string): Promise<ReversalView> {
  const pages = await collect(api.pages('getReversal', { id }), (page) => [page]);
  // The first page's status is the oldest, so `done` never stands beside steps read before it.
  return { ...(pages[0] as ReversalView), steps: pages.flatMap((page) => page.steps), next: null };
}

function isUnderWay({ status }: ReversalView): boolean {
  return status === 'queued' || status === 'running';
}

/** Regret has done what it can, and only an approval would let it go on. */
function waitsForPeople({ worker, status, steps }: ReversalView): boolean {
  const atWork = steps.some(
    ({ state, approvalId }) => !approvalId && (state === 'reversing' || isInFlight(state)),
  );
  return status === 'running' && !worker && !atWork && steps.some(({ approvalId }) => approvalId);
}

function isSettled({ state }: Step): boolean {
  return !isWaiting(state) && !isInFlight(state) && state !== 'executed' && state !== 'reversing';
}

function describeReversal({ id, status, note, steps, exposure }: ReversalView): string[] {
  const goesOn = `It carries on by itself. Follow it with \`palinode reversals show ${id}\`.`;
  const advice = {
    queued: [goesOn],
    running: [goesOn],
    paused: [`To let it go on: palinode reversals resume ${id}`],
    needs_attention: ['See `palinode incidents`, and settle each step with `palinode resolve`.'],
    done: [],
  };
  const undone = steps.filter(({ state }) => isUndone(state) && state !== 'unchanged').length;
  return [
    ...table(
      ['state', 'check', 'tool', 'tier', 'amount', 'run', 'action', 'note'],
      steps.map((step) => [step.state, step.check, ...stepCells(step)]),
    ),
    '',
    `Reversal ${id}: ${status}. ${undone} of ${count(steps.length, 'action')} undone. ${note}`.trim(),
    describeLoss(
      exposure,
      steps.filter(({ state }) => state === 'unrecoverable'),
      steps.filter(({ state }) => state === 'compensated'),
    ),
    ...steps.flatMap(({ tool, approvalId }) =>
      approvalId ? `The undo of ${tool} waits for a yes: palinode approve ${approvalId}` : [],
    ),
    ...advice[status],
  ];
}
