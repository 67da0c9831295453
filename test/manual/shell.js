import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text as readAll } from 'node:stream/consumers';
import { root } from '../../scripts/bootstrap/setup.js';
import { filled } from './blocks.js';

/** Runs a command line in bash. Returns its stdout, or throws unless it exits with 0. */
export async function shell(command, { cwd = root, env = process.env, input = '' } = {}) {
  const child = spawn('bash', ['--norc', '-o', 'pipefail', '-c', command], { cwd, env });
  child.stdin.on('error', () => {}).end(input);
  const [out, err, [code]] = await Promise.all([
    readAll(child.stdout),
    readAll(child.stderr),
    once(child, 'exit'),
  ]);
  assert.equal(code, 0, `${command}\nexited with ${code}:\n${out.slice(-4000)}${err.slice(-4000)}`);
  return out;
}

/**
 * Runs a shell block's commands in order, with `fill`'s placeholders replaced, and returns what each printed.
 * Each command needs a check, so none can be added untried: a pattern for its stdout, or a function that is
 * given a way to run it, and the command.
 */
export async function runBlock(text, checks, { fill, ...options } = {}) {
  const commands = text.split(/(?<!\\)\n/).filter((line) => /^\s*[^\s#]/.test(line));
  assert.equal(checks.length, commands.length, `Each of these needs one check:\n${commands.join('\n')}`);
  const outputs = [];
  for (const [at, check] of checks.entries()) {
    const command = filled(commands[at], fill);
    const run = (line = command, more = {}) => shell(line, { ...options, ...more });
    outputs.push(await (check instanceof RegExp ? run() : check(run, command)));
    if (check instanceof RegExp) assert.match(outputs[at], check, `${command}\nprinted:\n${outputs[at]}`);
  }
  return outputs;
}
