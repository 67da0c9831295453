// What the pages say outside their blocks: links, and the commands and keys that they name.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Config } from '../../functions/src/protocol/config.ts';
import { Manifest, UndoCall } from '../../functions/src/protocol/manifest.ts';
import { createProgram } from '../../sdk/cli/program.ts';
import { filesMatching, read } from './blocks.js';
import { shell } from './shell.js';

const pages = filesMatching('*.md');
const program = await createProgram();
const { scripts } = JSON.parse(read('package.json'));

const named = (parent, word) => parent.commands.find((one) => [one.name(), ...one.aliases()].includes(word));
const optionsIn = (text) => text.match(/(?<![\w-])--\w[\w-]*/g) ?? [];
const inlineCode = (page) => [...read(page).matchAll(/(?<!`)`([^`\n]+)`/g)].map(([, code]) => code);
const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

describe.each(pages)('%s', (page) => {
  it('links only to what is there', () => {
    const links = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
    const broken = links.filter(([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });

  it('names only commands, options and scripts that exist', () => {
    for (const code of inlineCode(page)) {
      const script = /^npm run ([a-z][\w:]*)/.exec(code)?.[1];
      if (script) expect(scripts, code).toHaveProperty([script]);
      const file = /^node (?:scripts\/bootstrap\.js )?(\S+\.ts)/.exec(code)?.[1];
      if (file) expect(existsSync(file), code).toBe(true);

      const line = /^(?:npm run )?palinode (?:-- )?([a-z].*)/.exec(code)?.[1].split(' -- ')[0];
      if (!line) continue;
      const words = line.split(' ');
      let command = named(program, words[0]);
      if (command?.commands.length && /^[a-z]/.test(words[1] ?? '')) command = named(command, words[1]);
      expect(command, code).toBeDefined();
      const options = [...command.options, ...program.options].map(({ long }) => long);
      expect(options, code).toEqual(expect.arrayContaining(optionsIn(line)));
    }
  });
});

// These take minutes, so the pages list them and hold no block of them. test/chaos runs a short form.
it.each(['bench', 'chaos'])('gives `npm run %s` only arguments that it has', async (script) => {
  const main = scripts[script].split(' ').at(-1);
  const usage = await shell(`node ${main} --help 2>&1 || true`);
  const given = pages
    .flatMap(inlineCode)
    .flatMap((code) => code.split(`npm run ${script} -- `)[1]?.match(/(?<!\S)[a-z-]{2,}(?!\S)/g) ?? []);
  expect(given).not.toEqual([]);
  expect(usage.match(/[\w-]+/g)).toEqual(expect.arrayContaining(given));
});

it('lists every page of the manual in the README', () => {
  const unlisted = pages.filter(
    (page) => page.startsWith('docs/') && !read('README.md').includes(`(${page})`),
  );
  expect(unlisted).toEqual([]);
});

it('lists every command in docs/cli.md', () => {
  const names = program.commands.map((one) => one.name());
  expect(names.filter((name) => !read('docs/cli.md').includes(`\`${name}`))).toEqual([]);
});

it('names in docs/proxy.md only options that the proxy has', () => {
  const options = named(program, 'proxy').options.map(({ long }) => long);
  const shown = inlineCode('docs/proxy.md').filter((code) => code.startsWith('--'));
  expect(options).toEqual(expect.arrayContaining(shown.flatMap(optionsIn)));
});

it('describes every key in docs/configuration.md', () => {
  const keys = [Config, Manifest, UndoCall].flatMap(({ shape }) => Object.keys(shape));
  const missing = keys.filter((key) => !new RegExp(`\\b${key}[\`:]`).test(read('docs/configuration.md')));
  expect(missing).toEqual(['$schema', 'description']);
});
