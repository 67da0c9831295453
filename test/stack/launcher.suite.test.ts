import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { Fleet } from '../../scripts/stack/fleet.ts';
import { waitFor } from '../../scripts/stack/wait.ts';
import { assertExcerpt, block } from '../manual/blocks.js';
import { runBlock } from '../manual/shell.js';
import { exportsIn, npmRun, processesMarked, scratchFolder, startCommand } from './command.ts';

describe('the launcher, beside another running stack', () => {
  it('plays the main scenarios on the Firebase suite, and leaves nothing behind', async () => {
    const TMPDIR = scratchFolder();
    const [story] = await runBlock(
      block('README.md', 'npm test'),
      [/Passed: forged-invoice, late-news, cold-case/, /Test Files +1 passed/],
      {
        // One more scenario, and one file of tests in place of the run that this is part of.
        fill: { 'npm start': 'npm start -- cold-case', 'npm test': 'npm test -- test/manual/claims' },
        env: { ...process.env, TMPDIR, NO_COLOR: '1' },
      },
    );
    // On a slow machine a message's hold ends before the alarm, and the message is retracted instead.
    const ifQuick = story.replace(/(T2 +)compensated.*/g, '$1cancelled');
    assertExcerpt(block('README.md', 'Sentinel scores'), ifQuick);
    assertExcerpt(block('docs/sentinel.md', 'Sentinel scores'), story);
    expect(processesMarked(TMPDIR)).toEqual([]);
    expect(readdirSync(TMPDIR).filter((name) => name.startsWith('palinode-'))).toEqual([]);
  });

  it('runs a command where it was typed, with a working key, and exits as it does', async () => {
    const cwd = scratchFolder();
    const script = `
      const { PALINODE_URL, PALINODE_KEY, PALINODE_FLEET, GCLOUD_PROJECT, FIRESTORE_EMULATOR_HOST } = process.env;
      const status = await (await fetch(PALINODE_URL + '/api/status', { headers: { authorization: 'Bearer ' + PALINODE_KEY } })).json();
      const firestore = await fetch('http://' + FIRESTORE_EMULATOR_HOST);
      console.log(JSON.stringify([process.cwd(), status.you.role, status.fleet === PALINODE_FLEET, status.project === GCLOUD_PROJECT, firestore.ok]));
      process.exit(7);`;
    const emulate = npmRun('emulate', ['node', '--input-type=module', '--eval', script], { cwd });
    expect(await emulate.exited, emulate.stderr).toBe(7);
    expect(JSON.parse(emulate.stdout)).toEqual([cwd, 'operator', true, true, true]);
  });

  it("keeps dev's data and key across Ctrl+C, and stops even when npm is killed", async () => {
    const folder = scratchFolder();
    const startDev = async (command = 'npm run dev') => {
      const dev = startCommand(['bash', '-c', command], { env: { PALINODE_DEV_DATA: folder } });
      await dev.waitForOutput(/Ctrl\+C/);
      const { PALINODE_URL, PALINODE_FLEET, PALINODE_KEY } = exportsIn(dev.stdout);
      return { dev, fleet: new Fleet(PALINODE_URL, { fleet: PALINODE_FLEET, key: PALINODE_KEY }) };
    };

    let first: Awaited<ReturnType<typeof startDev>>;
    await runBlock(
      block('docs/dashboard.md', '__/scenarios'),
      [
        async (_run, command) => {
          first = await startDev(command);
        },
        /^Watch it at .*✓ the honest invoice was paid/ms,
      ],
      { fill: { 'http://127.0.0.1:4747': () => /Dashboard: (\S+)/.exec(first.dev.stdout)[1] } },
    );
    const { digest } = await first.fleet.configure({ agents: { kept: { owner: 'finance' } } });
    expect(processesMarked(folder)).not.toEqual([]);
    first.dev.pressCtrlC();
    await first.dev.exited;
    expect(processesMarked(folder)).toEqual([]);

    const second = await startDev();
    expect(second.fleet.operatorKey).toBe(first.fleet.operatorKey);
    expect(await second.fleet.get('status')).toMatchObject({ configDigest: digest });
    expect(await second.fleet.get('runs/_fleet/verify')).toMatchObject({ intact: true });
    second.dev.kill('SIGKILL');
    await waitFor(() => processesMarked(folder).length === 0, { timeoutMs: 60_000 });
  });
});
