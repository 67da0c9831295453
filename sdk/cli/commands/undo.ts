import { type Command, Option } from 'commander';
import type { DryRun } from '../../../functions/src/protocol/reversal.ts';
import type { RouteRequest } from '../../../functions/src/protocol/routes.ts';
import { connect } from '../connection.ts';
import { CliError } from '../exit.ts';
import { collect, limitOption, pageFor, timeOption, wholeNumber, yesOption } from '../options.ts';
import { confirm, note, report, say, table, time, wantsJson } from '../terminal.ts';

interface UndoOptions
  extends Pick<RouteRequest<'undo'>, 'party' | 'agent' | 'since' | 'until' | 'include' | 'reason'> {
  action?: string;
  dryRun?: boolean;
  plan?: string;
  timeout: number;
}

export function register(program: Command): void {
  program
    .command('undo')
    .description('show what taking a run back would do, ask, and then do exactly that')
    .argument('[run]')
    .option('--action <id>', 'instead of a run: an action, and all that follows from it')
    .option('--party <party>', 'instead of a run: all dealings with a counterparty')
    .option('--agent <name>', 'instead of a run: all that an agent did, with --since')
    .addOption(timeOption('--since', 'how far back'))
    .addOption(timeOption('--until', 'only what was decided before this'))
    .option('--include <ids...>', 'related actions that the plan listed')
    .option('--reason <text>', 'kept in the ledger')
    .option('--dry-run', 'show the plan and stop')
    .option('--plan <digest>', 'go ahead only if the plan is still the one with this digest')
    .addOption(timeoutOption())
    .addOption(yesOption())
    .action(undo);

  const reversals = program.command('reversals').description('list, follow and resume reversals');
  reversals
    .command('list', { isDefault: true })
    .description('list reversals, newest first')
    .option('--status <status>', 'queued, running, paused, done or needs_attention')
    .addOption(limitOption())
    .action(list);
  for (const [name, description] of [
    ['show', 'follow a reversal to its end'],
    ['resume', 'waive the brakes, and retry what failed'],
  ] as const) {
    reversals
      .command(name)
      .description(description)
      .argument('<id>')
      .addOption(timeoutOption())
      .action(async (id: string, { timeout }: { timeout: number }, command: Command) => {
        const api = await connect(command);
        if (name === 'resume') await api.call('resumeReversal', { id });
        await (await import('../reversal.ts')).followReversal(api, id, timeout, command);
      });
  }
}

function timeoutOption(): Option {
  return new Option('--timeout <seconds>', 'how long to wait for the end')
    .default(120)
    .argParser(wholeNumber);
}

async function undo(runId: string | undefined, options: UndoOptions, command: Command): Promise<void> {
  const { action: actionId, party, agent, since, until, include, reason } = options;
  if ([runId, actionId, party, agent].filter((given) => given !== undefined).length !== 1) {
    throw new CliError(
      'input',
      'Name exactly one thing to undo: a run, --action, --party, or --agent with --since.',
    );
  }
  const scope = { runId, actionId, party, agent, since, until, include, reason };
  const api = await connect(command);
  const { describePlan, followReversal } = await import('../reversal.ts');
  const plan = (await api.call('undo', { input: { ...scope, dryRun: true } })) as DryRun;
  if (options.dryRun) return report(command, plan, () => describePlan(plan));
  if (plan.steps.length === 0) throw new CliError('refused', 'No action is in that scope.');

  const tell = wantsJson(command) ? note : say;
  for (const line of [...describePlan(plan), '']) tell(line);
  await confirm(command, 'Carry out this plan?');
  const started = await api.call('undo', {
    input: { ...scope, planDigest: options.plan ?? plan.planDigest },
  });
  if (!('reversalId' in started)) throw new CliError('unavailable', 'Palinode did not start a reversal.');
  note(`Started reversal ${started.reversalId}. It goes on even if you stop this command.`);
  await followReversal(api, started.reversalId, options.timeout, command);
}

async function list(
  filter: RouteRequest<'listReversals'> & { limit: number },
  command: Command,
): Promise<void> {
  const input = { ...filter, ...pageFor(filter.limit) };
  const pages = (await connect(command)).pages('listReversals', { input });
  const reversals = await collect(pages, (page) => page.reversals, filter.limit);
  const rows = reversals.map((one) => [
    one.id,
    one.status,
    time(one.createdAt),
    one.stepCount,
    one.by,
    one.note || one.reason,
  ]);
  report(command, { reversals }, () =>
    rows.length > 0
      ? table(['reversal', 'status', 'started', 'steps', 'by', 'note'], rows)
      : ['No reversals.'],
  );
}
