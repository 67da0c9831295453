// Plays a group's script in a fleet of its own, as the operator. All its cases go through each phase together.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Action as Recorded } from '../../functions/src/protocol/action.ts';
import type { DryRun } from '../../functions/src/protocol/reversal.ts';
import type { RouteReply } from '../../functions/src/protocol/routes.ts';
import type { Fleet } from '../stack/fleet.ts';
import { Receiver } from '../stack/receiver.ts';
import type { Stack } from '../stack/stack.ts';
import type { Phase } from './cases.ts';
import { manifestsOf } from './manifests.ts';
import { type Action, isUndone, neverRan, type Said } from './oracle.ts';
import type { Player } from './player.ts';

/** How long nothing may happen before unfinished work counts as stuck. */
const PATIENCE_MS = 15_000;
/** What falls due later than this is not waited for. */
const SOON_MS = 30_000;

type Hearing = (action: Action) => Said;

export async function playGroup(stack: Stack, script: Phase[], players: Player[]): Promise<void> {
  const far = await Receiver.start(Object.fromEntries(players.flatMap((player) => player.farTools())));
  try {
    const operator = new Operator(await stack.fleet(), far, players);
    await operator.configure();
    for (const [at, phase] of script.entries()) {
      for (const player of players) player.begin(at);
      if (phase.kind === 'configure') await operator.configure();
      else if (phase.kind === 'act') await operator.act(phase.run);
      else await operator.undo(phase.run);
    }
    for (const { oracle } of players) oracle.judgeEnd();
  } finally {
    await far.stop();
  }
}

class Operator {
  readonly #fleet: Fleet;
  readonly #far: Receiver;
  readonly #players: Player[];
  /** The actions whose undo has waited for approval. */
  readonly #asked = new Set<string>();
  #configurations = 0;

  constructor(fleet: Fleet, far: Receiver, players: Player[]) {
    this.#fleet = fleet;
    this.#far = far;
    this.#players = players;
  }

