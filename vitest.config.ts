import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

const STACK = 'test/**/*.stack.test.ts';
const SUITE = 'test/**/*.suite.test.ts';
const ELSEWHERE = ['test/browser/**', '**/node_modules/**'];

const shared = {
  // Most tests spend their time waiting for another process.
  maxWorkers: Math.max(2, availableParallelism() - 1),
  // Generous, because a test waits for conditions: only a failing one takes this long.
  testTimeout: 90_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 30_000 } },
  env: {
    METADATA_SERVER_DETECTION: 'none',
    // A developer's own keys and deployment must not change what a test does, or whom it calls.
    ...Object.fromEntries(
      Object.keys(process.env)
        .filter((name) => /^(GEMINI_|GOOGLE_|PALINODE_(?!TEST_|CACHE))/.test(name))
        .map((name) => [name, '']),
    ),
    // What a worker keeps on its machine.
    PALINODE_STATE_DIR: join(import.meta.dirname, 'node_modules', '.cache', 'palinode-test-state'),
  },
};

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...shared,
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: [STACK, SUITE, ...ELSEWHERE],
        },
      },
      {
        test: {
          ...shared,
          name: 'stack',
          include: [STACK],
          exclude: ELSEWHERE,
          globalSetup: 'test/stack/firestore.setup.ts',
          setupFiles: 'test/stack/project.setup.ts',
        },
      },
      {
        test: {
          ...shared,
          name: 'suite',
          include: [SUITE],
          exclude: ELSEWHERE,
          globalSetup: 'test/stack/suite.setup.ts',
          // Last, and one file at a time: several of these start a whole suite of their own.
          sequence: { groupOrder: 1 },
          maxWorkers: 1,
          testTimeout: 300_000,
        },
      },
    ],
  },
});
