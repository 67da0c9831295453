import { open } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { type Command, Option } from 'commander';
import type { PublicKeys } from '../../../functions/src/platform/signatures.ts';
import { connect, connectAsAnyone } from '../connection.ts';
import { CliError, exitWithFinding } from '../exit.ts';
import { readJson } from '../files.ts';
import { count, progress, report } from '../terminal.ts';

interface Options {
  file?: string;
  jwks?: string;
}

export function register(program: Command): void {
  program
    .command('verify')
    .description('check that the ledger is intact; exits with 1 if it is not')
    .argument('[run]', 'only this run')
    .addOption(new Option('--file <export>', 'check an export instead; - reads standard input'))
    .option('--jwks <file>', 'trust only these public keys, from `palinode keys public`')
    .action(verify);
}

async function verify(runId: string | undefined, { file, jwks }: Options, command: Command): Promise<void> {
  if (runId !== undefined && file !== undefined)
    throw new CliError('input', 'Give a run or --file, not both.');
  if (runId !== undefined && jwks === undefined) return verifyOnServer(runId, command);

  const [{ download, exportLines }, { verifyExport }] = await Promise.all([
    import('../ledger/lines.ts'),
    import('../ledger/verify-export.ts'),
  ]);
  const keys = await publicKeys(jwks, command);
  const input = file === undefined ? await download(await connect(command), { runId }) : await openFile(file);
  const verdict = await verifyExport(exportLines(input), keys, (entries) => {
    if (entries % 500 === 0) progress(`Checked ${count(entries, 'entry', 'entries')}`);
  });
  const { intact, fleet, runs, entries, checkpoints, masked, faults } = verdict;
  const extent = `${count(entries, 'entry', 'entries')} in ${count(runs, 'run')}, ${count(checkpoints, 'checkpoint')}`;
  report(command, verdict, () => [
    ...faults.map(({ runId, reason }) => (runId === undefined ? reason : `Run ${runId}: ${reason}`)),
    `${intact ? 'Intact' : 'NOT INTACT'}: fleet ${fleet}, ${extent}.`,
    ...(masked > 0 ? [`Secrets are withheld from ${count(masked, 'entry', 'entries')}.`] : []),
  ]);
  if (!intact) exitWithFinding();
}

async function verifyOnServer(id: string, command: Command): Promise<void> {
  const verification = await (await connect(command)).call('verifyRun', { id });
  const { intact, length, anchoredThrough, reason } = verification;
  report(command, verification, () => [
    intact
      ? `Intact: ${count(length, 'entry', 'entries')}, of which a checkpoint covers ${anchoredThrough}.`
      : `NOT INTACT: ${reason}`,
  ]);
  if (!intact) exitWithFinding();
}

async function openFile(file: string): Promise<Readable> {
  return file === '-' ? process.stdin : (await open(file)).createReadStream();
}

/** Never from the export itself, where a forger would have put others. */
async function publicKeys(file: string | undefined, command: Command): Promise<PublicKeys> {
  if (file === undefined && !command.optsWithGlobals().url) {
    throw new CliError(
      'input',
      'Pass --jwks with the output of `palinode keys public`, or set PALINODE_URL.',
    );
  }
  const { Jwks } = await import('../../../functions/src/protocol/entry.ts');
  const { publicKeysOf } = await import('../../../functions/src/platform/signatures.ts');
  const given =
    file === undefined ? await (await connectAsAnyone(command)).call('jwks') : await readJson(file);
  try {
    return publicKeysOf(Jwks.parse(given));
  } catch {
    throw new CliError(
      'input',
      `${file ?? 'jwks.json'} does not hold public keys as \`palinode keys public\` prints them.`,
    );
  }
}
