import type { DryRun, FieldChange, PlannedStep } from '@protocol/reversal.ts';
import { Ban, GitCompareArrows, Hourglass, Minus, OctagonAlert, Undo2 } from 'lucide-react';
import { useRead } from '../backend/requests.ts';
import { Badge, type Look, TierTag } from '../parts/badges.tsx';
import { RunLink } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Pager, usePages } from '../parts/pager.tsx';
import { Table } from '../parts/table.tsx';
import { Calls, revealed, Value } from '../parts/values.tsx';
import { exposureOr, toolAndAmount } from '../parts/words.ts';

/** What most needs reading comes first. */
const FATES: Record<PlannedStep['will'], Look> = {
  stay: ['Cannot come back', 'bad', OctagonAlert],
  conflict: ['Conflict', 'bad', GitCompareArrows],
  undo: ['Will be undone', 'back', Undo2],
  cancel: ['Will be cancelled', 'back', Ban],
  wait: ['Has to wait', 'warn', Hourglass],
  nothing: ['Nothing to do', 'plain', Minus],
};
const PAGE = 50;

export const isLoss = ({ will }: PlannedStep): boolean => will === 'stay' || will === 'conflict';

export function PlanFigures({ plan: { steps, exposure } }: { plan: DryRun }) {
  return (
    <dl className="figures">
      {Object.entries(FATES).map(([fate, [label]]) => {
        const number = steps.filter(({ will }) => will === fate).length;
        return (
          number > 0 && (
            <div key={fate}>
              <dt>{label}</dt>
              <dd className="figure">{number}</dd>
            </div>
          )
        );
      })}
      <div>
        <dt>Exposure afterwards</dt>
        <dd className="figure">{exposureOr('None', exposure)}</dd>
      </div>
    </dl>
  );
}

export function PlanSteps({ steps }: { steps: PlannedStep[] }) {
  const pages = usePages<number>();
  const from = pages.after ?? 0;
  return (
    <>
      <ol className="items">
        {steps.slice(from, from + PAGE).map((step) => (
          <li key={step.actionId} className="stack tight">
            <div className="row apart">
              <span className="row">
                <strong>{toolAndAmount(step)}</strong>
                <TierTag tier={step.tier} />
              </span>
              <Badge look={FATES[step.will]} />
            </div>
            <p className="muted">
              By {step.agent} in <RunLink runId={step.runId} actionId={step.actionId} />
              {step.parties.length > 0 && `, with ${revealed(step.parties.join(', '))}`}. {step.note}
            </p>
            <Changes changes={step.changes} />
            {step.calls.length > 0 && (
              <details>
                <summary>Calls {step.calls.map(({ tool }) => tool).join(', ')}</summary>
                <Calls calls={step.calls} />
              </details>
            )}
          </li>
        ))}
      </ol>
      <Pager pages={pages} next={from + PAGE < steps.length ? from + PAGE : null} />
    </>
  );
}

export function Changes({ changes }: { changes: FieldChange[] }) {
  if (changes.length === 0) return null;
  return (
    <div className="inset">
      <Table
        rows={changes}
        keyOf={({ field }) => field}
        columns={{
          Field: ({ field }) => <strong>{revealed(field)}</strong>,
          Now: ({ now }) => <Value of={now} />,
          'Before the agent': ({ restoreTo }) => <Value of={restoreTo} />,
          'The undo': ({ conflict }) => (
            <Badge
              bare
              look={
                conflict ? ['Keeps the later edit', 'bad', GitCompareArrows] : ['Restores it', 'back', Undo2]
              }
            />
          ),
        }}
      />
    </div>
  );
}

/** The dry run of one run, for reading only. */
export function RunPlan({ runId }: { runId: string }) {
  return (
    <Loaded from={useRead('undo', { input: { runId, dryRun: true } }, { still: true })}>
      {(plan) =>
        'steps' in plan && (
          <div className="stack">
            <PlanFigures plan={plan} />
            <div className="inset">
              <PlanSteps steps={plan.steps} />
            </div>
          </div>
        )
      }
    </Loaded>
  );
}
