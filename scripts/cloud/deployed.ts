// Checks of what firebase-tools deploys, against this folder's own functions and indexes.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { REGION } from '../../functions/src/platform/environment.ts';
import { HOUR } from '../../functions/src/protocol/limits.ts';
import { root } from '../bootstrap/setup.js';
import type { Google } from './google.ts';
import { ACCOUNTS, holds, memberOf, missingGrants, policyOf } from './iam.ts';
import type { Checks, Problem } from './requirement.ts';
import { databasePath, unlessMissing } from './services.ts';

/** What a function's export tells firebase-tools. */
export interface Endpoint {
  serviceAccountEmail?: string;
  httpsTrigger?: object;
  eventTrigger?: { retry: boolean };
}

interface CloudFunction {
  name: string;
  state: string;
  serviceConfig: { service: string; serviceAccountEmail: string };
  eventTrigger?: { retryPolicy?: string };
}

interface Index {
  queryScope: string;
  fields: { fieldPath: string; order?: string; arrayConfig?: string }[];
}

interface DeployedIndex extends Index {
  name: string;
  state: string;
}

interface IndexFile {
  indexes: (Index & { collectionGroup: string })[];
  fieldOverrides?: { collectionGroup: string; fieldPath: string }[];
}

export function redeploy({ project }: Google): string {
  return `Run \`palinode deploy --project ${project}\`.`;
}

export function deployedChecks(google: Google, now: number): Checks {
  return {
    functions: () => checkFunctions(google),
    indexes: () => checkIndexes(google),
    'task queue': () => checkQueue(google),
    'sweep job': () => checkSweepJob(google, now),
    'sign-in': () => checkSignIn(google),
  };
}

export async function endpoints(): Promise<[string, Endpoint][]> {
  const exported: Record<string, { __endpoint?: object }> = await import('../../functions/src/index.ts');
  return Object.entries(exported).flatMap(([name, { __endpoint }]) =>
    __endpoint ? [[name, __endpoint]] : [],
  );
}

async function checkFunctions(google: Google): Promise<Problem[]> {
  const path = `cloudfunctions/v2/projects/${google.project}/locations/${REGION}/functions`;
  const deployed = await google.list<CloudFunction>(path, 'functions');
  const problems = (await endpoints()).map(async ([name, wanted]) => {
    const found = deployed.find((one) => one.name.endsWith(`/${name}`));
    if (found?.state !== 'ACTIVE') {
      return [{ problem: `The function ${name} is ${found?.state ?? 'missing'}.`, fix: redeploy(google) }];
    }
    const { serviceAccountEmail, service } = found.serviceConfig;
    const faults = [
      serviceAccountEmail !== wanted.serviceAccountEmail && `runs as ${serviceAccountEmail}`,
      wanted.eventTrigger?.retry &&
        found.eventTrigger?.retryPolicy !== 'RETRY_POLICY_RETRY' &&
        'does not retry',
    ];
    return [
      ...faults
        .filter(Boolean)
        .map((fault) => ({ problem: `The function ${name} ${fault}.`, fix: redeploy(google) })),
      ...(await checkInvokers(google, name, service, wanted)),
    ];
  });
  return (await Promise.all(problems)).flat();
}

/** `timer` and `sweeper` check no token themselves: only IAM keeps strangers out. */
async function checkInvokers(
  google: Google,
  name: string,
  service: string,
  wanted: Endpoint,
): Promise<Problem[]> {
  const policy = await policyOf(google, `run/v2/${service}`);
  const role = 'roles/run.invoker';
  const open = ['allUsers', 'allAuthenticatedUsers'].filter((member) => holds(policy, { role, member }));
  const command = (verb: string, member: string): string =>
    `Run \`gcloud run services ${verb}-iam-policy-binding ${service.split('/').at(-1)} ` +
    `--project ${google.project} --region ${REGION} --member ${member} --role ${role}\`.`;
  if (!wanted.httpsTrigger) {
    return open.map((member) => ({
      problem: `Anyone can call the function ${name}.`,
      fix: command('remove', member),
    }));
  }
  const shut = {
    problem: `No API key can reach the function ${name}, which is not public.`,
    fix: command('add', 'allUsers'),
  };
  return open.includes('allUsers') ? [] : [shut];
}

