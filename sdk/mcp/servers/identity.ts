// What tells a file or a folder from another that has taken its name.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { lstat, readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isInside } from './disk.ts';

const MOST_SEARCHED = 20_000;
const MOST_DIGESTED = 64 * 1024 * 1024;

/** It outlasts a rename. The time of birth is there because inodes are used again. */
export async function identityOf(path: string): Promise<string | undefined> {
  const found = await lstat(path, { bigint: true }).catch(() => undefined);
  return found && `${found.dev}-${found.ino}-${found.birthtimeNs}`;
}

/** A digest of a file's size and first bytes, or of a folder's names. Empty where it cannot be read. */
export async function contentOf(path: string): Promise<string> {
  try {
    const [found, hash] = [await lstat(path), createHash('sha256')];
    if (found.isDirectory()) hash.update(JSON.stringify((await readdir(path)).sort()));
    if (found.isFile()) {
      hash.update(`${found.size} `);
      for await (const bytes of createReadStream(path, { end: MOST_DIGESTED })) hash.update(bytes);
    }
    return hash.digest('hex');
  } catch {
    return '';
  }
}

/**
 * Whether the thing now has another name than `path`. A new identity at `path` does not show that, because
 * the server and many editors save a file by putting a new one in its place. The nearest folders come first.
 */
export async function isElsewhere(identity: string, path: string, roots: string[]): Promise<boolean> {
  const folders = new Set([dirname(path), ...roots]);
  let searched = 0;
  for (const folder of folders) {
    if (!isInside(folder, roots)) continue;
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    const found = await Promise.all(entries.map(({ name }) => identityOf(join(folder, name))));
    if (found.includes(identity)) return true;
    searched += entries.length;
    if (searched > MOST_SEARCHED) break;
    folders.add(dirname(folder));
    for (const entry of entries) if (entry.isDirectory()) folders.add(join(folder, entry.name));
  }
  return false;
}