  /** Each configuration moves the connector's URL and the agent's owner too. */
  async configure(): Promise<void> {
    const version = ++this.#configurations;
    const tools = this.#players.flatMap((player) => {
      const given = version === 1 ? player.tools : player.step.tools;
      player.tools = given ?? player.tools;
      const manifests = player.tools === 'removed' ? {} : manifestsOf(player.case, player.tools);
      player.tell(
        given ? `The tools are ${JSON.stringify(manifests)}` : 'The rest of the configuration changes',
      );
      return Object.entries(manifests);
    });
    await this.#fleet.configure({
      connectors: { rows: { type: 'webhook', url: `${this.#far.url}v${version}` } },
      agents: { clerk: { owner: `team-${version}`, tools: ['*'], onAlarm: 'alert' } },
      policy: { holdSeconds: { T2: 0 } },
      requestsPerSecond: 100_000,
      tools: Object.fromEntries(tools),
    });
  }

  async act(run: string): Promise<void> {
    await Promise.all(this.#players.map((player) => player.act(this.#fleet.agent('clerk'), run)));
    const recorded = await this.#settle();
    // A failed check holds the row against agents until its incident is resolved.
    const held = recorded.filter(({ incidentId, undo, id }) => incidentId && !undo && this.#find(id).isNew);
    await Promise.all(
      held.map(({ incidentId }) => this.#fleet.post(`incidents/${incidentId}`, { status: 'resolved' })),
    );
  }

  /** Whole runs go in the first round. A case that is undone action by action takes a round for each. */
  async undo(run: string): Promise<void> {
    const requests = new Map<string, { scope: object; round: number }>();
    for (const player of this.#players) {
      const { byAction } = player.case;
      const actions = player.oracle.actions.filter((one) => one.run === run && !neverRan(one.said));
      if (byAction === 'latest first') actions.reverse();
      for (const [round, { id }] of actions.entries()) {
        const scope = byAction ? { actionId: id } : { runId: player.runId(run) };
        requests.set(JSON.stringify(scope), { scope, round: byAction ? round : 0 });
      }
    }
    for (const some of Map.groupBy(requests.values(), ({ round }) => round).values())
      await this.#undoTogether(some.map(({ scope }) => scope));
  }

  async #undoTogether(scopes: object[]): Promise<void> {
    const plans = await Promise.all(
      scopes.map((scope) => this.#fleet.post<DryRun>('undo', { ...scope, dryRun: true })),
    );
    const steps = plans.flatMap((plan) => plan.steps).map((step) => ({ step, ...this.#find(step.actionId) }));
    for (const { step, player, action } of steps) {
      player.tell(`Undo ${action.name}. The dry run says ${step.will}${step.note ? `: ${step.note}` : ''}`);
      player.oracle.judgeBlame(action, step.note);
      action.wanted = true;
    }
    const players = new Set(steps.map(({ player }) => player));
    for (const player of players) for (const action of player.oracle.actions) action.sent = [];
    const actions = [...players].flatMap(({ oracle }) => oracle.actions);
    const waiting = new Set(actions.filter(({ said }) => said.state === 'conflict'));
    for (const player of players) player.failReads('undo');
    await Promise.all(scopes.map((scope) => this.#fleet.post('undo', scope)));
    await this.#settle();

    for (const { step, player, action } of steps) {
      if (player.step.outage) continue;
      const { oracle } = player;
      const helped = oracle.actions.some(
        (one) => waiting.has(one) && (one.sent.length > 0 || isUndone(one.said)),
      );
      oracle.judgePlan(action, step, { asked: this.#asked.has(action.id), helped });
    }
  }

  /** Answers approvals until Palinode has come to rest, and tells each oracle what it then says. */
  async #settle(): Promise<Recorded[]> {
    let [arrivals, quietSince] = [0, Date.now()];
    for (let pause = 50; ; pause = Math.min(pause * 1.5, 700)) {
      if (arrivals !== this.#far.arrivals.length)
        [arrivals, quietSince] = [this.#far.arrivals.length, Date.now()];
      const isStuck = Date.now() - quietSince > PATIENCE_MS;
      const { reversals } = await this.#fleet.get<RouteReply<'listReversals'>>('reversals');
      const isBusy = reversals.some(({ status }) => status === 'queued' || status === 'running');
      if (isBusy && (await this.#answerApprovals())) [pause, quietSince] = [50, Date.now()];
      if (!isBusy || isStuck) {
        const recorded = await this.#actions();
        const said = new Map(recorded.map((one) => [one.id, saidOf(one)]));
        const hear: Hearing = (action) => said.get(action.id) ?? action.said;
        const unfinished = recorded.filter((one) => this.#isUnfinished(one, hear));
        const isStill = arrivals === this.#far.arrivals.length;
        if (isStuck || (isStill && unfinished.length === 0)) {
          this.#report(hear, unfinished, isBusy);
          return recorded;
        }
        await this.#answerApprovals();
      }
      await sleep(pause);
    }
  }

  #isUnfinished(recorded: Recorded, hear: Hearing): boolean {
    const { player, action } = this.#find(recorded.id);
    if (player.oracle.faults.length > 0) return false;
    const isDue = (recorded.dueAt ?? Number.POSITIVE_INFINITY) < Date.now() + SOON_MS;
    const isMoving =
      ['held', 'running', 'reversing'].includes(recorded.state) ||
      (action.wanted && recorded.state === 'executed');
    return isDue || isMoving || player.oracle.isOwed(action, hear);
  }

  #report(hear: Hearing, unfinished: Recorded[], isBusy: boolean): void {
    for (const { oracle } of this.#players) oracle.hear(hear);
    for (const { id, state, dueAt } of unfinished) {
      const { player, action } = this.#find(id);
      player.oracle.fault('ends', `${action.name} is still ${state}${dueAt ? ', and due' : ''}.`);
    }
    if (isBusy && !this.#players.some(({ oracle }) => oracle.faults.length > 0))
      this.#players[0]?.oracle.fault('ends', 'A reversal of its group has not ended.');
  }

  async #answerApprovals(): Promise<boolean> {
    const { approvals } = await this.#fleet.get<RouteReply<'listApprovals'>>('approvals');
    const answers = approvals.map(async ({ id, actionId, code }) => {
      const { player, action } = this.#find(actionId);
      const { decision } = player.case;
      player.tell(
        `  The undo of ${action.name} waits for approval (${code}), and the asker says: ${decision}`,
      );
      if (player.oracle.isReadable)
        player.oracle.fault('runs', `The undo of ${action.name} waited, though it can be read.`);
      action.approved = decision === 'approve';
      this.#asked.add(actionId);
      await this.#fleet.post(`approvals/${id}`, { decision });
    });
    return (await Promise.all(answers)).length > 0;
  }

  async #actions(after = ''): Promise<Recorded[]> {
    const page = await this.#fleet.get<RouteReply<'listActions'>>(
      `actions?limit=500${after && `&after=${encodeURIComponent(after)}`}`,
    );
    return page.next ? [...page.actions, ...(await this.#actions(page.next))] : page.actions;
  }

  #find(actionId: string): { player: Player; action: Action; isNew: boolean } {
    for (const player of this.#players) {
      const action = player.oracle.actions.find(({ id }) => id === actionId);
      if (action) return { player, action, isNew: action.phase === player.oracle.phase };
    }
    throw new Error(`No case made the action ${actionId}.`);
  }
}

function saidOf({ state, check, undo }: Recorded): Said {
  return { state, check: undo?.check ?? check, note: undo?.note };
}
