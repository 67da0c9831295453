import type { Action } from '@protocol/action.ts';
import { type Json, parseJson } from '@protocol/json.ts';
import type { RouteRequest } from '@protocol/routes.ts';
import { useState } from 'react';
import { useChange, useRead } from '../backend/requests.ts';
import { useMay } from '../backend/session.ts';
import { Field, NoteField, Option, submitting, textOf } from '../parts/form.tsx';
import { Card } from '../parts/layout.tsx';
import { ChangeFault, Loaded } from '../parts/loaded.tsx';
import { Changes } from '../undo/plan.tsx';

type Outcome = RouteRequest<'resolveAction'>['outcome'];
type Answer = [outcome: Outcome, label: string, consequence: string];

const OF_A_CALL: Answer[] = [
  ['executed', 'It happened', 'It is recorded as executed, and can then be undone like any other.'],
  ['failed', 'It did not happen', 'It is recorded as failed, and the agent may try again.'],
];
const OF_AN_UNDO: Answer[] = [
  [
    'retry',
    'Try the undo again',
    'It is sent as a new request, so check first that no earlier try landed. Later edits are still spared.',
  ],
  ['undone', 'I have undone it myself', 'It is recorded as undone, on your word.'],
  [
    'unrecoverable',
    'Leave it as it is',
    'It is recorded as unrecoverable. This cannot be changed afterwards.',
  ],
];

/** A person's word on an unknown outcome, a conflict or a failed undo. */
export function Settle({ action: { id, state, undo } }: { action: Action }) {
  const [outcome, setOutcome] = useState<Outcome>();
  const [unreadable, setUnreadable] = useState<Error | null>(null);
  const settle = useChange('resolveAction');
  if (!useMay('resolveAction')) return <p className="muted">An operator can settle this.</p>;

  const send = submitting((form) => {
    const text = textOf(form, 'result');
    let result: Json | undefined;
    try {
      result = text === undefined ? undefined : parseJson(text);
    } catch (error) {
      return setUnreadable(error as Error);
    }
    setUnreadable(null);
    if (outcome) settle.mutate({ id, input: { outcome, result, note: textOf(form, 'note') } });
  });
  const isCall = state === 'unknown';
  return (
    <Card title={isCall ? 'Did it happen?' : 'What should become of it?'}>
      <p>{isCall ? 'The reply was lost. Look in the service itself before you answer.' : undo?.note}</p>
      {state === 'conflict' && <Difference id={id} />}
      <form className="stack" onSubmit={send}>
        <div className="stack tight" role="radiogroup" aria-label="Outcome">
          {(isCall ? OF_A_CALL : OF_AN_UNDO).map(([value, label, consequence]) => (
            <Option
              key={value}
              name="outcome"
              label={label}
              hint={consequence}
              onChange={() => setOutcome(value)}
            />
          ))}
        </div>
        {outcome === 'executed' && (
          <Field
            label="Its result, as JSON (optional)"
            name="result"
            hint='An undo may need an id from it: {"id": "ch_1"}'
          />
        )}
        <NoteField />
        <ChangeFault title="It was not settled" error={unreadable ?? settle.error} />
        <div className="row end decision">
          <button type="submit" className="button primary" disabled={settle.isPending}>
            Settle
          </button>
        </div>
      </form>
    </Card>
  );
}

function Difference({ id }: { id: string }) {
  return (
    <Loaded from={useRead('undo', { input: { actionId: id, dryRun: true } })}>
      {(plan) =>
        'steps' in plan && (
          <Changes changes={plan.steps.find(({ actionId }) => actionId === id)?.changes ?? []} />
        )
      }
    </Loaded>
  );
}
