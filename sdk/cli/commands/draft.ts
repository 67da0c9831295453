import { writeFile } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import type { ConfigInput } from '../../../functions/src/protocol/config.ts';
import { connect } from '../connection.ts';
import type { Proposal, SeenTool } from '../draft/propose.ts';
import { CliError } from '../exit.ts';
import { readConfig, readJson, readText } from '../files.ts';
import { headersOf, type ServerOptions, withServerOptions } from '../mcp-server.ts';
import { wholeNumber } from '../options.ts';
import { report, table } from '../terminal.ts';

interface Options extends ServerOptions {
  tools?: string;
  shadow?: boolean;
  agent?: string;
  connector?: string;
  write?: boolean;
  config: string;
  limit: number;
}

interface Seen {
  tools: SeenTool[];
  agent: string;
  /** The tools that have a manifest. */
  known: string[];
}

const NOTHING_NEW = 'No tool was found that needs a manifest.';

export function register(program: Command): void {
  withServerOptions(program.command('draft'))
    .description("propose manifests from an MCP server's tools, or from what shadow mode saw")
    .argument('[server...]', 'the URL of an MCP server, or -- and its command')
    .option('--tools <file>', "a saved result of MCP's tools/list")
    .option('--shadow', 'the tools that an agent in shadow mode called')
    .option('--agent <name>', 'the agent that calls these tools')
    .option('--connector <name>', 'what to call their connector; by default AGENT-tools')
    .option('--write', 'add the manifests and their grants to the configuration file; nothing is applied')
    .option('--config <file>', 'with --write', 'palinode.yaml')
    .addOption(
      new Option('--limit <n>', 'with --shadow: how many actions to look at')
        .default(2000)
        .argParser(wholeNumber),
    )
    .action(draft);
}

async function draft(server: string[], options: Options, command: Command): Promise<void> {
  if ([server[0], options.tools, options.shadow].filter(Boolean).length !== 1) {
    throw new CliError('input', 'Give one of: an MCP server, --tools FILE, or --shadow.');
  }
  if (options.write && !options.shadow && !options.agent) {
    throw new CliError('input', 'With --write, pass --agent: the one that is granted these tools.');
  }
  const seen = await gather(server, options, command);
  const [{ proposeManifests }, { draftConfig, draftLines }] = await Promise.all([
    import('../draft/propose.ts'),
    import('../draft/document.ts'),
  ]);
  const connector = options.connector ?? `${seen.agent}-tools`;
  const proposals = proposeManifests(seen.tools, connector).filter(({ tool }) => !seen.known.includes(tool));
  if (options.write) return write(seen, proposals, { ...options, connector }, command);
  if (proposals.length === 0) throw new CliError('refused', NOTHING_NEW);
  const config = draftConfig(proposals, connector, [seen.agent]);
  report(command, config, () => draftLines(config, proposals));
}

async function write(
  { tools, agent }: Seen,
  all: Proposal[],
  { config: file, connector, shadow }: Options & { connector: string },
  command: Command,
): Promise<void> {
  const [{ checkOffline, withAddition }, { draftConfig, draftLines }, { isGranted }] = await Promise.all([
    import('../config-file.ts'),
    import('../draft/document.ts'),
    import('../../../functions/src/protocol/manifest.ts'),
  ]);
  const { config, tools: stated } = checkOffline(await readConfig(file));
  if (!Object.hasOwn(config.agents, agent)) {
    throw new CliError('input', `${file} has no agent ${agent}. \`palinode agents add ${agent}\` adds it.`);
  }
  const proposals = all.filter(({ tool }) => !stated.has(tool));
  const names = tools.map(({ tool }) => tool);
  // A grant is a pattern, and an agent or a server chose these names.
  const grants = names.filter(
    (name) => !name.includes('*') && !isGranted(config.agents[agent]?.tools ?? [], name),
  );
  if (proposals.length + grants.length === 0) throw new CliError('refused', NOTHING_NEW);
  const taken = [...stated].some(([name, tool]) => tool.connector === connector && !names.includes(name));
  if (taken && !shadow) {
    throw new CliError(
      'input',
      `The connector ${connector} has other tools. Name a new one with --connector.`,
    );
  }

  const addition = {
    ...(proposals.length > 0 && draftConfig(proposals, connector, [agent])),
    agents: { [agent]: { tools: grants } },
  } as ConfigInput;
  await writeFile(file, withAddition(await readText(file), draftLines(addition, proposals).join('\n')).text);
  report(command, { file, ...addition }, () => [
    ...table(
      ['tool', 'tier', 'why'],
      proposals.flatMap(({ tool, manifest, notes }) =>
        notes.map((note, i) => (i === 0 ? [tool, manifest.tier, note] : ['', '', note])),
      ),
    ),
    '',
    `Wrote ${file}, which grants ${agent} ${grants.join(', ') || 'nothing new'}.`,
    'Read each manifest, above all those of tier read, which nothing checks. Then run `palinode config apply`.',
  ]);
}

async function gather(server: string[], options: Options, command: Command): Promise<Seen> {
  const { listedTools, shadowTools } = await import('../draft/sources.ts');
  if (options.shadow) {
    const api = await connect(command);
    const [seen, registry] = await Promise.all([shadowTools(api, options), api.call('registry')]);
    return { ...seen, known: registry.tools.map(({ name }) => name) };
  }
  const listed = options.tools ? await readJson(options.tools) : await fromServer(server, options);
  return { tools: listedTools(listed), agent: options.agent ?? 'my-agent', known: [] };
}

async function fromServer(server: string[], options: Options): Promise<unknown> {
  const { listTools } = await import('../../mcp/list-tools.ts');
  return listTools(server, headersOf(options)).catch((error: Error) => {
    throw new CliError('unavailable', `The MCP server gave no list of tools. ${error.message}`);
  });
}
