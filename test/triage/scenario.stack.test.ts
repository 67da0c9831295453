import { it } from 'vitest';
import { block } from '../manual/blocks.js';
import { onServedStack } from '../manual/desk.ts';
import { runBlock } from '../manual/shell.js';

it('plays schema-drift through the Pub/Sub emulator, and says that the model is scripted', async () => {
  const story = /come from a scripted.*Passed: schema-drift/s;
  await runBlock(block('docs/repair.md', 'npm run scenario'), [story], onServedStack());
}, 180_000);
