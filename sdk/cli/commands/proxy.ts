import type { Command } from 'commander';
import { connectionOf } from '../connection.ts';
import { CliError } from '../exit.ts';
import { headersOf, type ServerOptions, withServerOptions } from '../mcp-server.ts';
import { note } from '../terminal.ts';

interface Flags extends ServerOptions {
  connector?: string;
  run?: string;
  task?: string;
  wait: string;
  shadow?: boolean;
  worker?: boolean;
}

/** However short the wait, a call that is held only until Sentinel has scored it is not handed back. */
const SCORING_MS = 5000;

export function register(program: Command): void {
  withServerOptions(program.command('proxy'))
    .description('supervise an MCP server, and take its undo calls')
    .argument('<server...>', 'a URL, or -- and then a command')
    .option('--connector <name>', "the server's worker connector, if its tools do not tell")
    .option('--run <id>', 'the run to record in; a new one by default')
    .option('--task <text>', 'what the user asked for')
    .option('--wait <seconds>', 'how long a call waits out a hold or an approval before it is pending', '45')
    .option('--shadow', 'the agent is in shadow mode: start even if Palinode is down')
    .option('--worker', 'serve no client, and only take undo calls')
    .action(async (target: string[], flags: Flags, command: Command) => {
      const waitMs = Number(flags.wait) * 1000;
      if (!(waitMs >= 0)) throw new CliError('input', '--wait must be a number of seconds.');
      const headers = headersOf(flags);
      const root = command.parent;
      if (process.env.PALINODE_AGENT_KEY && root?.getOptionValueSource('key') !== 'cli') {
        root?.setOptionValue('key', process.env.PALINODE_AGENT_KEY);
      }
      const connection = connectionOf(command);
      const [{ Palinode }, { proxy, serveUndo }, { messageOf }, { ApiError }] = await Promise.all([
        import('../../client/palinode.ts'),
        import('../../mcp/proxy.ts'),
        import('../../client/failure.ts'),
        import('../../api.ts'),
      ]);
      const warn = (error: unknown): void => note(`palinode: ${messageOf(error)}`);
      const { shadow, connector, run: id, task } = flags;
      const palinode = new Palinode({
        ...connection,
        shadow,
        holdMs: Math.max(waitMs, SCORING_MS),
        approvalMs: waitMs,
        onError: warn,
      });
      const stop = new AbortController();
      for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());
      const options = { palinode, target, headers, connector, run: { id, task }, signal: stop.signal, warn };
      try {
        process.exitCode = await (flags.worker
          ? serveUndo(options, (name) => note(`Taking the undo calls of ${name}. Ctrl+C stops it.`))
          : proxy(options, process.stdin, process.stdout));
      } catch (error) {
        if (error instanceof ApiError) throw error;
        throw new CliError('input', `The MCP server could not be served: ${messageOf(error)}`);
      } finally {
        process.stdin.destroy();
      }
    });
}
