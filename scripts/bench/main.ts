// `npm run bench -- [CASE...] [--check] [--profile FOLDER]`. docs/performance.md gives the method.
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { own } from '../../functions/src/protocol/json.ts';
import { SetupError } from '../bootstrap/setup.js';
import { buildCopy } from '../chaos/build.ts';
import { runCommand } from '../launcher/lifetime.ts';
import { startFirestore } from '../stack/emulators.ts';
import { Bench, type Case } from './bench.ts';
import { clients } from './cases/clients.ts';
import { cold } from './cases/cold.ts';
import { documents } from './cases/documents.ts';
import { flag } from './cases/flag.ts';
import { gate } from './cases/gate.ts';
import { growth } from './cases/growth.ts';
import { longest } from './cases/longest.ts';
import { memory } from './cases/memory.ts';
import { throughput } from './cases/throughput.ts';
import { undo } from './cases/undo.ts';
import { describe, type Figure, isMet } from './figures.ts';

const CASES: Record<string, Case> = {
  gate,
  growth,
  throughput,
  cold,
  undo,
  flag,
  clients,
  documents,
  memory,
  longest,
};

await runCommand(async (lifetime) => {
  const { check, profiles, chosen } = optionsOf(process.argv.slice(2));
  const folder = mkdtempSync(join(tmpdir(), 'palinode-bench-'));
  lifetime.defer(() => rmSync(folder, { recursive: true, force: true }));
  const entry = await buildCopy(folder);
  cpSync(join(import.meta.dirname, 'floor.js'), join(dirname(entry), 'floor.js'));
  const { host: firestoreHost } = await lifetime.own(startFirestore());
  console.log(`${cpus().length} x ${cpus()[0]?.model}, load ${loadavg()[0]}, Node ${process.version}`);

  const figures: Figure[] = [];
  const failed: string[] = [];
  for (const [name, run] of chosen) {
    const bench = await lifetime.own(Promise.resolve(new Bench({ entry, firestoreHost, profiles })));
    const start = Date.now();
    const found = await run(bench).catch((error): Figure[] => {
      console.error(error);
      failed.push(name);
      return [];
    });
    await bench.stop();
    console.log(
      `\n${name} (${Math.round((Date.now() - start) / 1000)} s)\n${found.map(describe).join('\n')}`,
    );
    figures.push(...found);
  }
  const goals = figures.filter(({ goal }) => goal);
  const missed = goals.filter((figure) => !isMet(figure));
  const names = missed.length > 0 ? ` Missed: ${missed.map(({ name }) => name).join('; ')}.` : '';
  const broken = failed.length > 0 ? ` Did not run to the end: ${failed.join(', ')}.` : '';
  console.log(`\n${goals.length - missed.length} of ${goals.length} goals met.${names}${broken}`);
  return broken || (check && missed.length > 0) ? 1 : 0;
});

function optionsOf(args: string[]): { check: boolean; profiles?: string; chosen: [string, Case][] } {
  const usage = `Usage: npm run bench -- [CASE...] [--check] [--profile FOLDER]\nCases: ${Object.keys(CASES).join(', ')}`;
  try {
    const options = { check: { type: 'boolean', default: false }, profile: { type: 'string' } } as const;
    const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
    const chosen = (positionals.length > 0 ? positionals : Object.keys(CASES)).map((name): [string, Case] => {
      const run = own(CASES, name);
      if (!run) throw new Error(`There is no case ${name}.`);
      return [name, run];
    });
    return { check: values.check, profiles: values.profile && resolve(values.profile), chosen };
  } catch (error) {
    throw new SetupError(`${(error as Error).message}\n${usage}`);
  }
}
