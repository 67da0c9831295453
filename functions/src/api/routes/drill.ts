// A drill is an ordinary action and an ordinary reversal, so it tries the very path of a real undo.

import { differences as differencesBetween } from '../../executor/footprint.ts';
import { readAction } from '../../executor/load.ts';
import { look } from '../../executor/observe.ts';
import { change } from '../../ledger/change.ts';
import { ref } from '../../ledger/documents.ts';
import { requestReversal } from '../../ledger/reversals.ts';
import { derivedId, randomId } from '../../platform/digest.ts';
import { redact } from '../../policy/redaction.ts';
import type { Action } from '../../protocol/action.ts';
import type { Drill } from '../../protocol/drill.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import { isObject, type Json, own } from '../../protocol/json.ts';
import { isGranted, undoCalls } from '../../protocol/manifest.ts';
import { isInFlight, isWaiting } from '../../protocol/states.ts';
import { type Caller, callerOf } from '../../registry/authenticate.ts';
import type { FleetSetup } from '../../registry/configs.ts';
import { readUndoable } from '../../regret/evidence.ts';
import { executeCall } from '../../warden/gate.ts';
import type { Handlers } from '../handlers.ts';

type Verdict = Pick<Drill, 'status' | 'reason'> & Partial<Pick<Drill, 'differences'>>;

export const drillRoutes = {
  async drill({ caller, fleet, input: { tool, args, agent: named, drillId = randomId() } }) {
    const { setup } = caller;
    refuseUnlessDrillable(setup, tool);
    const agent = named ?? agentFor(setup, tool);
    if (!own(setup.config.agents, agent)) throw new PalinodeError('not_found', `There is no agent ${agent}.`);

    const runId = `drill-${drillId}`;
    // The task names every party, as a real one would, so Sentinel has no stranger to stop.
    const call = {
      runId,
      callId: 'drill',
      tool,
      args,
      onBehalfOf: caller.name,
      context: { task: `A drill of ${tool}: ${JSON.stringify(redact(args, setup.tools.get(tool)?.redact))}` },
    };
    const { actionId, error } = await executeCall(
      callerOf({ ...caller, role: 'agent', name: agent }, setup),
      call,
    );
    const action = await readAction(fleet, actionId);
    if (action.state === 'executed' && !action.checkUntil) await requestUndo(caller, action);
    return {
      drillId,
      runId,
      actionId,
      agent,
      state: action.state,
      differences: [],
      ...(await verdictOn(setup, action, error)),
    };
  },
} satisfies Handlers;

function refuseUnlessDrillable({ tools, connectors }: FleetSetup, tool: string): void {
  const manifest = tools.get(tool);
  if (!manifest) throw new PalinodeError('not_found', `There is no tool ${tool}.`);
  const undos = [manifest, ...(manifest.cases ?? [])].map((one) => undoCalls({ ...manifest, ...one }));
  if (undos.some((calls) => calls.length === 0)) {
    throw new PalinodeError(
      'wrong_state',
      `${tool} does not always have an undo, so a drill could not take it back.`,
    );
  }
  for (const name of [
    manifest.connector,
    ...undos.flat().map(({ connector }) => connector ?? manifest.connector),
  ]) {
    if (name === undefined)
      throw new PalinodeError('wrong_state', `${tool} has no connector, so Palinode cannot run it.`);
    if (!connectors.get(name)?.sandbox) {
      throw new PalinodeError(
        'wrong_state',
        `A drill really runs ${tool}, so the connector ${name} must be marked sandbox: true.`,
      );
    }
  }
}

function agentFor({ config }: FleetSetup, tool: string): string {
  const [name] =
    Object.entries(config.agents).find(
      ([, { tools, mode }]) => mode !== 'shadow' && isGranted(tools, tool),
    ) ?? [];
  if (name === undefined)
    throw new PalinodeError('wrong_state', `No agent outside shadow mode is granted ${tool}.`);
  return name;
}

function requestUndo({ fleet, id: by }: Caller, { runId }: Action): Promise<void> {
  const id = derivedId('drill', runId);
  const reversal = {
    id,
    scope: { kind: 'run', runId },
    automatic: false,
    drill: true,
    by,
    reason: 'A drill.',
  } as const;
  return change(
    { fleet, runId },
    { reads: [ref(fleet, 'reversals', id)], apply: (draft) => requestReversal(draft, reversal) },
  );
}

async function verdictOn(setup: FleetSetup, action: Action, error: string | undefined): Promise<Verdict> {
  const { state, undo, check } = action;
  const reason = undo?.note || error || action.reason;
  const underWay = isWaiting(state) || isInFlight(state) || state === 'executed' || state === 'reversing';
  if (underWay && !(state === 'unknown' && action.incidentId)) return { status: 'running', reason };
  if (!undo) return { status: 'failed', reason };

  const differences = await compare(setup, action);
  if (state === 'unchanged')
    return { status: 'unproven', reason: 'These arguments changed nothing, so there was nothing to undo.' };
  if (state !== 'reversed' && state !== 'compensated') return { status: 'failed', reason, differences };
  if (check === 'mismatch')
    return { status: 'failed', reason: 'The action itself did not have its expected effect.' };
  // A compensation makes up for an action, and may well leave a mark.
  if (action.tier === 'T0' && differences?.length) {
    return { status: 'failed', reason: 'The undo left it different from before.', differences };
  }
  if (!differences) return { status: 'unproven', reason: 'It could not be read after the undo.' };
  if (undo.check !== 'verified') return { status: 'unproven', reason, differences };
  return { status: 'passed', reason: 'The undo was read back.', differences };
}

/** The whole resource now against its pre-state, where the tool has one. Regret looks only at what was written. */
async function compare(setup: FleetSetup, action: Action): Promise<Drill['differences'] | undefined> {
  const undoable = await readUndoable(setup.fleet, action);
  if (undoable?.contract.before === undefined) return [];
  const { manifest, contract, scope } = undoable;
  const { observed } = await look(setup, manifest, scope);
  if (observed === undefined) return undefined;
  const [first, last] = [contract.before, redact(observed, manifest.redact)];
  const fields = new Set(differencesBetween(first, last, manifest.observe).map(([field]) => field));
  const partOf = (state: Json | undefined, field?: string): Json | undefined =>
    field !== undefined && isObject(state) ? own(state, field) : state;
  return [...fields].map((field) => ({
    field: field ?? '',
    before: partOf(first, field),
    after: partOf(last, field),
  }));
}
