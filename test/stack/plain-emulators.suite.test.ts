// `firebase emulators:start` as a Firebase user would type it: no launcher, so no clock.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { expect, it } from 'vitest';
import { firebaseCli } from '../../scripts/bootstrap/dependencies.js';
import { root } from '../../scripts/bootstrap/setup.js';
import { emulatorSettings, FIREBASE_READY } from '../../scripts/stack/emulators.ts';
import { Fleet } from '../../scripts/stack/fleet.ts';
import { freePorts } from '../../scripts/stack/loopback.ts';
import { firebaseEnv } from '../../scripts/stack/suite.ts';
import { block } from '../manual/blocks.js';
import { runBlock } from '../manual/shell.js';
import { exportsIn, scratchFolder, startCommand } from './command.ts';
import { startReceiver, waitFor } from './index.ts';

const COPIED = [
  'functions',
  'scripts',
  'package.json',
  'package-lock.json',
  '.firebaserc',
  'firestore.rules',
  'firestore.indexes.json',
];

/** A copy of the project, so that the test writes no key into the checkout and needs no fixed port. */
async function copyProject() {
  const copy = scratchFolder();
  const filter = (path) => !/^(node_modules|lib|\.secret\.local|\.env.*)$/.test(basename(path));
  for (const path of COPIED) cpSync(join(root, path), join(copy, path), { recursive: true, filter });
  for (const path of ['node_modules', 'functions/node_modules'])
    symlinkSync(join(root, path), join(copy, path));
  const config = JSON.parse(readFileSync(join(root, 'firebase.json'), 'utf8'));
  const names = Object.keys(config.emulators).filter((name) => name !== 'ui');
  config.emulators = emulatorSettings(await freePorts([...names, 'hub', 'logging', 'eventarc']));
  writeFileSync(join(copy, 'firebase.json'), JSON.stringify(config));
  return copy;
}

it('yields a key, classifies, wakes Sentinel, and releases a due hold on a sweep', async () => {
  const cwd = await copyProject();
  const PATH = [join(await firebaseCli(), '../../../../.bin'), process.env.PATH].join(delimiter);
  const env = {
    ...process.env,
    TMPDIR: cwd,
    FUNCTIONS_EMULATOR_PARALLEL: '4',
    ...(await firebaseEnv()),
    PATH,
  };
  const startEmulators = async (_run, command) => {
    const started = startCommand(['bash', '-c', command], { cwd, env });
    await started.waitForOutput(FIREBASE_READY);
    return started;
  };
  const [, emulators, printed] = await runBlock(
    block('docs/local.md', 'firebase emulators:start'),
    [(run) => run(), startEmulators, /^export PALINODE_KEY=/m],
    { cwd, env },
  );

  const { PALINODE_URL, PALINODE_FLEET, PALINODE_KEY } = exportsIn(printed);
  const fleet = new Fleet(PALINODE_URL, { fleet: PALINODE_FLEET, key: PALINODE_KEY });
  const bank = await startReceiver({ wire: () => ({ sent: true }) });
  await fleet.configure({
    connectors: { bank: { type: 'webhook', url: bank.url } },
    agents: { payables: { owner: 'finance', tools: ['wire'] } },
    tools: { wire: { tier: 'T3', connector: 'bank', holdSeconds: 3 } },
  });
  const agent = fleet.agent('payables');
  expect((await agent.request('POST', 'classify', { tool: 'wire' })).body).toMatchObject({
    tier: 'T3',
    source: 'manifest',
  });

  await emulators.waitForOutput(/Finished "us-central1-sentinel"/);
  const { state, actionId } = await agent.execute({ runId: 'payment', tool: 'wire' });
  expect(state).toBe('held');
  const { releaseAt } = await fleet.get(`actions/${actionId}`);
  await waitFor(() => Date.now() > releaseAt);
  await fleet.post('sweep');
  await fleet.waitForStates('payment', ['executed']);
  expect(bank.effects('wire')).toHaveLength(1);
});
