/** Runs work of a given size once there is room for it, in the order of asking. */
export type Room = <T>(size: number, work: () => Promise<T>) => Promise<T>;

/** What is larger than the whole room runs alone. */
export function roomFor(total: number): Room {
  const waiting: { size: number; enter: () => void }[] = [];
  let taken = 0;
  const admit = (): void => {
    while (waiting[0] && (taken === 0 || taken + waiting[0].size <= total)) {
      taken += waiting[0].size;
      waiting.shift()?.enter();
    }
  };
  return async (size, work) => {
    await new Promise<void>((enter) => {
      waiting.push({ size, enter });
      admit();
    });
    try {
      return await work();
    } finally {
      taken -= size;
      admit();
    }
  };
}
