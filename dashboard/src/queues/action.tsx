import { formatMoney } from '@protocol/money.ts';
import { tookEffect } from '@protocol/states.ts';
import type { ActionView } from '@protocol/views.ts';
import { Link } from 'wouter';
import { useLiveOne } from '../backend/live.ts';
import { useRead } from '../backend/requests.ts';
import { Badge, CheckMark, STATES, TierTag } from '../parts/badges.tsx';
import { Callout, Card, Facts, Page, Titled } from '../parts/layout.tsx';
import { pathTo, RunLink, UndoLink } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Moment } from '../parts/time.tsx';
import { JsonBlock, revealed, Verbatim } from '../parts/values.tsx';
import { toolAndAmount } from '../parts/words.ts';
import { Findings } from './findings.tsx';
import { Settle } from './settle.tsx';
import { UNSETTLED } from './waiting.ts';

/** An action with its payloads, read again whenever it changes. */
export function useAction(id: string) {
  const { data, error } = useLiveOne('actions', id);
  return useRead(
    'getAction',
    { id },
    { version: data?.updatedAt, enabled: data !== undefined || error !== null },
  );
}

export function ActionScreen({ id }: { id: string }) {
  const { data } = useLiveOne('actions', id);
  return (
    <Page
      narrow
      up={['Queues', '/queues']}
      title={data ? toolAndAmount(data) : 'Action'}
      badge={data && <Badge look={STATES[data.state]} />}
      lead={
        data && (
          <>
            In the run <RunLink runId={data.runId} actionId={id} />
          </>
        )
      }
    >
      <ActionCards id={id} />
    </Page>
  );
}

export function ActionCards({ id, withoutFindings }: { id: string; withoutFindings?: boolean }) {
  return (
    <Loaded from={useAction(id)}>
      {(action) => (
        <>
          {UNSETTLED.includes(action.state) && <Settle key={action.state} action={action} />}
          <Card
            title="The action"
            aside={
              action.state === 'executed' &&
              action.undoable && <UndoLink scope={{ actionId: id }}>Undo</UndoLink>
            }
          >
            <ActionDetail action={action} withoutFindings={withoutFindings} />
          </Card>
        </>
      )}
    </Loaded>
  );
}

export function ActionDetail({ action, withoutFindings }: { action: ActionView; withoutFindings?: boolean }) {
  const { state, tier, agent, onBehalfOf, amount, exposure, reason, undo, shadow, erased, detail } = action;
  const { args, parties, payee, error, findings = [] } = detail;
  const others = {
    Result: detail.result,
    'The state beforehand': detail.before,
    'What was read back': detail.observed,
  };
  return (
    <>
      <Facts
        of={{
          State: (
            <span className="row">
              <Badge look={STATES[state]} />
              <CheckMark action={action} />
            </span>
          ),
          Tool: <code>{revealed(action.tool)}</code>,
          Tier: <TierTag tier={tier} explained />,
          Agent: (
            <>
              <Link href={pathTo('agents', agent)}>{agent}</Link>
              {onBehalfOf && `, for ${revealed(onBehalfOf)}`}
            </>
          ),
          Amount: amount && formatMoney(amount),
          Exposure: amount && exposure > 0 && formatMoney({ ...amount, minor: exposure }),
          Party: parties?.join(', '),
          Payee: payee,
          [shadow ? 'In shadow' : 'Why']: (shadow || !tookEffect(state)) && reason,
          Undo: undo?.note,
          Called: <Moment at={action.createdAt} />,
        }}
      />
      {erased && <Callout tone="plain">Its arguments and results have been erased.</Callout>}
      {error && (
        <Titled title="The tool's error">
          <Verbatim text={error} />
        </Titled>
      )}
      {!withoutFindings && findings.some(({ met }) => !met) && <Findings findings={findings} />}
      {args && (
        <Titled title="Arguments">
          <JsonBlock value={args} />
        </Titled>
      )}
      {Object.entries(others).map(
        ([title, value]) =>
          value !== undefined &&
          value !== null && (
            <details key={title}>
              <summary>{title}</summary>
              <JsonBlock value={value} />
            </details>
          ),
      )}
    </>
  );
}
