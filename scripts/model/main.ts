// `npm run model`. docs/chaos.md describes it.
import { randomInt } from 'node:crypto';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Command, InvalidArgumentError } from 'commander';
import pLimit from 'p-limit';
import { root } from '../bootstrap/setup.js';
import { runCommand } from '../launcher/lifetime.ts';
import { startFirestore } from '../stack/emulators.ts';
import { administer } from '../stack/loopback.ts';
import type { ServedStack } from '../stack/served.ts';
import { caseOf, groupOf, scriptOf } from './cases.ts';
import { playGroup } from './group.ts';
import { Player } from './player.ts';
import { Report } from './report.ts';

/** The emulator slows as a project grows. */
const GROUPS_PER_PROJECT = 9;
const GROUPS_AT_ONCE = 3;

function whole(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

const options = new Command('npm run model --')
  .option('--seed <number>', 'decides the cases (default: a new one)', whole)
  .option('--cases <number>', 'how many to play', whole, 1000)
  .option('--only <number>', 'play this one case, and show it', whole)
  .option('--checkout <folder>', 'serve the functions of another installed checkout')
  .option('--logs', "show the functions' logs")
  .parse()
  .opts<{ seed?: number; cases: number; only?: number; checkout?: string; logs?: boolean }>();

await runCommand(async ({ own }) => {
  const { seed = randomInt(1_000_000), cases, only, checkout = root, logs } = options;
  const numbers = only === undefined ? Array.from({ length: cases }, (_, number) => number) : [only];
  const report = new Report(seed, numbers.length, only !== undefined);
  const served = await import(pathToFileURL(join(resolve(checkout), 'scripts', 'stack', 'served.ts')).href);
  const firestoreHost = process.env.PALINODE_TEST_FIRESTORE || (await own(startFirestore())).host;

  const groups = [...Map.groupBy(numbers, groupOf)];
  for (const some of Map.groupBy(groups, ([group]) => Math.floor(group / GROUPS_PER_PROJECT)).values()) {
    const stack = await own<ServedStack>(
      new served.ServedStack().start({
        firestoreHost,
        triggers: ['regret', 'sentinel'],
        onLog: logs ? console.error : undefined,
      }),
    );
    // An entry's trigger matters here only where it sets a timer. Scoring the rest would take most of the time.
    stack.deliveries.interfere(
      (one) => one.function === 'sentinel' && !/"dueAt":\d/.test(one.body.toString()) && 'drop',
    );
    await pLimit(GROUPS_AT_ONCE).map(some, async ([group, members]) => {
      const players = members.map((number) => new Player(caseOf(seed, number)));
      await playGroup(stack, scriptOf(seed, group), players);
      report.add(players);
    });
    await stack.stop();
    await administer(
      'DELETE',
      `http://${firestoreHost}/emulator/v1/projects/${stack.project}/databases/(default)/documents`,
    );
  }
  return report.finish() ? 0 : 1;
});
