// One case in play: its row, its agent and its person, each of which tells the oracle what it does.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Caller } from '../stack/fleet.ts';
import { type Arrival, Refusal, type Tool } from '../stack/receiver.ts';
import { waitFor } from '../stack/wait.ts';
import { type Call, type Case, type Field, SAME, type Step, type Tools } from './cases.ts';
import { toolName, undoFor } from './manifests.ts';
import { type Action, Oracle } from './oracle.ts';
import { denormalised, Row } from './row.ts';

const VERBS = ['set', 'create', 'delete'] as const;
/** How long each of two calls at once takes, so that they overlap. */
const OVERLAP_MS = 40;

const show = (value: unknown): string => JSON.stringify(value);

export class Player {
  readonly case: Case;
  readonly oracle: Oracle;
  tools: Tools | 'removed';
  readonly #row: Row;
  /** The calls through `execute` that have not reached the far end. */
  readonly #onTheWay = new Map<Action, object>();

  constructor(one: Case) {
    this.case = one;
    this.tools = one.tools;
    this.#row = new Row(one);
    this.oracle = new Oracle(one, this.#row.stored);
    this.tell(`A read answers ${show(this.#row.read())}`);
  }

  get step(): Step {
    return this.case.steps[this.oracle.phase] ?? {};
  }

  /** A step that names no resource may be undone in turn with all the others of its run, so those are kept apart. */
  runId(run: string): string {
    const { byAction, resource, number } = this.case;
    return `${run}-${byAction ? number : resource ? 'shared' : 'loose'}`;
  }

  tell(line: string): void {
    this.oracle.story.push(line);
  }

  farTools(): [string, Tool][] {
    const writers = VERBS.map((verb): [string, Tool] => [
      toolName(verb, this.case),
      (_args, arrival) => this.#receive(verb, arrival),
    ]);
    return [[toolName('get', this.case), () => this.#row.read()], ...writers];
  }

  begin(phase: number): void {
    this.oracle.phase = phase;
    this.#row.outage = undefined;
    const { edit } = this.step;
    if (!edit || !this.#row.stored) return;
    this.#row.store(edit === 'delete' ? null : { ...this.#row.stored, ...edit });
    this.oracle.personWrote(this.#row.stored);
    this.tell(`A person ${edit === 'delete' ? 'deletes the row' : `writes ${show(edit)}`}`);
  }

  /** Reads fail until the phase ends, but an undo meets only one failure, as it would wait minutes for more. */
  failReads(when: NonNullable<Step['outage']>['when']): void {
    const { outage } = this.step;
    if (outage?.when !== when) return;
    this.#row.outage = { how: outage.how, reads: when === 'undo' ? 1 : Number.POSITIVE_INFINITY };
    this.oracle.disturbed = true;
    this.tell(`  ${when === 'undo' ? 'One read fails' : `Reads fail ${when} the call`}: ${outage.how}`);
  }

  async act(agent: Caller, run: string): Promise<void> {
    const { tools, step } = this;
    if (tools === 'removed' || !step.calls) return;
    this.failReads('before');
    await Promise.all(step.calls.map((call) => this.#call(agent, run, call, tools)));
  }

  async #call(agent: Caller, run: string, call: Call, tools: Tools): Promise<void> {
    const { oracle } = this;
    const { actions, phase } = oracle;
    const name = `${run}${actions.length + 1}`;
    const found = this.#row.stored;
    const action: Action = {
      name,
      id: '',
      call,
      undo: undoFor(tools, call),
      phase,
      run,
      found,
      changed: [],
      said: { state: 'running' },
      sent: [],
    };
    actions.push(action);
    const args = this.#argumentsOf(call);
    const request = {
      runId: this.runId(run),
      callId: `${this.case.number}-${name}`,
      tool: toolName(call.verb, this.case),
      args,
    };
    this.tell(
      `${name} calls ${request.tool} ${show(args)} through ${call.door}${this.step.calls?.[1] ? ', in parallel' : ''}`,
    );

    if (call.door === 'execute') this.#onTheWay.set(action, args);
    const ask = async () => {
      if (call.door === 'execute') return { ...(await agent.execute(request)), capability: undefined };
      const reply = await agent.intercept({ ...request, attempt: name });
      return { ...reply, state: { hold: 'held', deny: 'denied' }[reply.verdict as string] };
    };
    const { actionId, state, capability, code, reason } = await waitFor(
      async () => {
        const reply = await ask();
        return reply.state !== 'held' && reply;
      },
      { what: `${request.callId} to leave its hold`, timeoutMs: 120_000 },
    );
    action.id = actionId;
    if (capability) {
      const receipt = await this.#perform(action, args).then(
        (result) => ({ result: result as null }),
        (error: Refusal) => ({ outcome: 'failed' as const, error: `${error.status}` }),
      );
      await agent.receipt({ capability, ...receipt });
    }
    if (state !== 'denied' && state !== 'cancelled') return;
    this.tell(`  ${name} is refused, ${code}: ${reason}`);
    const fits = (call.verb === 'create') === (found === null);
    if (oracle.isReadable && fits && code !== 'resource_held') oracle.fault('runs', `${name} was refused.`);
  }

  #argumentsOf({ verb, values, dryRun }: Call): Record<string, unknown> {
    const asked = Object.entries(values).map(([field, given]) => {
      const value = given === SAME ? (this.#row.stored?.[field as Field] ?? 0) : given;
      return [field, this.case.far.normalises ? denormalised(value) : value];
    });
    const fields = Object.fromEntries(asked);
    return {
      id: this.#row.id,
      ...(verb !== 'delete' && (this.case.priceOnly ? fields : { fields })),
      ...(dryRun && { dryRun }),
    };
  }

  async #perform(action: Action, args: Record<string, unknown>): Promise<unknown> {
    if (this.step.calls?.[1]) await sleep(OVERLAP_MS);
    const result = this.#row.write(action.call.verb, args);
    this.oracle.actionWrote(action, this.#row.stored);
    this.tell(`  ${action.name} leaves ${show(this.#row.stored)}`);
    this.#row.outage = undefined;
    this.failReads('after');
    return result;
  }

  /** An action's first call is the action itself, and any other is its undo. */
  #receive(verb: Call['verb'], { tool, args, expected, actionId }: Arrival): unknown {
    const known = this.oracle.actions.find(({ id }) => id === actionId);
    if (!known || this.#onTheWay.has(known)) {
      const [action] = [...this.#onTheWay].findLast(([, sent]) => isDeepStrictEqual(sent, args)) ?? [];
      if (!action) throw new Refusal(400, 'No agent made this call.');
      this.#onTheWay.delete(action);
      action.id = actionId;
      return this.#perform(action, args);
    }
    const sent: Action['sent'][number] = { tool, args, changed: [] };
    known.sent.push(sent);
    this.tell(
      `  The undo of ${known.name} calls ${tool} ${show(args)}${expected ? `, expecting ${show(expected)}` : ''}`,
    );
    if (this.case.far.deaf) return { ok: true };
    const result = this.#row.write(verb, args, expected ?? {});
    this.tell(`  That leaves ${show(this.#row.stored)}`);
    sent.changed = this.oracle.undoWrote(known, this.#row.stored);
    return result;
  }
}
