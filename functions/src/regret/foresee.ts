// One step of a dry run, judged by the code that judges the real one.
import { isElsewhere } from '../executor/intent.ts';
import { scrub } from '../executor/keep.ts';
import { isAbsent, putInside } from '../executor/reply.ts';
import { ExpressionError } from '../policy/expression.ts';
import { fillObject } from '../policy/template.ts';
import type { Action } from '../protocol/action.ts';
import type { Json, JsonObject } from '../protocol/json.ts';
import type { PlannedStep } from '../protocol/reversal.ts';
import { hadNoEffect, isInFlight, isUndone, isWaiting } from '../protocol/states.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { assess } from './assess.ts';
import { authorityFor } from './authority.ts';
import { callsOf, movedBy, type PlannedCall, writesPreState } from './calls.ts';
import { type Undoable, wasDeclined, whyItStays } from './evidence.ts';
import type { ForeseenWorld } from './foreseen-world.ts';
import { lookAround } from './looks.ts';
import { statesOf, withValues } from './resource-states.ts';
import type { Assessment, Seen, Situation } from './situation.ts';
import type { Writer } from './writers.ts';

export interface Foreseen extends Pick<PlannedStep, 'will' | 'note' | 'changes'> {
  calls: { connector?: string; tool: string; args: JsonObject; expected?: Json }[];
  /** The actions whose undo would set it free. */
  overtakenBy?: string[];
}

export function only(will: PlannedStep['will'], note: string): Foreseen {
  return { will, note, calls: [], changes: [] };
}

/** For a step that needs no read. */
export function foregone(action: Action, undoable: Undoable | undefined): Foreseen | undefined {
  const { state } = action;
  if (isWaiting(state)) return only('cancel', 'It has not been sent.');
  if (hadNoEffect(state) || state === 'unchanged') return only('nothing', 'It had no effect.');
  if (isUndone(state)) return only('nothing', 'It has already been taken back.');
  if (isInFlight(state)) return only('wait', 'Whether it ran is not known yet.');
  const stays =
    state === 'unrecoverable' && !wasDeclined(action)
      ? action.undo?.note
      : whyItStays(action, undoable, Date.now());
  return stays === undefined && undoable ? undefined : only('stay', stays ?? '');
}

export interface Stage {
  setup: FleetSetup;
  world: ForeseenWorld;
  /** The other writers of its resource, as the steps before will have left them. */
  others(thorough: boolean): Promise<Writer[]>;
  /** An earlier step has changed its resource. */
  touched: boolean;
}

/** Starts the reads that the step is likely to need. */
export async function prefetch(world: ForeseenWorld, undoable: Undoable): Promise<void> {
  const next = unlessUnworkable(() => callsOf(undoable))?.[undoable.action.undo?.call ?? 0];
  if (next) await lookAround((observe) => world.read(observe, next.scope), next, undoable, false);
}

function unlessUnworkable<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof ExpressionError) return undefined;
    throw error;
  }
}

export async function foresee(stage: Stage, undoable: Undoable): Promise<Foreseen> {
  try {
    const foreseen = await playCalls(stage, undoable);
    return {
      ...foreseen,
      changes: scrub(foreseen.changes as Json, undoable.contract, undefined) as Foreseen['changes'],
    };
  } catch (error) {
    if (error instanceof ExpressionError)
      return only('conflict', `The undo cannot be worked out: ${error.message}.`);
    throw error;
  }
}

