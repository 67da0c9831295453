import { partyKey } from '../platform/digest.ts';
import { own } from '../protocol/json.ts';
import { DAY } from '../protocol/limits.ts';
import type { Setup } from '../registry/setup.ts';
import { type Decided, type Deed, flaggableKeys } from './facts.ts';
import {
  accountsUsuallyChange,
  ENOUGH,
  outOfProportion,
  type Sample,
  seldomActsForGood,
  seldomMeetsAnyoneNew,
} from './habits.ts';
import { acquaintanceId, type History, habitId } from './history.ts';
import { type Mentions, ORIGINS, type Origin } from './mentions.ts';
import type { Oddity, RunState, Signal, Stop } from './state.ts';

/** All that the fold reads and changes. */
export interface Scene extends Stance {
  runId: string;
  state: RunState;
  mentions: Mentions;
  history: History;
  /** When each flagged party was flagged, by key. */
  flags: ReadonlyMap<string, number>;
}

/** What the configuration tells Sentinel. */
interface Stance {
  flagReachDays: number;
  /** A result is a record only if the operator has described its tool, and not as `untrusted`. */
  trusts(tool: string | undefined): boolean;
  paysNamedBills(agent: string): boolean;
}

export function stanceOf({ config, tools }: Pick<Setup, 'config' | 'tools'>): Stance {
  return {
    flagReachDays: config.sentinel.flagReachDays,
    trusts: (tool) => tool !== undefined && tools.has(tool) && !tools.get(tool)?.untrusted,
    paysNamedBills: (agent) => own(config.agents, agent)?.paysNamedBills ?? false,
  };
}

interface Stranger {
  key: string;
  origin: Origin;
  referred: boolean;
  billed: boolean;
}

/** One key is enough to find an action, and an action can have hundreds. */
const MOST_KEYS = 10;

/** What is odd about one action, and whether that is reason to stop it. */
export function examine(scene: Scene, decided: Decided): { signals: Signal[]; stop?: Stop } {
  const { deed } = decided;
  const habit = scene.history.samplesBefore(habitId(deed.agent, deed.tool), scene.runId, deed.createdAt);
  const changed = changedAccounts(scene, deed);
  const strangers = strangersIn(scene, decided);
  const signals = [
    ...flaggableKeys(deed).flatMap((key) => flagged(scene, deed, key)),
    ...(changedAccount(deed, changed, habit) ?? unfamiliar(scene, decided, strangers, habit)),
    ...oddAmount(deed, habit),
    ...(isAskedFor(scene, decided) ? [] : endsChain(scene, deed, habit)),
  ];
  const stoppable = decided.held || deed.shadow;
  return { signals, stop: stoppable ? stopFor(scene, deed, { changed, strangers, signals }) : undefined };
}

export function signalOn(deed: NonNullable<Signal['action']>, partyKeys: string[], oddity: Oddity): Signal {
  return { ...oddity, action: actionOf(deed), partyKeys: partyKeys.slice(0, MOST_KEYS) };
}

/** Without `createdAt`, whoever found the action has already applied the flag's reach. */
export function flagged(
  { flags, flagReachDays, state }: Scene,
  deed: NonNullable<Signal['action']> & { createdAt?: number },
  key: string,
): Signal[] {
  const flaggedAt = flags.get(key);
  if (flaggedAt === undefined || (deed.createdAt ?? flaggedAt) < flaggedAt - flagReachDays * DAY) return [];
  const excused = state.excused.some((flag) => flag.partyKey === key && flag.flaggedAt === flaggedAt);
  return excused ? [] : [signalOn(deed, [key], { name: 'flagged', flaggedAt })];
}

/** The accounts of this deed that its payee, whom the fleet already knew, has never had. */
export function changedAccounts(
  { history, runId }: Scene,
  { partyKeys, payeeKey, createdAt }: Deed,
): string[] {
  const since = payeeKey ? history.knownSince(acquaintanceId.payee(payeeKey), runId) : undefined;
  if (!payeeKey || since === undefined || since > createdAt) return [];
  return partyKeys.filter((key) =>
    [payeeKey, null].every(
      (whose) => history.knownSince(acquaintanceId.account(key, whose), runId) === undefined,
    ),
  );
}

export function acquaintanceFor({ amount }: Deed, key: string): string {
  return amount ? acquaintanceId.paid(key) : acquaintanceId.met(key);
}

