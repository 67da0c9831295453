import { derivedId, shardOf } from '../platform/digest.ts';
import type { Action, PayloadRef } from '../protocol/action.ts';
import type { Incident, Resource } from '../protocol/records.ts';
import { record } from './actions.ts';
import { ref } from './documents.ts';
import type { Draft } from './draft.ts';
import { notify } from './notices.ts';

export const FREE_RESOURCE: Resource = { heldBy: [], lastWriter: null };

export interface NewIncident {
  kind: Incident['kind'];
  /** Stays in the ledger, so it names no party and quotes no argument. */
  summary: string;
  by: string;
  /** It points to the incident from now on. */
  action?: Action;
  /** It is only named. */
  about?: Action;
  /** Keep agents off the action's resource until it is resolved. */
  holdsResource?: boolean;
  detail?: PayloadRef;
  /** Evidence that is not in the ledger yet. */
  content?: unknown;
  /** Given, it makes a second report of the same thing do nothing. */
  id?: string;
}

/** Returns the incident's action, which now points to it. */
export function openIncident(draft: Draft, incident: NewIncident): Action | undefined {
  const { kind, summary, by, action, content } = incident;
  if (incident.id && draft.get(ref(draft.fleet, 'incidents', incident.id))) return action;
  const id = incident.id ?? derivedId('incident', draft.runId, draft.run.seq);
  const actionId = (action ?? incident.about)?.id;
  const resourceKey = incident.holdsResource ? action?.resourceKey : undefined;
  const payload = content === undefined || action ? undefined : draft.keep(content);
  const entry = { kind: 'incident_opened', by, data: { incidentId: id, kind, summary } } as const;
  const marked = action && record(draft, action, { ...entry, set: { incidentId: id } });
  if (!marked) draft.append({ ...entry, payload });

  draft.create(ref(draft.fleet, 'incidents', id), {
    id,
    kind,
    status: 'open',
    summary,
    runId: draft.runId,
    actionId,
    resourceKey,
    detail: payload ?? incident.detail,
    createdAt: draft.now,
    shard: shardOf(id),
  });
  changeHolders(draft, resourceKey, (holders) => [...holders, id]);
  notify(draft, { kind: 'incident', text: summary, link: `incidents/${id}`, actionId });
  return marked;
}

export function changeIncident(
  draft: Draft,
  incident: Incident,
  { status, by, note }: { status: 'acknowledged' | 'resolved'; by: string; note?: string },
): Incident {
  const payload = note ? draft.keep({ note }) : undefined;
  const data = { incidentId: incident.id, status };
  draft.append({ kind: 'incident_changed', by, actionId: incident.actionId, data, payload });
  const changed = { ...incident, status, changedBy: by };
  draft.put(ref(draft.fleet, 'incidents', incident.id), changed);
  if (status === 'resolved') {
    changeHolders(draft, incident.resourceKey, (holders) => holders.filter((id) => id !== incident.id));
  }
  return changed;
}

/** Resolves the action's latest incident, if it is of one of these kinds and so has just lost its cause. */
export function closeIncidentOf(draft: Draft, action: Action, kinds: Incident['kind'][], by: string): void {
  const incident = action.incidentId
    ? draft.get(ref(draft.fleet, 'incidents', action.incidentId))
    : undefined;
  if (incident && incident.status !== 'resolved' && kinds.includes(incident.kind)) {
    changeIncident(draft, incident, { status: 'resolved', by });
  }
}

function changeHolders(draft: Draft, key: string | undefined, change: (holders: string[]) => string[]): void {
  if (!key) return;
  const document = ref(draft.fleet, 'resources', key);
  const resource = draft.get(document) ?? FREE_RESOURCE;
  draft.put(document, { ...resource, heldBy: change(resource.heldBy) });
}
