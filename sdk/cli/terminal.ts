// Agents choose run ids, tool names and arguments, so all that reaches the terminal passes through here.
import type { Command } from 'commander';
import { CliError } from './exit.ts';

/** Control characters, and those that reorder or break a line. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;
const WIDEST_PADDED_CELL = 60;

export type Cell = string | number | boolean | null | undefined;

/** One line of text that a terminal shows and never obeys. */
export function plain(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Prints lines on stdout. A line break inside a line is shown, not obeyed. */
export function say(...lines: string[]): void {
  for (const line of lines) process.stdout.write(`${plain(line)}\n`);
}

/** Prints lines on stderr, which leaves stdout to the result. */
export function note(...lines: string[]): void {
  endProgress();
  for (const line of lines) process.stderr.write(`${plain(line)}\n`);
}

/** Prints `result` as JSON under --json, and otherwise the lines that `describe` gives. */
export function report(command: Command, result: unknown, describe: () => string[]): void {
  endProgress();
  // JSON spells an escape as `plain` does, so the value is unchanged.
  for (const line of wantsJson(command) ? JSON.stringify(result, null, 2).split('\n') : describe()) say(line);
}

export function wantsJson(command: Command): boolean {
  return command.optsWithGlobals().json === true;
}

/** The lines of aligned columns. Nothing is cut: a long cell pushes only its own row. */
export function table(header: string[] | null, rows: Cell[][]): string[] {
  const cells = [...(header ? [header.map((name) => name.toUpperCase())] : []), ...rows].map((row) =>
    row.map((cell) => plain(String(cell ?? ''))),
  );
  const widths: number[] = [];
  for (const row of cells) {
    for (const [i, cell] of row.entries()) {
      widths[i] = Math.max(widths[i] ?? 0, Math.min(cell.length, WIDEST_PADDED_CELL));
    }
  }
  return cells.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

/** Quoted for a shell, where it needs to be. */
export function shellWord(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

export function time(at: number | null | undefined): string {
  return at ? `${new Date(at).toISOString().slice(0, 19)}Z` : '';
}

export function count(n: number, one: string, many = `${one}s`): string {
  return `${n.toLocaleString('en-US')} ${n === 1 ? one : many}`;
}

const QUIET_MS = 2000;
let shown = { text: '', at: Date.now(), open: false };

/** On a terminal, one line that is rewritten. In a log, a line every two seconds at most. */
export function progress(text: string): void {
  const live = process.stderr.isTTY === true;
  if (text === shown.text || (!live && Date.now() - shown.at < QUIET_MS)) return;
  process.stderr.write(live ? `\r\x1b[K${plain(text)}` : `${plain(text)}\n`);
  shown = { text, at: Date.now(), open: live };
}

function endProgress(): void {
  if (shown.open) process.stderr.write('\r\x1b[K');
  shown.open = false;
}

/** Returns only if --yes was given or the answer on stdin is yes. Silence is no. */
export async function confirm(command: Command, question: string): Promise<void> {
  if (command.opts().yes) return;
  const { createInterface } = await import('node:readline');
  process.stderr.write(`${plain(question)} [y/N] `);
  const answers = createInterface({ input: process.stdin });
  const { value = '' } = await answers[Symbol.asyncIterator]().next();
  answers.close();
  if (!process.stdin.isTTY) process.stderr.write('\n');
  if (!/^y(es)?$/i.test(value.trim())) {
    throw new CliError('finding', 'Nothing was changed. To go ahead without being asked, pass --yes.');
  }
}
