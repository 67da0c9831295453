import { setTimeout as sleep } from 'node:timers/promises';
import { changeAction, record } from '../ledger/actions.ts';
import type { Draft } from '../ledger/draft.ts';
import { openIncident } from '../ledger/incidents.ts';
import { readPayloads } from '../ledger/payloads.ts';
import { ExpressionError, type Scope } from '../policy/expression.ts';
import { conclude, examine, type States } from '../policy/predicates.ts';
import { fill } from '../policy/template.ts';
import type { Action, Contract, Finding, Observation } from '../protocol/action.ts';
import { type Json, sameJson } from '../protocol/json.ts';
import { SECOND } from '../protocol/limits.ts';
import type { Predicate } from '../protocol/manifest.ts';
import { leavesTrace } from '../registry/check-manifest.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { scopeOf } from './contract.ts';
import { compareWithPreState, writtenBy } from './footprint.ts';
import { keepObservation, type Secrets } from './keep.ts';
import { agentObserves, type Look, look, traceIn, withTrace } from './observe.ts';
import { isAbsent } from './reply.ts';
import { unseenFields } from './unseen.ts';

/** An action with what its payloads hold. */
export interface Loaded {
  action: Action;
  contract: Contract;
  result?: Json;
}

const by = 'executor';

/** A longer window is carried on by the timer. */
const LONGEST_WAIT = 20 * SECOND;

/** A read that does not show what the call asked for may only be behind, for this long. */
const LAG = SECOND;

interface Checking {
  secrets?: Secrets;
  /** What the agent's own process read, just after the call. */
  reported?: Look;
  /** The invocation that has just recorded the outcome. */
  firstHand?: boolean;
}

/** What the reads so far have shown. */
type Watched = Pick<Observation, 'observed' | 'error' | 'left' | 'findings'>;

/** Reads the effect until it is as expected or the window closes, and records the verdict. */
export async function checkEffect(
  setup: FleetSetup,
  loaded: Loaded,
  { secrets, reported, firstHand }: Checking = {},
): Promise<Action> {
  const { action, contract, result } = loaded;
  const { checkUntil, freshUntil = 0 } = action;
  const { manifest } = contract;
  if (!checkUntil || !manifest) return action;
  const scope = scopeOf(action, contract, result);
  const began = Date.now();
  const stopAt = Math.min(checkUntil, began + LONGEST_WAIT);
  const [earlier] = await readPayloads<[Observation]>(setup.fleet, [action.observation]);
  let left = earlier?.left;
  // While the reads follow the call without a gap, what they show is its work.
  let watching = reported !== undefined || (firstHand ? freshUntil > 0 : began < freshUntil);
  for (let pause = 50; ; pause = Math.min(pause * 2, SECOND)) {
    const readAt = Date.now();
    const seen = reported ?? (await look(setup, manifest, scope));
    const findings = findingsOf(loaded, seen);
    const check = conclude(findings);
    const { observed } = seen;
    const early = readAt < began + LAG;
    watching &&= observed !== undefined;
    const { changed = true, unmoved } =
      observed === undefined || contract.before === undefined
        ? {}
        : compareWithPreState(manifest, scope, observed);
    const shown = changed && !unmoved && (contract.before !== undefined || traceIn(seen) !== undefined);
    // Otherwise the first change counts: in the rest of the window, a person may have edited it.
    if (watching && (check === 'verified' || (left === undefined && shown && early))) left = observed;

    // With no predicates the read is still evidence for the undo. A worker that is away is not waited for.
    const unread = observed === undefined && !seen.refused && !agentObserves(setup, manifest);
    const behind = watching && early && unmoved;
    const settled = reported || (!behind && (check === 'verified' || (check === 'unchecked' && !unread)));
    if (settled || Date.now() >= checkUntil) {
      if (left === undefined && watching && (early || !shown)) left = observed;
      return recordCheck(
        setup.fleet,
        loaded,
        { ...seen, left, findings: [...findings, ...unseenIn(loaded, seen)] },
        secrets,
      );
    }
    if (Date.now() >= stopAt && stopAt < checkUntil)
      return left === undefined || earlier ? action : keepLeft(setup.fleet, loaded, left, secrets);
    await sleep(Math.min(pause, stopAt - Date.now()));
  }
}

