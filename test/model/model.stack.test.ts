import { expect, it } from 'vitest';
import { block } from '../manual/blocks.js';
import { onServedStack } from '../manual/desk.ts';
import { runBlock } from '../manual/shell.js';

it('never destroys and never lies in a short run of the model, which reaches every ending', async () => {
  const [stdout] = await runBlock(block('docs/chaos.md', 'npm run model'), [/all passed/], onServedStack());
  const count = (ending) => Number(new RegExp(`(\\d+) {2}${ending}\n`).exec(stdout)?.[1] ?? 0);
  expect(count('everything had to return')).toBeGreaterThan(100);
  expect(count('reversed, verified')).toBeGreaterThan(100);
  for (const ending of [
    'compensated, verified',
    'compensated, unchecked',
    'unchanged',
    'conflict, with a person',
    'conflict, with nobody blamed',
    'denied when it was called',
    'approval given',
    'approval denied',
  ])
    expect([ending, count(ending) > 0]).toEqual([ending, true]);
}, 400_000);
