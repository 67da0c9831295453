import type { Finding } from '@protocol/action.ts';
import type { Predicate } from '@protocol/manifest.ts';
import { Check } from 'lucide-react';
import { Badge, CHECKS } from '../parts/badges.tsx';
import { Table } from '../parts/table.tsx';
import { revealed, Value } from '../parts/values.tsx';

/** Expected beside observed, one predicate to a row. */
export function Findings({ findings }: { findings: Finding[] }) {
  return (
    <div className="inset">
      <Table
        rows={findings}
        keyOf={(finding) => String(findings.indexOf(finding))}
        columns={{
          Field: ({ predicate }) => <strong>{revealed(predicate.path.slice(1)) || 'the whole'}</strong>,
          Expected: ({ list, predicate }) => (
            <>
              {list === 'forbid' && 'not '}
              <Expectation predicate={predicate} />
            </>
          ),
          Observed: ({ found }) => <Value of={found} />,
          Result: ({ met }) => (
            <Badge
              look={
                met === null ? CHECKS.inconclusive : met ? ['As expected', 'good', Check] : CHECKS.mismatch
              }
            />
          ),
        }}
      />
    </div>
  );
}

const PHRASES = {
  exists: 'present',
  unchanged: 'unchanged',
  equals: '',
  contains: 'containing ',
  changedTo: 'changed to ',
};

function Expectation({ predicate }: { predicate: Predicate }) {
  if (predicate.op === 'deltaWithin') {
    const { min, max } = predicate;
    const bounds = [min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`];
    return `moved by ${bounds.filter(Boolean).join(' and ')}`;
  }
  return (
    <>
      {PHRASES[predicate.op]}
      {'value' in predicate && <Value of={predicate.value} />}
    </>
  );
}
