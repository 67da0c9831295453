import { FieldValue } from '@google-cloud/firestore';
import type { Ref } from '../platform/firestore.ts';
import type { Attributes } from '../platform/telemetry.ts';
import { type Action, exposureOf } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { HOUR } from '../protocol/limits.ts';
import { addExposure } from '../protocol/money.ts';
import { withAction } from '../protocol/run-status.ts';
import { isWaiting, TRANSITIONS } from '../protocol/states.ts';
import { isNews, waitOf } from '../protocol/waits.ts';
import { change } from './change.ts';
import { ref } from './documents.ts';
import type { Draft, NewEntry } from './draft.ts';
import { moveReservation } from './spending.ts';

export interface ActionEntry extends Pick<NewEntry, 'kind' | 'by' | 'data'> {
  set?: Partial<Omit<Action, 'dueAt'>>;
  /** A payload, and the field of the action that should point to it. */
  keep?: { content: unknown; as?: 'contract' | 'outcome' | 'observation' | 'undoAsked' | 'undoOutcome' };
}

/** Firestore counts index entries towards a commit's 10 MiB, and each party of an action makes two. */
const INDEX_ENTRY_BYTES = 200;

export function actionIn(draft: Draft, id: string): Action {
  const action = draft.get(ref(draft.fleet, 'actions', id));
  if (action?.runId !== draft.runId) throw new PalinodeError('not_found', `There is no action ${id}.`);
  return action;
}

/** A change to one action, which `apply` is given as it now stands. */
export function changeAction<T>(
  fleet: string,
  { id, runId }: Pick<Action, 'id' | 'runId'>,
  apply: (draft: Draft, action: Action) => T,
  reads: Ref<unknown>[] = [],
): Promise<T> {
  return change(
    { fleet, runId },
    { reads: [ref(fleet, 'actions', id), ...reads], apply: (draft) => apply(draft, actionIn(draft, id)) },
  );
}

/**
 * The one way in which an action changes: an entry, and with it the action's document, its budget, its
 * exposure, its timer and its run's status. `action` is undefined for the decision that makes one, and `set` is then all of it.
 */
export function record(draft: Draft, action: Action | undefined, entry: ActionEntry): Action {
  const { keep, ...facts } = entry;
  const given = Object.entries(entry.set ?? {}).filter(([, value]) => value !== undefined);
  const set: Partial<Action> = {
    ...Object.fromEntries(given),
    updatedAt: draft.now,
    lastSeq: draft.run.seq + 1,
  };
  const payload = keep && draft.keep(keep.content);
  if (keep?.as) set[keep.as] = payload;

  const next = { ...action, ...set } as Action;
  if (next.state !== action?.state && !TRANSITIONS[action?.state ?? 'new'].includes(next.state)) {
    throw new PalinodeError(
      'wrong_state',
      `Action ${next.id} is ${action?.state}, and cannot become ${next.state}.`,
    );
  }
  if (next.queued && !isWaiting(next.state) && !(next.state === 'running' && next.via === 'execute')) {
    set.queued = false;
    draft.changeRun({ dequeued: { seq: next.seq, at: draft.now } });
    if (next.tier === 'T3' && next.state !== 'running' && next.state !== 'executed') {
      draft.changeRun({
        stopped: { from: Math.min(next.seq, draft.run.stopped?.from ?? next.seq), to: draft.run.seq },
      });
    }
  }
  if (action && (next.state === 'cancelled' || next.state === 'failed')) set.reservedAt = null;
  if (exposureOf(next) !== next.exposure) set.exposure = exposureOf(next);
  Object.assign(next, set);
  Object.assign(set, timing(action, next, entry));
  Object.assign(next, set);
  const tally = withAction(withAction(draft.run.tally, action, -1), next);
  draft.changeRun({ tally });

  const [from, to] = [action?.reservedAt ?? null, next.reservedAt ?? null];
  if (from !== to) moveReservation(draft, next, from, to);
  countExposure(draft, next, next.exposure - (action?.exposure ?? 0));
  count(draft, entry, next);
  if (!action) draft.bytes += INDEX_ENTRY_BYTES * (2 * next.partyKeys.length + next.uses.length);
  draft.append({ ...facts, actionId: next.id, set, payload });
  draft.put(ref(draft.fleet, 'actions', next.id), next);
  return next;
}

/** What the first release stored has no `putOff`, and keeps its `dueAt` until there is news. */
function timing(
  was: Action | undefined,
  is: Action,
  { set }: ActionEntry,
): Pick<Partial<Action>, 'putOff' | 'dueAt'> {
  const earlier = was?.putOff === undefined ? was && { until: was.dueAt } : was.putOff;
  const putOff = set?.putOff !== undefined ? set.putOff : was && !isNews(was, is) ? (earlier ?? null) : null;
  const dueAt = waitOf({ ...is, putOff }).at;
  return { ...(putOff !== was?.putOff && { putOff }), ...(dueAt !== was?.dueAt && { dueAt }) };
}

/** Palinode has looked at the action, and will look again then, or never. */
export function putOff(draft: Draft, action: Action, by: string, until: number | null): Action {
  return record(draft, action, { kind: 'postponed', by, set: { putOff: { until } } });
}

function count({ fleet, measurements }: Draft, { kind }: ActionEntry, action: Action): void {
  const { agent, tier, state, code, shadow } = action;
  const attributes = { fleet, agent, tier, state };
  if (kind === 'decided')
    measurements.push({ metric: 'decisions', value: 1, attributes: { ...attributes, code, shadow } });
  if (kind === 'undo_outcome') measurements.push({ metric: 'undos', value: 1, attributes });
}

/** For a span. A tool that the configuration does not know has a name that only its agent vouches for. */
export function attributesOf({ id, agent, tool, connector, tier, state, code }: Action): Attributes {
  return { action: id, agent, tool: connector && tool, tier, state, code };
}

function countExposure(
  draft: Draft,
  { amount, agent, createdAt, reservedAt, shard }: Action,
  more: number,
): void {
  if (!amount || more === 0) return;
  const { currency } = amount;
  const hour = createdAt - (createdAt % HOUR);
  draft.measurements.push({
    metric: 'exposure',
    value: more,
    attributes: { fleet: draft.fleet, agent, currency },
  });
  draft.changeRun({ exposure: addExposure(draft.run.exposure, currency, more) });
  // A budget paces the calls that it counts. Nothing paces the rest, an agent's own calls in shadow mode among them, so those are spread.
  const id = `${currency}_${agent}_${hour}${reservedAt == null ? `_${shard}` : ''}`;
  draft.merge(ref(draft.fleet, 'exposure', id), {
    hour,
    agent,
    currency,
    minor: FieldValue.increment(more),
  });
}
