// What is known of one call of an undo, and what may be concluded.
import { examineTemplates } from '../executor/check.ts';
import { orNull } from '../executor/footprint.ts';
import { putInside } from '../executor/reply.ts';
import { conclude } from '../policy/predicates.ts';
import type { Json, JsonObject } from '../protocol/json.ts';
import type { FieldChange } from '../protocol/reversal.ts';
import type { Check } from '../protocol/words.ts';
import { concerns, type PlannedCall, writesPreState } from './calls.ts';
import type { Undoable } from './evidence.ts';
import { type Field, fieldsOf } from './fields.ts';
import { statesOf, withoutAction } from './resource-states.ts';
import type { Writer } from './writers.ts';

/** What was read for one call. A part is absent where it was not read. */
export interface Seen {
  /** By the tool's own `observe`. */
  resource?: Json;
  /** By the call's, where it has one. */
  own?: Json;
  dependants?: Json[];
  /** The resource just before the call was sent, which shows the fields that the undo has since emptied. */
  earlier?: Json;
  /** What was sent then. */
  args?: JsonObject;
  /** The reads may be of another place than the action's, so they prove nothing. */
  unsure?: boolean;
}

export interface Situation {
  planned: PlannedCall;
  /** All of the undo's calls. */
  calls: readonly PlannedCall[];
  undoable: Undoable;
  others: readonly Writer[];
  seen: Seen;
  /** It may already have landed. */
  sent: boolean;
  /** The action's connector has been pointed somewhere else since it ran. */
  elsewhere?: boolean;
}

export interface Conflict {
  note: string;
  overtakenBy: string[];
}

export type Assessment = { changes: FieldChange[] } & (
  | { kind: 'nothing'; note: string }
  /** `inexact` says how things still differ from before. */
  | { kind: 'done'; check: Check; inexact?: string }
  | { kind: 'pending' }
  /** The call has emptied fields that it did not name. These arguments put them back. */
  | { kind: 'mend'; args: JsonObject }
  /** `final`: the call has landed, and waiting would change nothing. */
  | ({ kind: 'conflict'; final?: boolean } & Conflict)
  | {
      kind: 'send';
      args: JsonObject;
      expected?: Json;
      /** No read could show that it has landed. */
      blind: boolean;
      /** It writes over what the read shows the action to have left, so it has not landed while that is there. */
      shows: boolean;
      /** It writes over what is there, and nothing has shown that to be the action's own. */
      unguarded: boolean;
      /** What will still be wrong once it has landed. */
      thenConflict?: Conflict;
      fields: Field[];
    }
);

/** A situation, with what follows from its reads. */
export interface Judged extends Situation {
  /** All that the action changed, and the part that this call answers for. */
  fields: Field[];
  mine: Field[];
  /** What the undo's expressions see as `before`. */
  target?: Json;
  expect: Check;
  /** `expect` held just after the action too, so it cannot show an undo. */
  expectsNothing: boolean;
}

export type Verdict = Assessment extends infer One
  ? One extends unknown
    ? Omit<One, 'changes'>
    : never
  : never;

export function judge(situation: Situation): Judged {
  const { planned, undoable, others, seen } = situation;
  const { call, first } = planned;
  const { contract, after } = undoable;
  const fields =
    seen.resource === undefined ? [] : fieldsOf(planned, undoable, others, seen.resource, seen.earlier);
  // Earlier calls have left the resource as a whole in a state that nobody has seen.
  const mine = fields.filter(
    ({ path }) => concerns(planned, path) && (first || path.length > 0 || !writesPreState(planned)),
  );
  const target = targetOf(situation, fields);
  const expectOf = (state: Json | undefined): Check =>
    conclude(
      examineTemplates(
        call.expect,
        'expect',
        { ...planned.scope, before: target },
        { before: target, after: state },
      ),
    );
  const unseen =
    contract.before === undefined &&
    orNull(after ?? undoable.checked) === null &&
    orNull(seen.resource) === null;
  const expectsNothing = first && !call.observe && expectOf(unseen ? null : after) === 'verified';
  return {
    ...situation,
    fields,
    mine,
    target,
    expect: expectOf(call.observe ? seen.own : seen.resource),
    expectsNothing,
  };
}

function targetOf(
  { planned, undoable, seen: { resource } }: Situation,
  fields: readonly Field[],
): Json | undefined {
  const { before } = undoable.contract;
  if (resource === undefined || before === undefined) return before;
  const states = statesOf(planned, undoable, resource);
  const state = withoutAction(states, fields, undoable.manifest.observe?.ignore);
  if (state === null) return before;
  return planned.raw ? state : putInside(before, states.way, state);
}

export function holds(
  { planned: { call, scope }, undoable, seen }: Judged,
  list: 'require' | 'pending',
): Check {
  const states = { before: undoable.contract.before, after: call.observe ? seen.own : seen.resource };
  return conclude(examineTemplates(call[list], 'expect', scope, states));
}

export function conflict(note: string): Verdict & Conflict {
  return { kind: 'conflict', note, overtakenBy: [] };
}

export function conflictIn(fields: readonly Field[]): Conflict | undefined {
  const staying = fields.filter(({ state }) => state === 'stays');
  const note = (staying.find(({ by }) => !by) ?? staying[0])?.note;
  return note === undefined
    ? undefined
    : { note, overtakenBy: [...new Set(staying.flatMap(({ by }) => by ?? []))].slice(0, 30) };
}
