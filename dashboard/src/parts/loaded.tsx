import type { ComponentProps, ReactNode } from 'react';
import { ApiError } from '../../../sdk/api.ts';
import type { Loading } from '../backend/loading.ts';
import { Callout } from './layout.tsx';

const ADVICE: Record<string, string> = {
  unreachable: 'Check your connection, then try again.',
  unauthenticated: 'Sign out, then sign in again.',
  forbidden: 'Ask an operator for the role.',
  'permission-denied': 'Ask an operator whether you still have a role in this fleet.',
  'failed-precondition': "Deploy the project's Firestore indexes, and wait for them to build.",
  not_found: 'Check the link, and that the right fleet is chosen.',
};

/** Shows what was read, or that it is on its way, or why it is not. */
export function Loaded<T>({ from, children }: { from: Loading<T>; children(data: T): ReactNode }) {
  return (
    <>
      {from.error && (
        <div className="stack tight failure">
          <Fault title="This could not be loaded" error={from.error} />
          <button type="button" className="button" onClick={() => from.refetch()}>
            Try again
          </button>
        </div>
      )}
      {from.data !== undefined ? children(from.data) : !from.error && <Skeleton />}
    </>
  );
}

export function Fault({ title, error }: { title: string; error: (Error & { code?: string }) | null }) {
  return (
    error && (
      <Callout tone="bad" title={title}>
        {error.message} {ADVICE[error.code ?? '']}
      </Callout>
    )
  );
}

/** A change's error. `title` says that nothing happened, which only a refusal shows: a lost reply does not. */
export function ChangeFault({ title, error }: ComponentProps<typeof Fault>) {
  const isInDoubt = error instanceof ApiError && (error.status < 400 || error.status >= 500);
  return <Fault title={isInDoubt ? 'It is not known whether that went through' : title} error={error} />;
}

export function Skeleton() {
  return (
    <div className="skeleton" role="status" aria-busy="true">
      <span className="unseen">Loading</span>
      <i />
      <i />
      <p className="muted">This is taking a while. Check your connection, or reload.</p>
    </div>
  );
}
