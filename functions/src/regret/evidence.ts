import type { Loaded } from '../executor/check.ts';
import { scopeOf } from '../executor/contract.ts';
import { type Asked, askedBy, byName } from '../executor/footprint.ts';
import { traceIn, withTrace } from '../executor/observe.ts';
import { isAbsent, opened } from '../executor/reply.ts';
import { holdsRounded, roundedIdIn } from '../executor/rounded-ids.ts';
import { undoApprovalOf } from '../ledger/approvals.ts';
import { readPayloads } from '../ledger/payloads.ts';
import { ExpressionError, type Scope } from '../policy/expression.ts';
import type { Action, Contract, Observation, Reported } from '../protocol/action.ts';
import { type Json, sameJson } from '../protocol/json.ts';
import { DAY } from '../protocol/limits.ts';
import { type Manifest, undoCalls } from '../protocol/manifest.ts';
import { leavesTrace } from '../registry/check-manifest.ts';
import { callsOf } from './calls.ts';

/** All that the ledger knows of what an action did. */
export interface Undoable extends Loaded {
  manifest: Manifest;
  scope: Scope;
  asked: Asked;
  /** What the action was seen to leave. Absent where no read came soon enough. */
  after?: Json;
  /** The last read of its check, however late. */
  checked?: Json;
}

/** Undefined where the payloads have been erased. Throws where one is not what its entry recorded. */
export async function readUndoable(fleet: string, action: Action): Promise<Undoable | undefined> {
  const [contract, reported, observation] = await readPayloads<[Contract, Reported, Observation]>(fleet, [
    action.contract,
    action.outcome,
    action.observation,
  ]);
  if (!contract) return undefined;
  const { manifest = { tier: action.tier } } = contract;
  const { observed: checked, left = checked, late } = observation ?? {};
  // An agent could report someone else's charge as its own. Its trace cannot.
  const doubted = leavesTrace(manifest) && (action.via === 'intercept' || reported?.result === undefined);
  const trace = doubted ? traceIn({ observed: checked }) : undefined;
  const result = trace === undefined ? (reported?.result ?? null) : withTrace(reported?.result, trace);
  const scope = scopeOf(action, contract, result);
  const asked = askedBy(manifest, scope);
  const after = late || isOffSubject(left, contract, asked) ? undefined : left;
  return { action, contract, result, manifest, scope, asked, after, checked };
}

/** After a call that set fields, a read with none of the resource's fields is a failed one, whatever it looks like. */
function isOffSubject(read: Json | undefined, { before = null }: Contract, asked: Asked): boolean {
  if (read === undefined || isAbsent(read)) return false;
  const [was, is] = [byName(opened(before)), byName(opened(read))];
  const sets = [...asked].some(
    ([name, value]) => value !== null && was.has(name) && !sameJson(value, was.get(name)),
  );
  return sets && ![...was.keys(), ...asked.keys()].some((name) => is.has(name));
}

/** Why an action that ran cannot be undone, if so. */
export function whyItStays(action: Action, undoable: Undoable | undefined, now: number): string | undefined {
  if (action.tier === 'T3') return 'Nothing brings it back.';
  if (!action.undoable) return action.code === 'unbound_contract' ? action.reason : 'Its tool has no undo.';
  if (!undoable) return 'Its record has been erased, so it can no longer be undone.';
  const days = Math.min(
    ...undoCalls(undoable.manifest).map(({ withinDays }) => withinDays ?? Number.POSITIVE_INFINITY),
  );
  const late = now > (action.startedAt ?? action.createdAt) + days * DAY;
  if (late) return `It could be undone only within ${days} days.`;
  const id = roundedIdOf(undoable);
  return (
    id &&
    `${id} is too large an integer to have been kept exactly, so the undo could reach another record. Have the tool give it as a string.`
  );
}

function roundedIdOf(undoable: Undoable): string | undefined {
  const { result, before } = undoable.scope;
  if (!holdsRounded(result) && !holdsRounded(before)) return undefined;
  try {
    return callsOf(undoable).map(roundedIdIn).find(Boolean);
  } catch (error) {
    if (error instanceof ExpressionError) return undefined;
    throw error;
  }
}

/** It stays only because an approver said no, so its undo can be asked for again. */
export function wasDeclined(action: Action): boolean {
  return action.state === 'unrecoverable' && undoApprovalOf(action)?.status === 'denied';
}
