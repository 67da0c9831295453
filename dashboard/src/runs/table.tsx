import type { Run } from '@protocol/records.ts';
import { FLEET_RUN } from '@protocol/words.ts';
import { limit, orderBy, type QueryDocumentSnapshot, startAfter } from 'firebase/firestore';
import { Link } from 'wouter';
import { EVERY_SHARD, useLive } from '../backend/live.ts';
import { Badge, RUN_STATUSES } from '../parts/badges.tsx';
import { Empty } from '../parts/layout.tsx';
import { runPath } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Pager, usePages } from '../parts/pager.tsx';
import { Table } from '../parts/table.tsx';
import { When } from '../parts/time.tsx';
import { revealed } from '../parts/values.tsx';
import { exposureOr } from '../parts/words.ts';

export function RunTable({ runs }: { runs: Run[] }) {
  return (
    <div className="runs">
      <Table
        rows={runs}
        keyOf={({ id }) => id}
        columns={{
          Run: ({ id, agents }) => (
            <>
              <Link className="whole" href={runPath(id)}>
                {revealed(id)}
              </Link>
              <small className="muted block">{agents.join(', ')}</small>
            </>
          ),
          State: ({ status }) => <Badge look={RUN_STATUSES[status]} />,
          Actions: ({ actionCount }) => actionCount.toLocaleString('en-US'),
          Exposure: ({ exposure }) => exposureOr('', exposure) || <span className="muted">None</span>,
          Started: ({ createdAt }) => <When at={createdAt} />,
        }}
      />
    </div>
  );
}

/** The newest runs, as they change. */
export function LatestRuns({ size, paged }: { size: number; paged?: boolean }) {
  const pages = usePages<QueryDocumentSnapshot>();
  const from = pages.after ? [startAfter(pages.after)] : [];
  const found = useLive('runs', EVERY_SHARD, orderBy('createdAt', 'desc'), ...from, limit(size));
  return (
    <Loaded from={found}>
      {(all) => {
        const runs = all.filter(({ id }) => id !== FLEET_RUN);
        return (
          <>
            {runs.length > 0 ? (
              <RunTable runs={runs} />
            ) : (
              <Empty title={pages.after ? 'No older runs' : 'No runs yet'}>
                A run appears as soon as an agent makes its first call through Palinode.
              </Empty>
            )}
            {paged && <Pager pages={pages} next={all.length === size ? found.last : null} />}
          </>
        );
      }}
    </Loaded>
  );
}
