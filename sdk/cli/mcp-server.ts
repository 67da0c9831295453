// What `proxy` and `draft` share: how an MCP server is named on the command line.
import type { Command } from 'commander';
import { CliError } from './exit.ts';

export interface ServerOptions {
  header?: string[];
  bearerEnv?: string;
}

export function withServerOptions(command: Command): Command {
  const gather = (line: string, earlier: string[] = []): string[] => [...earlier, line];
  return command
    .option('--header <line>', '"Name: value", for a server at a URL', gather)
    .option('--bearer-env <name>', 'the variable that holds the token for a server at a URL')
    .hook('preAction', refuseTakenUrl);
}

export function headersOf({ header = [], bearerEnv }: ServerOptions): Record<string, string> {
  return Object.fromEntries([...header, ...bearerOf(bearerEnv)].map(headerOf));
}

/** Without `--`, a server's own `--url` would be taken for Palinode's, and be sent the key. */
function refuseTakenUrl({ args: [server] }: Command): void {
  if (server === undefined || /^https?:\/\//i.test(server) || process.argv.includes('--')) return;
  if (process.argv.slice(process.argv.indexOf(server)).some((word) => /^--(url|key)(=|$)/.test(word))) {
    throw new CliError('input', `Put -- before ${server}, so that its options are not taken for palinode's.`);
  }
}

function bearerOf(variable: string | undefined): string[] {
  if (variable === undefined) return [];
  const token = process.env[variable]?.trim();
  if (!token) throw new CliError('input', 'The variable that --bearer-env names is not set.');
  return [`Authorization: Bearer ${token}`];
}

function headerOf(line: string): [string, string] {
  const [, name, value] = /^([\w-]+):\s*([ -~]*)$/.exec(line) ?? [];
  if (!name || value === undefined) throw new CliError('input', '--header must look like "Name: value".');
  return [name, value];
}
