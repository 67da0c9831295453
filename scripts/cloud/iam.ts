import { setTimeout as sleep } from 'node:timers/promises';
import { type Account, accountEmail } from '../../functions/src/platform/accounts.ts';
import { REGION } from '../../functions/src/platform/environment.ts';
import { PalinodeError } from '../../functions/src/protocol/errors.ts';
import { backOff, type Google, GoogleError } from './google.ts';
import type { Gap, Requirement } from './requirement.ts';

export interface Policy {
  version?: number;
  etag?: string;
  bindings?: { role: string; members: string[]; condition?: object }[];
}

export interface Grant {
  role: string;
  member: string;
}

const EVERY_FUNCTION = [
  'roles/datastore.user',
  'roles/logging.logWriter',
  'roles/telemetry.tracesWriter',
  'roles/telemetry.metricsWriter',
  'roles/serviceusage.serviceUsageConsumer',
  'roles/modelarmor.user',
];

/**
 * On the project. Secrets are granted one by one, the use of `timer` and its queue by firebase-tools,
 * and Vertex AI only by whoever turns it on.
 */
const ROLES: Record<Account, string[]> = {
  gate: EVERY_FUNCTION,
  // A trigger calls its function as that function's own account.
  worker: [...EVERY_FUNCTION, 'roles/eventarc.eventReceiver', 'roles/run.invoker'],
};
export const ACCOUNTS = Object.keys(ROLES) as Account[];

export function memberOf(account: Account, project: string): string {
  return `serviceAccount:${accountEmail(account, project)}`;
}

export const serviceAccounts: Requirement = {
  name: 'service accounts',
  plan: (project) => ACCOUNTS.map((account) => `Create ${accountEmail(account, project)}`),
  async unmet(google) {
    const gaps: Gap[] = [];
    for (const account of ACCOUNTS) {
      if (await google.find(accountPath(account, google))) continue;
      const email = accountEmail(account, google.project);
      gaps.push({
        problem: `The service account ${email} is missing.`,
        close: () =>
          google.send('POST', `iam/v1/projects/${google.project}/serviceAccounts`, {
            accountId: email.split('@')[0],
            serviceAccount: { displayName: `Palinode ${account}` },
          }),
      });
    }
    return gaps;
  },
};

export const roles: Requirement = {
  name: 'roles',
  plan: () =>
    ACCOUNTS.map(
      (account) => `Grant the ${account} account ${ROLES[account].join(', ')}, and the use of itself`,
    ),
  async unmet(google) {
    const { project } = google;
    const grants = ACCOUNTS.flatMap((account) =>
      ROLES[account].map((role) => ({ role, member: memberOf(account, project) })),
    );
    const gaps = await missingGrants(google, `cloudresourcemanager/v1/projects/${project}`, grants);
    // To enqueue a task that calls `timer` in its own name, an account must be allowed to act as itself.
    for (const account of ACCOUNTS) {
      const itself = { role: 'roles/iam.serviceAccountUser', member: memberOf(account, project) };
      gaps.push(...(await missingGrants(google, accountPath(account, google), [itself])));
    }
    return gaps;
  },
};

const BUILDER = 'roles/cloudbuild.builds.builder';

/** The default compute account builds a new project's functions, and in an organisation it starts with no role. */
export const builder: Requirement = {
  name: 'build account',
  plan: () => [`Grant ${BUILDER} to the account that Cloud Build uses`],
  async unmet(google) {
    const { project } = google;
    const { serviceAccountEmail: name } = await google.send<{ serviceAccountEmail?: string }>(
      'GET',
      `cloudbuild/v1/projects/${project}/locations/${REGION}/defaultServiceAccount`,
    );
    if (!name) {
      throw new PalinodeError(
        'wrong_state',
        `Cloud Build has no default service account in ${project}, and firebase-tools can name no other. An organisation policy must allow one.`,
      );
    }
    const member = `serviceAccount:${name.split('/').at(-1)}`;
    return missingGrants(google, `cloudresourcemanager/v1/projects/${project}`, [{ role: BUILDER, member }]);
  },
};

function accountPath(account: Account, { project }: Google): string {
  return `iam/v1/projects/${project}/serviceAccounts/${accountEmail(account, project)}`;
}

/** One gap for each grant. Closing any of them closes all, in one write. */
export async function missingGrants(google: Google, resource: string, grants: Grant[]): Promise<Gap[]> {
  const policy = await policyOf(google, resource);
  let granting: Promise<void> | undefined;
  return grants
    .filter((one) => !holds(policy, one))
    .map(({ role, member }) => ({
      problem: `${member.replace('serviceAccount:', '')} lacks ${role} on ${resource.split('/').at(-1)}.`,
      close: () => (granting ??= grant(google, resource, grants)),
    }));
}

export function holds({ bindings = [] }: Policy, { role, member }: Grant): boolean {
  return bindings.some((one) => one.role === role && !one.condition && one.members.includes(member));
}

/** Version 3, or writing it back would lose other people's conditional bindings. */
export async function policyOf(google: Google, resource: string): Promise<Policy> {
  const path = `${resource}:getIamPolicy`;
  const query = '?options.requestedPolicyVersion=3';
  const reading = /^(cloudresourcemanager|cloudtasks)\//.test(resource)
    ? google.send<Policy>('POST', path, { options: { requestedPolicyVersion: 3 } })
    : google.send<Policy>(resource.startsWith('iam/') ? 'POST' : 'GET', path + query);
  return reading.catch((error) =>
    error instanceof GoogleError && error.status === 404 ? {} : Promise.reject(error),
  );
}

/** Adds these grants, and keeps every other. */
export async function grant(google: Google, resource: string, grants: Grant[]): Promise<void> {
  for (let tries = 0; ; tries++) {
    const policy = await policyOf(google, resource);
    const missing = grants.filter((one) => !holds(policy, one));
    if (missing.length === 0) return;
    const bindings = policy.bindings ?? [];
    for (const { role, member } of missing) {
      const binding = bindings.find((one) => one.role === role && !one.condition);
      if (binding) binding.members.push(member);
      else bindings.push({ role, members: [member] });
    }
    try {
      await google.send('POST', `${resource}:setIamPolicy`, { policy: { ...policy, version: 3, bindings } });
      return;
    } catch (error) {
      if (!isPassing(error) || tries === 30) throw error;
      await sleep(backOff(tries));
    }
  }
}

/** Someone else wrote the policy first, or an account made a moment ago is not known everywhere yet. */
function isPassing(error: unknown): boolean {
  if (!(error instanceof GoogleError)) return false;
  return [404, 409].includes(error.status) || (error.status === 400 && /does not exist/.test(error.message));
}
