import * as Switch from '@radix-ui/react-switch';
import { Check, CircleDashed } from 'lucide-react';
import { type ComponentProps, lazy, Suspense } from 'react';
import { Link } from 'wouter';
import { useFleet } from '../backend/live.ts';
import { useRead } from '../backend/requests.ts';
import { Badge } from '../parts/badges.tsx';
import { Confirm } from '../parts/confirm.tsx';
import { NoteField, textOf } from '../parts/form.tsx';
import { Card, Page } from '../parts/layout.tsx';
import { Loaded, Skeleton } from '../parts/loaded.tsx';
import { When } from '../parts/time.tsx';
import { sentenceCase } from '../parts/words.ts';
import { WaitingList } from '../queues/queues.tsx';
import { tally, useQueues } from '../queues/waiting.ts';
import { AgentList, useRegistry } from '../registry/agents.tsx';
import { LatestRuns } from '../runs/table.tsx';

const Exposure = lazy(() => import('./exposure.tsx'));

const SHOWN = 5;

export function Overview() {
  const { fleet } = useFleet();
  const queues = useQueues();
  const waiting = queues.data?.length ?? 0;
  return (
    <Page title="Overview" controls={fleet && <Pause paused={fleet.paused} />}>
      <div className="columns">
        <div className="stack">
          <Card
            flush
            title="Needs a person"
            aside={waiting > SHOWN && <Link href="/queues">All {tally(waiting)}</Link>}
          >
            <Loaded from={queues}>{(items) => <WaitingList items={items.slice(0, SHOWN)} />}</Loaded>
          </Card>
          <Card title="Exposure" aside={<small className="muted">Money that cannot be had back</small>}>
            <Suspense fallback={<Skeleton />}>
              <Exposure />
            </Suspense>
          </Card>
          <Card flush title="Latest runs" aside={<Link href="/runs">All runs</Link>}>
            <LatestRuns size={SHOWN} />
          </Card>
        </div>
        <div className="stack">
          <Card flush title="Agents" aside={<small className="muted">T3 budget used in the last hour</small>}>
            <Loaded from={useRegistry()}>{({ agents }) => <AgentList agents={agents} />}</Loaded>
          </Card>
          <Features />
        </div>
      </div>
    </Page>
  );
}

function Pause({ paused }: { paused: boolean }) {
  return (
    <Confirm
      route={paused ? 'resume' : 'pause'}
      request={(form) => ({ input: { reason: textOf(form, 'note') } })}
      trigger={<PauseSwitch checked={paused} />}
      danger={!paused}
      verb={paused ? 'Resume the fleet' : 'Pause the fleet'}
      title={paused ? 'Let agents act again?' : 'Stop every agent?'}
      consequence={
        paused
          ? 'New actions are decided as usual. An agent that was paused by itself stays paused.'
          : 'New actions are refused, and automatic reversals wait, until you resume. Nothing is undone.'
      }
    >
      <NoteField label="Reason (optional)" />
    </Confirm>
  );
}

/** It moves only once the fleet's own document says so. */
function PauseSwitch({ checked, onClick, ref }: ComponentProps<typeof Switch.Root>) {
  return (
    <div className="switch">
      <label htmlFor="pause">Pause all agents</label>
      <Switch.Root id="pause" ref={ref} checked={checked} onClick={onClick}>
        <Switch.Thumb />
      </Switch.Root>
    </div>
  );
}

function Features() {
  return (
    <Card flush title="Live and off">
      <Loaded from={useRead('status', {}, { version: useFleet().fleet?.configDigest ?? undefined })}>
        {({ features, sweptAt }) => (
          <ul className="items">
            {features.map(({ name, live, detail }) => (
              <li key={name}>
                <div className="row apart">
                  <strong>{sentenceCase(name)}</strong>
                  <Badge bare look={live ? ['Live', 'good', Check] : ['Off', 'plain', CircleDashed]} />
                </div>
                <small className="muted block">{detail}</small>
              </li>
            ))}
            <li className="muted">
              {sweptAt ? (
                <>
                  The sweeper last ran <When at={sweptAt} />.
                </>
              ) : (
                'The sweeper has not run yet.'
              )}
            </li>
          </ul>
        )}
      </Loaded>
    </Card>
  );
}
