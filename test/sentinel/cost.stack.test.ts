import { describe, expect, it } from 'vitest';
import { change } from '../../functions/src/ledger/change.ts';
import { recordContext } from '../../functions/src/ledger/context.ts';
import { entryRef } from '../../functions/src/ledger/documents.ts';
import { parseEntry } from '../../functions/src/ledger/entries.ts';
import { readAll } from '../../functions/src/platform/firestore.ts';
import type { Entry, StoredEntry } from '../../functions/src/protocol/entry.ts';
import { noteDelivered } from '../../functions/src/sentinel/pages.ts';
import { onEntry } from '../../functions/src/sentinel/watch.ts';
import { documentsRead, openDesk } from './desk.ts';
import { email, mail, note, refund, wire } from './office.ts';

const usualWire = (dollars: number) => wire({ dollars });

describe('cost', () => {
  it('reads as many documents to score an entry in a run of 10,000 as in one of 10', async ({ annotate }) => {
    const desk = await openDesk();
    await desk.history(usualWire);
    const costAt = async (length: number) => {
      const runId = `long-${length}`;
      await desk.carryOut(runId, note(), { context: { task: 'Write to ann@x.example.' } });
      for (let seq = (await desk.stored(runId))?.seq ?? 0; seq < length; seq += 500) {
        await change(desk.run(runId), {
          apply(draft) {
            for (let i = seq; i < Math.min(length, seq + 500); i++) {
              if (i % 10 === 5)
                recordContext(draft, { reads: [mail(`page ${i}`)] }, { by: 'test', agent: 'payables' });
              else draft.append({ kind: 'postponed', by: 'test' });
            }
          },
        });
      }
      await desk.watch(runId);
      expect(await desk.stored(runId)).toMatchObject({ seq: length });
      await desk.ask(runId, wire({}));
      const cost = await documentsRead(() => desk.watch(runId));
      const { actionId } = await desk.ask(runId, email('ann@x.example'));
      await desk.watch(runId);
      expect(await desk.action(actionId)).toMatchObject({ state: 'held' });
      return cost;
    };
    const short = await costAt(10);
    await annotate(`${short} documents`);
    expect(short).toBeGreaterThan(0);
    expect(await costAt(10_000)).toBe(short);
  }, 120_000);

  it('scores the entries of one commit in one pass, and reads none that its triggers brought', async () => {
    const desk = await openDesk();
    await desk.history((dollars) => refund('ann', dollars));
    const costOf = async (runId: string, score: (stored: StoredEntry[]) => Promise<unknown>) => {
      await desk.carryOut(runId, refund('ann', 400));
      const stored = await readAll([1, 2].map((seq) => entryRef(desk.run(runId), seq)));
      return documentsRead(() => score(stored as StoredEntry[]));
    };
    const asked = await costOf('asked', () => desk.watch('asked'));
    const triggered = await costOf('triggered', (stored) =>
      Promise.all(
        stored.map((one) => {
          noteDelivered(parseEntry(one), one);
          return onEntry(parseEntry(one));
        }),
      ),
    );
    expect(triggered).toBe(asked - 2);
  });

  it('reads nothing for entries that cannot change a score, and writes no entry for an ordinary run', async () => {
    const desk = await openDesk();
    await desk.carryOut('r', refund('ann'));
    const [first] = await desk.entries('r');
    const idle = [
      { kind: 'undo_intent', by: 'regret', set: { state: 'reversing' } },
      { kind: 'undo_outcome', by: 'regret', set: { state: 'compensated' } },
      { kind: 'alarm', by: 'sentinel', set: undefined },
      { kind: 'decided', set: { state: 'denied' } },
      { runId: '_fleet' },
    ].map((fields) => ({ ...first, ...fields }) as Entry);
    expect(await documentsRead(() => Promise.all(idle.map(onEntry)))).toBe(0);

    const before = await desk.stored('r');
    const once = await documentsRead(() => desk.watch('r'));
    expect(await desk.stored('r')).toEqual(before);
    const late = await desk.entries('r');
    expect(await documentsRead(() => Promise.all(late.map(onEntry)))).toBe(0);
    expect(
      await documentsRead(() => Promise.all(Array.from({ length: 50 }, () => desk.watch('r')))),
    ).toBeLessThan(once);
  });
});
