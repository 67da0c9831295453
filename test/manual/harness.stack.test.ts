// docs/local.md shows a test. This file is that test.

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { root } from '../../scripts/bootstrap/setup.js';
import { block, filled } from './blocks.js';

mkdirSync(join(root, '.palinode'), { recursive: true });
const folder = mkdtempSync(join(root, '.palinode', 'manual-'));
afterAll(() => rmSync(folder, { recursive: true }));

const fill = { '../stack/index.ts': join(root, 'test', 'stack', 'index.ts') };
writeFileSync(join(folder, 'shown.ts'), filled(block('docs/local.md', 'useStack()'), fill));
await import(join(folder, 'shown.ts'));
