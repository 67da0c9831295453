import { Observation } from '@protocol/action.ts';
import type { IncidentView } from '@protocol/views.ts';
import { useLiveOne } from '../backend/live.ts';
import { useChange, useRead } from '../backend/requests.ts';
import { useMay } from '../backend/session.ts';
import { Badge, INCIDENT_STATUSES } from '../parts/badges.tsx';
import { NoDefaultButton, NoteField, submitting, textOf } from '../parts/form.tsx';
import { Callout, Card, Facts, Page, Titled } from '../parts/layout.tsx';
import { RunLink } from '../parts/links.tsx';
import { ChangeFault, Loaded } from '../parts/loaded.tsx';
import { When } from '../parts/time.tsx';
import { JsonBlock } from '../parts/values.tsx';
import { who } from '../parts/words.ts';
import { ActionCards } from './action.tsx';
import { Findings } from './findings.tsx';
import { INCIDENT_TITLES } from './waiting.ts';

export function IncidentScreen({ id }: { id: string }) {
  const version = useLiveOne('incidents', id).data?.status ?? 'open';
  const found = useRead('getIncident', { id }, { version });
  return (
    <Page
      narrow
      up={['Queues', '/queues']}
      title={found.data ? INCIDENT_TITLES[found.data.kind] : 'Incident'}
      badge={found.data && <Badge look={INCIDENT_STATUSES[found.data.status]} />}
      lead={found.data?.summary}
    >
      <Loaded from={found}>
        {(incident) => (
          <>
            {incident.status === 'resolved' && (
              <Callout tone="good" title={`Resolved by ${who(incident.changedBy ?? 'Palinode')}`}>
                {incident.resourceKey && 'It no longer keeps agents off the resource.'}
              </Callout>
            )}
            <Evidence incident={incident} />
            {incident.actionId && <ActionCards id={incident.actionId} withoutFindings />}
            {incident.status !== 'resolved' && <Closing incident={incident} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Evidence({ incident }: { incident: IncidentView }) {
  const { content, runId, actionId, status, changedBy, resourceKey, createdAt } = incident;
  const observation = Observation.safeParse(content).data;
  return (
    <Card title={observation ? 'Expected and observed' : 'What is known'}>
      {observation && observation.findings.length > 0 && <Findings findings={observation.findings} />}
      {observation?.error && (
        <Callout tone="warn" title="The read failed">
          {observation.error}
        </Callout>
      )}
      {observation?.observed !== undefined && (
        <details>
          <summary>All that was read</summary>
          <JsonBlock value={observation.observed} />
        </details>
      )}
      {!observation && content !== undefined && (
        <Titled title="Evidence">
          <JsonBlock value={content} />
        </Titled>
      )}
      <Facts
        of={{
          Run: <RunLink runId={runId} actionId={actionId} />,
          Opened: <When at={createdAt} />,
          'Acknowledged by': status === 'acknowledged' && who(changedBy ?? ''),
          Meanwhile: resourceKey && status !== 'resolved' && 'Agents are kept off this resource.',
        }}
      />
    </Card>
  );
}

function Closing({ incident: { id, status } }: { incident: IncidentView }) {
  const change = useChange('changeIncident');
  if (!useMay('changeIncident')) return <p className="muted">An operator can resolve this.</p>;
  const send = submitting((form) => {
    const wanted = form.get('status') === 'resolved' ? 'resolved' : 'acknowledged';
    change.mutate({ id, input: { status: wanted, note: textOf(form, 'note') } });
  });
  return (
    <Card title="Close the incident">
      <form className="stack" onSubmit={send}>
        <NoDefaultButton />
        <p className="muted">
          Resolving changes nothing outside Palinode. Put things right first, or undo the action.
        </p>
        <NoteField />
        <ChangeFault title="The incident was not changed" error={change.error} />
        <div className="row end decision">
          {status === 'open' && (
            <button
              type="submit"
              name="status"
              value="acknowledged"
              className="button"
              disabled={change.isPending}
            >
              Acknowledge
            </button>
          )}
          <button
            type="submit"
            name="status"
            value="resolved"
            className="button primary"
            disabled={change.isPending}
          >
            Resolve
          </button>
        </div>
      </form>
    </Card>
  );
}
