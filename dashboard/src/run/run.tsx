import './run.css';
import type { Run } from '@protocol/records.ts';
import { FLEET_RUN } from '@protocol/words.ts';
import { limit, orderBy, startAfter, where } from 'firebase/firestore';
import { lazy, Suspense } from 'react';
import { useLive, useLiveOne } from '../backend/live.ts';
import { useRead } from '../backend/requests.ts';
import { Badge, RUN_STATUSES } from '../parts/badges.tsx';
import { Confirm } from '../parts/confirm.tsx';
import { NoteField, textOf } from '../parts/form.tsx';
import { Card, Empty, Page } from '../parts/layout.tsx';
import { UndoLink } from '../parts/links.tsx';
import { Fault, Loaded, Skeleton } from '../parts/loaded.tsx';
import { Pager, usePages } from '../parts/pager.tsx';
import { setQueryString, useQueryString } from '../parts/query.ts';
import { When } from '../parts/time.tsx';
import { count } from '../parts/words.ts';
import { Disclosures } from '../undo/disclosures.tsx';
import { Chosen } from './chosen.tsx';
import { Evidence } from './evidence.tsx';
import { Outstanding } from './outstanding.tsx';
import { RunRecord } from './record.tsx';
import { Summary } from './summary.tsx';

const Graph = lazy(() => import('./graph.tsx'));

/** Actions drawn at once. */
const PAGE = 40;

export function RunScreen({ id }: { id: string }) {
  const found = useLiveOne('runs', id);
  const run = found.data;
  return (
    <Page
      up={['Runs', '/runs']}
      title={id}
      badge={run && <Badge look={RUN_STATUSES[run.status]} />}
      lead={
        run && (
          <>
            {run.actionCount > 0
              ? `${count(run.actionCount, 'action')} by ${count(run.agents.length, 'agent')}, started`
              : 'Started'}{' '}
            <When at={run.createdAt} />
          </>
        )
      }
      controls={run && id !== FLEET_RUN && <Controls run={run} />}
    >
      <Loaded from={found}>
        {(shown) =>
          shown ? (
            <Body run={shown} />
          ) : (
            <div className="card">
              <Empty title="There is no such run">
                Check the link, and that the right fleet is chosen. If the run starts, it appears here.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Controls({ run: { id, status, frozen, frozenParties } }: { run: Run }) {
  const isFrozen = frozen !== null || frozenParties.length > 0;
  return (
    <>
      {isFrozen && status !== 'reversing' && (
        <Confirm
          route="releaseRun"
          request={(form) => ({ id, input: { reason: textOf(form, 'note') } })}
          verb="Release as a false alarm"
          title="Was this a false alarm?"
          consequence="Agents may act in this run again, and Sentinel learns that such work is normal. A paused reversal is called off, and nothing that was undone is done again."
        >
          <NoteField label="Reason (optional)" />
        </Confirm>
      )}
      {status === 'frozen' && (
        <Confirm
          route="closeRun"
          request={(form) => ({ id, input: { reason: textOf(form, 'note') } })}
          verb="Close as a true alarm"
          title="Is there nothing left to undo?"
          consequence="The run stays frozen and leaves the queue, and Sentinel does not learn that such work is normal. It is refused while anything can still be undone."
        >
          <NoteField label="Reason (optional)" />
        </Confirm>
      )}
      {!['reversed', 'reversing', 'closed'].includes(status) && (
        <UndoLink primary={status === 'active' || status === 'frozen'} scope={{ runId: id }}>
          Undo this run
        </UndoLink>
      )}
    </>
  );
}

function Body({ run }: { run: Run }) {
  const chosen = useQueryString().get('action') ?? undefined;
  const choose = (action?: string) => setQueryString(action ? { action } : {}, { replace: true });
  const inRun = where('runId', '==', run.id);

  // States come from a listener. Edges come from the api, which is asked again only when one could appear.
  const pages = usePages<{ seq: number; cursor: string }>();
  const actions = useLive('actions', inRun, orderBy('seq'), startAfter(pages.after?.seq ?? 0), limit(PAGE));
  const shown = actions.data ?? [];
  const first = pages.index * PAGE;
  const hasMore = first + PAGE < run.actionCount;
  const page = useRead(
    'getRun',
    { id: run.id, input: { limit: PAGE, after: pages.after?.cursor } },
    {
      enabled: shown.length > 0,
      version: `${shown.length} ${shown.flatMap(({ produces }) => produces).length} ${hasMore}`,
    },
  );
  const cursor = page.data?.next;
  const radius = useRead(
    'blastRadius',
    { id: chosen },
    { enabled: Boolean(chosen), version: run.actionCount },
  );

  return (
    <>
      <Summary run={run} actions={shown} />
      <div className="run-columns">
        <div aria-busy={page.isLoading}>
          <Card
            flush
            title="Actions"
            aside={shown.length > 0 && <small className="muted">Choose one to see its blast radius</small>}
          >
            <Fault title="The links between actions could not be loaded" error={page.error} />
            <Loaded from={actions}>
              {(all) =>
                all.length === 0 ? (
                  <Empty title="No actions">
                    Nothing has been changed in this run. Its timeline has the rest.
                  </Empty>
                ) : (
                  <Suspense fallback={<Skeleton />}>
                    <Graph
                      actions={all}
                      first={first}
                      edges={page.data?.edges ?? []}
                      chosen={chosen}
                      following={radius.data?.descendants.map(({ actionId }) => actionId)}
                      onChoose={choose}
                    />
                  </Suspense>
                )
              }
            </Loaded>
            <Pager
              pages={pages}
              next={cursor ? { cursor, seq: shown.at(-1)?.seq ?? 0 } : null}
              label={`${first + 1} to ${first + shown.length} of ${count(run.actionCount, 'action')}`}
            />
          </Card>
        </div>
        <div className="stack beside">
          {chosen && <Chosen key={chosen} id={chosen} radius={radius} onClose={() => choose()} />}
          <div className="stack why">
            <Outstanding run={run} onChoose={choose} />
            <Evidence run={run} onChoose={choose} />
            <Disclosures about={inRun} />
          </div>
          <RunRecord run={run} />
        </div>
      </div>
    </>
  );
}
