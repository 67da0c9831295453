import { posix } from 'node:path';

const NEEDS = ['dependencies', 'devDependencies', 'optionalDependencies', 'peerDependencies'];

/**
 * A lockfile for a project of these folders (each one's package.json, by its path; '' is the root).
 * It is the part of `whole` that they need, so a new project gets the versions that were tested.
 */
export function lockfileFor(folders, whole) {
  const packages = {};
  for (const [folder, manifest] of Object.entries(folders)) {
    const { name, version, workspaces, bin, peerDependenciesMeta } = manifest;
    const needs = Object.fromEntries(NEEDS.map((kind) => [kind, manifest[kind]]));
    packages[folder] = { name, version, workspaces, bin, ...needs, peerDependenciesMeta };
    if (folder) packages[`node_modules/${name}`] = { resolved: folder, link: true };
  }
  const reached = new Set(Object.keys(folders));
  for (const path of reached) {
    packages[path] ??= whole.packages[path];
    for (const name of namesNeededBy(packages[path])) {
      const found = locate(name, path, whole.packages);
      if (found) reached.add(found);
    }
  }
  const sorted = Object.entries(packages).sort(([a], [b]) => a.localeCompare(b, 'en'));
  return { name: folders[''].name, lockfileVersion: 3, requires: true, packages: Object.fromEntries(sorted) };
}

export function namesNeededBy(entry) {
  const isOptionalPeer = (name) => entry.peerDependenciesMeta?.[name]?.optional;
  return NEEDS.flatMap((kind) =>
    Object.keys(entry[kind] ?? {}).filter((name) => kind !== 'peerDependencies' || !isOptionalPeer(name)),
  );
}

/** As Node resolves it: in the nearest node_modules at or above `from`. */
export function locate(name, from, packages) {
  const path = posix.join(from, 'node_modules', name);
  if (packages[path]) return path;
  return from === '' || from === '.' ? undefined : locate(name, posix.dirname(from), packages);
}
