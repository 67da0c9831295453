import spawn from 'cross-spawn';
import { eachLine, type Line, linesIn } from './messages.ts';
import { serverEnvironment, type Target, urlOf } from './target.ts';

/** The server's end of the proxy. */
export interface Upstream {
  send(line: Line): void;
  /** Resolves when the server has gone, with its exit code. */
  ended: Promise<number>;
  close(): Promise<void>;
}

export interface Listener {
  /** With a `fault`, the line stands in for a reply that the server did not give. */
  receive(line: Line, fault?: Error): void;
  warn(error: unknown): void;
}

const GRACE_MS = 2000;

export async function openUpstream(
  target: Target,
  headers: Record<string, string>,
  listener: Listener,
): Promise<Upstream> {
  const url = urlOf(target);
  return url
    ? (await import('./over-http.ts')).overHttp(url, headers, listener)
    : overStdio(target, listener);
}

async function overStdio([command = '', ...args]: Target, { receive, warn }: Listener): Promise<Upstream> {
  const child = spawn(command, args, { env: serverEnvironment(), stdio: ['pipe', 'pipe', 'inherit'] });
  await new Promise((resolve, reject) => child.once('spawn', resolve).on('error', reject));
  const { stdin, stdout } = child;
  if (!stdin || !stdout) throw new Error(`${command} has no standard input or output.`);
  // Writing to a server that has gone is reported by its exit.
  stdin.on('error', () => undefined);
  eachLine(stdout, (text) => {
    const lines = linesIn(text);
    if (!lines) warn(`The server wrote a line that is not JSON-RPC: ${text.slice(0, 200)}`);
    for (const line of lines ?? []) receive(line);
  });
  const ended = new Promise<number>((resolve) => child.once('close', (code) => resolve(code ?? 1)));
  return {
    ended,
    send: ({ text }) => stdin.write(`${text}\n`),
    async close() {
      stdin.end();
      const kill = (): void => {
        child.kill('SIGKILL');
        // A process that it started may hold the pipe open.
        stdout.destroy();
      };
      const timers = [setTimeout(() => child.kill(), GRACE_MS), setTimeout(kill, 2 * GRACE_MS)];
      await ended;
      for (const timer of timers) clearTimeout(timer);
    },
  };
}
