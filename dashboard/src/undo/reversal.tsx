import { SECOND } from '@protocol/limits.ts';
import type { Reversal, Step } from '@protocol/reversal.ts';
import { hadNoEffect, isUndone, stayedDone } from '@protocol/states.ts';
import type { ReversalView } from '@protocol/views.ts';
import { where } from 'firebase/firestore';
import { Link } from 'wouter';
import { useLiveOne } from '../backend/live.ts';
import { useRead } from '../backend/requests.ts';
import { useMay } from '../backend/session.ts';
import { Badge, CHECKS, REVERSAL_STATUSES, STATES, TierTag } from '../parts/badges.tsx';
import { Confirm } from '../parts/confirm.tsx';
import { Callout, Card, Empty, Facts, Page } from '../parts/layout.tsx';
import { pathTo, RunLink } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Pager, usePages } from '../parts/pager.tsx';
import { Period, When } from '../parts/time.tsx';
import { count, exposureOr, toolAndAmount, who } from '../parts/words.ts';
import { UNSETTLED } from '../queues/waiting.ts';
import { Disclosures } from './disclosures.tsx';
import { RunPlan } from './plan.tsx';

const PAGE = 100;
/** The most values that one Firestore `in` takes. */
const MOST_IN = 30;

export function ReversalScreen({ id }: { id: string }) {
  const pages = usePages();
  const mayPreview = useMay('undo');
  const live = useLiveOne('reversals', id).data;
  // Its steps are in many runs' documents, so while it works they are polled.
  const isWorking = live?.status === 'queued' || live?.status === 'running';
  const found = useRead(
    'getReversal',
    { id, input: { limit: PAGE, after: pages.after } },
    { version: JSON.stringify([live?.status, live?.finishedAt]), everyMs: isWorking ? SECOND : undefined },
  );
  return (
    <Page
      narrow
      up={['Runs', '/runs']}
      title="Reversal"
      badge={found.data && <Badge look={REVERSAL_STATUSES[found.data.status]} />}
      controls={found.data && <Resume reversal={found.data} />}
    >
      <Loaded from={found}>
        {(reversal) => {
          const lost = reversal.steps
            .filter(({ state }) => stayedDone(state))
            .map(({ actionId }) => actionId);
          return (
            <>
              {reversal.note && (
                <Callout tone={REVERSAL_STATUSES[reversal.status][1]}>{reversal.note}</Callout>
              )}
              <Progress reversal={reversal} />
              {lost.length > 0 && <Disclosures about={where('actionId', 'in', lost.slice(0, MOST_IN))} />}
              {mayPreview &&
              reversal.status === 'paused' &&
              reversal.stepCount === null &&
              reversal.scope.kind === 'run' ? (
                <Card
                  title={
                    reversal.scope.partyKeys
                      ? "The whole run's plan, of which it would do one party's share"
                      : 'What it would do if resumed'
                  }
                >
                  <RunPlan runId={reversal.scope.runId} />
                </Card>
              ) : (
                <Card flush title="Steps">
                  <Steps steps={reversal.steps} />
                  <Pager pages={pages} next={reversal.next} />
                </Card>
              )}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Resume({ reversal: { id, status, pausedBy, stepCount, steps } }: { reversal: ReversalView }) {
  const isPaused = status === 'paused';
  const hasFailed = steps.some(({ state }) => state === 'conflict' || state === 'undo_failed');
  const mayHaveFailedElsewhere = status === 'needs_attention' && steps.length < (stepCount ?? 0);
  if (!isPaused && !hasFailed && !mayHaveFailedElsewhere) return null;
  const size = stepCount === null ? 'its steps' : count(stepCount, 'step');
  return (
    <Confirm
      danger
      route="resumeReversal"
      request={() => ({ id })}
      verb={isPaused ? 'Resume' : 'Try again'}
      title={isPaused ? 'Let this reversal past the brakes?' : 'Try what failed again?'}
      consequence={
        isPaused
          ? `Regret will carry out ${size}, whatever the hourly cap${pausedBy === 'fleet' ? ', and although the fleet is paused' : ''}. Make sure first that the alarm or the flag is right.`
          : 'Regret looks afresh at each conflict and failed step. Later work is still spared.'
      }
    />
  );
}

function Progress({ reversal }: { reversal: ReversalView }) {
  const { scope, steps, stepCount, exposure, automatic, by, reason, createdAt } = reversal;
  const ended = steps.filter(
    ({ state }) => isUndone(state) || hadNoEffect(state) || stayedDone(state),
  ).length;
  const isPart = steps.length < (stepCount ?? 0);
  return (
    <div className="card padded stack">
      {steps.length > 0 && (
        <>
          <dl className="figures">
            <div>
              <dt>
                {isPart ? `Ended on this page (${count(stepCount ?? 0, 'step')} in all)` : 'Steps ended'}
              </dt>
              <dd className="figure" aria-live="polite">{`${ended} of ${steps.length}`}</dd>
            </div>
            <div>
              <dt>Exposure</dt>
              <dd className="figure">{exposureOr('None', exposure)}</dd>
            </div>
          </dl>
          <span className="meter back">
            <i style={{ width: `${(100 * ended) / steps.length}%` }} />
          </span>
        </>
      )}
      <Facts
        of={{
          Scope: (
            <>
              <ScopeName scope={scope} />. {scope.kind !== 'action' && <Period {...scope} />}
            </>
          ),
          'Asked by': automatic ? `${who(by)}, automatically` : who(by),
          Reason: reason,
          When: <When at={createdAt} />,
        }}
      />
    </div>
  );
}

function ScopeName({ scope }: Pick<Reversal, 'scope'>) {
  switch (scope.kind) {
    case 'run':
      return (
        <>
          {scope.partyKeys && "One party's share of "}
          <RunLink runId={scope.runId} />
        </>
      );
    case 'action':
      return <Link href={pathTo('actions', scope.actionId)}>One action, and what followed</Link>;
    case 'party':
      return 'All dealings with one party';
    case 'agent':
      return `The work of ${scope.agent}`;
  }
}

function Steps({ steps }: { steps: Step[] }) {
  if (steps.length === 0)
    return <Empty title="No steps to show">They appear once Regret has made its plan.</Empty>;
  return (
    <ol className="items">
      {steps.map((step) => (
        <li key={step.actionId}>
          <div className="row apart">
            <span className="row">
              <strong>{toolAndAmount(step)}</strong>
              <TierTag tier={step.tier} />
            </span>
            <span className="row">
              {isUndone(step.state) && <Badge bare look={CHECKS[step.check]} />}
              <Badge look={STATES[step.state]} />
            </span>
          </div>
          <p className="muted">
            By {step.agent} in <RunLink runId={step.runId} actionId={step.actionId} />. {step.note}{' '}
            {UNSETTLED.includes(step.state) && (
              <Link href={pathTo('actions', step.actionId)}>See what to do</Link>
            )}
          </p>
        </li>
      ))}
    </ol>
  );
}
