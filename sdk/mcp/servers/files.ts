// What the filesystem server's undos need and the server lacks: it can delete nothing.
import { randomUUID } from 'node:crypto';
import { chmod, lstat, readdir, rename, rm, rmdir, unlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { type JsonObject, jsonBytes } from '../../../functions/src/protocol/json.ts';
import { Conflict, NoEffect } from '../../client/failure.ts';
import { argumentsOf, type CallTool, callWithReads } from '../../tools/reads.ts';
import { Disk, isInside, realPathOf } from './disk.ts';
import { contentOf, identityOf, isElsewhere } from './identity.ts';

const Path = z.object({ path: z.string() });
const Folders = Path.extend({ to: z.record(z.string(), z.boolean()) });
const Move = z.object({
  source: z.string(),
  destination: z.string(),
  moved: z.string(),
  held: z.string().optional(),
});
const LARGEST_MESSAGE = 8 * 1024 * 1024;
const MOST_LISTED = 1000;
const PATH_FIELDS = ['path', 'source', 'destination'];

export class Files {
  readonly #call: CallTool;
  readonly #disk: Disk;

  constructor(call: CallTool, isLocal: boolean) {
    this.#call = call;
    this.#disk = new Disk(call, isLocal);
  }

  /** The real form of each path in a call, if all have one, and the identity and content of what it moves. */
  async resolve(args: JsonObject): Promise<JsonObject | undefined> {
    const roots = await this.#disk.roots();
    const real: JsonObject = {};
    for (const field of PATH_FIELDS.filter((one) => one in args)) {
      const path = await realPathOf(String(args[field]), roots);
      if (!path) return undefined;
      real[field] = path;
    }
    const moved = typeof real.source === 'string' && (await identityOf(real.source));
    return moved ? { ...real, moved, held: await contentOf(String(real.source)) } : real;
  }

  /** Whether there is something at each end of a move, unless that has only taken the name of what was moved. */
  async endsOfMove(args: JsonObject): Promise<JsonObject> {
    const { moved, held, ...paths } = argumentsOf(Move, args);
    const each = { source: { path: paths.source }, destination: { path: paths.destination } };
    const look = { tool: 'get_file_info', each, absent: 'ENOENT' };
    const ends = (await callWithReads(this.#call, 'palinode.exists', look)) as JsonObject;
    if (!moved || ends.source === ends.destination) return ends;
    const end = ends.source ? 'source' : 'destination';
    const path = paths[end];
    if ((await identityOf(path)) === moved) return ends;
    const roots = await this.#disk.roots();
    // With another identity and other content, a file that an editor has saved cannot be told from a stranger.
    const isAnother =
      (await realPathOf(path, roots)) !== path ||
      (held && held !== (await contentOf(path))) ||
      (await isElsewhere(moved, path, roots));
    return isAnother ? { ...ends, [end]: 'something else' } : ends;
  }

  async writeFile({ exact, ...args }: JsonObject): Promise<unknown> {
    const { path, content } = args;
    if (exact === true) {
      const leadsTo = await realPathOf(String(path), await this.#disk.roots());
      if (leadsTo && leadsTo !== path) throw new Conflict('A link now leads to another file.');
    }
    // The server ends its connection at a message of 10 MB, although it reads and overwrites larger files.
    const isLarge = typeof content === 'string' && jsonBytes(args) > LARGEST_MESSAGE;
    const real = isLarge && (await realPathOf(String(path), await this.#disk.roots().catch(() => [])));
    const found = real ? await lstat(real).catch(() => undefined) : undefined;
    if (!real || !found?.isFile()) return this.#call('write_file', args);
    const draft = `${real}.${randomUUID()}.tmp`;
    try {
      await writeFile(draft, content, { flag: 'wx', mode: 0o600 });
      await chmod(draft, found.mode & 0o777);
      return await rename(draft, real);
    } finally {
      await rm(draft, { force: true });
    }
  }

  /** Palinode has just read the file, and found what the agent left. */
  async removeFile(args: JsonObject, actionId: string): Promise<unknown> {
    const { path } = argumentsOf(Path, args);
    const roots = await this.#disk.roots();
    if (roots.length === 0)
      return this.#call('move_file', { source: path, destination: `${path}.undone-${actionId}` });
    const real = await realPathOf(path, roots);
    if (!real) throw new NoEffect("The file is outside the server's folders.");
    // A link in its place is somebody else's, and so is the file that the link leads to.
    if ((args.exact === true && real !== path) || !(await lstat(real).catch(() => undefined))?.isFile()) {
      throw new Conflict('What is there now is not the file that the agent made.');
    }
    return unlink(real);
  }

  /** Whether the folder is there, as `0`, and each above it, since one call makes them all. */
  async folders(args: JsonObject): Promise<JsonObject> {
    return Object.fromEntries((await this.#levels(args)).map(({ exists }, up) => [up, exists]));
  }

  /** The files in the folders that `to` says were not there. */
  async filesInFolders(args: JsonObject): Promise<{ id: string }[]> {
    const top = (await this.#made(args)).at(-1);
    const found = top ? await readdir(top, { recursive: true, withFileTypes: true }) : [];
    const files = found.filter((entry) => !entry.isDirectory()).slice(0, MOST_LISTED);
    return files.map(({ parentPath, name }) => ({ id: join(parentPath, name) }));
  }

  /** Removes those folders: all of them, or none if one holds anything else. */
  async removeFolders(args: JsonObject): Promise<void> {
    const made = await this.#made(args);
    for (const path of made) {
      const names = await readdir(path).catch(() => undefined);
      if (!names?.every((name) => made.includes(join(path, name))))
        throw new Conflict('The folder is not empty.');
    }
    for (const path of made) await rmdir(path);
  }

  /** The deepest first. */
  async #made(args: JsonObject): Promise<string[]> {
    const { path, to } = argumentsOf(Folders, args);
    const levels = await this.#levels(args);
    if (levels[0]?.path !== path) throw new Conflict('A link now leads elsewhere.');
    return levels.filter(({ exists }, up) => exists && to[up] === false).map((level) => level.path);
  }

  async #levels(args: JsonObject): Promise<{ path: string; exists: boolean }[]> {
    const roots = await this.#disk.roots();
    const levels = [];
    let path = await realPathOf(argumentsOf(Path, args).path, roots);
    if (!path && args.exact === true) throw new NoEffect("The folder is outside the server's.");
    for (; path && isInside(path, roots) && path !== dirname(path); path = dirname(path)) {
      levels.push({ path, exists: (await lstat(path).catch(() => undefined)) !== undefined });
    }
    return levels;
  }
}
