/**
 * Starts items in order, `width` at a time, and none after a failure. Unlike a limiter's queue, it holds no
 * promise for an item that has not started, and for the largest plan those would take tens of megabytes.
 */
export async function inPool<T>(
  items: readonly T[],
  width: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    try {
      while (next < items.length) await work(items[next++] as T);
    } finally {
      next = items.length;
    }
  };
  await Promise.all(Array.from({ length: Math.min(width, items.length) }, worker));
}
