// Every fenced block of every Markdown file is compiled or run by some test.
import { expect, it } from 'vitest';
import { allBlocks, assertExcerpt, block, blocksIn, filesMatching, filled, read } from './blocks.js';
import { runBlock } from './shell.js';

const CLAIM = /\bblock\(\s*'([^']+\.md)',\s*(?:'([^']+)'|"([^"]+)"),?\s*\)/g;

it('has a test for each block', () => {
  const source = filesMatching('test/*.test.ts', 'test/package/install.js').map(read).join('\n');
  const claims = [...source.replace(/^\s*\/\/.*/gm, '').matchAll(CLAIM)];
  const claimed = new Set(claims.map(([, page, words, other]) => page + block(page, words ?? other)));
  const unclaimed = allBlocks()
    // typescript.stack.test.ts compiles every one of these.
    .filter(({ language }) => language !== 'ts')
    .filter(({ page, text }) => !claimed.has(page + text));
  expect(
    unclaimed.map(({ page, line }) => `${page}:${line}`),
    'No test uses these blocks. docs/contributing.md says how to write one.',
  ).toEqual([]);
});

it('finds a block however it is fenced', () => {
  const markdown =
    '- a\n\n  ```yaml\n  a:\n    b: 1\n  ```\n\n~~~\nc\n~~~\n\n> ````md title\n> ```\n> ````\n';
  expect(blocksIn(markdown)).toEqual([
    { language: 'yaml', line: 3, text: 'a:\n  b: 1\n' },
    { language: '', line: 8, text: 'c\n' },
    { language: 'md', line: 12, text: '```\n' },
  ]);
});

it('fills a placeholder only where it is a whole word', () => {
  expect(filled('MY_KEY=KEY a.b axb', { KEY: () => '$&', 'a.b': 'c' })).toBe('MY_KEY=$& c axb');
});

it('fails a command that has no check, fails, or prints something else', async () => {
  await expect(runBlock('true\n# said\ntrue\n', [/^$/])).rejects.toThrow('needs one check');
  await expect(runBlock('false | cat\n', [/^$/])).rejects.toThrow('exited with 1');
  await expect(runBlock('echo \\\n  a # b\n', [/b/])).rejects.toThrow('printed:\na\n');
});

it('fails a sample whose lines are changed or out of order', () => {
  assertExcerpt('a  1\n\nc', 'a 1\nb\nc');
  expect(() => assertExcerpt('c\na 1', 'a 1\nb\nc')).toThrow('not in its place');
  expect(() => assertExcerpt('a 2', 'a 1')).toThrow('not in its place');
});
