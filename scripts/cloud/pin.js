// Runs before each deployment of the functions. Cloud Build installs that folder alone, and without a
// lockfile there would take the newest versions that its package.json allows.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../bootstrap/setup.js';
import { functionsLockfile } from './functions-lockfile.js';

const read = (...path) => JSON.parse(readFileSync(join(root, ...path), 'utf8'));

try {
  const lockfile = functionsLockfile(read('functions', 'package.json'), read('package-lock.json'));
  writeFileSync(join(root, 'functions', 'package-lock.json'), `${JSON.stringify(lockfile, null, 2)}\n`);
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
