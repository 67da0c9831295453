import type { Command } from 'commander';
import type { Api } from '../api.ts';
import { addressFault } from '../client/address.ts';
import { CliError } from './exit.ts';

export interface Connection {
  url: string;
  key: string;
}

const WHERE_FROM = '`palinode dev` and `palinode deploy` print it.';

export function connectionOf(command: Command): Connection {
  const url = urlOf(command);
  const key: string | undefined = command.optsWithGlobals().key?.trim();
  if (!key) throw new CliError('credentials', `Set PALINODE_KEY to an API key. ${WHERE_FROM}`);
  return { url, key };
}

export async function connect(command: Command): Promise<Api> {
  const connection = connectionOf(command);
  return (await import('../api.ts')).createApi(connection);
}

/** For the routes that take no key. */
export async function connectAsAnyone(command: Command): Promise<Api> {
  const url = urlOf(command);
  return (await import('../api.ts')).createApi({ url });
}

function urlOf(command: Command): string {
  const given: string | undefined = command.optsWithGlobals().url?.trim();
  if (!given) throw new CliError('input', `Set PALINODE_URL, or pass --url. ${WHERE_FROM}`);
  const fault = addressFault(given);
  if (fault) throw new CliError('input', fault);
  return given;
}
