import { formatMoney } from '@protocol/money.ts';
import { CASE_PREFIX } from '@protocol/repair.ts';
import type { ApprovalView } from '@protocol/views.ts';
import { Link } from 'wouter';
import { useLiveOne } from '../backend/live.ts';
import { useChange, useRead } from '../backend/requests.ts';
import { useMay } from '../backend/session.ts';
import { APPROVAL_STATUSES, Badge, TierTag } from '../parts/badges.tsx';
import { Field, NoDefaultButton, NoteField, submitting, textOf } from '../parts/form.tsx';
import { Callout, Card, Facts, Page, Titled } from '../parts/layout.tsx';
import { pathTo, RunLink } from '../parts/links.tsx';
import { ChangeFault, Loaded } from '../parts/loaded.tsx';
import { When } from '../parts/time.tsx';
import { Calls, JsonBlock, revealed } from '../parts/values.tsx';
import { exposureOr, who } from '../parts/words.ts';
import { approvalTitle } from './waiting.ts';

export function ApprovalScreen({ id }: { id: string }) {
  const version = useLiveOne('approvals', id).data?.status ?? 'pending';
  const found = useRead('getApproval', { id }, { version });
  return (
    <Page
      narrow
      up={['Queues', '/queues']}
      title={found.data ? approvalTitle(found.data) : 'Approval'}
      badge={found.data && <Badge look={APPROVAL_STATUSES[found.data.status]} />}
    >
      <Loaded from={found}>
        {(approval) => (
          <>
            {approval.status === 'pending' ? (
              <Callout tone="warn" title="Why you are asked">
                {approval.reason}
              </Callout>
            ) : (
              <Outcome approval={approval} />
            )}
            {approval.stale && (
              <Callout tone="bad" title="It can no longer be approved">
                The configuration has changed in a way that bears on this call.{' '}
                {approval.of === 'undo'
                  ? 'Approving asks for it afresh.'
                  : 'Its agent must make the call again.'}
              </Callout>
            )}
            <Question approval={approval} />
            {approval.status === 'pending' && <Decision approval={approval} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Outcome({ approval }: { approval: ApprovalView }) {
  const { status, decidedBy, ticket, runId, actionId } = approval;
  const title = APPROVAL_STATUSES[status][0] + (decidedBy ? ` by ${who(decidedBy)}` : '');
  return (
    <Callout tone={status === 'approved' ? 'good' : 'plain'} title={title}>
      {ticket && `Ticket ${ticket}. `}
      There is nothing left to decide. See what followed in <RunLink runId={runId} actionId={actionId} />.
    </Callout>
  );
}

function Question({ approval }: { approval: ApprovalView }) {
  const { of, tool, tier, amount, parties, askedBy, requestedBy, args, before, undo, exposure } = approval;
  return (
    <Card title="What is asked">
      <Facts
        of={{
          Tool: <code>{revealed(tool)}</code>,
          Tier: <TierTag tier={tier} explained />,
          Amount: amount && <strong>{formatMoney(amount)}</strong>,
          Party: parties.join(', '),
          Exposure: exposureOr('', exposure),
          'Asked by': requestedBy ? who(requestedBy) : askedBy.join(', for '),
          Run: <RunLink runId={approval.runId} actionId={approval.actionId} />,
          'Repair case': approval.runId.startsWith(CASE_PREFIX) && (
            <Link href={pathTo('cases', approval.runId)}>The failure and the debate</Link>
          ),
          Expires: approval.status === 'pending' && <When at={approval.expiresAt} />,
        }}
      />
      <div className="pair">
        <Titled title={of === 'undo' ? 'The arguments of the original call' : 'The exact arguments'}>
          {args === undefined ? <p>They have been erased.</p> : <JsonBlock value={args} />}
        </Titled>
        {before !== undefined && (
          <Titled title="The state beforehand">
            <JsonBlock value={before} />
          </Titled>
        )}
      </div>
      <Titled title={of === 'undo' ? 'The undo that will be sent' : 'How it would be undone'}>
        {undo.length > 0 ? <Calls calls={undo} /> : <strong>It cannot be undone.</strong>}
      </Titled>
    </Card>
  );
}

function Decision({ approval: { id, needsTicket, stale, of } }: { approval: ApprovalView }) {
  const decide = useChange('decideApproval');
  if (!useMay('decideApproval')) return <p className="muted">An approver or an operator can decide this.</p>;
  const send = submitting((form) => {
    const decision = form.get('decision') === 'approve' ? 'approve' : 'deny';
    decide.mutate({ id, input: { decision, ticket: textOf(form, 'ticket'), note: textOf(form, 'note') } });
  });
  const isBusy = decide.isPending || decide.isSuccess;
  return (
    <Card title="Your decision">
      <form className="stack" onSubmit={send}>
        <NoDefaultButton />
        {needsTicket && (
          <Field label="Ticket" name="ticket" hint="Needed to approve." required maxLength={256} />
        )}
        <NoteField />
        <ChangeFault title="The decision was not recorded" error={decide.error} />
        <div className="row end decision">
          <button
            type="submit"
            name="decision"
            value="deny"
            className="button"
            formNoValidate
            disabled={isBusy}
          >
            Deny
          </button>
          <button
            type="submit"
            name="decision"
            value="approve"
            className="button primary"
            disabled={isBusy || (stale && of === 'action')}
          >
            Approve
          </button>
        </div>
      </form>
    </Card>
  );
}
