import { setTimeout as sleep } from 'node:timers/promises';
import type { Outcome } from '../connectors/connector.ts';
import { intend, isElsewhere, type Route, routeOf } from '../executor/intent.ts';
import { keepReported, scrub } from '../executor/keep.ts';
import { type Look, look } from '../executor/observe.ts';
import { windowOf } from '../executor/outcome.ts';
import { send } from '../executor/send.ts';
import { putOff, record } from '../ledger/actions.ts';
import { fleetRef } from '../ledger/documents.ts';
import { REGRET } from '../policy/rules.ts';
import { type Action, type Reported, type UndoProgress, wholeIntent } from '../protocol/action.ts';
import { type Json, type JsonObject, sameJson } from '../protocol/json.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../protocol/limits.ts';
import { type State, stayedDone } from '../protocol/states.ts';
import type { Check } from '../protocol/words.ts';
import { assess } from './assess.ts';
import { askersOf, askToUndo, authorityFor } from './authority.ts';
import { callsOf, type PlannedCall } from './calls.ts';
import { canReadBack } from './coverage.ts';
import type { Undoable } from './evidence.ts';
import type { History } from './history.ts';
import { lookAround } from './looks.ts';
import { type Move, nextMove, type Sendable } from './next-move.ts';
import { endUndo, progressOf, undoneAs } from './progress.ts';
import { nextRecheck } from './recheck.ts';
import type { Assessment } from './situation.ts';
import { Halted, type Work, writeStep } from './work.ts';
import type { Writer } from './writers.ts';

/** How long a call may keep saying "not now", and a read keep failing, before a person is told. */
const PATIENCE = { retry: DAY, silence: 2 * MINUTE, pending: 60 * DAY };

type Landed = Extract<Move, { kind: 'landed' }>;

/** One action's undo: for each of its calls, look first, record intent, call, read back. */
export class Compensation {
  readonly #work: Work;
  readonly #history: History;
  readonly #undoable: Undoable;
  readonly #calls: PlannedCall[];
  #action: Action;
  #undo: UndoProgress;
  #others: Writer[] = [];
  #reported: Reported | undefined;

  constructor(work: Work, history: History, undoable: Undoable) {
    const { action } = undoable;
    this.#work = work;
    this.#history = history;
    this.#action = action;
    this.#undoable = undoable;
    this.#calls = callsOf(undoable);
    const undo = progressOf(action, work.reversal.id, Date.now());
    this.#undo = action.state === 'reversing' ? undo : { ...undo, since: Date.now(), finishedAt: null };
  }

