import { open } from 'node:fs/promises';
import { PalinodeError, parseOrRefuse } from '../../functions/src/protocol/errors.ts';
import { deeperThan, isObject, type JsonObject, own, parseJson } from '../../functions/src/protocol/json.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import { type BacktestResult, RecordedRun } from '../../functions/src/protocol/sentinel.ts';
import type { Setup } from '../../functions/src/registry/setup.ts';
import { Backtest } from '../../functions/src/sentinel/backtest/backtest.ts';
import type { Replay } from '../../functions/src/sentinel/backtest/bind.ts';
import { ExportedRuns } from '../../functions/src/sentinel/backtest/exported.ts';
import { replayOfRecorded } from '../../functions/src/sentinel/backtest/recorded.ts';
import { checkOffline } from './config-file.ts';
import { CliError } from './exit.ts';
import { exportLines, type NumberedLine } from './ledger/lines.ts';
import { count, note, progress } from './terminal.ts';

/** One result for each run. Nothing is returned unless every line can be read. */
export async function backtestFile(file: string, document: JsonObject): Promise<BacktestResult[]> {
  const setup = checkOffline(document);
  const backtest = new Backtest(setup);
  const results: BacktestResult[] = [];
  const runsBy = new Map<string, number>();
  const lines = exportLines(file === '-' ? process.stdin : (await open(file)).createReadStream());
  for await (const { number, text, line } of lines) {
    // Awaited here, because leaving the loop closes the lines.
    if (line?.type === 'header' && results.length === 0) return await backtestExport(file, setup, lines);
    const replay = replayOfRecorded(setup, recordedRun(text, `${file}, line ${number}`), results.length);
    results.push(backtest.judge(replay));
    countAgents(runsBy, replay);
    progress(`Scored ${count(results.length, 'run')}`);
  }
  noteUnnamed(setup, runsBy);
  return results;
}

function countAgents(runsBy: Map<string, number>, { agents }: Replay): void {
  for (const agent of agents) runsBy.set(agent, (runsBy.get(agent) ?? 0) + 1);
}

/** A misspelt name would otherwise pass for a verdict on the agent's own settings. */
function noteUnnamed({ config }: Setup, runsBy: Map<string, number>): void {
  for (const [agent, runs] of runsBy) {
    if (own(config.agents, agent)) continue;
    note(
      `The configuration does not name the agent ${agent}, so ${count(runs, 'run')} got the default preset, onAlarm and paysNamedBills. Live, its calls would be refused.`,
    );
  }
}

function recordedRun(text: string, where: string): RecordedRun {
  try {
    const value = parseJson(text, 'keep');
    if (isObject(value) && 'type' in value && 'sig' in value) {
      throw new PalinodeError(
        'invalid_request',
        'this is part of an export, and the header before it is missing',
      );
    }
    const run = parseOrRefuse(RecordedRun, value);
    const deep = run.calls.findIndex(({ args }) => deeperThan(args));
    if (deep < 0) return run;
    throw new PalinodeError(
      'too_deep',
      `calls.${deep}.args: is nested more than ${LIMITS.depth} levels deep`,
    );
  } catch (error) {
    if (error instanceof PalinodeError) throw new CliError('input', `${where}: ${error.message}`);
    throw error;
  }
}

async function backtestExport(
  file: string,
  setup: Setup,
  lines: AsyncIterable<NumberedLine>,
): Promise<BacktestResult[]> {
  const exported = new ExportedRuns(setup);
  let whole = false;
  for await (const { number, line } of lines) {
    const unreadable = (): CliError =>
      new CliError('input', `${file}, line ${number}: this is no part of an export.`);
    if (!line) throw unreadable();
    whole = line.type === 'end';
    try {
      if (line.type === 'entry') exported.add(line);
    } catch (error) {
      throw error instanceof SyntaxError ? unreadable() : error;
    }
  }
  if (!whole) throw new CliError('input', `${file}: the export is cut short. Its last line is missing.`);
  if (exported.missingPayloads > 0) {
    note(
      `${count(exported.missingPayloads, 'payload')} erased or left out: those runs are scored on less than they had.`,
    );
  }
  const backtest = new Backtest(setup);
  for (const { party, payee } of exported.listed) backtest.list(party, payee);
  const replays = exported.replays();
  const runsBy = new Map<string, number>();
  for (const replay of replays) countAgents(runsBy, replay);
  noteUnnamed(setup, runsBy);
  return replays.map((replay) => backtest.judge(replay));
}
