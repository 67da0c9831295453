import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { buildCopy, SAFEGUARDS } from '../../scripts/chaos/build.ts';
import { block } from '../manual/blocks.js';
import { onServedStack } from '../manual/desk.ts';
import { runBlock } from '../manual/shell.js';

it('keeps every guarantee through a short run of chaos', async () => {
  const held = /all twelve guarantees held/;
  const [stdout] = await runBlock(block('docs/chaos.md', 'npm run chaos'), [held], onServedStack());
  expect(stdout).toMatch(/\d+ {2}process (killed|stalled)/);
  expect(stdout).toMatch(/[1-9]\d* {2}compensations/);
}, 400_000);

it.each(Object.keys(SAFEGUARDS))('can still build a copy without %s', async (safeguard) => {
  const folder = mkdtempSync(join(tmpdir(), 'palinode-chaos-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await expect(buildCopy(folder, safeguard)).resolves.toContain('index.js');
});
