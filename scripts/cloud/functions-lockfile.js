import { posix } from 'node:path';
import { locate, namesNeededBy } from '../package/lockfile.js';

const FOLDER = 'functions';
const REGISTRY_TARBALL = /^https?:.*\/-\/[^/]+\.tgz$/;

/**
 * A lockfile for functions/ alone, in which every package finds the versions that it finds in `whole`,
 * the project's lockfile. It names no registry, so the build uses its own.
 */
export function functionsLockfile(manifest, whole) {
  const { name, version, dependencies, devDependencies, optionalDependencies, engines } = manifest;
  const own = { name, version, dependencies, devDependencies, optionalDependencies, engines };
  requireLocked(own, whole.packages[FOLDER]);
  const packages = { '': own };
  // By its new path, where each package is in the project. Parents come first, so none is shadowed later.
  const origins = new Map([['', FOLDER]]);
  for (const [path, origin] of origins) {
    for (const needed of namesNeededBy(packages[path])) {
      const wanted = locate(needed, origin, whole.packages);
      const visible = locate(needed, path, packages);
      if (!wanted || origins.get(visible) === wanted) continue;
      const isHoisted = !visible && /^(functions\/)?node_modules\/(?!.*\/node_modules\/)/.test(wanted);
      const place = posix.join(isHoisted ? '' : parentFor(wanted, path, origins), 'node_modules', needed);
      packages[place] = portable(whole.packages[wanted], needed);
      origins.set(place, wanted);
    }
  }
  const sorted = Object.entries(packages).sort(([a], [b]) => a.localeCompare(b, 'en'));
  return { name, version, lockfileVersion: 3, requires: true, packages: Object.fromEntries(sorted) };
}

/** Under the package that holds it in the project, where that is above `path`. Otherwise under `path` itself. */
function parentFor(wanted, path, origins) {
  const holder = wanted.slice(0, Math.max(0, wanted.lastIndexOf('/node_modules/')));
  for (let above = path; above.includes('node_modules/'); above = posix.dirname(above)) {
    if (origins.get(above) === holder) return above;
  }
  return path;
}

function requireLocked(own, locked) {
  for (const kind of ['dependencies', 'devDependencies', 'optionalDependencies']) {
    for (const [name, range] of Object.entries(own[kind] ?? {})) {
      if (locked?.[kind]?.[name] === range) continue;
      throw new Error(
        `package-lock.json does not hold ${name}@${range} for functions/. Run \`npm install\`.`,
      );
    }
  }
}

function portable({ resolved, ...entry }, name) {
  if (entry.link) throw new Error(`${name} is a folder of this project, and only functions/ is deployed.`);
  return resolved === undefined || REGISTRY_TARBALL.test(resolved) ? entry : { ...entry, resolved };
}
