// Calls that add to a number at the same time each see the other's work, so their reads cannot tell it apart. A sum can.
import { type Path, valueAt } from '../executor/footprint.ts';
import type { Json } from '../protocol/json.ts';
import { type PlannedCall, toldBy, writesPreState } from './calls.ts';
import type { Undoable } from './evidence.ts';
import type { Field } from './fields.ts';
import { overlap, type Writer } from './writers.ts';

/** For a number that is exactly what these actions have added, with this one's share or without it. */
export function countedBack(
  planned: PlannedCall,
  undoable: Undoable,
  {
    self,
    others,
    path,
    find,
  }: { self: Writer; others: readonly Writer[]; path: Path; find(reply: Json): Json },
  now: Json,
): Pick<Field, 'state' | 'restoreTo'> | undefined {
  const peers = others.filter(({ tool }) => tool === self.tool);
  const setsValue = writesPreState(planned) || toldBy(undoable).size > 0 || self.asked.has(path.at(-1) ?? '');
  if (typeof now !== 'number' || setsValue || !peers.some((peer) => overlap(self, peer))) return undefined;
  const all = [self, ...peers];
  const standing = peers.filter((peer) => peer.standing !== 'gone');
  const starts = all
    .filter((one) => !all.some((other) => other.to < one.from))
    .map((one) => valueAt(find(one.before), path));
  for (const [name, own] of self.asked) {
    if (
      typeof own !== 'number' ||
      own === 0 ||
      peers.some(({ asked }) => typeof asked.get(name) !== 'number')
    )
      continue;
    const theirs = standing.reduce((sum, { asked }) => sum + Number(asked.get(name)), 0);
    for (const sign of [1, -1]) {
      const isAfter = (added: number): boolean =>
        starts.some((start) => typeof start === 'number' && Math.abs(start + sign * added - now) < 1e-9);
      if (isAfter(theirs + own) && !isAfter(theirs)) return { state: 'ours', restoreTo: now - sign * own };
      if (isAfter(theirs) && !isAfter(theirs + own)) return { state: 'back', restoreTo: now };
    }
  }
  return undefined;
}
