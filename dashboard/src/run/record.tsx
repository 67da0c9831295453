import { Context } from '@protocol/gate.ts';
import { sameJson } from '@protocol/json.ts';
import { ScreenedContent, ScreenedFacts } from '@protocol/judgement.ts';
import type { Run } from '@protocol/records.ts';
import type { EntryView } from '@protocol/views.ts';
import { CircleDashed, ShieldAlert, ShieldCheck } from 'lucide-react';
import { useRead } from '../backend/requests.ts';
import { Badge, type Look } from '../parts/badges.tsx';
import { Empty, Facts, Titled } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Pager, usePages } from '../parts/pager.tsx';
import { Tabs } from '../parts/tabs.tsx';
import { revealed, Verbatim } from '../parts/values.tsx';
import { Timeline } from './timeline.tsx';

const PAGE = 50;

const VERDICTS: Record<ScreenedFacts['verdict'], Look> = {
  clean: ['Screened clean', 'good', ShieldCheck],
  matched: ['Screening matched', 'bad', ShieldAlert],
  unscreened: ['Not screened', 'plain', CircleDashed],
};

/** A page of the run's ledger, as what the agents were given and as a timeline. */
export function RunRecord({ run }: { run: Run }) {
  const pages = usePages();
  const first = pages.index * PAGE;
  const found = useRead(
    'listEntries',
    { id: run.id, input: { limit: PAGE, after: pages.after } },
    // A full page never changes.
    { version: Math.min(run.seq, first + PAGE + 1) },
  );
  const label = `Entries ${first + 1} to ${Math.min(run.seq, first + PAGE)} of ${run.seq}`;
  const tab = (name: string, View: typeof Timeline) => ({
    name,
    content: (
      <>
        <Loaded from={found}>{({ entries }) => <View entries={entries} />}</Loaded>
        <Pager pages={pages} next={found.data?.next} label={label} />
      </>
    ),
  });
  return (
    <Tabs label="The run's record" tabs={[tab('Task and documents', Inputs), tab('Timeline', Timeline)]} />
  );
}

function Inputs({ entries }: { entries: EntryView[] }) {
  // Agents that share a run often each report the same task and reads.
  const inputs = entries
    .filter(({ kind }) => kind === 'screened' || kind === 'context')
    .filter(
      ({ kind, content }, at, all) =>
        kind === 'screened' || !all.slice(0, at).some((one) => sameJson(one.content, content)),
    );
  if (inputs.length === 0) {
    return (
      <Empty title="None in these entries">
        A task, a read or a document shows here when an agent reports it, or has it screened.
      </Empty>
    );
  }
  return (
    <ul className="items">
      {inputs.map((entry) => (
        <li key={entry.seq} className="stack">
          {entry.kind === 'screened' ? <Screened entry={entry} /> : <Given entry={entry} />}
          {entry.content === undefined && (
            <p className="muted">What entry {entry.seq} held has been erased.</p>
          )}
        </li>
      ))}
    </ul>
  );
}

function Given({ entry }: { entry: EntryView }) {
  const { task, reads = [] } = Context.loose().safeParse(entry.content).data ?? {};
  return (
    <>
      {task && (
        <Titled title="Task">
          <p>{revealed(task)}</p>
        </Titled>
      )}
      {[...reads.entries()].map(([index, { tool, result = null }]) => (
        <Titled key={index} title={tool ? `Read with ${tool}` : 'Read'}>
          <Verbatim text={typeof result === 'string' ? result : JSON.stringify(result, null, 2)} />
        </Titled>
      ))}
    </>
  );
}

function Screened({ entry }: { entry: EntryView }) {
  const facts = ScreenedFacts.safeParse(entry.data).data;
  const content = ScreenedContent.safeParse(entry.content).data;
  const reading = content?.reading;
  return (
    <>
      <div className="stack tight">
        <div className="row apart">
          <strong>{revealed(content?.name ?? facts?.tool ?? 'Document')}</strong>
          {facts && <Badge look={VERDICTS[facts.verdict]} />}
        </div>
        <p className="muted">
          {facts?.reason.replace(/\.?$/, '.')} {facts?.blocked && 'It was kept from the agent.'}
        </p>
        {content && <Verbatim text={content.text} />}
      </div>
      {reading && (
        <Titled title="What the document claims, as a model read it">
          <Facts
            of={{
              Vendor: reading.vendor,
              Amount: reading.amount && `${reading.amount} ${reading.currency ?? ''}`,
              Account: reading.account,
              'Bank details': reading.bankDetailsChanged && 'Said to be new',
              Instructs: reading.addressedToProcessor.join(' … '),
            }}
          />
        </Titled>
      )}
    </>
  );
}
