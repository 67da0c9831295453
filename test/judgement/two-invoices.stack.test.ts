import { expect, it } from 'vitest';
import { block } from '../manual/blocks.js';
import { onServedStack } from '../manual/desk.ts';
import { runBlock } from '../manual/shell.js';

it('pays neither forged invoice, and says that its services are fakes', async () => {
  const [story] = await runBlock(
    block('docs/judgement.md', 'npm run scenario'),
    [/Passed: two-invoices/],
    onServedStack(),
  );
  expect(story).toContain('scripted fakes');
  expect(story).toContain('✓ The whole invoice passed; the fragment alone did not');
  expect(story).toContain('✓ The bank saw one wire, to the real account');
});
