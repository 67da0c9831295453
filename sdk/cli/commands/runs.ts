import type { Command } from 'commander';
import type { RouteRequest } from '../../../functions/src/protocol/routes.ts';
import { connect } from '../connection.ts';
import { collect, limitOption, pageFor, timeOption } from '../options.ts';
import { report, table, time } from '../terminal.ts';

export function register(program: Command): void {
  program
    .command('runs')
    .description('list runs, newest first')
    .option('--agent <name>', 'in which this agent acted')
    .option('--party <party>', 'that dealt with this counterparty')
    .option(
      '--status <status>',
      'active, frozen, reversing, reversed, partly_reversed, closed or needs_attention',
    )
    .addOption(timeOption('--since', 'from'))
    .addOption(timeOption('--until', 'up to'))
    .addOption(limitOption())
    .action(list);
  program
    .command('release')
    .description('call an alarm false, and let the run carry on')
    .argument('<run>')
    .option('--reason <text>', 'kept in the ledger')
    .action(async (id: string, input: { reason?: string }, command: Command) => {
      const run = await (await connect(command)).call('releaseRun', { id, input });
      report(command, run, () => [`Released ${run.id}. It is now ${run.status}.`]);
    });
  program
    .command('close')
    .description('close a true alarm that has left nothing to undo; the run stays frozen')
    .argument('<run>')
    .option('--reason <text>', 'kept in the ledger')
    .action(async (id: string, input: { reason?: string }, command: Command) => {
      const run = await (await connect(command)).call('closeRun', { id, input });
      report(command, run, () => [`Closed the alarm of ${run.id}. It is now ${run.status}.`]);
    });
}

async function list(filter: RouteRequest<'listRuns'> & { limit: number }, command: Command): Promise<void> {
  const pages = (await connect(command)).pages('listRuns', {
    input: { ...filter, ...pageFor(filter.limit) },
  });
  const runs = await collect(pages, (page) => page.runs, filter.limit);
  const { formatExposure } = await import('../../../functions/src/protocol/money.ts');
  const rows = runs.map((run) => [
    run.id,
    run.status,
    time(run.createdAt),
    run.agents.join(', '),
    run.actionCount,
    formatExposure(run.exposure),
  ]);
  report(command, { runs }, () =>
    rows.length > 0
      ? table(['run', 'status', 'started', 'agents', 'actions', 'exposure'], rows)
      : ['No runs.'],
  );
}
