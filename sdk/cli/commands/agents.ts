import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { Argument, type Command } from 'commander';
import type { JsonObject } from '../../../functions/src/protocol/json.ts';
import type { Mode } from '../../../functions/src/protocol/words.ts';
import { connect } from '../connection.ts';
import { readConfig, readText } from '../files.ts';
import { yesOption } from '../options.ts';
import { confirm, note, report, shellWord, table } from '../terminal.ts';

export function register(program: Command): void {
  const agents = program.command('agents').description('list agents, or add one');
  agents
    .command('list', { isDefault: true })
    .description('list agents, with their modes and budgets')
    .action(list);
  agents
    .command('add')
    .description('add an agent in shadow mode to the configuration, apply it, and print its variables')
    .argument('<name>')
    .option('--owner <team>', 'who answers for it', 'unassigned')
    .option(
      '--config <file>',
      'where there is none, it starts as the configuration in force',
      'palinode.yaml',
    )
    .addOption(yesOption())
    .action(add);
  program
    .command('mode')
    .description("set an agent's mode; active also restores one that passed its budget")
    .argument('<agent>')
    .addArgument(new Argument('<mode>').choices(['active', 'propose_only', 'shadow']))
    .action(async (id: string, mode: Mode, _options, command: Command) => {
      const agent = await (await connect(command)).call('setMode', { id, input: { mode } });
      report(command, agent, () => [`${agent.name} is now in ${agent.mode} mode.`]);
    });
}

async function list(_options: unknown, command: Command): Promise<void> {
  const { agents } = await (await connect(command)).call('registry');
  const { formatExposure } = await import('../../../functions/src/protocol/money.ts');
  report(command, { agents }, () =>
    table(
      ['agent', 'owner', 'mode', 'spent this hour', 'budget', 'tools'],
      agents.map(({ name, owner, mode, paused, spent, budget, tools }) => [
        name,
        owner,
        paused ? `${mode} (paused)` : mode,
        formatExposure(spent),
        formatExposure(budget),
        tools.join(', '),
      ]),
    ),
  );
}

/** An agent that is already there keeps its settings, and only gets another key. */
async function add(
  name: string,
  { owner, config: file }: { owner: string; config: string },
  command: Command,
): Promise<void> {
  const [api, { stringify }, { withAddition }, { describeChange, diffConfig }] = await Promise.all([
    connect(command),
    import('yaml'),
    import('../config-file.ts'),
    import('../config-diff.ts'),
  ]);
  const inForce = await api.call('getConfig');
  const kept = existsSync(file) ? await readConfig(file) : inForce.config;
  const lacks = ({ agents }: JsonObject): boolean => !Object.hasOwn(Object(agents), name);
  const isNew = lacks(kept) && lacks(inForce.config);
  const addition = stringify({ agents: isNew ? { [name]: { owner, mode: 'shadow' } } : {} });
  const base = existsSync(file) ? await readText(file) : stringify({ agents: {}, ...kept }, { lineWidth: 0 });
  const { text, document } = withAddition(base, addition);

  if (lacks(inForce.config)) {
    const others = inForce.digest === null ? [] : diffConfig(inForce.config, kept);
    if (others.length > 0) {
      note(...others.map(describeChange));
      await confirm(
        command,
        `${file} also differs in this from the configuration in force. Apply all of it?`,
      );
    }
    if (isNew) await writeFile(file, text);
    await api.call('putConfig', { input: document });
    note(`Applied ${file}, with ${name}.`);
  }
  const { key } = await api.call('createKey', { input: { agent: name } });
  const mode = (await api.call('registry')).agents.find((agent) => agent.name === name)?.mode;
  const variables = { PALINODE_URL: api.url, PALINODE_AGENT_KEY: key, PALINODE_MODE: mode ?? '' };
  note(
    `${name} is in ${mode} mode. Run it with these variables; its key is shown only this once.`,
    'Use another terminal, so that it cannot read your own PALINODE_KEY.',
  );
  report(command, variables, () =>
    Object.entries(variables).map(([variable, value]) => `export ${variable}=${shellWord(value)}`),
  );
}