async function checkIndexes(google: Google): Promise<Problem[]> {
  const wanted: IndexFile = JSON.parse(readFileSync(join(root, 'firestore.indexes.json'), 'utf8'));
  const groups = `${databasePath(google)}/collectionGroups/-`;
  const [indexes, fields] = await Promise.all([
    google.list<DeployedIndex>(`${groups}/indexes`, 'indexes'),
    google.list<{ name: string }>(`${groups}/fields?filter=indexConfig.usesAncestorConfig=false`, 'fields'),
  ]);
  const states = new Map(
    indexes.map((index) => [describeIndex(index.name.split('/').at(-3), index), index.state]),
  );
  const composite = wanted.indexes.flatMap((index) => {
    const name = describeIndex(index.collectionGroup, index);
    const state = states.get(name);
    if (state === 'READY') return [];
    if (state === 'CREATING')
      return [{ problem: `The index ${name} is still being built.`, fix: 'Wait for it.' }];
    return [{ problem: `The index ${name} is ${state ?? 'missing'}.`, fix: redeploy(google) }];
  });
  const unset = (wanted.fieldOverrides ?? [])
    .filter(
      ({ collectionGroup, fieldPath }) =>
        !fields.some(({ name }) => name.endsWith(`/${collectionGroup}/fields/${fieldPath}`)),
    )
    .map(({ collectionGroup, fieldPath }) => `${collectionGroup}.${fieldPath}`);
  const single = { problem: `The index settings of ${unset.join(', ')} are missing.`, fix: redeploy(google) };
  return unset.length > 0 ? [...composite, single] : composite;
}

/** Firestore ends each index with `__name__`, whether or not the file does. */
function describeIndex(collection: string | undefined, { queryScope, fields }: Index): string {
  const named = fields.filter(({ fieldPath }) => fieldPath !== '__name__');
  const parts = named.map(
    ({ fieldPath, order, arrayConfig }) => `${fieldPath} ${(order ?? arrayConfig)?.toLowerCase()}`,
  );
  return `${queryScope === 'COLLECTION_GROUP' ? 'across' : 'on'} ${collection} (${parts.join(', ')})`;
}

/** Without it nothing is prompt: a held action waits for the hourly sweep. */
async function checkQueue(google: Google): Promise<Problem[]> {
  const { project } = google;
  const where = `projects/${project}/locations/${REGION}`;
  const queue = `cloudtasks/v2/${where}/queues/timer`;
  const state = (await google.find<{ state: string }>(queue))?.state ?? 'missing';
  if (state !== 'RUNNING') {
    const resume = `Run \`gcloud tasks queues resume timer --project ${project} --location ${REGION}\`.`;
    const fix = state === 'PAUSED' ? resume : redeploy(google);
    return [{ problem: `The queue timer is ${state.toLowerCase()}.`, fix }];
  }
  const toEach = (role: string) => ACCOUNTS.map((account) => ({ role, member: memberOf(account, project) }));
  const gaps = await Promise.all([
    missingGrants(google, queue, toEach('roles/cloudtasks.enqueuer')),
    missingGrants(google, `run/v2/${where}/services/timer`, toEach('roles/run.invoker')),
  ]);
  return gaps.flat().map(({ problem }) => ({ problem, fix: redeploy(google) }));
}

async function checkSweepJob(google: Google, now: number): Promise<Problem[]> {
  const { CloudSchedulerClient } = await import('@google-cloud/scheduler');
  const id = `firebase-schedule-sweeper-${REGION}`;
  const name = `projects/${google.project}/locations/${REGION}/jobs/${id}`;
  const [job] =
    (await new CloudSchedulerClient(google.clientOptions()).getJob({ name }).catch(unlessMissing)) ?? [];
  const gcloud = (verb: string): string =>
    `\`gcloud scheduler jobs ${verb} ${id} --project ${google.project} --location ${REGION}\``;
  const found = (what: string, fix: string): Problem[] => [{ problem: `The sweep job ${what}.`, fix }];
  if (!job) return found('is missing', redeploy(google));
  if (job.state === 'PAUSED') return found('is paused', `Run ${gcloud('resume')}.`);
  if (job.state !== 'ENABLED') return found(`is ${job.state}`, redeploy(google));
  const firedAt = Number(job.lastAttemptTime?.seconds ?? 0) * 1000;
  if (firedAt === 0) return found('has never fired', `It fires hourly. To try it now, run ${gcloud('run')}.`);
  if (now - firedAt > 2 * HOUR)
    return found(`last fired at ${new Date(firedAt).toISOString()}`, `Run ${gcloud('run')}.`);
  // Cloud Scheduler reports -1 while an attempt is under way.
  if ((job.status?.code ?? 0) > 0) {
    return found(
      `failed last time, with status ${job.status?.code}`,
      `Read the logs of sweeper, then run ${gcloud('run')}.`,
    );
  }
  return [];
}

async function checkSignIn(google: Google): Promise<Problem[]> {
  const config = await google.find<{
    signIn?: { email?: { enabled?: boolean; passwordRequired?: boolean } };
  }>(`identitytoolkit/admin/v2/projects/${google.project}/config`);
  if (config?.signIn?.email?.enabled && !config.signIn.email.passwordRequired) return [];
  const page = `https://console.firebase.google.com/project/${google.project}/authentication/providers`;
  return [
    {
      problem: 'Nobody can sign in to the dashboard.',
      fix: `Turn on Email/Password, with Email link, at ${page}`,
    },
  ];
}
