import { setTimeout as sleep } from 'node:timers/promises';
import { actionIn, record } from '../ledger/actions.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import { openIncident } from '../ledger/incidents.ts';
import { ExpressionError, type Scope } from '../policy/expression.ts';
import { conclude, examine, type States } from '../policy/predicates.ts';
import { fill } from '../policy/template.ts';
import type { Action, Contract, Finding } from '../protocol/action.ts';
import type { Json } from '../protocol/json.ts';
import { MINUTE, SECOND } from '../protocol/limits.ts';
import type { Predicate } from '../protocol/manifest.ts';
import { leavesTrace } from '../registry/check-manifest.ts';
import type { FleetSetup } from '../registry/configs.ts';
import { scopeOf } from './contract.ts';
import { keepObservation, type Secrets } from './keep.ts';
import { agentObserves, type Look, look, withTrace } from './observe.ts';
import { windowOf } from './outcome.ts';

/** An action with what its payloads hold. */
export interface Loaded {
  action: Action;
  contract: Contract;
  result?: Json;
}

/** A longer window is carried on by the timer. */
const LONGEST_WAIT = 20 * SECOND;

/** By then, a call that ended in the ordinary way has been read back. */
const PROMPT = 6 * MINUTE;

interface Checking {
  secrets?: Secrets;
  /** What the agent's own process read, just after the call. */
  reported?: Look;
  late?: boolean;
}

/** So long after the call, what a read finds may be someone else's work. */
export function isLate({ startedAt = 0 }: Action, contract: Contract, now: number): boolean {
  return now > startedAt + (contract.manifest?.deadlineSeconds ?? 0) * SECOND + windowOf(contract) + PROMPT;
}

/** Reads the effect until it is as expected or the window closes, and records the verdict. */
export async function checkEffect(
  setup: FleetSetup,
  loaded: Loaded,
  { secrets, reported, late }: Checking = {},
): Promise<Action> {
  const { action, contract, result } = loaded;
  const { checkUntil } = action;
  if (!checkUntil || !contract.manifest) return action;
  const stopAt = Math.min(checkUntil, Date.now() + LONGEST_WAIT);
  for (let pause = 50; ; pause = Math.min(pause * 2, SECOND)) {
    const seen = reported ?? (await look(setup, contract.manifest, scopeOf(action, contract, result)));
    const findings = findingsOf(loaded, seen);
    const check = conclude(findings);
    // With no predicates the read is still evidence for the undo. A worker that is away is not waited for.
    const unread = seen.observed === undefined && !seen.refused && !agentObserves(setup, contract.manifest);
    const settled = reported || check === 'verified' || (check === 'unchecked' && !unread);
    if (settled || Date.now() >= checkUntil) {
      // An exact inverse takes what is kept here for the agent's work, and would write over it.
      const misleads = late && !reported && action.tier === 'T0' && contract.before !== undefined;
      return recordCheck(setup.fleet, loaded, { ...seen, findings, misleads }, secrets);
    }
    if (Date.now() >= stopAt && stopAt < checkUntil) return action;
    await sleep(Math.min(pause, stopAt - Date.now()));
  }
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

function recordCheck(
  fleet: string,
  loaded: Loaded,
  seen: Look & { findings: Finding[]; misleads?: boolean },
  secrets: Secrets,
): Promise<Action> {
  const {
    action: { id, runId },
    contract,
  } = loaded;
  const { findings, observed, error, misleads } = seen;
  const check = conclude(findings);
  const operators = conclude(findings.filter(({ from }) => from === 'operator'));
  const kept = keepObservation({ observed, error, findings }, contract, secrets);
  const observation = misleads ? { ...kept, observed: undefined } : kept;
  const tracing = contract.manifest !== undefined && leavesTrace(contract.manifest);
  return change(
    { fleet, runId },
    {
      reads: [ref(fleet, 'actions', id)],
      apply(draft) {
        const action = actionIn(draft, id);
        // An undo that has begun since changes what was read.
        if (action.state !== 'executed' || !action.checkUntil) return action;
        const checked = record(draft, action, {
          kind: 'checked',
          by: 'executor',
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
            confirmed:
              action.confirmed || (tracing ? observation.observed != null : operators === 'verified'),
            dueAt: action.wantedBy ? draft.now : null,
          },
        });
        if (check !== 'mismatch' && check !== 'inconclusive') return checked;
        const what =
          check === 'mismatch' ? 'did not have the effect that was expected' : 'could not be read back';
        openIncident(draft, {
          kind: check,
          summary: `${action.tool} by ${action.agent} ${what}.`,
          by: 'executor',
          action: checked,
          holdsResource: !action.shadow,
          detail: checked.observation,
        });
        return actionIn(draft, id);
      },
    },
  );
}
