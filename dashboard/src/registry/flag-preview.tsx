import { DAY } from '@protocol/limits.ts';
import type { Run } from '@protocol/records.ts';
import { type Flag, SentinelSettings } from '@protocol/sentinel.ts';
import { useState } from 'react';
import { useChange, useRead } from '../backend/requests.ts';
import { Badge, RUN_STATUSES } from '../parts/badges.tsx';
import { Card, Empty } from '../parts/layout.tsx';
import { ChangeFault, Loaded } from '../parts/loaded.tsx';
import { Pager, usePages } from '../parts/pager.tsx';
import { When } from '../parts/time.tsx';
import { revealed } from '../parts/values.tsx';
import { count } from '../parts/words.ts';
import { RunPlan } from '../undo/plan.tsx';

interface PreviewProps {
  flag: Pick<Flag, 'party' | 'source'>;
  onFlagged(flag: Flag): void;
}

const PAGE = 20;

/** A flag takes back whole runs, not only the party's own actions, so this shows each run's dry run. */
export function FlagPreview(props: PreviewProps) {
  return (
    <Card flush title="What this flag would reverse">
      <Loaded from={useRead('getConfig')}>
        {({ config }) => (
          <Reach {...props} days={SentinelSettings.parse(config.sentinel ?? {}).flagReachDays} />
        )}
      </Loaded>
    </Card>
  );
}

function Reach({ flag, onFlagged, days }: PreviewProps & { days: number }) {
  const [since] = useState(Math.max(0, Math.round(Date.now() - days * DAY)));
  const pages = usePages();
  const found = useRead('listRuns', { input: { party: flag.party, since, limit: PAGE, after: pages.after } });
  const change = useChange('flagParty', onFlagged);
  return (
    <Loaded from={found}>
      {({ runs, next }) => {
        const isAll = !next && pages.index === 0;
        const isNone = isAll && runs.length === 0;
        return (
          <>
            {isNone ? (
              <Empty title="Nothing">
                No run has dealt with it in {count(days, 'day')}. If you expected some, check the spelling.
              </Empty>
            ) : (
              <ul className="items">
                <li>
                  <strong>
                    {isAll ? count(runs.length, 'run') : 'These runs, and those on the other pages,'} dealt
                    with it in the last {count(days, 'day')}.
                  </strong>
                  <p className="muted">
                    Each plan is the most that would be undone. A batch loses only this party's share, an
                    agent may be set only to freeze or alert, and the hourly brakes apply.
                  </p>
                </li>
                {runs.map((run, index) => (
                  <Affected key={run.id} run={run} startsOpen={index === 0} />
                ))}
              </ul>
            )}
            <Pager pages={pages} next={next} />
            <div className="card-foot stack">
              <ChangeFault title="The party was not flagged" error={change.error} />
              <div className="row end decision">
                <button
                  type="button"
                  className="button danger"
                  disabled={change.isPending}
                  onClick={() => change.mutate({ input: flag })}
                >
                  {isNone ? 'Flag it' : 'Flag it, and take these back'}
                </button>
              </div>
            </div>
          </>
        );
      }}
    </Loaded>
  );
}

function Affected({ run, startsOpen }: { run: Run; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <li>
      <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <strong>{revealed(run.id)}</strong> · {count(run.actionCount, 'action')} ·{' '}
          <When at={run.createdAt} /> {run.status !== 'active' && <Badge look={RUN_STATUSES[run.status]} />}
        </summary>
        {isOpen && <RunPlan runId={run.id} />}
      </details>
    </li>
  );
}
