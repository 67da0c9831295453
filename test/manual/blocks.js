// The fenced blocks of every Markdown file. Plain JavaScript without dependencies, as is shell.js,
// because test/package/install.js uses both under any Node.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/bootstrap/setup.js';

const FENCED = /^([ >]*)(`{3,}|~{3,}) *(\S*)[^\n]*\n(.*?)^[ >]*\2$/gms;

export const read = (path) => readFileSync(join(root, path), 'utf8');

/** Those that git tracks, or would. */
export function filesMatching(...patterns) {
  const args = ['ls-files', '-z', '--cached', '--others', '--exclude-standard', ...patterns];
  const listed = execFileSync('git', args, { cwd: root, encoding: 'utf8' }).split('\0');
  return listed.filter((path) => path && existsSync(join(root, path)));
}

export function blocksIn(markdown) {
  return [...markdown.matchAll(FENCED)].map(({ 1: indent, 3: language, 4: body, index }) => ({
    language,
    line: markdown.slice(0, index).split('\n').length,
    text: body.replace(new RegExp(`^${indent}`, 'gm'), ''),
  }));
}

export function allBlocks() {
  return filesMatching('*.md').flatMap((page) => blocksIn(read(page)).map((one) => ({ page, ...one })));
}

/**
 * The text of the page's one block that holds these words. Calling this with two string literals is how a
 * test claims a block: claims.test.ts finds the call in the test's source.
 */
export function block(page, words) {
  const found = blocksIn(read(page)).filter(({ text }) => text.includes(words));
  assert.equal(found.length, 1, `${found.length} blocks of ${page} hold "${words}". Exactly one must.`);
  return found[0].text;
}

/** Puts each value where its placeholder stands as a whole word. A function gives its value only if needed. */
export function filled(text, values = {}) {
  const words = Object.keys(values).map((word) => word.replace(/[^\w ]/g, '\\$&'));
  if (words.length === 0) return text;
  return text.replace(new RegExp(`(?<![\\w-])(?:${words.join('|')})(?![\\w-])`, 'g'), (word) =>
    typeof values[word] === 'function' ? values[word]() : values[word],
  );
}

/** Fails unless the sample's lines are lines of the output, in that order. Spacing does not count. */
export function assertExcerpt(sample, output) {
  const linesOf = (text) => text.split('\n').map((line) => line.trim().replace(/ +/g, ' '));
  const printed = linesOf(output);
  let from = 0;
  for (const line of linesOf(sample).filter(Boolean)) {
    from = printed.indexOf(line, from) + 1;
    assert(from > 0, `The manual shows\n${line}\nand that is not in its place in\n${output}`);
  }
}
