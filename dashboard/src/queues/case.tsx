import { type Case, CloseCase, type Round } from '@protocol/repair.ts';
import { Check, Hourglass, X } from 'lucide-react';
import { Link } from 'wouter';
import { useLiveOne } from '../backend/live.ts';
import { Badge, CASE_STATUSES, type Look } from '../parts/badges.tsx';
import { Confirm } from '../parts/confirm.tsx';
import { NoteField, Option, textOf } from '../parts/form.tsx';
import { Callout, Card, Empty, Facts, Page, Titled } from '../parts/layout.tsx';
import { pathTo, runPath } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { When } from '../parts/time.tsx';
import { revealed, Verbatim } from '../parts/values.tsx';
import { count, sentenceCase, who } from '../parts/words.ts';
import { caseTitle } from './waiting.ts';

export function CaseScreen({ id }: { id: string }) {
  const found = useLiveOne('cases', id);
  const status = found.data?.status;
  return (
    <Page
      narrow
      up={['Queues', '/queues']}
      title={found.data ? caseTitle(found.data) : 'Repair case'}
      badge={status && <Badge look={CASE_STATUSES[status]} />}
      controls={(status === 'needs_person' || status === 'debating') && <Close id={id} />}
    >
      <Loaded from={found}>
        {(shown) =>
          shown ? (
            <>
              <Callout tone={CASE_STATUSES[shown.status][1]}>
                {shown.reason}{' '}
                {shown.status === 'awaiting_approval' && shown.approvalId && (
                  <Link href={pathTo('approvals', shown.approvalId)}>Go to the approval</Link>
                )}
              </Callout>
              <Failure of={shown} />
              {[...shown.rounds.entries()].map(([index, round]) => (
                <Debate key={index} number={index + 1} round={round} />
              ))}
            </>
          ) : (
            <Empty title="There is no such case">Check the link, and that the right fleet is chosen.</Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Failure({ of }: { of: Case }) {
  const { id, report, diagnosis, actions, reversalId, follows, closedBy, createdAt, lastSeenAt } = of;
  return (
    <Card title="The failure">
      <Verbatim text={report} />
      <Facts
        of={{
          "A model's diagnosis": diagnosis && `${sentenceCase(diagnosis.kind)}. ${diagnosis.summary}`,
          'First reported': <When at={createdAt} />,
          'Last reported': <When at={lastSeenAt} />,
          Before: follows && <Link href={pathTo('cases', follows)}>An earlier case of the same failure</Link>,
          'The repair': actions.length > 0 && (
            <Link href={runPath(id)}>{count(actions.length, 'action')} so far</Link>
          ),
          'Rolled back': reversalId && <Link href={pathTo('reversals', reversalId)}>See the reversal</Link>,
          'Closed by': closedBy && who(closedBy),
        }}
      />
    </Card>
  );
}

function Debate({ number, round: { plan, audit } }: { number: number; round: Round }) {
  const look: Look = !audit
    ? ['Being audited', 'info', Hourglass]
    : audit.verdict === 'accept'
      ? ['Accepted', 'good', Check]
      : ['Rejected', 'bad', X];
  return (
    <Card title={`Round ${number}`} aside={<Badge look={look} />}>
      <Titled title="A model proposed">
        <p>{revealed(plan.summary)}</p>
        {plan.steps.length > 0 && (
          <ol className="items inset">
            {[...plan.steps.entries()].map(([index, { tool, args, why, rollback, success }]) => (
              <li key={index} className="stack tight">
                <strong>{`${index + 1}. ${revealed(tool)}`}</strong>
                <Verbatim text={args} />
                <Facts
                  of={{
                    Why: why,
                    Rollback: rollback,
                    'Success is': success
                      .map(({ path, op, value = '' }) => `${path} ${op} ${value}`.trim())
                      .join('; '),
                  }}
                />
              </li>
            ))}
          </ol>
        )}
      </Titled>
      {audit && audit.objections.length > 0 && (
        <Titled
          title={audit.by === 'code' ? 'Palinode could not run it as written' : 'The auditing model objected'}
        >
          {[...new Set(audit.objections)].map((objection) => (
            <p key={objection}>{revealed(objection)}</p>
          ))}
        </Titled>
      )}
    </Card>
  );
}

function Close({ id }: { id: string }) {
  return (
    <Confirm
      route="closeCase"
      request={(form) => ({
        id,
        input: CloseCase.parse({ outcome: form.get('outcome'), note: textOf(form, 'note') }),
      })}
      verb="Close the case"
      title="How did it end?"
      consequence="If the same failure is reported again, it opens a new case."
    >
      <div className="stack tight" role="radiogroup" aria-label="Outcome">
        <Option name="outcome" value="fixed" label="A person repaired it" />
        <Option name="outcome" value="dismissed" label="It needs no repair" />
      </div>
      <NoteField />
    </Confirm>
  );
}
