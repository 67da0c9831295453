import { isWaiting } from '@protocol/states.ts';
import type { BlastRadius } from '@protocol/views.ts';
import { X } from 'lucide-react';
import { useEffect, useRef } from 'react';
import { Link } from 'wouter';
import type { Loading } from '../backend/loading.ts';
import { Titled } from '../parts/layout.tsx';
import { pathTo, runPath, UndoLink } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { revealed } from '../parts/values.tsx';
import { count, toolAndAmount } from '../parts/words.ts';
import { ActionDetail, useAction } from '../queues/action.tsx';

const NAMED = 6;

/** The chosen action, beside the graph. It takes the focus, and gives it back when it closes. */
export function Chosen({
  id,
  radius,
  onClose,
}: {
  id: string;
  radius: Loading<BlastRadius>;
  onClose(): void;
}) {
  const found = useAction(id);
  const panel = useRef<HTMLElement>(null);
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    panel.current?.focus({ preventScroll: true });
    return () => {
      if (document.activeElement === document.body) opener?.focus({ preventScroll: true });
    };
  }, []);
  return (
    <section
      ref={panel}
      className="card chosen"
      aria-label="The chosen action"
      tabIndex={-1}
      onKeyDown={({ key }) => key === 'Escape' && onClose()}
    >
      <div className="card-head">
        <h2>{found.data ? toolAndAmount(found.data) : 'Action'}</h2>
        <button type="button" className="button quiet small" aria-label="Close" onClick={onClose}>
          <X />
        </button>
      </div>
      <div className="card-body stack">
        <Titled title="Blast radius">
          <Loaded from={radius}>{(known) => <Following radius={known} />}</Loaded>
        </Titled>
        <Loaded from={found}>
          {(action) => (
            <>
              <ActionDetail action={action} />
              <div className="row">
                {(action.state === 'executed' || isWaiting(action.state)) && (
                  <UndoLink scope={{ actionId: id }}>Undo from here</UndoLink>
                )}
                {action.incidentId && (
                  <Link href={pathTo('incidents', action.incidentId)}>See its incident</Link>
                )}
              </div>
            </>
          )}
        </Loaded>
      </div>
    </section>
  );
}

function Following({ radius: { actionId, descendants, related, edges } }: { radius: BlastRadius }) {
  const others = descendants.filter((step) => step.actionId !== actionId);
  return (
    <>
      <p>
        {others.length === 0
          ? 'Nothing follows from it.'
          : `${count(others.length, 'action follows', 'actions follow')} from it.`}
        {related.length > 0 && ` Its ids were also used by ${count(related.length, 'action')} in other runs.`}
      </p>
      <ul className="following">
        {others.slice(0, NAMED).map((step) => (
          <li key={step.actionId}>
            <Link href={runPath(step.runId, step.actionId)}>{toolAndAmount(step)}</Link>
            <span className="muted block">
              {revealed(edges.find(({ to }) => to === step.actionId)?.why ?? '')}
            </span>
          </li>
        ))}
        {others.length > NAMED && <li className="muted">and {others.length - NAMED} more</li>}
      </ul>
    </>
  );
}
