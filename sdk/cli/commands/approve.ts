import type { Command } from 'commander';
import type { ApprovalView } from '../../../functions/src/protocol/views.ts';
import { connect } from '../connection.ts';
import { CliError } from '../exit.ts';
import { collect, limitOption, pageFor, yesOption } from '../options.ts';
import { confirm, note, report, table, time } from '../terminal.ts';

interface Options {
  deny?: boolean;
  ticket?: string;
  note?: string;
  limit: number;
}

const STALE =
  'The configuration has changed in a way that bears on this call, so it can no longer be approved.';

export function register(program: Command): void {
  program
    .command('approve')
    .alias('approvals')
    .description('list what waits for approval, or show one and decide it')
    .argument('[id]', "an approval's id")
    .option('--deny', 'deny it instead')
    .option('--ticket <ticket>', 'the ticket, where the policy asks for one')
    .option('--note <text>', 'kept in the ledger')
    .addOption(limitOption())
    .addOption(yesOption())
    .action((id: string | undefined, options: Options, command: Command) =>
      id === undefined ? list(options, command) : decide(id, options, command),
    );
}

async function list({ limit }: Options, command: Command): Promise<void> {
  const pages = (await connect(command)).pages('listApprovals', { input: pageFor(limit) });
  const approvals = await collect(pages, (page) => page.approvals, limit);
  const { formatMoney } = await import('../../../functions/src/protocol/money.ts');
  const rows = approvals.map((one) => [
    one.id,
    one.agent,
    titleOf(one),
    one.amount && formatMoney(one.amount),
    time(one.expiresAt),
    one.stale ? STALE : one.reason,
  ]);
  report(command, { approvals }, () =>
    rows.length > 0
      ? table(['approval', 'agent', 'tool', 'amount', 'expires', 'reason'], rows)
      : ['Nothing waits for approval.'],
  );
}

async function decide(id: string, options: Options, command: Command): Promise<void> {
  const api = await connect(command);
  const approval = await api.call('getApproval', { id });
  const { formatExposure } = await import('../../../functions/src/protocol/money.ts');
  note(
    ...table(null, [
      ['Tool', `${titleOf(approval)}, by ${approval.agent} in run ${approval.runId}`],
      ['Why', approval.reason],
      ...(approval.requestedBy ? [['Asked by', approval.requestedBy]] : []),
      ...(approval.stale ? [['Stale', STALE]] : []),
      ['Arguments', JSON.stringify(approval.args) ?? 'erased'],
      ...(approval.before === undefined
        ? []
        : [[approval.of === 'undo' ? 'Before' : 'Now', JSON.stringify(approval.before)]]),
      ['Undo', approval.undo.map(({ tool, args }) => `${tool} ${JSON.stringify(args)}`).join(', ') || 'none'],
      ['Exposure', formatExposure(approval.exposure)],
    ]),
  );
  if (approval.stale && approval.of === 'action' && !options.deny)
    throw new CliError('refused', `${STALE} Deny it, or change the configuration back.`);
  await confirm(command, options.deny ? 'Deny it?' : 'Approve it?');
  const decided = await api.call('decideApproval', {
    id,
    input: { decision: options.deny ? 'deny' : 'approve', ticket: options.ticket, note: options.note },
  });
  report(command, decided, () => [`The request is ${decided.status}. The action is ${decided.state}.`]);
}

function titleOf({ of, tool, tier }: ApprovalView): string {
  return `${of === 'undo' ? 'undo of ' : ''}${tool} (${tier})`;
}
