import type { Decided, Deed, Fact } from './facts.ts';
import { learn, unlearn } from './learning.ts';
import { examine, flagged, type Scene, signalOn } from './signals.ts';
import { isAlarmed, type RunState, type Signal, type Stop } from './state.ts';

const MOST_SIGNALS = 300;
const MOST_READS = 50;
const MOST_TOOLS = 100;
const MOST_UNVOUCHED = 200;

export interface Findings {
  /** Those that the run did not have before. */
  signals: Signal[];
  stops: Stop[];
  /** Held actions that no rule stops, in a run that has a signal. A model may look at these. */
  doubts: string[];
}

/** Folds facts into the scene, in order. It reads no clock and no store, and how the facts are cut up changes nothing. */
export function fold(scene: Scene, facts: readonly Fact[]): Findings {
  const findings: Findings = { signals: [], stops: [], doubts: [] };
  for (const fact of facts) step(scene, fact, findings);
  return findings;
}

function step(scene: Scene, fact: Fact, findings: Findings): void {
  const { state, mentions } = scene;
  const raise = (signals: Signal[]): void => addSignals(state, signals, findings);
  switch (fact.kind) {
    case 'task':
      state.tasked = true;
      state.task = fact.payload ?? null;
      mentions.told(fact.text);
      break;
    case 'read':
      mentions.wrote(fact.args);
      mentions.read(fact.result, {
        trusted: scene.trusts(fact.tool),
        referred: mentions.userRefersTo(fact.args),
      });
      break;
    case 'screened':
      mentions.read(fact.content, { trusted: false, referred: mentions.userRefersTo(fact.name) });
      if (fact.matched) raise([{ name: 'integrity', cause: 'screening', partyKeys: [] }]);
      break;
    case 'decided':
      if (fact.deed.tier === 'read') beginRead(scene, fact);
      else decide(scene, fact, findings);
      mentions.wrote(fact.contract?.args);
      break;
    case 'executed': {
      const { deed, result } = fact;
      const trusted = scene.trusts(deed.tool);
      if (deed.tier === 'read') {
        mentions.read(result, { trusted, referred: state.referredReads.includes(deed.id) });
      } else {
        mentions.returned(result, trusted);
        if (!state.unvouched.includes(deed.id)) learn(scene, deed, fact.at);
      }
      break;
    }
    case 'mismatched':
      raise([signalOn(fact.deed, fact.deed.partyKeys, { name: 'integrity', cause: 'mismatch' })]);
      break;
    case 'flagged':
      raise(fact.actions.flatMap((action) => flagged(scene, action, fact.partyKey)));
      break;
    case 'approved':
      // A person has been shown this action, and has let it go.
      state.signals = state.signals.filter(
        (signal) =>
          signal.action?.id !== fact.actionId || isSettled(state, signal) || signal.name === 'flagged',
      );
      break;
    case 'taken_back':
      unlearn(scene, fact.actionId);
      break;
    case 'erased':
      state.erased = true;
      mentions.forget();
      break;
  }
}

function beginRead({ state, mentions }: Scene, { deed, contract }: Decided): void {
  if (!mentions.userRefersTo(contract?.args)) return;
  state.referredReads = [...state.referredReads, deed.id].slice(-MOST_READS);
}

function decide(scene: Scene, fact: Decided, findings: Findings): void {
  const { state, mentions } = scene;
  const { deed, contract, held } = fact;
  // The pre-state is read too: a reply goes to whoever the ticket names.
  mentions.returned(contract?.before, scene.trusts(deed.tool));
  const { signals, stop } = examine(scene, fact);
  addSignals(state, signals, findings);
  if (stop && deed.shadow) state.unvouched = [...state.unvouched, deed.id].slice(-MOST_UNVOUCHED);
  if (stop) findings.stops.push(stop);
  else if (held && !deed.shadow && state.signals.length > 0) findings.doubts.push(deed.id);
  noteDeed(state, deed);
}

function addSignals(state: RunState, signals: Signal[], findings: Findings): void {
  findings.signals.push(...signals.filter((signal) => addSignal(state, signal)));
}

function addSignal(state: RunState, signal: Signal): boolean {
  const identity = ({ name, action, partyKeys }: Signal): string =>
    JSON.stringify([name, action?.agent, action?.tool, action?.shadow, partyKeys]);
  const wanted = identity(signal);
  if (state.signals.some((other) => identity(other) === wanted)) return false;
  state.signals.push(signal);
  if (state.signals.length > MOST_SIGNALS) {
    // A flag that has not had its alarm yet is never the one to go.
    const spare = state.signals.findIndex(
      (other) => other.action && (other.name !== 'flagged' || isSettled(state, other)),
    );
    if (spare >= 0) state.signals.splice(spare, 1);
  }
  return true;
}

function isSettled(state: RunState, signal: Signal): boolean {
  return isAlarmed(state, signal.partyKeys);
}

function noteDeed(state: RunState, { tool, partyKeys, undoable }: Deed): void {
  if (!undoable) state.chain = 'irreversible';
  else if (state.chain === 'empty') state.chain = 'reversible';
  if (partyKeys.length === 0) return;
  const served = state.served.find((one) => one.tool === tool);
  if (!served && state.served.length < MOST_TOOLS) {
    state.served.push({ tool, first: partyKeys.slice(0, 10), batch: false });
  } else if (served) {
    // Someone on every call, such as a copy to the office, does not make it one dealing.
    const within = (these: string[], those: string[]): boolean => these.every((key) => those.includes(key));
    served.batch ||= !within(served.first, partyKeys) && !within(partyKeys, served.first);
  }
}