/** Fields that the undo is to restore, and that the read does not show. */
function unseenIn({ action, contract, result }: Loaded, { observed }: Look): Finding[] {
  const written = contract.manifest && writtenBy(contract.manifest, scopeOf(action, contract, result));
  if (!written || observed === undefined || contract.before === undefined) return [];
  // A call that was seen to make no resource has no fields to show.
  if (isAbsent(observed) && isAbsent(contract.before)) return [];
  return unseenFields(written, contract.before, observed).map((field) => {
    const path = `/${field.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    return { list: 'expect', from: 'palinode', predicate: { path, op: 'exists' }, met: null };
  });
}

/** The operator's predicates are templates. The agent's are taken as they are. */
export function examineLists(
  contract: Contract,
  lists: Finding['list'][],
  scope: Scope,
  states: States,
): Finding[] {
  return lists.flatMap((list) => [
    ...examineTemplates(contract.manifest?.effect?.[list], list, scope, states),
    ...examine(contract.manifest?.observe && contract.effect?.[list], { list, from: 'agent' }, states),
  ]);
}

export function examineTemplates(
  templates: Predicate[] | undefined,
  list: Finding['list'],
  scope: Scope,
  states: States,
): Finding[] {
  return (templates ?? []).flatMap((template) => {
    const origin = { list, from: 'operator' } as const;
    try {
      return examine([fill(template, scope) as Predicate], origin, states);
    } catch (error) {
      if (error instanceof ExpressionError) return [{ ...origin, predicate: template, met: null }];
      throw error;
    }
  });
}

export function findingsOf({ action, contract, result }: Loaded, { observed }: Look): Finding[] {
  const traced = contract.manifest && leavesTrace(contract.manifest) && observed != null;
  const scope = scopeOf(
    action,
    contract,
    traced && result === undefined ? withTrace(result, observed) : (result ?? null),
  );
  return examineLists(contract, ['expect', 'forbid'], scope, { before: contract.before, after: observed });
}

/** For a check that the timer is to finish. */
function keepLeft(
  fleet: string,
  { action: { id, runId }, contract }: Loaded,
  left: Json,
  secrets: Secrets,
): Promise<Action> {
  const content = keepObservation({ left, findings: [] }, contract, secrets);
  return changeAction(fleet, { id, runId }, (draft, action) =>
    action.checkUntil
      ? record(draft, action, { kind: 'postponed', by, keep: { content, as: 'observation' } })
      : action,
  );
}

function recordCheck(
  fleet: string,
  loaded: Loaded,
  { findings, observed, left, error }: Watched,
  secrets: Secrets,
): Promise<Action> {
  const { contract } = loaded;
  const check = conclude(findings);
  const operators = conclude(findings.filter(({ from }) => from === 'operator'));
  const evidence = left === undefined ? { late: true } : !sameJson(left, observed) && { left };
  const observation = keepObservation({ observed, error, findings, ...evidence }, contract, secrets);
  const tracing = contract.manifest !== undefined && leavesTrace(contract.manifest);
  const unseen = check === 'inconclusive' && findings.some(({ from }) => from === 'palinode');
  return changeAction(fleet, loaded.action, (draft, action) => {
    // An undo that has begun since changes what was read.
    if (action.state !== 'executed' || !action.checkUntil) return action;
    const checked = record(draft, action, {
      kind: 'checked',
      by,
      data: {
        operatorMismatch: operators === 'mismatch',
        witness: contract.manifest?.observe?.connector ?? action.connector ?? null,
        argsDigest: action.argsDigest,
      },
      keep: { content: observation, as: 'observation' },
      set: {
        check,
        checkUntil: null,
        checkedSeq: draft.run.seq + 1,
        checkedAt: draft.now,
        recheckAt:
          check === 'verified'
            ? nextTime(contract.manifest?.effect?.recheckSeconds, draft.now, draft.now)
            : undefined,
        confirmed:
          action.confirmed || (tracing ? traceIn(observation) !== undefined : operators === 'verified'),
        ...(unseen &&
          !action.shadow && { code: 'fields_not_found', reason: `The call went through, but it ${UNSEEN}.` }),
      },
    });
    if (check === 'mismatch')
      return reportCheck(
        draft,
        { action: checked, contract },
        check,
        'did not have the effect that was expected',
      );
    return check === 'inconclusive'
      ? reportCheck(draft, { action: checked, contract }, check, unseen ? UNSEEN : 'could not be read back')
      : checked;
  });
}

const UNSEEN =
  'wrote fields that observe does not show, so they cannot be taken back. If the resource is inside the reply, give observe.at';

/** A resource that only its read stands for may be far wider than what the call changed, so it is not held. */
export function reportCheck(
  draft: Draft,
  { action, contract }: Loaded,
  kind: 'mismatch' | 'inconclusive',
  what: string,
): Action {
  const summary = `${action.tool} by ${action.agent} ${what}.`;
  return (
    openIncident(draft, {
      kind,
      summary,
      by,
      action,
      holdsResource: !action.shadow && contract.resource !== undefined,
      detail: action.observation,
    }) ?? action
  );
}

/** The first of these times, in seconds after `start`, that is still to come. */
export function nextTime(
  seconds: readonly number[] | undefined,
  start: number,
  now: number,
): number | undefined {
  const times = (seconds ?? []).map((wait) => Math.ceil(start + wait * SECOND)).filter((time) => time > now);
  return times.length > 0 ? Math.min(...times) : undefined;
}
