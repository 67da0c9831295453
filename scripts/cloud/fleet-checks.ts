import { once } from 'node:events';
import { connect } from 'node:net';
import { ALLOWED } from '../../functions/src/connectors/firestore/client.ts';
import { acrossLanes, all } from '../../functions/src/ledger/documents.ts';
import { secretId } from '../../functions/src/platform/secrets.ts';
import type { Action } from '../../functions/src/protocol/action.ts';
import { isObject } from '../../functions/src/protocol/json.ts';
import { MINUTE, SECOND } from '../../functions/src/protocol/limits.ts';
import { currentSetup, type FleetSetup, readFleet } from '../../functions/src/registry/configs.ts';
import type { ConnectorSetup } from '../../functions/src/registry/setup.ts';
import { dueBy, FINISHERS } from '../../functions/src/sweeper/due.ts';
import type { Google } from './google.ts';
import { ACCOUNTS, memberOf, missingGrants } from './iam.ts';
import type { Checks, Problem } from './requirement.ts';
import { accessSecret, hasSecret, missingReaders } from './secrets.ts';
import { localEnvironment } from './target.ts';

/** Longer than a failed trigger waits for its retry. */
const LATE_MS = 15 * MINUTE;
const LOOKED_AT = 200;
const PROBE_MS = 10 * SECOND;

/** `google` is undefined on the emulators. */
export function fleetChecks(fleet: string, google: Google | undefined, now: number): Checks {
  return {
    configuration: () => checkConfiguration(fleet, google),
    secrets: async () => checkSecrets(await currentSetup(fleet), google),
    connectors: async () => checkConnectors(await currentSetup(fleet), google, now),
    backlog: () => checkBacklog(fleet, now),
  };
}

async function checkConfiguration(fleet: string, google: Google | undefined): Promise<Problem[]> {
  const { configDigest, paused } = await readFleet(fleet);
  const problems: Problem[] = [];
  if (!configDigest)
    problems.push({ problem: 'No configuration has been applied.', fix: 'Run `palinode config apply`.' });
  if (paused) problems.push({ problem: 'The fleet is paused.', fix: 'Run `palinode resume`.' });
  const vertex = (await currentSetup(fleet)).config.gemini?.vertex;
  if (!google || !vertex) return problems;
  const role = 'roles/aiplatform.user';
  for (const member of ACCOUNTS.map((account) => memberOf(account, google.project))) {
    const gaps = await missingGrants(google, `cloudresourcemanager/v1/projects/${vertex.project}`, [
      { role, member },
    ]);
    const fix = `Run \`gcloud projects add-iam-policy-binding ${vertex.project} --member ${member} --role ${role}\`.`;
    problems.push(...gaps.map(({ problem }) => ({ problem, fix })));
  }
  return problems;
}

/** A setting that names a secret ends in `Secret`. A password is read only where there is a user. */
function secretsIn(settings: unknown): string[] {
  if (!isObject(settings)) return [];
  return Object.entries(settings).flatMap(([key, value]) =>
    key.endsWith('Secret') && typeof value === 'string' && (key !== 'passwordSecret' || settings.user)
      ? [value]
      : [],
  );
}

async function checkSecrets({ fleet, config, connectors }: FleetSetup, google?: Google): Promise<Problem[]> {
  const settings = [config.gemini, ...[...connectors.values()].map((connector) => connector.settings)];
  const allowLists = [...connectors.values()].flatMap(({ typeName }) =>
    typeName === 'firestore' ? ALLOWED : [],
  );
  const problems = [...new Set([...settings.flatMap(secretsIn), ...allowLists])].map(async (name) => {
    const id = secretId(fleet, name);
    const problem = `The secret ${name} is missing.`;
    if (!google)
      return localEnvironment()[id] ? [] : [{ problem, fix: `Put ${id}=VALUE in functions/.secret.local.` }];
    const fix = `Run \`palinode secrets set ${name} --fleet ${fleet} --project ${google.project}\`.`;
    if (!(await hasSecret(google, id))) return [{ problem, fix }];
    return (await missingReaders(google, id)).map((gap) => ({ problem: gap.problem, fix }));
  });
  return (await Promise.all(problems)).flat();
}

