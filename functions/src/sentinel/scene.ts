import type { DocumentSnapshot } from '@google-cloud/firestore';
import { fleetRef, type RunKey, ref } from '../ledger/documents.ts';
import { randomId } from '../platform/digest.ts';
import { snapshotsSoon } from '../platform/firestore.ts';
import { type FleetSetup, loadSetup } from '../registry/configs.ts';
import type { Fact } from './facts.ts';
import { History } from './history.ts';
import { Mentions } from './mentions.ts';
import { needsOf, reliedOn } from './needs.ts';
import { type Scene, stanceOf } from './signals.ts';
import type { RunState } from './state.ts';
import {
  acquaintanceRef,
  habitRef,
  mentionsRef,
  NEW_WATCH,
  readMixed,
  readStanding,
  type Watch,
  watchRef,
} from './store.ts';

export interface Position {
  /** The run's last entry, or 0 if there is no such run. */
  head: number;
  watch: Watch;
  /** The run and the watch as they were read, until either is written. */
  read?: DocumentSnapshot[];
  setup: FleetSetup;
}

export async function readPosition(run: RunKey): Promise<Position> {
  const [fleet, ...read] = await snapshotsSoon([
    fleetRef(run.fleet),
    ref(run.fleet, 'runs', run.runId),
    watchRef(run),
  ]);
  const [head, watch] = read;
  return {
    head: head?.get('seq') ?? 0,
    watch: (watch?.data() as Watch | undefined) ?? NEW_WATCH,
    read,
    setup: await loadSetup(run.fleet, fleet?.get('configDigest') ?? null),
  };
}

/** Reads all that folding these facts will look up. `mentions` are those of a fold that is not being stored. */
export async function readScene(
  run: RunKey,
  { setup, state, mentions }: { setup: FleetSetup; state: RunState; mentions?: Mentions },
  facts: readonly Fact[],
): Promise<Scene> {
  const { fleet, runId } = run;
  const needs = needsOf(facts, state);
  const get = await readMixed([
    ...(needs.mentions && !mentions ? [mentionsRef(run)] : []),
    ...needs.habits.map((id) => habitRef(fleet, id)),
    ...needs.parties.map((id) => acquaintanceRef(fleet, id)),
    ...needs.flags.map((key) => ref(fleet, 'intel', key)),
  ]);

  const standing = new Map<string, boolean>();
  const history = new History(({ actionId }) => standing.get(actionId));
  for (const id of needs.habits) history.habits.pages.set(id, get(habitRef(fleet, id))?.items ?? {});
  for (const id of needs.parties) history.parties.pages.set(id, get(acquaintanceRef(fleet, id))?.items ?? {});
  const relied = reliedOn(facts, history, runId);
  for (;;) {
    const doubted = relied.flatMap((id) => history.inDoubt(id, runId) ?? []);
    if (doubted.length === 0) break;
    for (const [actionId, stands] of await readStanding(fleet, doubted)) standing.set(actionId, stands);
  }

  const flags = needs.flags.flatMap((key) => get(ref(fleet, 'intel', key)) ?? []);
  return {
    runId,
    state,
    history,
    mentions: mentions ?? new Mentions(get(mentionsRef(run)) ?? { salt: randomId() }),
    flags: new Map(flags.map(({ key, createdAt }) => [key, createdAt])),
    ...stanceOf(setup),
  };
}
