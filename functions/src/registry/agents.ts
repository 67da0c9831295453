import { NEW_AGENT, spentInLastHour } from '../ledger/spending.ts';
import { projectId } from '../platform/environment.ts';
import type { AgentSettings } from '../protocol/config.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { own } from '../protocol/json.ts';
import { type Exposure, readMoney } from '../protocol/money.ts';
import type { AgentState } from '../protocol/records.ts';
import { issuerOf } from '../protocol/signed-call.ts';
import type { AgentView } from '../protocol/views.ts';
import type { Mode } from '../protocol/words.ts';
import type { FleetSetup } from './configs.ts';
import type { Setup } from './setup.ts';

export function agentId({ fleet, config }: FleetSetup, name: string): string {
  return `${issuerOf(projectId(), fleet)}/${own(config.agents, name)?.owner ?? '-'}/${name}`;
}

export function settingsOf({ config }: FleetSetup, name: string): AgentSettings {
  const settings = own(config.agents, name);
  if (!settings) throw new PalinodeError('not_found', `The configuration has no agent ${name}.`);
  return settings;
}

/** A mode that an operator or a budget has set outlives the configuration's. */
export function modeOf(
  name: string,
  { agent, setup }: { agent?: AgentState; setup: Setup },
): Mode | undefined {
  return agent?.mode ?? own(setup.config.agents, name)?.mode;
}

/** Amounts from a checked configuration, in minor units. */
export function minorUnits(amounts: Record<string, string | number>): Exposure {
  const read = Object.entries(amounts).map(([currency, amount]) => readMoney(amount, 'major', currency));
  return Object.fromEntries(
    read.flatMap((money) => ('fault' in money ? [] : [[money.currency, money.minor]])),
  );
}

export function viewAgent(
  setup: FleetSetup,
  name: string,
  state: AgentState = NEW_AGENT,
  now = Date.now(),
): AgentView {
  const settings = settingsOf(setup, name);
  const { calls: _calls, ...spent } = spentInLastHour(state, now);
  return {
    ...settings,
    name,
    id: agentId(setup, name),
    mode: state.mode ?? settings.mode,
    paused: state.paused,
    budget: minorUnits(settings.budgetPerHour),
    spent,
  };
}
