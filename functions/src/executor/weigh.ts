// A tool that has thrown may or may not have had its effect. A read just afterwards mostly says which.
import { putOff } from '../ledger/actions.ts';
import type { Draft } from '../ledger/draft.ts';
import { conclude } from '../policy/predicates.ts';
import { mentions } from '../policy/template.ts';
import type { Action, Contract } from '../protocol/action.ts';
import { isObject, type Json, sameJson } from '../protocol/json.ts';
import { MINUTE } from '../protocol/limits.ts';
import type { Manifest } from '../protocol/manifest.ts';
import { leavesTrace } from '../registry/check-manifest.ts';
import { findingsOf, type Loaded } from './check.ts';
import { scopeOf } from './contract.ts';
import { askedBy, byName, compareWithPreState, writtenBy } from './footprint.ts';
import type { Secrets } from './keep.ts';
import { type Look, traceIn } from './observe.ts';
import { type Ending, recordOutcome, windowOf } from './outcome.ts';
import { isAbsent, opened } from './reply.ts';
import { reachesBeyondRead, unseenArguments, unseenFields } from './unseen.ts';

export function canBeRead({ manifest, before }: Contract): boolean {
  return manifest !== undefined && (leavesTrace(manifest) || before !== undefined);
}

/** Whether the resource, against its pre-state, shows the call's effect or shows that it had none. */
export function effectShown(loaded: Loaded, seen: Look): boolean | undefined {
  const { action, contract } = loaded;
  const { manifest, before } = contract;
  if (!manifest || before === undefined || seen.observed === undefined || action.ran) return undefined;
  const { changed, moved, unmoved } = compareWithPreState(manifest, scopeOf(action, contract), seen.observed);
  if (moved || (changed && conclude(findingsOf(loaded, seen)) === 'verified')) return true;
  return (unmoved || !changed) && wouldShow(loaded, manifest, seen.observed) ? false : undefined;
}

/** Whether the read covers what the call does. One that is only there for a precondition may well not. */
function wouldShow({ action, contract }: Loaded, manifest: Manifest, now: Json): boolean {
  const { before = null } = contract;
  if (reachesBeyondRead(action, contract)) return false;
  if (isAbsent(before)) return true;
  const written = writtenBy(manifest, scopeOf(action, contract));
  const unseen = written ? unseenFields(written, before, now) : unseenArguments(contract, before, now);
  if (unseen.length > 0) return false;
  const { tier, resource, undo } = manifest;
  return (
    tier === 'T0' ||
    (tier === 'T1' && resource !== undefined) ||
    written !== undefined ||
    mentions(undo, 'before')
  );
}

/** As far as the call and the resource share names. */
export function holdsWhatWasAsked({ action, contract }: Loaded, observed: Json): boolean {
  const shown = byName(opened(observed));
  const asked = askedBy(contract.manifest ?? { tier: action.tier }, scopeOf(action, contract));
  return [...asked].every(
    ([name, value]) => isObject(value) || !shown.has(name) || sameJson(value, shown.get(name)),
  );
}

/** For a call that its tool or its agent says has failed, or may have. A failed action is never undone. */
export function weighByRead(ending: Ending, loaded: Loaded, seen: Look): Ending {
  const { manifest } = loaded.contract;
  if (ending.state === 'executed' || !manifest) return ending;
  if (leavesTrace(manifest)) {
    const result = traceIn(seen);
    if (result !== undefined) return { ...ending, state: 'executed', source: 'trace', result };
    return { ...ending, lookAgain: ending.state === 'failed' && seen.observed === undefined };
  }
  const shown = effectShown(loaded, seen);
  if (shown && ending.state === 'unknown' && ending.prompt)
    return {
      ...ending,
      state: 'executed',
      source: 'read',
      reason: 'It reported an error, but the resource shows its effect.',
    };
  if (shown)
    return {
      ...ending,
      state: 'unknown',
      reason: 'It was reported as failed, but the resource now looks as if it had run.',
    };
  if (shown === undefined || ending.state === 'failed' || manifest.effect?.landsWithinSeconds) return ending;
  return {
    ...ending,
    state: 'failed',
    source: 'read',
    lookAgain: true,
    reason: 'It reported an error, and the resource is as it was.',
  };
}

/** A request that timed out may still be on its way, and what made a call fail may have kept its trace from being read. */
export function recordWeighed(
  draft: Draft,
  action: Action,
  contract: Contract,
  ending: Ending,
  secrets: Secrets,
): Action {
  const ended = recordOutcome(draft, action, contract, ending, secrets);
  if (!ending.lookAgain) return ended;
  return putOff(
    draft,
    ended,
    'executor',
    draft.now + (ending.source === 'read' ? windowOf(contract) : MINUTE),
  );
}
