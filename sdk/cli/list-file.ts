// What `flag --file` and `parties import` share.
import type { Command } from 'commander';
import { readText } from './files.ts';
import type { ListedParty, ListOptions } from './party-list.ts';
import { count, note, table } from './terminal.ts';

export interface ListFileOptions extends ListOptions {
  dryRun?: boolean;
}

export function withListOptions(command: Command): Command {
  return command
    .option('--column <header>', 'the column that holds the parties')
    .option('--no-header', 'each whole line is one party')
    .option('--dry-run', 'show what was read, and stop');
}

/** Reads the whole file before anything is sent, and says how it was understood. */
export async function readListFile(file: string, options: ListOptions): Promise<ListedParty[]> {
  const { readPartyList } = await import('./party-list.ts');
  const { parties, columns, skipped } = readPartyList(file, await readText(file), options);
  const from = columns.length > 0 ? `under ${columns.join(' and ')}` : 'one to a line, with no header';
  note(`Read ${count(parties.length, 'party', 'parties')}, ${from}.`);
  if (skipped.length > 0) {
    const more = skipped.length > 20 ? ', ...' : '';
    note(
      `Left out ${count(skipped.length, 'row')} with no party, or a # in front: line ${skipped.slice(0, 20).join(', ')}${more}`,
    );
  }
  return parties;
}

export function describeList(parties: ListedParty[]): string[] {
  return table(
    ['party', 'payee'],
    parties.map(({ party, payee }) => [party, payee]),
  );
}
