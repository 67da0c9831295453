import { writeFile } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import type { ConfigInput } from '../../../functions/src/protocol/config.ts';
import { connect } from '../connection.ts';
import type { BuiltIn } from '../draft/built-in.ts';
import type { Proposal } from '../draft/propose.ts';
import type { SeenTool } from '../draft/seen.ts';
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
  server?: BuiltIn;
}

const NOTHING_NEW = 'No tool was found that needs a manifest.';

export function register(program: Command): void {
  withServerOptions(program.command('draft'))
    .description("propose manifests from an MCP server's tools, or from what shadow mode saw")
    .argument('[server...]', 'the URL of an MCP server, or -- and its command')
    .option('--tools <file>', "a saved result of MCP's tools/list")
    .option('--shadow', "the tools that an agent in shadow mode called, or what a server's tools gave it")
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
  if (server[0] ? options.tools : !options.tools && !options.shadow) {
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
  const isNew = ({ tool }: Proposal): boolean => !seen.known.includes(tool);
  const proposals = proposeManifests(seen.tools, connector).filter(isNew);
  if (options.write) return write(seen, proposals, { ...options, connector }, command);
  if (proposals.length === 0 && !seen.server) throw new CliError('refused', NOTHING_NEW);
  const config = draftConfig(proposals, connector, [seen.agent], seen.server);
  report(command, config, () => draftLines(config, proposals));
}

async function write(
  { tools, agent, server }: Seen,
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
  const grants = [
    ...names.filter((name) => !name.includes('*')),
    ...(server ? [`${connector}.*`] : []),
  ].filter((name) => !isGranted(config.agents[agent]?.tools ?? [], name));
  const addsServer = server !== undefined && config.connectors[connector]?.server !== server;
  if (proposals.length + grants.length === 0 && !addsServer) throw new CliError('refused', NOTHING_NEW);
  const others = [...stated].filter(([name, tool]) => tool.connector === connector && !names.includes(name));
  if (others.length > 0 && (server ? addsServer : !shadow)) {
    throw new CliError(
      'input',
      `The connector ${connector} has other tools. Name a new one with --connector.`,
    );
  }

  const addition = {
    ...((proposals.length > 0 || server) && draftConfig(proposals, connector, [agent], server)),
    agents: { [agent]: { tools: grants } },
  } as ConfigInput;
  await writeFile(file, withAddition(await readText(file), draftLines(addition, proposals).join('\n')).text);
  report(command, { file, ...addition }, () => [
    ...(server ? [`This is the ${server} server, whose manifests are built in.`] : []),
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
  const [{ listedTools, shadowTools, withCalls }, { builtInServer }, { SERVERS }] = await Promise.all([
    import('../draft/sources.ts'),
    import('../draft/built-in.ts'),
    import('../../../functions/src/connectors/worker/worker.ts'),
  ]);
  const api = options.shadow ? await connect(command) : undefined;
  const [shadow, registry] = api ? await Promise.all([shadowTools(api, options), api.call('registry')]) : [];
  const list = options.tools
    ? await readJson(options.tools)
    : server[0] && (await fromServer(server, options));
  const tools =
    list === undefined ? (shadow?.tools ?? []) : withCalls(listedTools(list), shadow?.tools ?? []);
  // Only the proxy has the tools that built-in manifests use, and an agent's own may have the same names.
  const builtIn = list !== undefined || shadow?.proxied ? builtInServer(tools) : undefined;
  return {
    tools: tools.filter(({ tool }) => !builtIn || !Object.hasOwn(SERVERS[builtIn], tool)),
    agent: options.agent ?? shadow?.agent ?? 'my-agent',
    known: registry?.tools.map(({ name }) => name) ?? [],
    server: builtIn,
  };
}

async function fromServer(server: string[], options: Options): Promise<unknown> {
  const { listTools } = await import('../../mcp/list-tools.ts');
  return listTools(server, headersOf(options)).catch((error: Error) => {
    throw new CliError('unavailable', `The MCP server gave no list of tools. ${error.message}`);
  });
}
