import { setTimeout as sleep } from 'node:timers/promises';
import type { Outcome } from '../connectors/connector.ts';
import { keepReported } from '../executor/keep.ts';
import { type Look, look } from '../executor/observe.ts';
import { windowOf } from '../executor/outcome.ts';
import { deduplicatesMs, send } from '../executor/send.ts';
import { deadlineOf } from '../executor/unknown.ts';
import { record } from '../ledger/actions.ts';
import { fleetRef } from '../ledger/documents.ts';
import { REGRET } from '../policy/rules.ts';
import type { Action, Reported, UndoProgress } from '../protocol/action.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../protocol/limits.ts';
import type { FieldChange } from '../protocol/reversal.ts';
import { type State, stayedDone } from '../protocol/states.ts';
import type { Check } from '../protocol/words.ts';
import {
  type Assessment,
  assess,
  callsOf,
  canReadBack,
  leavesHusk,
  needsLook,
  type PlannedCall,
  type Undoable,
} from './assess.ts';
import { askToUndo, authorityFor } from './authority.ts';
import { nextMove } from './next-move.ts';
import { endUndo, progressOf, undoneState } from './progress.ts';
import { nextRecheck } from './recheck.ts';
import { Halted, type Work, writeStep } from './work.ts';

/** How long a call may keep saying "not now", and a read keep failing, before a person is told. */
const PATIENCE = { retry: DAY, silence: 2 * MINUTE, pending: 60 * DAY };

const HUSK = 'Its fields are emptied, but the resource that it created is still there.';

type Sendable = Extract<Assessment, { kind: 'send' }>;

/** One action's undo: for each of its calls, look first, record intent, call, read back. */
export class Compensation {
  readonly #work: Work;
  readonly #undoable: Undoable;
  readonly #calls: PlannedCall[];
  #action: Action;
  #undo: UndoProgress;
  #reported: Reported | undefined;

  constructor(work: Work, action: Action, undoable: Undoable) {
    this.#work = work;
    this.#action = action;
    this.#undoable = undoable;
    this.#calls = callsOf(undoable);
    const undo = progressOf(action, work.reversal.id, Date.now());
    this.#undo = action.state === 'reversing' ? undo : { ...undo, since: Date.now(), finishedAt: null };
  }

