// An agent that believes it is in shadow mode does not wait long for an answer. It then says that the call ran.
import { record } from '../ledger/actions.ts';
import type { Draft } from '../ledger/draft.ts';
import { openIncident } from '../ledger/incidents.ts';
import type { Action } from '../protocol/action.ts';
import { isWaiting } from '../protocol/states.ts';

/** The ledger says that it has not been made. */
export function wasWithheld({ state }: Action): boolean {
  return isWaiting(state) || state === 'denied' || state === 'cancelled';
}

/** It was allowed, but too late for its agent to hear, so its pre-state may have been read after the call. */
export function noteRan(draft: Draft, action: Action, by: string): Action {
  if (action.ran || action.state !== 'running') return action;
  return record(draft, action, { kind: 'released', by, set: { ran: true } });
}

export function reportUnasked(draft: Draft, action: Action): Action {
  if (action.tier === 'read') return action;
  const summary = `${action.tool} by ${action.agent} ran without waiting for Palinode, which would have said: ${action.reason} Undo it, or let it stand.`;
  // It is not the action's own incident, which its outcome may yet need.
  openIncident(draft, { kind: 'ran_unasked', summary, by: 'warden', about: action });
  return action;
}
