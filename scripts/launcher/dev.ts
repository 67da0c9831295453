// `npm run dev`: the stack until it is stopped, with its data, keys and URL kept for the next start.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { acquire, readIfPresent, root } from '../bootstrap/setup.js';
import { Fleet } from '../stack/fleet.ts';
import { type Ports, Suite } from '../stack/suite.ts';
import { connectionEnv, exportLines } from './connection.ts';
import { openDashboard } from './dev-dashboard.ts';
import { runCommand } from './lifetime.ts';

const PROJECT = 'demo-palinode';
const FLEET = 'local';
const SWEEP_EVERY_MS = 3_600_000;

interface Kept {
  signingKeys?: string;
  ports?: Ports;
  fleet?: string;
  key?: string;
}

const folder = process.env.PALINODE_DEV_DATA || join(root, '.palinode', 'dev');
const keptFile = join(folder, 'stack.json');

await runCommand(async ({ own, defer }) => {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const lock = join(folder, 'lock');
  // The first try clears the lock of a process that was killed.
  const keeps = acquire(lock) || acquire(lock);
  if (keeps) defer(() => rmSync(lock, { force: true }));
  else
    console.error(`Another \`npm run dev\` is using ${folder}, so this one starts empty and keeps nothing.`);
  const kept: Kept = keeps ? JSON.parse(readIfPresent(keptFile) ?? '{}') : {};

  console.error('Starting the emulators...');
  const dataFolder = keeps ? join(folder, 'data') : undefined;
  const suite = await own(new Suite().start({ ...kept, project: PROJECT, dataFolder }));
  const fleet = await findFleet(suite, kept);
  if (keeps) keep(suite, fleet);
  const dashboard = await openDashboard(suite, fleet, { own, defer });

  const sweep = () => suite.schedule('sweeper').catch(console.error);
  setInterval(sweep, SWEEP_EVERY_MS);
  void sweep();

  console.log(`\nPalinode is running. To use it as an operator, in a terminal that runs no agent:\n`);
  console.log(`${exportLines(connectionEnv(fleet, suite.env))}\n`);
  console.log(dashboard.join('\n'));
  console.log(`Logs: ${suite.logFile}`);
  console.log(`Ctrl+C stops it${keeps ? `, and saves its data in ${relative(process.cwd(), folder)}` : ''}.`);

  let wasAsked = false;
  defer(() => {
    wasAsked = true;
  });
  await suite.ended;
  if (!wasAsked) console.error(`The emulators have stopped.\n${suite.log.slice(-2000)}`);
  return 1;
});

/** The fleet of the last start, or a new one where there was none or its key no longer works. */
async function findFleet(suite: Suite, { fleet: name, key }: Kept): Promise<Fleet> {
  const earlier = name && key ? new Fleet(suite.url, { fleet: name, key }) : undefined;
  if (earlier && (await earlier.api('GET', 'status')).status !== 401) return earlier;
  const isTaken = (await suite.db.doc(`fleets/${FLEET}`).get()).exists;
  return suite.fleet(undefined, isTaken ? {} : { name: FLEET });
}

function keep(suite: Suite, fleet: Fleet): void {
  const signingKeys = suite.env.PALINODE_SIGNING_KEYS;
  const kept: Kept = { signingKeys, ports: suite.ports, fleet: fleet.name, key: fleet.operatorKey };
  writeFileSync(keptFile, JSON.stringify(kept, null, 2), { mode: 0o600 });
}