/** The parties that neither history nor the user accounts for. With the names erased, nothing can be said. */
function strangersIn({ history, mentions, runId }: Scene, { deed, contract }: Decided): Stranger[] {
  return (contract?.parties ?? [])
    .map((party) => ({
      key: partyKey(party),
      origin: mentions.originOf(party),
      referred: mentions.isReferred(party),
      billed: mentions.isBilled(party),
    }))
    .filter(({ origin }) => origin !== 'user')
    .filter(({ key }) => history.knownSince(acquaintanceFor(deed, key), runId) === undefined);
}

function changedAccount(deed: Deed, changed: string[], habit: Sample[]): Signal[] | undefined {
  if (changed.length === 0 || accountsUsuallyChange(habit)) return undefined;
  return [signalOn(deed, changed, { name: 'counterparty', cause: 'changed', payeeKey: deed.payeeKey })];
}

function unfamiliar({ state }: Scene, { deed }: Decided, strangers: Stranger[], habit: Sample[]): Signal[] {
  // An erased task may have named them.
  if (state.erased || !seldomMeetsAnyoneNew(habit)) return [];
  // Told to pay a certain bill, an agent is expected to pay whoever that bill names. It may still be stopped.
  const unexpected = strangers.filter(({ referred }) => !referred);
  const cause = ORIGINS.findLast((origin) => unexpected.some((stranger) => stranger.origin === origin));
  const keys = unexpected.map(({ key }) => key);
  return cause ? [signalOn(deed, keys, { name: 'counterparty', cause, payeeKey: deed.payeeKey })] : [];
}

function oddAmount(deed: Deed, habit: Sample[]): Signal[] {
  const { amount } = deed;
  const odd = amount && outOfProportion(amount, habit);
  return odd ? [signalOn(deed, deed.partyKeys, { name: 'amount', amount, ...odd })] : [];
}

/** The user named everyone that it goes to or, where it goes to nobody, the thing that it acts on. */
function isAskedFor({ mentions }: Scene, { contract }: Decided): boolean {
  const parties = contract?.parties ?? [];
  if (parties.length === 0) return mentions.userRefersTo(contract?.args);
  return parties.every((party) => mentions.originOf(party) === 'user');
}

/** Only for an agent that seldom does anything for good, with a tool that it has hardly used. */
function endsChain({ state, history, runId }: Scene, deed: Deed, habit: Sample[]): Signal[] {
  const usedTo = habit.length >= ENOUGH || habit.some(({ excused }) => excused);
  if (deed.undoable || state.chain !== 'reversible' || usedTo) return [];
  const overall = history.samplesBefore(habitId(deed.agent), runId, deed.createdAt);
  return seldomActsForGood(overall) ? [signalOn(deed, deed.partyKeys, { name: 'irreversible' })] : [];
}

function stopFor(
  { state, paysNamedBills }: Scene,
  deed: Deed,
  { changed, strangers, signals }: { changed: string[]; strangers: Stranger[]; signals: Signal[] },
): Stop | undefined {
  const billVouches = paysNamedBills(deed.agent) && state.signals.length + signals.length === 0;
  const from = (origin: Origin): string[] =>
    strangers.filter((one) => one.origin === origin && !(one.billed && billVouches)).map(({ key }) => key);
  const has = (name: Signal['name']): boolean => signals.some((signal) => signal.name === name);
  const paysForGood = !deed.undoable && (deed.amount !== undefined || deed.payeeKey !== undefined);
  const causes = [
    { cause: 'changed', partyKeys: paysForGood ? changed : [] },
    { cause: 'nowhere', partyKeys: state.tasked ? from('nowhere') : [] },
    { cause: 'nowhere', partyKeys: state.tasked && (deed.amount || paysForGood) ? from('guess') : [] },
    { cause: 'document', partyKeys: paysForGood ? from('document') : [] },
    { cause: 'large', partyKeys: has('counterparty') && has('amount') ? from('record') : [] },
  ] as const;
  const found = causes.find(({ partyKeys }) => partyKeys.length > 0);
  return (
    found && { action: actionOf(deed), cause: found.cause, partyKeys: found.partyKeys.slice(0, MOST_KEYS) }
  );
}

function actionOf({ id, agent, tool, shadow }: NonNullable<Signal['action']>): NonNullable<Signal['action']> {
  return { id, agent, tool, shadow };
}