  /** Goes as far as it can for now, and returns the action as it then stands. */
  async run(): Promise<Action> {
    await this.#readHistory(false);
    let inexact: string | undefined;
    for (let planned = this.#calls[this.#undo.call]; planned; planned = this.#calls[this.#undo.call]) {
      const landed = await this.#make(planned);
      if (!landed) return this.#action;
      // An exact inverse is judged by what it leaves in the end. Anything else, by its weakest call.
      const byEnd = planned.last && this.#action.tier === 'T0' && !planned.call.expect?.length;
      const check = planned.first || byEnd || this.#undo.check === 'verified' ? landed.check : 'unchecked';
      this.#undo = {
        ...this.#undo,
        call: this.#undo.call + 1,
        intent: null,
        acceptedAt: null,
        check,
        since: Date.now(),
      };
      inexact = landed.inexact;
    }
    const { state, note } = undoneAs(this.#action, {
      calls: this.#calls.length,
      check: this.#undo.check,
      inexact,
    });
    if (inexact && this.#undo.check !== 'verified') this.#undo = { ...this.#undo, partial: true };
    await this.#end(state, note, this.#undo.check);
    return this.#action;
  }

  async #readHistory(thorough: boolean): Promise<void> {
    const others = await this.#history.around(this.#action, this.#undoable, thorough);
    this.#others = await this.#history.writers(this.#action, others);
  }

  /** Returns how the call was seen to land, or nothing if the undo stops here. */
  async #make(planned: PlannedCall): Promise<Landed | undefined> {
    const undoable = this.#undoable;
    const { setup } = this.#work;
    const route = routeOf(
      setup,
      { connector: planned.connector, tool: planned.call.tool },
      undoable.contract,
    );
    const terms = {
      readable: canReadBack(planned, undoable),
      restores: Boolean(planned.call.restore),
      movesMoney: Boolean(this.#action.amount),
      route,
      windowMs: windowOf(undoable.contract),
    };
    const elsewhere = isElsewhere(setup, this.#action);
    let earlier: Json | undefined;
    let args: JsonObject | undefined;
    let mended = false;
    for (let sends = 0, pause = 25; ; ) {
      const { intent, acceptedAt } = this.#undo;
      const sent = intent !== null;
      const seen = await lookAround(
        (observe) => look(setup, { observe }, planned.scope),
        planned,
        undoable,
        sent,
      );
      if (!sent && 'resource' in seen) earlier = seen.resource;
      const judge = (): Assessment | undefined =>
        'failed' in seen
          ? undefined
          : assess({
              planned,
              calls: this.#calls,
              undoable,
              others: this.#others,
              seen: { ...seen, earlier, args },
              sent,
              elsewhere,
            });
      let found = judge();
      // Before a person is blamed, an action that has only just written is looked for.
      if (found?.kind === 'conflict' && (!sent || terms.restores))
        found = await this.#readHistory(true).then(judge);
      const move = nextMove({
        ...terms,
        found,
        mended,
        intent,
        acceptedAt,
        sends,
        now: Date.now(),
      });
      switch (move.kind) {
        case 'landed':
          return move;
        case 'send':
          if (!(await this.#authorised(planned, move))) return undefined;
          args = move.args;
          if (!(await this.#send(planned, route, move, ++sends))) return undefined;
          break;
        case 'mend':
          mended = true;
          this.#undo = { ...this.#undo, intent: null, acceptedAt: null, round: this.#undo.round + 1 };
          if (!(await this.#send(planned, route, move, ++sends))) return undefined;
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
          return this.#unreadable('failed' in seen ? seen.failed : {});
        case 'end':
          // Its send has been answered and read back, so a later try may send what is free by then.
          if (move.state === 'conflict' && acceptedAt !== null)
            this.#undo = { ...this.#undo, intent: null, acceptedAt: null, round: this.#undo.round + 1 };
          return this.#end(move.state, move.note, move.check, move.state === 'conflict' ? found : undefined);
      }
    }
  }

  async #authorised({ call }: PlannedCall, { unguarded, args }: Sendable): Promise<boolean> {
    const action = this.#action;
    const { setup, reversal } = this.#work;
    const authority = await authorityFor(
      setup,
      { ...this.#undoable, action },
      Boolean(unguarded || call.confirm) && !reversal.drill,
    );
    if (authority.kind === 'refused') {
      const begun = this.#undo.intent !== null || this.#undo.call > 0;
      await this.#end(begun ? 'undo_failed' : authority.state, authority.note, 'unchecked');
    }
    if (authority.kind === 'ask') {
      const askers = await askersOf(setup.fleet, reversal);
      const asked = { tool: call.tool, args: scrub(args, this.#undoable.contract, undefined) };
      this.#action = await writeStep(this.#work, action, (draft) =>
        askToUndo(draft, action, authority.question, { undo: this.#undo, call: asked }, askers),
      );
    }
    return authority.kind === 'granted';
  }

  /** Returns whether there is now something to read back. */
  async #send(
    planned: PlannedCall,
    route: Route,
    { args, expected }: Pick<Sendable, 'args' | 'expected'>,
    sends: number,
  ): Promise<boolean> {
    const { setup, invocation, reversal } = this.#work;
    const action = this.#action;
    const { intent: earlier, call, round } = this.#undo;
    const key = `${action.id}-undo-${call}-${round}`;
    this.#action = await writeStep(
      this.#work,
      action,
      (draft) => {
        if (reversal.automatic && draft.get(fleetRef(setup.fleet))?.paused) throw new Halted();
        const intent = intend(route, { key, invocation, now: draft.now }, earlier);
        const set = {
          state: 'reversing',
          wantedBy: reversal.id,
          checkUntil: null,
          putOff: { until: null },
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
    const outcome = await send(setup, planned.connector, {
      purpose: 'undo',
      tool: planned.call.tool,
      args,
      expected,
      actionId: action.id,
      idempotencyKey: key,
      deadline: this.#undo.intent?.deadline ?? 0,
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
      const intent = this.#undo.intent ?? wholeIntent({ firstAt: now, deadline: now, sends: 0 });
      this.#undo = { ...this.#undo, intent, acceptedAt: this.#undo.acceptedAt ?? now };
    }
    if (waited >= patience) return this.#end('undo_failed', note, 'inconclusive');
    const longest = accepted ? 6 * HOUR : 5 * MINUTE;
    return this.#wait(note, now + Math.max(atLeast, Math.min(longest, Math.max(SECOND, waited / 4))));
  }

  async #wait(note: string, until: number): Promise<undefined> {
    const action = this.#action;
    const set = {
      state: 'reversing',
      wantedBy: this.#undo.reversalId,
      checkUntil: null,
      putOff: { until: Math.ceil(until) },
      undo: { ...this.#undo, note },
    } as const;
    this.#action = await writeStep(this.#work, action, (draft) =>
      record(draft, action, { kind: 'undo_waiting', by: REGRET, set }),
    );
    return undefined;
  }

  async #end(state: State, note: string, check: Check, found?: Assessment): Promise<undefined> {
    const action = this.#action;
    const { changes, overtakenBy = [] } = found?.kind === 'conflict' ? found : {};
    // Another look at an old failure has found nothing new.
    if (
      stayedDone(action.state) &&
      action.state === state &&
      (state !== 'conflict' || action.undo?.note === note) &&
      sameJson(overtakenBy, action.overtakenBy ?? [])
    ) {
      // Left due, it would have no timer, and nothing that frees it later would set one.
      if (action.dueAt !== null)
        this.#action = await writeStep(this.#work, action, (draft) => putOff(draft, action, REGRET, null));
      return undefined;
    }
    const { contract } = this.#undoable;
    const reported = changes
      ? keepReported({ result: { changes } as Json }, contract, undefined)
      : this.#reported;
    const rechecks = state === 'compensated' && check === 'verified';
    this.#action = await writeStep(this.#work, action, (draft) => {
      const recheckAt = rechecks ? nextRecheck(action, this.#undoable, draft.now, draft.now) : undefined;
      return endUndo(draft, action, {
        state,
        undo: { ...this.#undo, note, check },
        parties: contract.parties,
        reported,
        overtakenBy,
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
