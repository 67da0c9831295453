// Where a reader of the manual types: a folder of their own, with `palinode` on PATH.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { root } from '../../scripts/bootstrap/setup.js';
import { commandEnv, envOf, MAIN } from '../cli/palinode.ts';
import { filled, read } from './blocks.js';
import { runBlock } from './shell.js';

const { exports } = JSON.parse(read('package.json'));

/** As the fleet's operator, if one is given. It lasts until the test ends. */
export function openDesk(fleet = undefined, more = {}) {
  // Inside the checkout, so that Node and npx find its packages.
  mkdirSync(join(root, '.palinode'), { recursive: true });
  const cwd = mkdtempSync(join(root, '.palinode', 'manual-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const bin = join(cwd, 'bin');
  mkdirSync(bin);
  writeFileSync(join(bin, 'palinode'), `#!/bin/sh\nexec "${process.execPath}" "${MAIN}" "$@"\n`, {
    mode: 0o755,
  });
  const env = {
    ...commandEnv(),
    PATH: [bin, process.env.PATH].join(delimiter),
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
    ...(fleet && envOf(fleet)),
    ...more,
  };

  function write(name, text) {
    writeFileSync(join(cwd, name), text);
    return join(cwd, name);
  }
  return {
    ...{ cwd, env, write },
    read: (name) => readFileSync(join(cwd, name), 'utf8'),
    run: (text, checks, options = {}) => runBlock(text, checks, { cwd, env, ...options }),
    /** Saves a TypeScript block. The package's own name leads to its source. */
    save: (text, fill = {}, name = 'snippet.ts') =>
      write(name, filled(text, fill).replace(/'palinode-agents(.*?)'/g, sourceOf)),
  };
}

function sourceOf(_specifier, path) {
  return `'${exports[`.${path}`].types.replace(/^\.\/dist\/types\/(.*)d\.ts$/, '../../$1ts')}'`;
}

/** For an `npm run` in the checkout: its stack is the served one, on this run's Firestore emulator. */
export function onServedStack() {
  const { FIRESTORE_EMULATOR_HOST } = process.env;
  return {
    env: { ...process.env, PALINODE_STACK: 'served', PALINODE_TEST_FIRESTORE: FIRESTORE_EMULATOR_HOST },
  };
}
