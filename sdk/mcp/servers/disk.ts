// The filesystem server's disk, as a proxy that runs beside it sees it.
import { lstat, readdir, realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import type { CallTool } from '../../tools/reads.ts';

export class Disk {
  readonly #call: CallTool;
  readonly #isLocal: boolean;
  /** The server's answer to `list_allowed_directories`, once those were found to be this machine's. */
  #shared: string | undefined;

  constructor(call: CallTool, isLocal: boolean) {
    this.#call = call;
    this.#isLocal = isLocal;
  }

  /** The folders that the server may touch. None, unless this process sees the very same ones. */
  async roots(): Promise<string[]> {
    if (!this.#isLocal) return [];
    // Asked each time, because a client can change them.
    const listed = await this.#text('list_allowed_directories', {});
    const roots = listed.split('\n').slice(1).filter(isAbsolute);
    if (listed === this.#shared) return roots;
    for (const root of roots) {
      // A change between the two looks can make one folder seem to be two.
      if (!(await this.#isShared(root)) && !(await this.#isShared(root))) return [];
    }
    this.#shared = listed;
    return roots;
  }

  /** A command can start its server in a container, where the same path is another folder. */
  async #isShared(path: string): Promise<boolean> {
    const here = await stat(path).catch(() => undefined);
    const there = await this.#text('get_file_info', { path });
    const agrees = (field: string, time: Date): boolean =>
      Date.parse(new RegExp(`^${field}: (.*)$`, 'm').exec(there)?.[1] ?? '') === Date.parse(time.toString());
    return here !== undefined && agrees('created', here.birthtime) && agrees('modified', here.mtime);
  }

  async #text(tool: string, args: Record<string, string>): Promise<string> {
    const result = await this.#call(tool, args);
    return String(typeof result === 'string' ? result : Object(result).content);
  }
}

/** Where the server will take a path to lead. Undefined where that is outside its folders, or nowhere. */
export async function realPathOf(spelled: string, roots: string[]): Promise<string | undefined> {
  const path = spelled === '~' || spelled.startsWith('~/') ? join(homedir(), spelled.slice(1)) : spelled;
  const absolute = roots.map((root) => resolve(root, path)).find((one) => isInside(one, roots));
  const real = absolute && (await follow(absolute).catch(() => undefined));
  return real && isInside(real, roots) ? real : undefined;
}

export function isInside(path: string, roots: string[]): boolean {
  return roots.some((root) => {
    const way = relative(root, path);
    return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
  });
}

async function follow(path: string): Promise<string> {
  if (await lstat(path).catch(() => undefined)) return realpath(path);
  const folder = await follow(dirname(path));
  const name = basename(path);
  // The server takes a name for another that is the same once its accents are composed.
  const names = await readdir(folder).catch((): string[] => []);
  const found = names.includes(name) ? name : names.find((one) => one.normalize() === name.normalize());
  return found ? realpath(join(folder, found)) : join(folder, name);
}
