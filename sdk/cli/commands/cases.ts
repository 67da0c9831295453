import { Argument, type Command } from 'commander';
import type { RouteRequest } from '../../../functions/src/protocol/routes.ts';
import { connect } from '../connection.ts';
import { collect, limitOption, pageFor } from '../options.ts';
import { report, table, time } from '../terminal.ts';

type Closing = RouteRequest<'closeCase'>;

export function register(program: Command): void {
  const cases = program.command('cases').description('list, show and close repair cases');
  cases
    .command('list', { isDefault: true })
    .description('list repair cases, newest first')
    .option('--status <status>', 'such as awaiting_approval or needs_person')
    .addOption(limitOption())
    .action(list);
  cases.command('show').description('show a case with its debate').argument('<id>').action(show);
  cases
    .command('close')
    .description('close a case that is debating or needs a person')
    .argument('<id>')
    .addArgument(new Argument('<outcome>').choices(['fixed', 'dismissed']))
    .option('--note <text>', 'kept in the ledger')
    .action(async (id: string, outcome: Closing['outcome'], { note }: Closing, command: Command) => {
      const closed = await (await connect(command)).call('closeCase', { id, input: { outcome, note } });
      report(command, closed, () => [`Case ${closed.id} is ${closed.status}.`]);
    });
}

async function list(filter: RouteRequest<'listCases'> & { limit: number }, command: Command): Promise<void> {
  const pages = (await connect(command)).pages('listCases', {
    input: { ...filter, ...pageFor(filter.limit) },
  });
  const cases = await collect(pages, (page) => page.cases, filter.limit);
  const rows = cases.map((one) => [
    one.id,
    one.status,
    time(one.createdAt),
    one.source,
    one.approvalId,
    one.reason,
  ]);
  report(command, { cases }, () =>
    rows.length > 0
      ? table(['case', 'status', 'opened', 'source', 'approval', 'reason'], rows)
      : ['No cases.'],
  );
}

async function show(id: string, _options: unknown, command: Command): Promise<void> {
  const found = await (await connect(command)).call('getCase', { id });
  const { stringify } = await import('yaml');
  const { status, reason, source, approvalId, diagnosis, rounds, actions } = found;
  const told = { id, status, reason, source, approvalId, report: found.report, diagnosis, rounds, actions };
  report(command, found, () => stringify(told).trimEnd().split('\n'));
}
