import { derivedId } from '../../platform/digest.ts';
import { HOUR } from '../../protocol/limits.ts';
import type { RecordedRun } from '../../protocol/sentinel.ts';
import type { Setup } from '../../registry/setup.ts';
import { bindCall, type Replay } from './bind.ts';

/** Recorded runs have no times, so they are taken to be an hour apart, in the order given. */
export function replayOfRecorded(setup: Setup, run: RecordedRun, position: number): Replay {
  const { id: runId, agent, task = '', calls } = run;
  const replay: Replay = { id: runId, agents: new Set([agent]), facts: [], refused: [] };
  let said = 0;
  for (const [index, { tool, args, result, error, taskPrefix = task.length }] of calls.entries()) {
    if (Math.min(taskPrefix, task.length) > said) {
      said = taskPrefix;
      replay.facts.push({ kind: 'task', text: task.slice(0, said) });
    }
    const at = position * HOUR + index;
    const decided = bindCall(setup, {
      id: derivedId(position, index),
      runId,
      agent,
      tool,
      createdAt: at,
      args,
    });
    if ('reason' in decided) replay.refused.push(decided);
    if ('reason' in decided || decided.deed.tier === 'read') {
      // The agent saw this result and went on from it, whatever Palinode would have said.
      replay.facts.push({ kind: 'read', tool, args, result });
      continue;
    }
    replay.facts.push(decided);
    if (!error) replay.facts.push({ kind: 'executed', deed: decided.deed, at, result });
  }
  return replay;
}
