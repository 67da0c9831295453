// History is written as runs are scored, and triggers can come late or never. Where a verdict would rest on
// what history lacks, the earlier runs that could supply it are scored first.
import type { Query } from '@google-cloud/firestore';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { acrossShards, all, dealingsWith, type RunKey } from '../ledger/documents.ts';
import type { Action } from '../protocol/action.ts';
import { MINUTE, SECOND } from '../protocol/limits.ts';
import type { Deed, Fact } from './facts.ts';
import type { Findings } from './fold.ts';
import { ENOUGH } from './habits.ts';
import { acquaintanceId, habitId } from './history.ts';
import { examinedIn } from './needs.ts';
import type { Scene } from './signals.ts';
import { readMixed, watchRef } from './store.ts';

/** How many of the latest actions are looked at, for each gap. */
const LOOK_BACK = 16;
/** How many runs may wait in a row, each for the next to be scored. */
const MOST_WAITING = 4;

/** Whose actions, up to a time, could change what was found. */
interface Gap {
  /** `habit` is an agent too, asked about for no more than a thin habit. */
  of: 'agent' | 'habit' | 'party' | 'payee';
  key: string;
  until: number;
}

type Lead = Pick<Action, 'runId' | 'state' | 'lastSeq' | 'createdAt'>;

/** For one page of one run. It asks about each gap once. */
export class Backlog {
  readonly #run: RunKey;
  readonly #facts: readonly Fact[];
  readonly #waiting: number;
  readonly #asked = new Map<string, Gap>();

  /** `waiting` counts the runs that wait for this one. */
  constructor(run: RunKey, facts: readonly Fact[], waiting: number) {
    this.#run = run;
    this.#facts = facts;
    this.#waiting = waiting;
  }

  /**
   * The runs to score before folding again, oldest first, or undefined where this fold stands. The list can
   * be empty: a run's trigger may have come since history was read.
   */
  async runsBehind(scene: Scene, findings: Findings): Promise<string[] | undefined> {
    if (this.#waiting >= MOST_WAITING) return undefined;
    // A thin habit only ever hides a signal, and following those back could lead through a whole backlog.
    const thin = this.#waiting === 0 ? thinHabits(scene, this.#facts) : [];
    const { state } = scene;
    if (thin.length > 0)
      state.lookedBack = [...new Set([...(state.lookedBack ?? []), ...thin.map(({ key }) => key)])];
    const known = this.#asked.size;
    for (const gap of [...thin, ...gapsBehind(scene, this.#facts, findings)]) {
      const name = `${gap.of} ${gap.key}`;
      if (!this.#asked.has(name)) this.#asked.set(name, gap);
    }
    return runsIn(this.#run, [...this.#asked.values()].slice(known));
  }
}

/** An oddity or a stop may be for want of history, and so may the want of a changed account. */
function gapsBehind({ history, runId }: Scene, facts: readonly Fact[], { signals, stops }: Findings): Gap[] {
  const odd = signals.filter(({ name }) => name !== 'flagged' && name !== 'integrity');
  return examinedIn(facts).flatMap(({ deed }) => {
    const gap = (of: Gap['of'], key: string): Gap => ({ of, key, until: deed.createdAt });
    const own = odd.filter(({ action }) => action?.id === deed.id);
    const strangers = [
      ...own.filter(({ name }) => name === 'counterparty'),
      ...stops.filter(({ action }) => action.id === deed.id),
    ].flatMap(({ partyKeys }) => partyKeys);
    const { payeeKey, partyKeys } = deed;
    const newPayee = payeeKey && partyKeys.length > 0 && history.isNew(acquaintanceId.payee(payeeKey), runId);
    return [
      ...(own.length > 0 ? [gap('agent', deed.agent)] : []),
      ...strangers.map((key) => gap('party', key)),
      ...(newPayee ? [gap('payee', payeeKey)] : []),
    ];
  });
}

/** A habit that is too thin to be evidence. That is the lasting state of a rare tool, so a run asks once for each agent. */
function thinHabits({ history, runId, state }: Scene, facts: readonly Fact[]): Gap[] {
  const isThin = ({ agent, tool, createdAt, amount, partyKeys, undoable }: Deed): boolean =>
    (amount !== undefined || partyKeys.length > 0 || !undoable) &&
    !state.lookedBack?.includes(agent) &&
    history.samplesBefore(habitId(agent, tool), runId, createdAt).length < ENOUGH;
  return examinedIn(facts).flatMap(({ deed }) =>
    isThin(deed) ? { of: 'habit' as const, key: deed.agent, until: deed.createdAt } : [],
  );
}

async function runsIn({ fleet, runId }: RunKey, gaps: readonly Gap[]): Promise<string[] | undefined> {
  const found = await pLimit(8).map(gaps, (gap) =>
    gap.of === 'habit' ? sharedLeads(fleet, gap) : leadsIn(fleet, gap),
  );
  const stood = found.flat().filter((action) => action.state === 'executed' && action.runId !== runId);
  if (stood.length === 0) return undefined;
  const watchOf = (action: Lead) => watchRef({ fleet, runId: action.runId });
  const get = await readMixed(stood.map(watchOf));
  const behind = stood.filter((action) => (get(watchOf(action))?.judged ?? 0) < action.lastSeq);
  return [...new Set(behind.sort((a, b) => a.createdAt - b.createdAt).map((action) => action.runId))];
}

const recent = new LRUCache<string, { askedAt: number; leads: Promise<Lead[]> }>({ max: 1000, ttl: MINUTE });

/** An agent's runs that begin in the same second share one query, if it was sent after their actions were decided. */
async function sharedLeads(fleet: string, gap: Gap): Promise<Lead[]> {
  const until = Math.ceil(gap.until / SECOND) * SECOND;
  const key = `${fleet}/${until}/${gap.key}`;
  let shared = recent.get(key);
  if (!shared || shared.askedAt <= gap.until) {
    shared = { askedAt: Date.now(), leads: leadsIn(fleet, { ...gap, until }) };
    recent.set(key, shared);
    shared.leads.catch(() => recent.delete(key));
  }
  return (await shared.leads).filter(({ createdAt }) => createdAt <= gap.until);
}

async function leadsIn(fleet: string, gap: Gap): Promise<Lead[]> {
  const latest = actionsOf(fleet, gap).where('createdAt', '<=', gap.until).orderBy('createdAt', 'desc');
  const { docs } = await latest.select('runId', 'state', 'lastSeq', 'createdAt').limit(LOOK_BACK).get();
  return docs.map((snapshot) => snapshot.data() as Lead);
}

function actionsOf(fleet: string, { of, key }: Gap): Query<Action> {
  if (of === 'agent' || of === 'habit') return acrossShards(all(fleet, 'actions')).where('agent', '==', key);
  return dealingsWith(fleet, key)[of === 'party' ? 0 : 1] as Query<Action>;
}
