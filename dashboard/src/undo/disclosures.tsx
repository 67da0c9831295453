import { formatMoney } from '@protocol/money.ts';
import { limit, type QueryConstraint, where } from 'firebase/firestore';
import { useLive } from '../backend/live.ts';
import { Card, Facts } from '../parts/layout.tsx';
import { Fault } from '../parts/loaded.tsx';
import { revealed } from '../parts/values.tsx';
import { count } from '../parts/words.ts';

const SHOWN = 30;

/** What could not be taken back: who was affected, by what, and how much. */
export function Disclosures({ about }: { about: QueryConstraint }) {
  const { data, error } = useLive('notices', where('kind', '==', 'disclosure'), about, limit(SHOWN));
  if (!data)
    return error ? (
      <Fault title="The disclosures could not be loaded" error={error} />
    ) : (
      <i hidden aria-busy />
    );
  if (data.length === 0) return null;
  return (
    <Card flush title="Disclosure">
      <ul className="items">
        {data.map(({ id, text, parties = [], amount, status, deliveredTo }) => (
          <li key={id} className="stack tight">
            <p>{revealed(text)}</p>
            <Facts
              of={{
                Affected: parties.join(', '),
                Amount: amount && formatMoney(amount),
                Notice:
                  status === 'pending'
                    ? 'Not delivered yet'
                    : deliveredTo.length > 0
                      ? `Delivered by ${count(deliveredTo.length, 'route')}`
                      : 'Only here: no notify route takes disclosures',
              }}
            />
          </li>
        ))}
        {data.length === SHOWN && <li className="muted">There may be more. The API lists every notice.</li>}
      </ul>
    </Card>
  );
}
