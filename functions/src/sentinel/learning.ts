import type { Deed } from './facts.ts';
import { hasRoomFor, type Sample } from './habits.ts';
import { acquaintancesOf, type History, habitId } from './history.ts';
import { acquaintanceFor, changedAccounts, type Scene } from './signals.ts';
import type { RunState, Signal } from './state.ts';

/** So that one long run cannot make up an agent's whole habit. */
const MOST_PER_HABIT = 8;
const MOST_TAUGHT = 100;
const MOST_EXCUSED_FLAGS = 1000;

type Learner = Pick<Scene, 'runId' | 'state' | 'history'>;

/** An action that took effect becomes history. Its witnesses are checked when they are used, so only samples are ever taken back. */
export function learn(scene: Scene, deed: Deed, at: number): void {
  const { runId, state, history } = scene;
  const sample = sampleOf(scene, deed, at);
  for (const habit of habitsOf(deed)) {
    if (!mayTeach(state, habit) || !hasRoomFor(sample, history.habits.get(habit))) continue;
    state.taught.push({ habit, actionId: deed.id, sample });
    if (state.alarms.length === 0) history.addSample(habit, deed.id, sample);
  }
  for (const id of acquaintancesOf(deed)) history.addWitness(id, { runId, actionId: deed.id, at });
}

export const habitsOf = ({ agent, tool }: Deed): string[] => [habitId(agent, tool), habitId(agent)];

export function mayTeach({ taught }: RunState, habit: string): boolean {
  return (
    taught.length < MOST_TAUGHT && taught.filter((lesson) => lesson.habit === habit).length < MOST_PER_HABIT
  );
}

function sampleOf(scene: Scene, deed: Deed, at: number): Sample {
  const { runId, history } = scene;
  const { amount, partyKeys, payeeKey, undoable } = deed;
  return {
    runId,
    at,
    amount,
    irreversible: !undoable,
    newcomer:
      partyKeys.length > 0
        ? (partyKeys.find((key) => history.isNew(acquaintanceFor(deed, key), runId)) ?? null)
        : undefined,
    changed: payeeKey ? changedAccounts(scene, deed).length > 0 : undefined,
  };
}

/** An action that was taken back did not stand. */
export function unlearn({ state, history }: Learner, actionId: string): void {
  withdraw(
    history,
    state.taught.filter((lesson) => lesson.actionId === actionId),
  );
  state.taught = state.taught.filter((lesson) => lesson.actionId !== actionId);
}

export function withdraw(history: History, lessons: RunState['taught']): void {
  for (const { habit, actionId } of lessons) history.habits.set(habit, actionId, null);
}

/** A false alarm: what stood is history again, and what looked odd is odd no longer, here or in a later run. */
export function excuse(learner: Learner, now: number): void {
  const { state, history } = learner;
  for (const { habit, actionId, sample } of state.taught) history.addSample(habit, actionId, sample);
  for (const signal of state.signals) excuseSignal(learner, signal, now);
  state.excused = state.excused.slice(-MOST_EXCUSED_FLAGS);
  state.signals = [];
  state.alarms = [];
}

function excuseSignal({ runId, state, history }: Learner, signal: Signal, at: number): void {
  const { action, partyKeys } = signal;
  if (signal.name === 'flagged') {
    state.excused.push(...partyKeys.map((partyKey) => ({ partyKey, flaggedAt: signal.flaggedAt })));
  } else if (signal.name === 'counterparty') {
    for (const key of partyKeys) history.list(key, signal.payeeKey);
  } else if (action && signal.name !== 'integrity') {
    const amount = signal.name === 'amount' ? signal.amount : undefined;
    const sample = { runId, at, amount, irreversible: signal.name === 'irreversible', excused: true };
    history.addSample(habitId(action.agent, action.tool), `${action.id}_${signal.name}`, sample);
  }
}
