// Values that stay on this machine, in files named by their digests, which only their user can read.
import { createHash, randomUUID } from 'node:crypto';
import { chmod, mkdir, open, opendir, readFile, rename, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { DAY } from '../../functions/src/protocol/limits.ts';
import { NoEffect } from '../client/failure.ts';
import { stateFolder } from './machine.ts';

const KEEP_DAYS = 90;
const prunedAt = new Map<string, number>();

export function digestOfText(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** Resolves once the text is on disk. Saving it again starts its retention afresh. */
export async function save(digest: string, text: string): Promise<void> {
  const folder = keptFolder();
  const file = join(folder, digest);
  const now = new Date();
  if ((await readFile(file, 'utf8').catch(() => undefined)) === text) return utimes(file, now, now);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await chmod(folder, 0o700);
  const draft = `${file}.${randomUUID()}`;
  const handle = await open(draft, 'wx', 0o600);
  try {
    await handle.writeFile(text);
    await handle.sync();
    await handle.close();
    await rename(draft, file);
  } catch (error) {
    await handle.close();
    await rm(draft, { force: true });
    throw error;
  }
}

export async function load(digest: string): Promise<string> {
  const text = await readFile(join(keptFolder(), digest), 'utf8').catch(() => undefined);
  if (text !== undefined && digestOfText(text) === digest) return text;
  const fault = text === undefined ? 'is not on this machine, or has expired' : 'has been altered';
  throw new NoEffect(`The worker's copy ${digest} ${fault}.`);
}

/** Deletes what has outlived its retention, at most once a day. */
export async function prune(now = Date.now()): Promise<void> {
  const folder = keptFolder();
  if (now < (prunedAt.get(folder) ?? 0) + DAY) return;
  prunedAt.set(folder, now);
  const days = Number(process.env.PALINODE_KEEP_DAYS || KEEP_DAYS);
  if (!(days > 0)) throw new Error('PALINODE_KEEP_DAYS must be a number of days, above zero.');
  for await (const { name } of await opendir(folder).catch(() => [])) {
    if (!/^[0-9a-f]{64}/.test(name)) continue;
    const found = await stat(join(folder, name)).catch(() => undefined);
    if (found && found.mtimeMs < now - days * DAY) await rm(join(folder, name), { force: true });
  }
}

function keptFolder(): string {
  return join(stateFolder(), 'kept');
}
