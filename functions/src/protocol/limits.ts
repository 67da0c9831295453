export const LIMITS = {
  argsBytes: 256 * 1024,
  depth: 64,
  documentBytes: 10 * 1024 * 1024,
  entriesPerRun: 100_000,
  /** A task, a read, a result or a snapshot. Longer reads and results are cut down, never refused. */
  keptBytes: 256 * 1024,
  /** Both the configuration and a payload have to fit in one Firestore document. */
  storedBytes: 900 * 1024,
  /** What is kept of one request's reads. With the rest of a decision, it fits the emulator's 4 MB commit. */
  readsBytes: 2.5 * 1024 * 1024,
  requestBytes: 8 * 1024 * 1024,
  partiesPerAction: 500,
  /** Regret holds a whole plan in memory. An action counts once more for every 20 parties, causes and ids. */
  actionsPerReversal: 10_000,
  runsPerReversal: 1000,
  /** In all of those runs, which one invocation has to verify. */
  entriesPerReversal: 500_000,
  dryRunBytes: 16 * 1024 * 1024,
  pageSize: 500,
} as const;

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
