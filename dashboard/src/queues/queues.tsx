import { limit, orderBy } from 'firebase/firestore';
import { Link } from 'wouter';
import { useLive } from '../backend/live.ts';
import { Card, Empty, Page } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Tabs } from '../parts/tabs.tsx';
import { When } from '../parts/time.tsx';
import { revealed } from '../parts/values.tsx';
import { fromCase, QUEUES, SHOWN, tally, useQueues, type Waiting } from './waiting.ts';

export function Queues() {
  return (
    <Page title="Queues" lead="Everything that waits for a person. Open an item to finish it.">
      <Loaded from={useQueues()}>
        {(all) => (
          <Tabs
            label="Queues"
            tabs={[
              { name: 'All', count: tally(all.length), content: <WaitingList items={all} /> },
              ...Object.entries(QUEUES).map(([name, whenEmpty]) => {
                const items = all.filter(({ queue }) => queue === name);
                return {
                  name,
                  count: tally(items.length),
                  content: <WaitingList items={items} whenEmpty={whenEmpty} />,
                };
              }),
            ]}
          />
        )}
      </Loaded>
      <LatestCases />
    </Page>
  );
}

/** Repairs that need nobody can be read too. A fleet that has had none shows nothing. */
function LatestCases() {
  const { data = [] } = useLive('cases', orderBy('createdAt', 'desc'), limit(10));
  const items = data.filter(({ status }) => status !== 'needs_person').map(fromCase);
  return (
    items.length > 0 && (
      <Card flush title="Other recent repair cases">
        <WaitingList items={items.map((item) => ({ ...item, title: `${item.look[0]}: ${item.title}` }))} />
      </Card>
    )
  );
}

export function WaitingList({ items, whenEmpty }: { items: Waiting[]; whenEmpty?: string }) {
  if (items.length === 0) {
    return (
      <Empty title="Nothing is waiting">
        {whenEmpty ??
          'Approvals, incidents and anything that Palinode cannot finish alone appear here at once.'}
      </Empty>
    );
  }
  return (
    <ul className="items">
      {items.map(({ title, text, at, href, look: [, tone, Icon] }) => (
        <li key={href} className="item">
          <span className={`token ${tone}`}>
            <Icon />
          </span>
          <div>
            <div className="item-head">
              <Link className="whole" href={href}>
                {revealed(title)}
              </Link>
              <When at={at} />
            </div>
            <p className="muted">{revealed(text)}</p>
          </div>
        </li>
      ))}
      {items.length >= SHOWN && (
        <li className="muted">There may be more. They appear as these are finished.</li>
      )}
    </ul>
  );
}
