import type { Action } from '@protocol/action.ts';
import type { Run } from '@protocol/records.ts';
import { isWaiting, State, stayedDone } from '@protocol/states.ts';
import { limit, where } from 'firebase/firestore';
import { ShieldAlert, ShieldCheck } from 'lucide-react';
import { useState } from 'react';
import { Link } from 'wouter';
import { useLive, useLiveOne } from '../backend/live.ts';
import { useRead } from '../backend/requests.ts';
import { Badge, RUN_STATUSES, STATES } from '../parts/badges.tsx';
import { Callout } from '../parts/layout.tsx';
import { pathTo } from '../parts/links.tsx';
import { revealed } from '../parts/values.tsx';
import { count, exposureOr, who } from '../parts/words.ts';
import { UNSETTLED } from '../queues/waiting.ts';

/** Verifying reads every entry, so a longer run is verified when asked. */
const VERIFIED_UNASKED = 300;
const STAYED = State.options.filter(stayedDone);

/** The whole run in a sentence and three figures. */
export function Summary({ run, actions }: { run: Run; actions: Action[] }) {
  const [, tone, Icon] = RUN_STATUSES[run.status];
  const isWhole = actions.length >= run.actionCount;
  const chain = useChain(run);
  // From the whole run: what stayed may be on another page.
  const stayed = useLive(
    'actions',
    where('runId', '==', run.id),
    where('state', 'in', STAYED),
    limit(1),
  ).data;
  return (
    <section className={`card summary ${tone}`} aria-label="Summary">
      <div className="verdict" role="status">
        <span className="token">
          <Icon />
        </span>
        <div>
          <h2>{headline(run, actions, stayed)}</h2>
          {run.reversalId ? <Cause id={run.reversalId} /> : <Freeze run={run} />}
        </div>
      </div>
      <div className="padded stack">
        <dl className="figures">
          <div>
            <dt>Money that cannot be had back</dt>
            <dd className="figure">{exposureOr('None', run.exposure)}</dd>
          </div>
          {actions.length > 0 && (
            <div>
              <dt>{isWhole ? 'Actions' : `The ${count(actions.length, 'action')} shown`}</dt>
              <dd>
                {State.options.map((state) => {
                  const number = actions.filter((action) => action.state === state).length;
                  const [label, ...rest] = STATES[state];
                  return (
                    number > 0 && <Badge key={state} look={[`${number} ${label.toLowerCase()}`, ...rest]} />
                  );
                })}
              </dd>
            </div>
          )}
          <div>
            <dt>Ledger</dt>
            <dd>{chain.figure}</dd>
          </div>
        </dl>
        {chain.fault}
      </div>
    </section>
  );
}

function headline(
  { status, actionCount, exposure, frozen, frozenParties }: Run,
  actions: Action[],
  stayed?: Action[],
): string {
  switch (status) {
    case 'active':
      return frozenParties.length > 0
        ? `Work for ${count(frozenParties.length, 'party', 'parties')} was stopped. The rest of the run carries on.`
        : standing(actions, actions.length < actionCount ? ' on this page' : '');
    case 'frozen':
      return 'This run is frozen. Undo it, or release it if the alarm was false.';
    case 'reversing':
      return 'This run is being taken back.';
    case 'reversed':
      if (!stayed) return 'Regret has finished with this run.';
      return stayed.length > 0 || Object.keys(exposure).length > 0
        ? 'This run was taken back, except for what cannot be.'
        : 'This run was taken back.';
    case 'partly_reversed':
      return frozen === null
        ? 'Something in this run could not be taken back. Agents may go on with it.'
        : 'This run was taken back, except for what cannot be.';
    case 'closed':
      return 'Its alarm was true, and left nothing to undo. The run stays frozen.';
    case 'needs_attention':
      return 'This run could not be taken back in full, and needs a person.';
  }
}

/** Of a run that is not frozen. */
function standing(actions: Action[], place: string): string {
  const doubtful = actions.filter(
    ({ state, check }) => UNSETTLED.includes(state) || (state === 'executed' && check === 'mismatch'),
  );
  if (doubtful.length > 0) return `${count(doubtful.length, 'action')}${place} did not end as expected.`;
  const waiting = actions.filter(({ state }) => isWaiting(state));
  if (waiting.length > 0)
    return `${count(waiting.length, `action${place} has`, `actions${place} have`)} not left yet, and can still be stopped.`;
  return 'This run is not frozen. Agents may go on with it.';
}

function Cause({ id }: { id: string }) {
  const reversal = useLiveOne('reversals', id).data;
  if (!reversal) return null;
  const { by, reason, status, note } = reversal;
  return (
    <p>
      {by === 'sentinel'
        ? 'Sentinel raised the alarm and asked for the undo.'
        : `Asked for by ${who(by)}${reason ? `: ${reason}` : '.'}`}{' '}
      {status === 'paused' && note} <Link href={pathTo('reversals', id)}>See the reversal</Link>
    </p>
  );
}

function Freeze({ run }: { run: Run }) {
  const paused = useLive(
    'reversals',
    where('scope.runId', '==', run.id),
    where('status', '==', 'paused'),
    limit(1),
  );
  const id = paused.data?.[0]?.id;
  return id ? <Cause id={id} /> : <p>{revealed(run.frozen ?? '')}</p>;
}

function useChain({ id, seq }: Run) {
  const [askedAt, setAskedAt] = useState<number>();
  const version = seq <= VERIFIED_UNASKED ? seq : askedAt;
  const { data, error, refetch } = useRead(
    'verifyRun',
    { id },
    { enabled: version !== undefined, version, still: true },
  );
  const ask = (
    <button type="button" className="button small" onClick={() => (error ? refetch() : setAskedAt(seq))}>
      Verify {count(seq, 'entry', 'entries')}
    </button>
  );
  if (error)
    return {
      figure: ask,
      fault: (
        <Callout tone="warn" title="The chain was not verified">
          {error.message}
        </Callout>
      ),
    };
  if (version === undefined) return { figure: ask };
  if (!data)
    return {
      figure: (
        <span className="muted" aria-busy>
          Verifying…
        </span>
      ),
    };
  if (!data.intact) {
    return {
      figure: <Badge look={['Chain broken', 'bad', ShieldAlert]} />,
      fault: (
        <Callout tone="bad" title="This record has been altered. Do not rely on it.">
          {data.reason}
        </Callout>
      ),
    };
  }
  return {
    figure: (
      <>
        <Badge look={['Chain verifies', 'good', ShieldCheck]} />
        <small className="muted">
          {count(data.length, 'entry', 'entries')}
          {data.anchoredThrough > 0 && `, ${data.anchoredThrough} under a checkpoint`}
        </small>
      </>
    ),
  };
}