/** A connector is dead if its address does not answer from here, or if the functions' own calls go unanswered. */
async function checkConnectors(
  setup: FleetSetup,
  google: Google | undefined,
  now: number,
): Promise<Problem[]> {
  const unanswered = await unansweredCalls(setup.fleet, now);
  const problems = [...setup.connectors.values()].map(async (connector) => {
    const { name, typeName } = connector;
    const address = await addressOf(connector, setup.fleet, google);
    const fault = address && (await probe(address));
    const waiting = unanswered.filter((action) => action.connector === name).length;
    const revive =
      typeName === 'worker' ? 'Start its worker' : `Start the service, or correct connectors.${name}`;
    return [
      ...(fault
        ? [{ problem: `The connector ${name}, at ${address.host}, ${fault}.`, fix: `${revive}.` }]
        : []),
      ...(waiting > 0
        ? [
            {
              problem: `The connector ${name} has left calls unanswered: ${waiting}.`,
              fix: `${revive}, then see \`palinode incidents\`.`,
            },
          ]
        : []),
    ];
  });
  return (await Promise.all(problems)).flat();
}

async function unansweredCalls(fleet: string, now: number): Promise<Action[]> {
  const latest = ['unknown', 'reversing']
    .flatMap((state) => acrossLanes(all(fleet, 'actions').where('state', '==', state)))
    .map((lane) => lane.orderBy('createdAt', 'desc').limit(LOOKED_AT).get());
  return (await Promise.all(latest))
    .flatMap(({ docs }) => docs.map((found) => found.data()))
    .filter(({ state, shadow, undo, updatedAt }) =>
      state === 'unknown'
        ? !shadow && now - updatedAt > LATE_MS
        : /waiting for worker|could not be reached/i.test(undo?.note ?? ''),
    );
}

async function addressOf({ settings }: ConnectorSetup, fleet: string, google?: Google): Promise<URL | null> {
  const { url, urlSecret, host, port } = settings as Record<string, string | undefined>;
  if (!urlSecret) return URL.parse(url ?? (host && port ? `tcp://${host}:${port}` : ''));
  const id = secretId(fleet, urlSecret);
  return URL.parse((google ? await accessSecret(google, id) : localEnvironment()[id]) ?? '');
}

const USUAL_PORTS: Record<string, number> = {
  'postgres:': 5432,
  'postgresql:': 5432,
  'smtp:': 587,
  'smtps:': 465,
};

/** Sends no credential and no call: one HEAD request, or one connection. */
async function probe(address: URL): Promise<string | undefined> {
  const signal = AbortSignal.timeout(PROBE_MS);
  try {
    if (address.protocol.startsWith('http')) {
      const { status } = await fetch(address, { method: 'HEAD', redirect: 'manual', signal });
      return [502, 503, 504].includes(status) ? `answers ${status}` : undefined;
    }
    const port = Number(address.port) || USUAL_PORTS[address.protocol];
    if (!port || !address.hostname) return undefined;
    const socket = connect({ host: address.hostname.replace(/^\[|\]$/g, ''), port, signal });
    await once(socket, 'connect');
    socket.destroy();
    return undefined;
  } catch {
    return 'cannot be reached from this machine';
  }
}

async function checkBacklog(fleet: string, now: number): Promise<Problem[]> {
  const problems = Object.keys(FINISHERS).map(async (name) => {
    const late = await Promise.all(dueBy(fleet, name, now - LATE_MS).map((due) => due.count().get()));
    const count = late.reduce((sum, found) => sum + found.data().count, 0);
    const problem = `More than ${LATE_MS / MINUTE} minutes overdue in ${name}: ${count}.`;
    const fix = 'Run `palinode sweep`. If it comes back, read the logs of timer, regret and herald.';
    return count > 0 ? [{ problem, fix }] : [];
  });
  return (await Promise.all(problems)).flat();
}
