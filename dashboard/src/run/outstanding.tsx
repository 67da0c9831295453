import type { Action } from '@protocol/action.ts';
import type { Run } from '@protocol/records.ts';
import { limit, where } from 'firebase/firestore';
import { Link } from 'wouter';
import { useLive } from '../backend/live.ts';
import { useChange } from '../backend/requests.ts';
import { useMay } from '../backend/session.ts';
import { STATES } from '../parts/badges.tsx';
import { Card } from '../parts/layout.tsx';
import { pathTo } from '../parts/links.tsx';
import { ChangeFault, Fault } from '../parts/loaded.tsx';
import { Countdown } from '../parts/time.tsx';
import { toolAndAmount } from '../parts/words.ts';
import { UNSETTLED } from '../queues/waiting.ts';

const SHOWN = 12;

/** What a person can still change, from anywhere in the run: holds, approvals and unsettled actions. */
export function Outstanding({ run, onChoose }: { run: Run; onChoose(actionId: string): void }) {
  const states = where('state', 'in', ['held', 'awaiting_approval', ...UNSETTLED]);
  const { data = [], error } = useLive('actions', where('runId', '==', run.id), states, limit(SHOWN));
  // A held action has seconds left, and cancelling it is the safe side, so it takes one press.
  const cancel = useChange('cancelAction');
  const mayCancel = useMay('cancelAction');
  return (
    <>
      <Fault title="Holds could not be loaded" error={error} />
      <ChangeFault title="It was not cancelled" error={cancel.error} />
      {data.length > 0 && (
        <Card flush title="Still open">
          <ul className="items">
            {data
              .toSorted((a, b) => a.seq - b.seq)
              .map((action) => {
                const [label, tone, Icon] = STATES[action.state];
                const isHeld = action.state === 'held';
                return (
                  <li key={action.id} className="item">
                    <span className={`token ${tone}`}>
                      <Icon />
                    </span>
                    <div>
                      <button type="button" className="inline name" onClick={() => onChoose(action.id)}>
                        {toolAndAmount(action)}
                      </button>
                      <p className="muted">{isHeld ? <Countdown to={action.releaseAt ?? 0} /> : label}</p>
                    </div>
                    {!isHeld && (
                      <Link className="button small" href={placeToFinish(action)}>
                        Review
                      </Link>
                    )}
                    {isHeld && mayCancel && (
                      <button
                        type="button"
                        className="button small"
                        aria-label={`Cancel ${toolAndAmount(action)}`}
                        onClick={() => cancel.mutate({ id: action.id })}
                      >
                        Cancel
                      </button>
                    )}
                  </li>
                );
              })}
            {data.length === SHOWN && (
              <li className="muted">There may be more. Undoing the run cancels every hold.</li>
            )}
          </ul>
        </Card>
      )}
    </>
  );
}

function placeToFinish({ id, state, approval }: Action): string {
  return state === 'awaiting_approval' && approval ? pathTo('approvals', approval.id) : pathTo('actions', id);
}
