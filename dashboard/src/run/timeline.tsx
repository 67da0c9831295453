import type { EntryKind } from '@protocol/entry.ts';
import type { EntryView } from '@protocol/views.ts';
import { Badge, CHECKS, STATES } from '../parts/badges.tsx';
import { CLOCK, DATE, Moment } from '../parts/time.tsx';
import { revealed } from '../parts/values.tsx';
import { sentenceCase, who } from '../parts/words.ts';

/** Where the kind's own name would not do. */
const PHRASES: Partial<Record<EntryKind, string>> = {
  context: 'Task and reads recorded',
  released: 'Hold ended',
  checked: 'Read back',
  screened: 'Document screened',
  signal: 'Signal noticed',
  alarm: 'Alarm raised',
  frozen: 'Run frozen',
  alarm_closed: 'Alarm closed as true',
  undo_wanted: 'Marked for undo',
  undo_intent: 'Undo sent',
  undo_outcome: 'Undo ended',
  resolved: 'Settled',
};

export function Timeline({ entries }: { entries: EntryView[] }) {
  const tools = new Map(
    entries.flatMap(({ actionId, set }) => (set?.tool ? [[actionId, revealed(set.tool)] as const] : [])),
  );
  return (
    <ol className="timeline">
      {entries.map(({ seq, at, kind, by, actionId, set, data }, index) => {
        const day = DATE.format(at);
        const detail = [data?.evidence, data?.summary, data?.reason, data?.act, set?.undo?.note].find(
          (text) => typeof text === 'string',
        );
        return (
          <li key={seq}>
            <span className="muted">
              {day !== DATE.format(entries[index - 1]?.at ?? 0) && <strong className="block">{day}</strong>}
              <Moment at={at}>{CLOCK.format(at)}</Moment>
            </span>
            <div>
              <div className="row">
                <span>
                  <strong>{PHRASES[kind] ?? sentenceCase(kind)}</strong> {tools.get(actionId)}{' '}
                  <span className="muted">by {who(by)}</span>
                </span>
                {set?.state && <Badge bare look={STATES[set.state]} />}
                {set?.check && set.check !== 'unchecked' && <Badge bare look={CHECKS[set.check]} />}
              </div>
              {detail && <p className="muted">{revealed(detail)}</p>}
            </div>
          </li>
        );
      })}
    </ol>
  );
}
