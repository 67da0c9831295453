// The project's own set-up: its APIs, Firebase, the database and the Model Armor template.
import { REGION } from '../../functions/src/platform/environment.ts';
import type { Google } from './google.ts';
import type { Gap, Requirement } from './requirement.ts';

// biome-ignore format: a list of words
const APIS = [
  'artifactregistry', 'cloudbilling', 'cloudbuild', 'cloudfunctions', 'cloudresourcemanager', 'cloudscheduler',
  'cloudtasks', 'cloudtrace', 'eventarc', 'firebase', 'firebaseextensions', 'firebasehosting', 'firebaserules',
  'firestore', 'iam', 'identitytoolkit', 'logging', 'modelarmor', 'monitoring', 'pubsub', 'run', 'secretmanager',
  'storage', 'telemetry',
].map((name) => `${name}.googleapis.com`);

const APIS_AT_ONCE = 20;
const BACKUP_DAYS = 14;
const NOT_FOUND = [5, 404];

export const apis: Requirement = {
  name: 'APIs',
  plan: () => [`Enable ${APIS.map((name) => name.split('.')[0]).join(', ')}`],
  async unmet(google) {
    const services = `serviceusage/v1/projects/${google.project}/services`;
    const found = await google.list<{ config: { name: string } }>(
      `${services}?filter=state:ENABLED&pageSize=200`,
      'services',
    );
    const off = APIS.filter((name) => !found.some(({ config }) => config.name === name));
    return Array.from({ length: Math.ceil(off.length / APIS_AT_ONCE) }, (_, i) => {
      const serviceIds = off.slice(i * APIS_AT_ONCE, (i + 1) * APIS_AT_ONCE);
      return {
        problem: `Not enabled: ${serviceIds.join(', ')}.`,
        close: () => google.operate(`${services}:batchEnable`, { serviceIds }),
      };
    });
  },
};

export const firebase: Requirement = {
  name: 'Firebase',
  plan: () => ['Add Firebase to the project, and register a web app for the dashboard'],
  async unmet(google) {
    const project = `firebase/v1beta1/projects/${google.project}`;
    const added = await google.find(project);
    const apps = added ? await google.list(`${project}/webApps`, 'apps') : [];
    return [
      ...gapUnless(added, 'Firebase has not been added to the project.', () =>
        google.operate(`${project}:addFirebase`, {}),
      ),
      ...gapUnless(apps[0], 'The dashboard has no Firebase web app.', () =>
        google.operate(`${project}/webApps`, { displayName: 'Palinode' }),
      ),
    ];
  },
};

/** That of the site to which firebase-tools deploys. Site ids are global, so it is not always the project's. */
export async function siteUrl(google: Google): Promise<string | undefined> {
  const sites = await google.list<{ type: string; defaultUrl: string }>(sitesPath(google), 'sites');
  return sites.find(({ type }) => type === 'DEFAULT_SITE')?.defaultUrl;
}

function sitesPath({ project }: Google): string {
  return `firebasehosting/v1beta1/projects/${project}/sites`;
}

/** Not every project has one, and firebase-tools makes one only where it can ask. */
export const hostingSite: Requirement = {
  name: 'Hosting site',
  plan: (project) => [`Create the site ${project}, unless the project has a default one`],
  unmet: async (google) =>
    gapUnless(await siteUrl(google), 'The project has no Hosting site.', () =>
      google.send('POST', `${sitesPath(google)}?siteId=${google.project}`, {}),
    ),
};

const SAFEGUARDS = {
  deleteProtectionState: 'DELETE_PROTECTION_ENABLED',
  pointInTimeRecoveryEnablement: 'POINT_IN_TIME_RECOVERY_ENABLED',
};

export function databasePath({ project }: Google): string {
  return `firestore/v1/projects/${project}/databases/(default)`;
}

export const database: Requirement = {
  name: 'database',
  plan: () => [
    `Create the Firestore database in ${REGION}`,
    'Protect it from deletion, and turn on point-in-time recovery',
    `Back it up daily, and keep each backup ${BACKUP_DAYS} days`,
  ],
  async unmet(google) {
    const path = databasePath(google);
    const exists = await google.find<Record<string, string>>(path);
    // One that was restored from a backup, or made by hand, may have neither.
    const isSafe = !exists || Object.entries(SAFEGUARDS).every(([field, on]) => exists[field] === on);
    const schedules = exists ? await google.list(`${path}/backupSchedules`, 'backupSchedules') : [];
    return [
      ...gapUnless(exists, 'The Firestore database is missing.', () =>
        google.operate(path.replace('/(default)', '?databaseId=(default)'), {
          type: 'FIRESTORE_NATIVE',
          locationId: REGION,
          ...SAFEGUARDS,
        }),
      ),
      ...gapUnless(isSafe, 'The database lacks delete protection or point-in-time recovery.', () =>
        google.operate(`${path}?updateMask=${Object.keys(SAFEGUARDS).join()}`, SAFEGUARDS, 'PATCH'),
      ),
      ...gapUnless(schedules[0], 'The database has no backup schedule.', () =>
        google.send('POST', `${path}/backupSchedules`, {
          retention: `${BACKUP_DAYS * 86_400}s`,
          dailyRecurrence: {},
        }),
      ),
    ];
  },
};

export function armorTemplateName(project: string): string {
  return `projects/${project}/locations/${REGION}/templates/palinode`;
}

export const armorTemplate: Requirement = {
  name: 'Model Armor',
  plan: (project) => [
    `Create ${armorTemplateName(project)}, which looks for prompt injection and malicious links`,
  ],
  async unmet(google) {
    const { ModelArmorClient } = await import('@google-cloud/modelarmor');
    const client = new ModelArmorClient(google.clientOptions(`modelarmor.${REGION}.rep.googleapis.com`));
    const name = armorTemplateName(google.project);
    const [parent, templateId] = name.split('/templates/');
    const filterConfig = {
      piAndJailbreakFilterSettings: { filterEnforcement: 'ENABLED', confidenceLevel: 'MEDIUM_AND_ABOVE' },
      maliciousUriFilterSettings: { filterEnforcement: 'ENABLED' },
    } as const;
    return gapUnless(
      await client.getTemplate({ name }).catch(unlessMissing),
      `The template ${name} is missing.`,
      () => client.createTemplate({ parent, templateId, template: { filterConfig } }),
    );
  },
};

/** For a call of a generated client: undefined where there is no such thing. */
export function unlessMissing(error: { code?: number }): undefined {
  if (!NOT_FOUND.includes(error.code ?? 0)) throw error;
  return undefined;
}

function gapUnless(present: unknown, problem: string, close: Gap['close']): Gap[] {
  return present ? [] : [{ problem, close }];
}
