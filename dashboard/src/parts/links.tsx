import type { UndoRequest } from '@protocol/reversal.ts';
import { FLEET_RUN } from '@protocol/words.ts';
import { Undo2 } from 'lucide-react';
import { Link } from 'wouter';
import { useMay } from '../backend/session.ts';
import { revealed } from './values.tsx';

export const pathTo = (kind: string, id: string): string => `/${kind}/${encodeURIComponent(id)}`;

export function runPath(runId: string, actionId?: string): string {
  return pathTo('runs', runId) + (actionId ? `?action=${encodeURIComponent(actionId)}` : '');
}

export function RunLink({ runId, actionId }: { runId: string; actionId?: string }) {
  return (
    <Link href={runPath(runId, actionId)}>
      {runId === FLEET_RUN ? "The fleet's own record" : revealed(runId)}
    </Link>
  );
}

export type UndoScope = Partial<
  Record<keyof Pick<UndoRequest, 'runId' | 'actionId' | 'party' | 'agent' | 'since' | 'until'>, string>
>;

/** Every undo starts here, at its dry run. */
export function UndoLink({
  scope,
  primary,
  children,
}: {
  scope: UndoScope;
  primary?: boolean;
  children: string;
}) {
  return (
    useMay('undo') && (
      <Link className={primary ? 'button primary' : 'button'} href={`/undo?${new URLSearchParams(scope)}`}>
        <Undo2 />
        {children}
      </Link>
    )
  );
}
