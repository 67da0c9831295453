import type { Config } from '../protocol/config.ts';
import { own } from '../protocol/json.ts';
import type { History } from './history.ts';
import { withdraw } from './learning.ts';
import { type Alarm, type Response, type RunState, type Signal, weightOf } from './state.ts';

const THRESHOLD = 1;
/** From mildest to firmest. */
const RESPONSES: readonly Response[] = ['alert', 'freeze', 'reverse'];

/** Signals that tell one story, and so add up. */
export interface Case {
  signals: Signal[];
  /** Absent for the whole run. */
  partyKeys?: string[];
}

export type RaisedAlarm = Alarm & Case;

/** The first of the heaviest of each name: a signal counts once. */
export function counted(signals: readonly Signal[]): Signal[] {
  const heaviest = new Map<Signal['name'], Signal>();
  for (const signal of signals) {
    const other = heaviest.get(signal.name);
    if (!other || weightOf(signal) > weightOf(other)) heaviest.set(signal.name, signal);
  }
  return [...heaviest.values()];
}

export function weigh(signals: readonly Signal[]): number {
  return Math.round(counted(signals).reduce((sum, signal) => sum + weightOf(signal), 0) * 100) / 100;
}

/**
 * The run's own case, and in a batch one for each party with a signal. A new hire and someone else's
 * bonus are two unrelated oddities of one payroll, and do not add up.
 */
export function casesOf({ signals, served }: RunState): Case[] {
  const batches = new Set(served.filter(({ batch }) => batch).map(({ tool }) => tool));
  const inBatch = new Set(
    signals.flatMap(({ action, partyKeys }) => (action && batches.has(action.tool) ? partyKeys : [])),
  );
  const shared = signals.filter(({ partyKeys }) => !partyKeys.some((key) => inBatch.has(key)));
  const ofParty = (key: string): Case => {
    const theirs = signals.filter(({ partyKeys }) => partyKeys.includes(key));
    const others = weigh(theirs) >= THRESHOLD ? [] : shared;
    const partyKeys = [...new Set([key, ...others.flatMap((signal) => signal.partyKeys)])];
    return { signals: [...theirs, ...others], partyKeys };
  };
  return [{ signals: shared }, ...Array.from(inBatch, ofParty)];
}

/** Whether these signals make an alarm for the whole run, or for one of these parties. */
export function wouldAlarm(state: RunState, parties?: readonly string[]): boolean {
  return casesOf(state).some(
    ({ signals, partyKeys }) =>
      weigh(signals) >= THRESHOLD &&
      (!partyKeys || !parties || partyKeys.some((key) => parties.includes(key))),
  );
}

/**
 * Notes and returns the alarms that are due and not yet raised. Call it at the head of the run: part of
 * the way along, a batch can still look like one dealing.
 */
export function raiseAlarms(
  { state, history }: { state: RunState; history: History },
  responseOf: (agent: string) => Response,
): RaisedAlarm[] {
  const raised: RaisedAlarm[] = [];
  for (const { signals, partyKeys } of casesOf(state)) {
    if (weigh(signals) < THRESHOLD) continue;
    const response = responseTo(signals, responseOf);
    const firmEnough = state.alarms.filter((alarm) => rank(alarm.response) >= rank(response));
    const fresh = partyKeys?.filter((key) => !firmEnough.some((alarm) => alarm.partyKeys?.includes(key)));
    if (firmEnough.some((alarm) => !alarm.partyKeys) || fresh?.length === 0) continue;
    if (state.alarms.length === 0) withdraw(history, state.taught);
    const earlier = state.alarms.find((alarm) => alarm.response === response);
    state.alarms = [
      ...state.alarms.filter((alarm) => alarm !== earlier),
      fresh ? { response, partyKeys: [...(earlier?.partyKeys ?? []), ...fresh] } : { response },
    ];
    raised.push({ response, signals, partyKeys: fresh });
  }
  return raised;
}

/** An agent that has left the configuration can no longer say what it wants, so a person decides. */
export function responsesIn({ agents }: Config): (agent: string) => Response {
  return (agent) => own(agents, agent)?.onAlarm ?? 'freeze';
}

/** The firmest response that the signals would reach with only the agents that allow it. */
function responseTo(signals: readonly Signal[], responseOf: (agent: string) => Response): Response {
  const allows = ({ action }: Signal, response: Response): boolean =>
    !action || rank(action.shadow ? 'alert' : responseOf(action.agent)) >= rank(response);
  const reaches = (response: Response): boolean =>
    weigh(signals.filter((signal) => allows(signal, response))) >= THRESHOLD;
  return RESPONSES.findLast(reaches) ?? 'alert';
}

function rank(response: Response): number {
  return RESPONSES.indexOf(response);
}
