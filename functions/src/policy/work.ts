/**
 * What one expression, or one check against a schema, may do. A step is about the work of reading one character.
 * Steps are counted and not timed, so a call gets the same answer on a busy instance as on an idle one.
 */
export const WORK_LIMIT = 20_000_000;

export class TooMuchWork extends Error {
  override readonly name = 'TooMuchWork';
}

let left = Number.POSITIVE_INFINITY;
const cleanups = new Set<() => void>();

/** Runs synchronous work, in which `spend` throws once the limit is passed. */
export function withinLimit<T>(work: () => T): T {
  left = WORK_LIMIT;
  try {
    return work();
  } finally {
    left = Number.POSITIVE_INFINITY;
    for (const cleanup of cleanups) cleanup();
    cleanups.clear();
  }
}

export function spend(steps: number): void {
  left -= steps;
  if (left < 0) throw new TooMuchWork(`it takes more than the limit of ${WORK_LIMIT / 1e6} million steps`);
}

/** For what would make the next piece of work cheaper, and so its count depend on this one. */
export function afterWork(cleanup: () => void): void {
  cleanups.add(cleanup);
}
