export interface Figure {
  name: string;
  value: number;
  unit: 'ms' | '/s' | 'MB' | 'reads';
  /** Measured in the same run, in turns with `value`. */
  floor?: number;
  /** `most` and `least` bound the ratio to the floor; `under` bounds the value. */
  goal?: { most?: number; least?: number; under?: number };
  note?: string;
}

export function isMet({ value, floor, goal = {} }: Figure): boolean {
  const ratio = value / (floor ?? Number.NaN);
  return (
    (goal.most === undefined || ratio <= goal.most) &&
    (goal.least === undefined || ratio >= goal.least) &&
    (goal.under === undefined || value < goal.under)
  );
}

export function describe(figure: Figure): string {
  const { name, value, unit, floor, goal, note = '' } = figure;
  const amount = (number: number): string => `${Number(number.toPrecision(3))} ${unit}`;
  const bounds = [
    goal?.most !== undefined && `at most ${goal.most}x`,
    goal?.least !== undefined && `at least ${goal.least}x`,
    goal?.under !== undefined && `under ${goal.under} ${unit}`,
  ];
  const verdict = goal ? `${isMet(figure) ? 'met' : 'MISSED'}: ${bounds.filter(Boolean).join(', ')}  ` : '';
  const against = floor === undefined ? '' : `${(value / floor).toFixed(2)}x of ${amount(floor)}`;
  return `  ${name.padEnd(66)}${amount(value).padStart(11)}  ${against.padEnd(20)}${verdict}${note}`.trimEnd();
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median of what each measure returns. They take turns, so that a change in the machine's load meets all alike. */
export async function inTurns<Name extends string>(
  { warm, rounds }: { warm: number; rounds: number },
  measures: Record<Name, (round: number) => Promise<number>>,
): Promise<Record<Name, number>> {
  const names = Object.keys(measures) as Name[];
  const samples = new Map(names.map((name) => [name, [] as number[]]));
  for (let round = 0; round < warm + rounds; round++) {
    for (const name of names) {
      const sample = await measures[name](round);
      if (round >= warm) samples.get(name)?.push(sample);
    }
  }
  return Object.fromEntries([...samples].map(([name, some]) => [name, median(some)])) as Record<Name, number>;
}

/** A figure counts only if the work was done. */
export function insist(found: unknown, wanted: unknown, what: string): void {
  if (found !== wanted) throw new Error(`${what} is ${found}, and should be ${wanted}.`);
}