  /** Goes as far as it can for now, and returns the action as it then stands. */
  async run(): Promise<Action> {
    for (let planned = this.#calls[this.#undo.call]; planned; planned = this.#calls[this.#undo.call]) {
      const check = await this.#make(planned);
      if (!check) return this.#action;
      const weakest = planned.first || this.#undo.check === 'verified' ? check : 'unchecked';
      this.#undo = {
        ...this.#undo,
        call: this.#undo.call + 1,
        intent: null,
        acceptedAt: null,
        check: weakest,
        since: Date.now(),
      };
    }
    const { check } = this.#undo;
    const note = check === 'verified' ? 'Read back.' : 'There is no way to read it back.';
    if (leavesHusk(this.#undoable, this.#calls)) await this.#end('compensated', HUSK, check);
    else await this.#end(undoneState(this.#action), note, check);
    return this.#action;
  }

  /** Returns how the call was seen to land, or nothing if the undo stops here. */
  async #make(planned: PlannedCall): Promise<Check | undefined> {
    const { contract } = this.#undoable;
    const terms = {
      readable: canReadBack(planned, this.#undoable),
      restores: Boolean(planned.call.restore),
      movesMoney: Boolean(this.#action.amount),
      deduplicatesMs: deduplicatesMs(this.#work.setup, planned.connector, planned.call.tool),
      deadlineMs: deadlineOf(contract),
      windowMs: windowOf(contract),
    };
    for (let sends = 0, pause = 25; ; ) {
      const { intent, acceptedAt } = this.#undo;
      if (acceptedAt !== null && !terms.readable && !planned.call.pending) return 'unchecked';
      const seen = needsLook(planned, this.#undoable)
        ? await look(this.#work.setup, planned, planned.scope)
        : undefined;
      const found =
        seen && seen.observed === undefined
          ? undefined
          : assess(planned, this.#undoable, seen?.observed, intent !== null);
      const move = nextMove({ ...terms, found, intent, acceptedAt, sends, now: Date.now() });
      switch (move.kind) {
        case 'landed':
          return move.check;
        case 'send':
          if (!(await this.#authorised()) || !(await this.#send(planned, move, ++sends))) return undefined;
          break;
        case 'forget':
          this.#undo = { ...this.#undo, intent: null, acceptedAt: null };
          break;
        case 'lookAgain':
          await sleep(pause);
          pause = Math.min(2 * pause, SECOND);
          break;
        case 'lookLater':
          return this.#wait('Waiting to learn whether the undo landed.', move.at);
        case 'pending':
          return this.#waitOrFail('Accepted, and not yet settled.', PATIENCE.pending, { accepted: true });
        case 'unreadable':
          return this.#unreadable(seen ?? {});
        case 'end':
          return this.#end(
            move.state,
            move.note,
            move.check,
            move.state === 'conflict' ? found?.changes : undefined,
          );
      }
    }
  }

  async #authorised(): Promise<boolean> {
    const action = this.#action;
    const authority = authorityFor(action, this.#undoable, this.#work.setup, Date.now());
    if (authority.kind === 'refused')
      await this.#end(
        action.state === 'reversing' ? 'undo_failed' : authority.state,
        authority.note,
        'unchecked',
      );
    if (authority.kind === 'ask') {
      this.#action = await writeStep(this.#work, action, (draft) =>
        askToUndo(draft, action, authority.question, this.#undo),
      );
    }
    return authority.kind === 'granted';
  }

  /** Returns whether there is now something to read back. */
  async #send(planned: PlannedCall, { args, expected }: Sendable, sends: number): Promise<boolean> {
    const { setup, invocation, reversal } = this.#work;
    const action = this.#action;
    const earlier = this.#undo.intent;
    this.#action = await writeStep(
      this.#work,
      action,
      (draft) => {
        if (reversal.automatic && draft.get(fleetRef(setup.fleet))?.paused) throw new Halted();
        const deadline = draft.now + deadlineOf(this.#undoable.contract);
        const intent = {
          invocation,
          firstAt: earlier?.firstAt ?? draft.now,
          deadline,
          sends: (earlier?.sends ?? 0) + 1,
        };
        const set = {
          state: 'reversing',
          wantedBy: reversal.id,
          checkUntil: null,
          dueAt: null,
          undo: { ...this.#undo, intent, note: 'Being undone.' },
        } as const;
        return record(draft, action, {
          kind: 'undo_intent',
          by: REGRET,
          data: { tool: planned.call.tool },
          set,
        });
      },
      reversal.automatic ? [fleetRef(setup.fleet)] : [],
    );
    this.#undo = this.#action.undo ?? this.#undo;
    const { call, round, intent } = this.#undo;
    const outcome = await send(setup, planned.connector, {
      purpose: 'undo',
      tool: planned.call.tool,
      args,
      expected,
      actionId: action.id,
      idempotencyKey: `${action.id}-undo-${call}-${round}`,
      deadline: intent?.deadline ?? 0,
    });
    return this.#take(outcome, earlier, sends);
  }

  /** `earlier` is a send whose fate is unknown. No refusal of a later one says anything about it. */
  async #take(outcome: Outcome, earlier: UndoProgress['intent'], sends: number): Promise<boolean> {
    const undo = this.#undo;
    this.#reported = keepReported(
      outcome.kind === 'succeeded' ? { result: outcome.result } : { error: outcome.error },
      this.#undoable.contract,
      undefined,
    );
    if (outcome.kind === 'succeeded') {
      this.#undo = { ...undo, acceptedAt: Date.now() };
    } else if (outcome.kind === 'retry') {
      this.#undo = { ...undo, intent: earlier };
      await this.#waitOrFail(waitingNote(outcome.error), PATIENCE.retry, { atLeast: outcome.afterMs });
    } else if (outcome.kind === 'unknown' || earlier) {
      this.#undo = { ...undo, intent: undo.intent && { ...undo.intent, deadline: Date.now() } };
    } else {
      this.#undo = { ...undo, intent: null, round: undo.round + 1 };
      // After a conditional write has missed, another look finds which fields are still the agent's.
      if (outcome.kind === 'conflict' && sends === 1 && this.#calls[undo.call]?.call.restore) return true;
      if (outcome.kind === 'conflict')
        await this.#end('conflict', 'It no longer holds what the agent left.', 'mismatch');
      else await this.#end('undo_failed', 'The undo was refused.', 'unchecked');
      return false;
    }
    return outcome.kind !== 'retry';
  }

  #unreadable({ error, refused, retryAfterMs }: Look): Promise<undefined> {
    this.#reported = keepReported({ error }, this.#undoable.contract, undefined);
    if (retryAfterMs !== undefined)
      return this.#waitOrFail(waitingNote(error), PATIENCE.retry, { atLeast: retryAfterMs });
    return this.#waitOrFail('The resource cannot be read.', refused ? 0 : PATIENCE.silence, {});
  }

  #waitOrFail(
    note: string,
    patience: number,
    { atLeast = 0, accepted = false }: { atLeast?: number; accepted?: boolean },
  ): Promise<undefined> {
    const now = Date.now();
    const waited = now - this.#undo.since;
    if (accepted) {
      const intent = this.#undo.intent ?? {
        invocation: this.#work.invocation,
        firstAt: now,
        deadline: now,
        sends: 0,
      };
      this.#undo = { ...this.#undo, intent, acceptedAt: this.#undo.acceptedAt ?? now };
    }
    if (waited >= patience) return this.#end('undo_failed', note, 'inconclusive');
    const longest = accepted ? 6 * HOUR : 5 * MINUTE;
    return this.#wait(note, now + Math.max(atLeast, Math.min(longest, Math.max(SECOND, waited / 4))));
  }

  async #wait(note: string, dueAt: number): Promise<undefined> {
    const action = this.#action;
    const set = {
      state: 'reversing',
      wantedBy: this.#undo.reversalId,
      checkUntil: null,
      dueAt: Math.ceil(dueAt),
      undo: { ...this.#undo, note },
    } as const;
    this.#action = await writeStep(this.#work, action, (draft) =>
      record(draft, action, { kind: 'undo_waiting', by: REGRET, set }),
    );
    return undefined;
  }

  async #end(state: State, note: string, check: Check, changes?: FieldChange[]): Promise<undefined> {
    const action = this.#action;
    // Another look at an old failure has found nothing new.
    if (stayedDone(action.state) && action.state === state) return undefined;
    const { contract } = this.#undoable;
    const reported = changes ? keepReported({ result: { changes } }, contract, undefined) : this.#reported;
    const rechecks = state === 'compensated' && check === 'verified';
    this.#action = await writeStep(this.#work, action, (draft) => {
      const recheckAt = rechecks ? nextRecheck(action, this.#undoable, draft.now, draft.now) : undefined;
      return endUndo(draft, action, {
        state,
        undo: { ...this.#undo, note, check },
        parties: contract.parties,
        reported,
        recheckAt,
      });
    });
    return undefined;
  }
}

/** A note stays in the ledger, so it never repeats what a receiver said. */
function waitingNote(error = ''): string {
  return /waiting for worker/i.test(error)
    ? 'waiting for worker'
    : 'The service is busy or out of reach. It will be tried again.';
}
