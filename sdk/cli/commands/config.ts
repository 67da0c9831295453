import type { Command } from 'commander';
import type { ConfigInput } from '../../../functions/src/protocol/config.ts';
import type { Api } from '../../api.ts';
import { connect } from '../connection.ts';
import { exitWithFinding } from '../exit.ts';
import { readConfig } from '../files.ts';
import { count, note, report, say, wantsJson } from '../terminal.ts';

const FILE = ['[file]', 'YAML or JSON; - reads standard input', 'palinode.yaml'] as const;

export function register(program: Command): void {
  const config = program.command('config').description('check, compare and apply the configuration');
  config
    .command('check')
    .description('check a configuration, with no server')
    .argument(...FILE)
    .option('--production', 'refuse what only the emulators accept, such as a loopback URL')
    .action(check);
  config
    .command('diff')
    .description('show what applying it would change; exits with 1 if anything would')
    .argument(...FILE)
    .action(diff);
  config
    .command('apply')
    .description('apply a configuration whole')
    .argument(...FILE)
    .action(apply);
  config.command('get').description('print the configuration in force').action(get);
}

async function check(
  file: string,
  { production }: { production?: boolean },
  command: Command,
): Promise<void> {
  const document = await readConfig(file);
  const { checkOffline } = await import('../config-file.ts');
  const { config, connectors, tools } = checkOffline(document, { production });
  const found = {
    agents: Object.keys(config.agents),
    connectors: [...connectors.keys()],
    tools: [...tools.keys()],
  };
  report(command, { valid: true, ...found }, () => [
    `Valid: ${count(found.agents.length, 'agent')}, ${count(connectors.size, 'connector')}, ${count(tools.size, 'tool')}.`,
  ]);
}

async function compare(file: string, command: Command) {
  const [document, api] = await Promise.all([readConfig(file), connect(command)]);
  const { describeChange, diffConfig } = await import('../config-diff.ts');
  const changes = diffConfig((await api.call('getConfig')).config, document);
  return { api, document, changes, lines: changes.map(describeChange) };
}

async function diff(file: string, _options: unknown, command: Command): Promise<void> {
  const { changes, lines } = await compare(file, command);
  report(command, { changes }, () => (lines.length > 0 ? lines : ['No change.']));
  if (changes.length > 0) exitWithFinding();
}

async function apply(file: string, _options: unknown, command: Command): Promise<void> {
  const { api, document, changes, lines } = await compare(file, command);
  const applied = await api.call('putConfig', { input: document });
  const overruled = await overruledModes(api, document);
  report(command, { ...applied, changes }, () => [
    ...lines,
    `Applied ${applied.digest.slice(0, 12)}, with ${count(changes.length, 'change')}.`,
    ...(applied.off.length > 0 ? [`Off: ${applied.off.join(', ')}. \`palinode status\` says why.`] : []),
  ]);
  note(...overruled);
}

/** A mode that was set by hand, or by a budget, outlives a new configuration. */
async function overruledModes(api: Api, { agents: stated }: ConfigInput): Promise<string[]> {
  return (await api.call('registry')).agents.flatMap(({ name, mode }) => {
    const wanted = stated?.[name]?.mode ?? 'active';
    return mode === wanted
      ? []
      : [
          `${name} stays in ${mode} mode, as it was last set. To change that: palinode mode ${name} ${wanted}`,
        ];
  });
}

async function get(_options: unknown, command: Command): Promise<void> {
  const { config } = await (await connect(command)).call('getConfig');
  if (wantsJson(command)) return report(command, config, () => []);
  const { stringify } = await import('yaml');
  say(...stringify(config, { lineWidth: 0 }).trimEnd().split('\n'));
}
