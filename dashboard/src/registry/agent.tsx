import { isGranted } from '@protocol/manifest.ts';
import type { AgentView } from '@protocol/views.ts';
import { Mode } from '@protocol/words.ts';
import { Link, useLocation } from 'wouter';
import { useMay } from '../backend/session.ts';
import { MODES } from '../parts/badges.tsx';
import { Confirm } from '../parts/confirm.tsx';
import { Field, NoteField, Option, submitting, textOf } from '../parts/form.tsx';
import { Callout, Card, Empty, Facts, Page } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { count } from '../parts/words.ts';
import { Budget, ModeBadge, useRegistry } from './agents.tsx';
import { Grants, Tools } from './registry.tsx';

const MEANINGS: Record<Mode, string> = {
  active: 'Its actions are decided by policy.',
  propose_only: 'Every action needs approval. An agent also drops to this when it reaches its budget.',
  shadow: 'Calls that it makes itself are recorded and scored, and never blocked, held or reversed.',
};
const ON_ALARM = {
  reverse: 'The run is frozen and undone',
  freeze: 'The run is frozen',
  alert: 'A notice is sent',
};

export function AgentScreen({ id }: { id: string }) {
  const found = useRegistry();
  const agent = found.data?.agents.find(({ name }) => name === id);
  return (
    <Page
      narrow
      up={['Registry', '/registry']}
      title={id}
      badge={agent && <ModeBadge agent={agent} />}
      controls={agent && <Controls agent={agent} />}
    >
      <Loaded from={found}>
        {({ tools }) =>
          agent ? (
            <>
              {agent.mode !== 'active' && (
                <Callout tone={MODES[agent.mode][1]}>{MEANINGS[agent.mode]}</Callout>
              )}
              <Card title="Settings" aside={<Link href={`/runs?agent=${agent.name}`}>Its runs</Link>}>
                <Facts
                  of={{
                    Owner: agent.owner,
                    Identity: <code>{agent.id}</code>,
                    Grants: <Grants grants={agent.tools} />,
                    'Hourly budget': <Budget agent={agent} />,
                    'With no amount': `${count(agent.callsPerHour, 'T3 call')} an hour`,
                    'On an alarm': ON_ALARM[agent.onAlarm],
                    Preset: agent.preset,
                  }}
                />
              </Card>
              <Card flush title="Its tools">
                <Tools tools={tools.filter(({ name }) => isGranted(agent.tools, name))} />
              </Card>
              <UndoSince agent={agent.name} />
            </>
          ) : (
            <Empty title="There is no such agent">
              It may have left the configuration, or be in another fleet.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Controls({ agent: { name, mode, paused } }: { agent: AgentView }) {
  return (
    <>
      <Confirm
        route="setMode"
        request={(form) => ({ id: name, input: { mode: Mode.parse(form.get('mode')) } })}
        verb="Change mode"
        title={`The mode of ${name}`}
        consequence="This outlives a new configuration."
      >
        <div className="stack tight" role="radiogroup" aria-label="Mode">
          {Mode.options.map((value) => (
            <Option
              key={value}
              name="mode"
              value={value}
              defaultChecked={value === mode}
              label={MODES[value][0]}
              hint={MEANINGS[value]}
            />
          ))}
        </div>
      </Confirm>
      <Confirm
        route={paused ? 'resume' : 'pause'}
        request={(form) => ({ input: { agent: name, reason: textOf(form, 'note') } })}
        danger={!paused}
        verb={paused ? 'Resume' : 'Pause'}
        title={`${paused ? 'Resume' : 'Pause'} ${name}?`}
        consequence={
          paused ? 'Its new actions are decided as usual.' : 'Its new actions are refused. Nothing is undone.'
        }
      >
        <NoteField label="Reason (optional)" />
      </Confirm>
    </>
  );
}

function UndoSince({ agent }: { agent: string }) {
  const [, navigate] = useLocation();
  if (!useMay('undo')) return null;
  const preview = submitting((form) =>
    navigate(`/undo?agent=${agent}&since=${Date.parse(String(form.get('since')))}`),
  );
  return (
    <Card title="Undo its work">
      <form className="fields wide" onSubmit={preview}>
        <Field label="Everything since" name="since" type="datetime-local" required />
        <div>
          <button type="submit" className="button">
            See the dry run
          </button>
        </div>
      </form>
    </Card>
  );
}
