import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { change } from '../ledger/change.ts';
import { type RunKey, ref } from '../ledger/documents.ts';
import { read } from '../platform/firestore.ts';
import { annotate, measureLag, span } from '../platform/telemetry.ts';
import type { Entry } from '../protocol/entry.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { FLEET_RUN } from '../protocol/words.ts';
import { raiseAlarms, responsesIn } from './alarms.ts';
import { Backlog } from './backlog.ts';
import { type Fact, isPressing } from './facts.ts';
import { type Findings, fold } from './fold.ts';
import { readPage } from './pages.ts';
import { recordAlarm, recordBreak, recordSignal, recordStop } from './respond.ts';
import { review } from './review.ts';
import { type Position, readPosition, readScene } from './scene.ts';
import type { Scene } from './signals.ts';
import { mentionsRef, putWatch, stageHistory, stateOf, type Watch, watchRef } from './store.ts';

const REVIEWS_AT_ONCE = 8;

/** For each run being watched in this instance: that pass, and the one that later callers share, with the last entry that they want. */
const passes = new Map<string, { current: Promise<void>; next?: Promise<void>; wanted: number }>();

/** How far each run is known to have been judged. That only ever grows, so an older figure is still true. */
const judged = new LRUCache<string, number>({ max: 10_000 });
const keyOf = ({ fleet, runId }: RunKey): string => `${fleet}/${runId}`;

/** The trigger. Most entries cannot change a score, and cost nothing here: a later pass takes them along. */
export async function onEntry(entry: Entry): Promise<void> {
  const run = { fleet: entry.fleet, runId: entry.runId };
  if (run.runId === FLEET_RUN || entry.seq <= (judged.get(keyOf(run)) ?? 0)) return;
  if (!isPressing(entry) && !(entry.kind === 'reversal_ended' && (await isStillHistory(run)))) return;
  await span('sentinel', { follows: entry.trace, attributes: { fleet: run.fleet } }, () => {
    measureLag('sentinel', run.fleet, entry.at);
    return watchThrough(run, entry.seq);
  });
}

/** A run that an operator has undone stops being history now, and not at the next sweep. */
async function isStillHistory(run: RunKey): Promise<boolean> {
  const { taught, alarms } = stateOf(await read(watchRef(run)));
  return taught.length > 0 && alarms.length === 0;
}

/** When this resolves, every entry that existed when it was called has been scored and acted on. */
export function watchRun(run: RunKey, now?: number): Promise<void> {
  return run.runId === FLEET_RUN ? Promise.resolve() : watchThrough(run, Number.POSITIVE_INFINITY, now);
}

function watchThrough(run: RunKey, seq: number, now?: number): Promise<void> {
  const key = keyOf(run);
  const start = (): Promise<void> => {
    const current = catchUp({ fleet: run.fleet, runId: run.runId }, { now, alarms: true }).finally(() => {
      if (!passes.get(key)?.next) passes.delete(key);
    });
    passes.set(key, { current, wanted: 0 });
    return current;
  };
  const pass = passes.get(key);
  if (!pass) return start();
  // The pass under way may have read the head before the caller's entry was written.
  pass.wanted = Math.max(pass.wanted, seq);
  pass.next ??= pass.current.then(
    () => (pass.wanted > (judged.get(key) ?? 0) ? start() : void passes.delete(key)),
    start,
  );
  return pass.next;
}

interface Pass {
  now?: number;
  /** Without it, any that are due are left for the next pass. */
  alarms: boolean;
  /** The runs that wait for this one to be scored, each for the next. */
  waiting?: string[];
}

/** Scores up to the head as it is now, and has the model look at what is in doubt. */
export async function catchUp(run: RunKey, pass: Pass): Promise<void> {
  const { watch, setup } = await scoreToHead(run, pass);
  const shared = { state: stateOf(watch), config: setup.config, now: pass.now };
  await pLimit(REVIEWS_AT_ONCE).map(watch.reviews, (actionId) => review(run, actionId, shared));
  judged.set(keyOf(run), watch.judged);
}

async function scoreToHead(run: RunKey, pass: Pass): Promise<Position> {
  let position = await readPosition(run);
  const target = position.head;
  while ((pass.alarms ? position.watch.judged : position.watch.cursor) < target) {
    const watch = await advance(run, position, pass);
    // Another instance got there first. What it committed may be all that was wanted.
    position = watch ? { ...position, watch, read: undefined } : await readPosition(run);
    // Only tampering moves a head back, and the tripwire reports it.
    if (position.head < target) break;
  }
  return position;
}

/** Scores one page, and commits the cursor with all that follows from it. Undefined if the watch had moved. */
async function advance(run: RunKey, position: Position, pass: Pass): Promise<Watch | undefined> {
  const { head, watch, setup } = position;
  const { config } = setup;
  const page = await readPage(run, watch.cursor, head);
  const { scene, signals, stops, doubts } = await foldOnHistory(run, position, page.facts, pass);
  const judges = pass.alarms && page.through >= head;
  const raised = judges ? raiseAlarms(scene, responsesIn(config)) : [];
  if (raised.length > 0) annotate({ alarms: raised.length });
  const reached = { cursor: page.through, judged: judges ? page.through : watch.judged };

  const halted = scene.state.alarms.some((alarm) => alarm.response !== 'alert' && !alarm.partyKeys);
  const reviews = config.gemini && !halted ? [...watch.reviews, ...doubts] : watch.reviews;
  return change(run, {
    now: pass.now,
    reads: [watchRef(run), ...stops.map(({ action }) => ref(run.fleet, 'actions', action.id))],
    readEarlier: position.read,
    besideRun: true,
    apply(draft) {
      if ((draft.get(watchRef(run))?.version ?? 0) !== watch.version) return undefined;
      if (page.brokenAt) recordBreak(draft, page.brokenAt);
      for (const signal of signals) recordSignal(draft, signal);
      const reversals = [...watch.reversals, ...raised.flatMap((alarm) => recordAlarm(draft, alarm) ?? [])];
      for (const stop of stops) recordStop(draft, stop, config);
      stageHistory(draft, scene.history);
      if (scene.mentions.changed) draft.replace(mentionsRef(run), scene.mentions.stored());
      putWatch(draft, { ...reached, reviews, reversals, state: JSON.stringify(scene.state) });
      return draft.get(watchRef(run));
    },
  });
}

/** Folds, and while that shows new gaps in history, scores the runs that can fill them and folds again. */
async function foldOnHistory(
  run: RunKey,
  { setup, watch }: Position,
  facts: readonly Fact[],
  { now, waiting = [] }: Pass,
): Promise<Findings & { scene: Scene }> {
  const backlog = new Backlog(run, facts, waiting.length);
  for (;;) {
    const scene = await readScene(run, { setup, state: stateOf(watch) }, facts);
    const findings = fold(scene, facts);
    const behind = await backlog.runsBehind(scene, findings);
    if (!behind) return { scene, ...findings };
    const pass = { now, alarms: true, waiting: [...waiting, run.runId] };
    for (const runId of behind.filter((other) => !waiting.includes(other)))
      await scoreToHead({ fleet: run.fleet, runId }, pass).catch(unlessAltered);
  }
}

/** One altered run must not keep others from being scored. */
function unlessAltered(error: unknown): void {
  if (!(error instanceof PalinodeError && error.code === 'record_altered')) throw error;
}