async function playCalls(stage: Stage, undoable: Undoable): Promise<Foreseen> {
  const { action } = undoable;
  const calls = callsOf(undoable);
  if (calls.length === 0) return only('nothing', 'Its undo has nothing to do for these arguments.');
  const plan: Foreseen = only('undo', '');
  let sent = Boolean(action.undo?.intent);
  // After a call whose effect Palinode does not choose, the next cannot be judged.
  let judged = true;
  for (const planned of calls.slice(action.undo?.call ?? 0)) {
    const { call, connector, scope } = planned;
    if (!judged) {
      plan.calls.push({ connector, tool: call.tool, args: fillObject(call.args, scope) });
      continue;
    }
    const { found, seen } = await judgeCall(stage, { planned, calls, undoable, sent });
    if (!found) return { ...plan, will: 'wait', note: 'The resource cannot be read just now.' };
    plan.changes.push(...found.changes);
    if (found.kind === 'nothing') return only('nothing', found.note);
    if (found.kind === 'pending') return { ...plan, will: 'wait', note: 'Accepted, and not yet settled.' };
    if (found.kind === 'conflict')
      return { ...plan, will: 'conflict', note: found.note, overtakenBy: found.overtakenBy };
    if (found.kind === 'send') {
      if (sent && action.state !== 'reversing')
        return { ...plan, will: 'conflict', note: action.undo?.note ?? '' };
      plan.calls.push({ connector, tool: call.tool, args: found.args, expected: found.expected });
      const authority = await authorityFor(stage.setup, undoable, found.unguarded || Boolean(call.confirm));
      if (authority.kind === 'refused') return only('conflict', authority.note);
      if (authority.kind !== 'granted')
        Object.assign(plan, {
          will: 'wait',
          note: `It waits for approval. ${authority.kind === 'ask' ? authority.question.reason : ''}`.trim(),
        });
      judged = writesPreState(planned) && found.fields.every(({ path }) => path.length > 0);
      stage.world.make({ connector, tool: call.tool, args: found.args });
      leave(stage.world, planned, undoable, seen, found.fields);
      const stuck = found.thenConflict;
      if (stuck && plan.will === 'undo' && (planned.written || planned.last))
        return {
          ...plan,
          will: 'conflict',
          note: `Some of it goes back. ${stuck.note}`,
          overtakenBy: stuck.overtakenBy,
        };
    }
    sent = false;
  }
  return plan.calls.length === 0 ? { ...plan, note: 'It is already as it was.' } : plan;
}

async function judgeCall(
  { setup, world, others, touched }: Stage,
  call: Pick<Situation, 'planned' | 'calls' | 'undoable' | 'sent'>,
): Promise<{ found?: Assessment; seen: Seen }> {
  const { planned, undoable, sent } = call;
  const { action, manifest, after } = undoable;
  const situation = { ...call, elsewhere: !touched && isElsewhere(setup, action) };
  const judgeBy = async (reader: 'read' | 'readAfterCalls'): Promise<{ found?: Assessment; seen: Seen }> => {
    const read = await lookAround(
      (observe) => world[reader](observe, planned.scope),
      planned,
      undoable,
      sent,
    );
    if ('failed' in read) return { seen: {} };
    const seen = { ...read, dependants: read.dependants?.filter((item) => !world.hasRemoved(item)) };
    const found = assess({ ...situation, others: await others(false), seen });
    return {
      seen,
      found: found.kind === 'conflict' ? assess({ ...situation, others: await others(true), seen }) : found,
    };
  };
  const { found, seen } = await judgeBy('read');
  if (!found) return { seen };
  if (manifest.observe && world.foresees({ connector: manifest.connector, ...manifest.observe }))
    return found.kind === 'send' && !found.thenConflict ? { found, seen } : judgeBy('readAfterCalls');
  // Steps before have changed what this read is about, through another read, so it says nothing of what they leave.
  const known =
    manifest.observe && world.knows({ connector: manifest.connector, ...manifest.observe }, planned.scope);
  const shadowed = !known && (touched || world.hasTouched(movedBy(undoable) ?? []));
  if (!shadowed || found.kind === 'send' || after === undefined) return { found, seen };
  const assumed = { ...seen, resource: after };
  return { found: assess({ ...situation, others: await others(false), seen: assumed }), seen: assumed };
}

function leave(
  world: ForeseenWorld,
  planned: PlannedCall,
  undoable: Undoable,
  { resource }: Seen,
  fields: Parameters<typeof withValues>[2],
): void {
  const { manifest } = undoable;
  const { before = null } = undoable.contract;
  const move = movedBy(undoable);
  if (move) world.moveBack(move);
  if (move || resource === undefined || !manifest.observe) return;
  const { is, was, way } = statesOf(planned, undoable, resource);
  const restored = withValues(is, was, fields);
  const inside = planned.raw ? restored : putInside(resource, way, restored);
  // A read of nothing may come in an envelope too.
  const state = restored === null && isAbsent(before) ? before : inside;
  world.leave({ connector: manifest.connector, ...manifest.observe }, planned.scope, {
    was: is,
    is: state,
  });
}
