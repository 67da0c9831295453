import { queryAll } from '../platform/firestore.ts';
import { HOUR } from '../protocol/limits.ts';
import type { HourlyExposure } from '../protocol/records.ts';
import { all } from './documents.ts';

/** One sum for each hour, agent and currency, oldest first. */
export async function readExposure(fleet: string, since: number, until: number): Promise<HourlyExposure[]> {
  const parts = await queryAll(
    all(fleet, 'exposure')
      .where('hour', '>', since - HOUR)
      .where('hour', '<=', until)
      .orderBy('hour'),
  );
  const sums = new Map<string, HourlyExposure>();
  for (const part of parts) {
    const key = `${part.hour} ${part.currency} ${part.agent}`;
    sums.set(key, { ...part, minor: part.minor + (sums.get(key)?.minor ?? 0) });
  }
  return [...sums.values()].filter(({ minor }) => minor !== 0);
}
