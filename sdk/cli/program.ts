import { Command, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };

// In the order of --help. Each file loads its heavy parts only when its command runs.
const COMMANDS: Promise<{ register(program: Command): void }>[] = [
  import('./commands/init.ts'),
  import('./commands/dev.ts'),
  import('./commands/status.ts'),
  import('./commands/config.ts'),
  import('./commands/agents.ts'),
  import('./commands/keys.ts'),
  import('./commands/runs.ts'),
  import('./commands/show.ts'),
  import('./commands/undo.ts'),
  import('./commands/approve.ts'),
  import('./commands/incidents.ts'),
  import('./commands/cases.ts'),
  import('./commands/pause.ts'),
  import('./commands/flag.ts'),
  import('./commands/parties.ts'),
  import('./commands/verify.ts'),
  import('./commands/export.ts'),
  import('./commands/members.ts'),
  import('./commands/erase.ts'),
  import('./commands/sweep.ts'),
  import('./commands/draft.ts'),
  import('./commands/drill.ts'),
  import('./commands/classify.ts'),
  import('./commands/proxy.ts'),
  import('./commands/backtest.ts'),
  import('./commands/cloud.ts'),
];

export async function createProgram(): Promise<Command> {
  const program = new Command('palinode')
    .description(manifest.description)
    .version(manifest.version)
    .addOption(new Option('--url <url>', 'where Palinode runs').env('PALINODE_URL'))
    .addOption(
      new Option('--key <key>', 'an API key; the variable keeps it out of your history').env('PALINODE_KEY'),
    )
    .option('--json', 'print the result as JSON')
    .configureHelp({ showGlobalOptions: true })
    .exitOverride();
  for (const { register } of await Promise.all(COMMANDS)) register(program);
  return program;
}
