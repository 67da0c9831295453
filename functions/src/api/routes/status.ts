import { fleetRef, ref } from '../../ledger/documents.ts';
import { projectId } from '../../platform/environment.ts';
import { read, readAll } from '../../platform/firestore.ts';
import { toolsRuled } from '../../policy/rules.ts';
import type { Config } from '../../protocol/config.ts';
import { isGranted } from '../../protocol/manifest.ts';
import type { Feature, Status } from '../../protocol/views.ts';
import { viewAgent } from '../../registry/agents.ts';
import { readFleet } from '../../registry/configs.ts';
import { sweepStateRef } from '../../sweeper/sweep.ts';
import type { Handlers } from '../handlers.ts';

/** What depends on the configuration. Every safeguard that it can state is enforced. */
export function featuresOf({
  gemini,
  screening,
  notify,
  regret,
  repair,
}: Config): Pick<Status, 'features' | 'off'> {
  const feature = (name: string, live: unknown, on: string, off: string): Feature => ({
    name,
    live: Boolean(live),
    detail: live ? on : off,
  });
  const { maxRunsPerHour, maxActionsPerHour } = regret;
  const features = [
    feature(
      'automatic reversal',
      maxRunsPerHour > 0 && maxActionsPerHour > 0,
      `Up to ${maxRunsPerHour} runs and ${maxActionsPerHour} actions an hour.`,
      'The cap under regret is zero, so every reversal waits for an operator.',
    ),
    feature(
      'notices',
      notify.length > 0,
      `Sent to ${notify.length === 1 ? 'one route' : `${notify.length} routes`}.`,
      'Notices are only in the API. Add notify to have them sent.',
    ),
    feature(
      'screening',
      screening,
      'Model Armor screens documents and untrusted results.',
      'Nothing is screened. Add screening to turn it on.',
    ),
    feature(
      'gemini',
      gemini,
      'Gemini classifies, reads documents, reviews runs and proposes repairs.',
      'No model is asked anything. Add gemini to turn it on.',
    ),
    feature(
      'repair',
      repair && gemini && screening,
      'Failure reports are diagnosed, and repairs are proposed to the Warden.',
      repair
        ? 'Every case goes to a person. Add gemini and screening to have repairs proposed.'
        : 'Failure reports are refused. Add repair to turn it on.',
    ),
  ];
  return { features, off: features.filter(({ live }) => !live).map(({ name }) => name) };
}

export const statusRoutes = {
  async status({ caller: { id, role, name, setup }, fleet }) {
    const [home, swept] = await Promise.all([read(fleetRef(fleet)), read(sweepStateRef(fleet))]);
    return {
      project: projectId(),
      fleet,
      you: { id, role, name },
      paused: home?.paused ?? false,
      configDigest: setup.digest,
      ...featuresOf(setup.config),
      sweptAt: swept?.sweptAt ?? null,
    };
  },

  /** An agent is shown itself and the tools that it is granted. */
  async registry({ caller: { role, name, setup }, fleet }) {
    const { config, tools, connectors } = setup;
    const agent = role === 'agent' ? name : undefined;
    const names = Object.keys(config.agents).filter((one) => agent === undefined || one === agent);
    const [states, { paused }] = await Promise.all([
      readAll(names.map((one) => ref(fleet, 'agents', one))),
      readFleet(fleet),
    ]);
    const agents = names.map((one, i) => viewAgent(setup, one, states[i]));
    const shown = (tool: string): boolean =>
      agent === undefined || agents[0]?.mode === 'shadow' || isGranted(agents[0]?.tools ?? [], tool);
    return {
      configDigest: setup.digest,
      agent,
      paused,
      screening: config.screening !== undefined,
      agents,
      tools: [...tools]
        .filter(([tool]) => shown(tool))
        .map(([tool, manifest]) => ({ name: tool, ...manifest })),
      ruled: agent === undefined ? undefined : toolsRuled(config.policy.rules, agent),
      connectors: [...connectors.values()].map(({ name, typeName, sandbox }) => ({
        name,
        type: typeName,
        sandbox,
      })),
    };
  },
} satisfies Handlers;
