import type { DryRun, Step } from '@protocol/reversal.ts';
import { TimeInput } from '@protocol/words.ts';
import { useState } from 'react';
import { Link, useLocation } from 'wouter';
import { useChange, useRead } from '../backend/requests.ts';
import { useMay } from '../backend/session.ts';
import { NoDefaultButton, NoteField, submitting, textOf } from '../parts/form.tsx';
import { Callout, Card, Empty, Page } from '../parts/layout.tsx';
import { pathTo, runPath, type UndoScope } from '../parts/links.tsx';
import { ChangeFault, Loaded } from '../parts/loaded.tsx';
import { useQueryString } from '../parts/query.ts';
import { Period } from '../parts/time.tsx';
import { revealed } from '../parts/values.tsx';
import { count, toolAndAmount } from '../parts/words.ts';
import { isLoss, PlanFigures, PlanSteps } from './plan.tsx';

const SCOPE = ['runId', 'actionId', 'party', 'agent', 'since', 'until'];

export function Undo() {
  const search = useQueryString();
  const scope: UndoScope = Object.fromEntries([...search].filter(([name]) => SCOPE.includes(name)));
  const { runId, actionId } = scope;
  const up: [string, string] = runId
    ? [runId, runPath(runId)]
    : actionId
      ? ['The action', pathTo('actions', actionId)]
      : ['Runs', '/runs'];
  const [since, until] = [scope.since, scope.until].map((time) => TimeInput.safeParse(time).data);
  const lead = (
    <>
      <Period since={since} until={until} />
      This is a dry run. Nothing changes until you confirm.
    </>
  );
  return (
    <Page narrow up={up} title={`Undo ${describe(scope)}`} lead={lead}>
      {useMay('undo') ? (
        <Preview key={search.toString()} scope={scope} back={up[1]} />
      ) : (
        <Empty title="Only an operator can undo">Send this page's address to one.</Empty>
      )}
    </Page>
  );
}

function describe({ runId, party, agent }: UndoScope): string {
  if (runId) return runId;
  if (party) return `all dealings with ${party}`;
  return agent ? `the work of ${agent}` : 'an action and what followed';
}

function Preview({ scope, back }: { scope: UndoScope; back: string }) {
  const [included, setIncluded] = useState<Step[]>([]);
  const [, navigate] = useLocation();
  const input = { ...scope, include: included.map(({ actionId }) => actionId) };
  const preview = useRead('undo', { input: { ...input, dryRun: true } }, { still: true });
  const undo = useChange('undo', (reply) => {
    if ('reversalId' in reply) navigate(pathTo('reversals', reply.reversalId), { replace: true });
  });
  const isOutdated = (undo.error as { code?: string } | null)?.code === 'plan_changed';

  function confirmation(plan: DryRun) {
    // A conflict with calls is undone in part. One without is only handed to a person.
    const doing = plan.steps.filter(({ will, calls }) =>
      will === 'conflict' ? calls.length > 0 : will !== 'nothing' && will !== 'stay',
    ).length;
    const send = submitting((form) =>
      undo.mutate({ input: { ...input, planDigest: plan.planDigest, reason: textOf(form, 'note') } }),
    );
    if (isOutdated) {
      return (
        <>
          <Callout tone="bad" title="Nothing was undone">
            Something changed after this plan was made.
          </Callout>
          <button type="button" className="button primary" onClick={() => preview.refetch().then(undo.reset)}>
            Show the new plan
          </button>
        </>
      );
    }
    return (
      <form className="stack" onSubmit={send}>
        <NoDefaultButton />
        <p className="muted">Palinode does exactly this plan, or nothing if it has changed meanwhile.</p>
        <NoteField label="Reason (optional; it stays in the ledger for good)" />
        <ChangeFault title="The undo was not confirmed" error={undo.error} />
        <div className="row end decision">
          <Link className="button" href={back}>
            Go back
          </Link>
          <button type="submit" className="button danger" disabled={undo.isPending}>
            {doing > 0 ? `Undo ${count(doing, 'action')}` : 'Disclose what cannot come back'}
          </button>
        </div>
      </form>
    );
  }

  return (
    <Loaded from={preview}>
      {(plan) =>
        'steps' in plan &&
        (plan.steps.every(({ will }) => will === 'nothing') ? (
          <div className="card">
            <Empty title="There is nothing to undo">
              No action in this scope is still in effect or waiting to leave.
            </Empty>
          </div>
        ) : (
          <>
            <div className="card padded">
              <PlanFigures plan={plan} />
            </div>
            {plan.steps.some(isLoss) && (
              <Card flush title="What will not come back">
                <PlanSteps steps={plan.steps.filter(isLoss)} />
              </Card>
            )}
            {!plan.steps.every(isLoss) && (
              <Card flush title="What will be done, in order">
                <PlanSteps steps={plan.steps.filter((step) => !isLoss(step))} />
              </Card>
            )}
            <Related offered={plan.related} included={included} onChange={setIncluded} />
            <Card title="Confirm">{confirmation(plan)}</Card>
          </>
        ))
      }
    </Loaded>
  );
}

interface RelatedProps {
  offered: Step[];
  included: Step[];
  onChange(included: Step[]): void;
}

function Related({ offered, included, onChange }: RelatedProps) {
  const steps = [
    ...included,
    ...offered.filter((step) => !included.some((one) => one.actionId === step.actionId)),
  ];
  if (steps.length === 0) return null;
  return (
    <Card title="Related work in other runs">
      <p className="muted">
        These used an id that this plan takes back. They are left alone unless you include them.
      </p>
      <div className="stack tight">
        {steps.map((step) => (
          <label key={step.actionId} className="option">
            <input
              type="checkbox"
              checked={included.includes(step)}
              onChange={({ target }) =>
                onChange(target.checked ? [...included, step] : included.filter((one) => one !== step))
              }
            />
            <span>
              <strong>{toolAndAmount(step)}</strong> by {step.agent} in {revealed(step.runId)}
            </span>
          </label>
        ))}
      </div>
    </Card>
  );
}
