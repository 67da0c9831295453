import { createRequire } from 'node:module';
import { expect, it, onTestFinished } from 'vitest';
import * as functions from '../../functions/src/index.ts';
import { block } from '../manual/blocks.js';
import { launchChromium } from './chromium.ts';

it("draws the architecture's diagram, whose boxes are functions that exist", async () => {
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.addScriptTag({ path: createRequire(import.meta.url).resolve('@mermaid-js/tiny') });
  await page.evaluate(
    async (text) => {
      document.body.innerHTML = (await globalThis.mermaid.render('diagram', text)).svg;
    },
    block('docs/architecture.md', 'flowchart'),
  );
  const boxes = await page.locator('.node .nodeLabel').allInnerTexts();
  const named = boxes
    .flatMap((label) => label.split('\n')[0].split(' · '))
    .filter((name) => /^[a-z]/.test(name));
  expect(named).toContain('regret');
  expect(Object.keys(functions)).toEqual(expect.arrayContaining(named));
});
