// What Cloud Build installs. `npm run test:package -- functions` installs it for real.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { root } from '../../scripts/bootstrap/setup.js';
import { functionsLockfile } from '../../scripts/cloud/functions-lockfile.js';
import { locate, namesNeededBy } from '../../scripts/package/lockfile.js';
import { templateFiles } from '../../scripts/package/template.js';
import { useFolder } from './palinode.ts';

const file = useFolder();
const PROJECTS = {
  'this checkout': (path) => readFileSync(join(root, path), 'utf8'),
  'a new project': (path) => templateFiles()[path],
};

/** Walks both trees from the functions, as Node would. Gives each import that finds another version. */
function differences(pinned, whole) {
  const pairs = new Set(['|functions']);
  const found = [];
  for (const pair of pairs) {
    const [here, there] = pair.split('|');
    for (const name of namesNeededBy(pinned.packages[here])) {
      const [ours, theirs] = [locate(name, here, pinned.packages), locate(name, there, whole.packages)];
      if (!theirs) continue;
      if (pinned.packages[ours]?.version === whole.packages[theirs].version) pairs.add(`${ours}|${theirs}`);
      else found.push(`${name} from ${here}`);
    }
  }
  return found;
}

it.each(Object.keys(PROJECTS))(
  '%s deploys the versions that were tested, and npm accepts them',
  async (name) => {
    const read = PROJECTS[name];
    const manifest = read('functions/package.json');
    const pinned = functionsLockfile(JSON.parse(manifest), JSON.parse(read('package-lock.json')));
    expect(differences(pinned, JSON.parse(PROJECTS['this checkout']('package-lock.json')))).toEqual([]);
    expect(Object.keys(pinned.packages)).toContain('node_modules/firebase-functions');
    expect(Object.keys(pinned.packages)).not.toContain('node_modules/vite');
    expect(JSON.stringify(pinned)).not.toContain('"resolved"');

    const [step] = JSON.parse(read('firebase.json')).functions.predeploy;
    expect(read(step.replace('node ', ''))).toContain('functionsLockfile');
    file('package.json', manifest);
    file('package-lock.json', JSON.stringify(pinned));
    // This fails if functions/package.json lacks an override that the root's gives one of its packages.
    await promisify(execFile)('npm ci --dry-run --offline --ignore-scripts --no-audit', {
      cwd: file(),
      shell: true,
    });
  },
);

it('gives every package its own versions, however the project nests them', () => {
  const names = ['a', 'b', '@s/c', 'd'];
  const name = fc.constantFrom(...names);
  // A package needs only later ones, so there is no cycle.
  const needs = (list, after) =>
    Object.fromEntries(list.filter((one) => names.indexOf(one) > after).map((one) => [one, '*']));
  const placed = fc.tuple(fc.boolean(), fc.subarray(names, { minLength: 1 }), fc.subarray(names));
  fc.assert(
    fc.property(
      fc.array(name, { minLength: 1 }),
      fc.array(placed, { maxLength: 25, size: 'max' }),
      (direct, all) => {
        const manifest = { dependencies: needs(direct, -1) };
        const packages = { functions: manifest };
        for (const [version, [inFunctions, chain, wants]] of all.entries()) {
          const path = `${inFunctions ? 'functions/' : ''}node_modules/${chain.join('/node_modules/')}`;
          packages[path] = { version, dependencies: needs(wants, names.indexOf(chain.at(-1))) };
        }
        expect(differences(functionsLockfile(manifest, { packages }), { packages })).toEqual([]);
      },
    ),
    { seed: 1, numRuns: 1000 },
  );
});

const withOne = (entry, range = '1') =>
  functionsLockfile(
    { dependencies: { a: range } },
    { packages: { functions: { dependencies: { a: '1' } }, 'node_modules/a': entry } },
  ).packages['node_modules/a'];

it("drops the address of the user's registry, and keeps that of a repository", () => {
  expect(withOne({ integrity: 'x', resolved: 'https://npm.example/a/-/a-1.0.0.tgz' })).toEqual({
    integrity: 'x',
  });
  const fromGit = { resolved: 'git+ssh://git@git.example/a.git#abc' };
  expect(withOne(fromGit)).toEqual(fromGit);
});

it('refuses a dependency that is not locked, or that is a folder of the project', () => {
  expect(() => withOne({}, '2')).toThrow('does not hold a@2 for functions/. Run `npm install`.');
  expect(() => withOne({ link: true, resolved: 'vendor/a' })).toThrow('only functions/ is deployed');
});
