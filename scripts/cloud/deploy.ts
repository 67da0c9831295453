import { fleetRef } from '../../functions/src/ledger/documents.ts';
import { firestore, read } from '../../functions/src/platform/firestore.ts';
import { rotateSigningKeys } from '../../functions/src/platform/keyring.ts';
import { OWN_COLLECTIONS } from '../../functions/src/protocol/addresses.ts';
import { PalinodeError } from '../../functions/src/protocol/errors.ts';
import { FleetName } from '../../functions/src/protocol/words.ts';
import { deployArguments, type FirebaseCli, runFirebase } from './firebase-cli.ts';
import { addFleet } from './fleets.ts';
import { Google } from './google.ts';
import { builder, roles, serviceAccounts } from './iam.ts';
import type { Requirement } from './requirement.ts';
import { accessSecret, SIGNING_KEYS, signingKey, storeSecret } from './secrets.ts';
import {
  apis,
  armorTemplate,
  armorTemplateName,
  database,
  firebase,
  hostingSite,
  siteUrl,
} from './services.ts';
import { checkName, deployedUrl } from './target.ts';

export interface DeployOptions {
  project: string;
  fleet: string;
  /** Go on although Firestore holds another application's data, whose rules will be replaced. */
  sharedProject?: boolean;
  /** Told each thing as it is done. */
  tell(line: string): void;
  firebaseCli?: FirebaseCli;
}

export interface Deployment {
  url: string;
  dashboardUrl: string;
  armorTemplate: string;
  fleet: string;
  /** The first operator's, where this deployment made the fleet. */
  key?: string;
  /** What was wrong and has been put right. */
  fixed: string[];
}

/** Each relies only on those before it. */
export const REQUIREMENTS: Requirement[] = [
  apis,
  firebase,
  hostingSite,
  database,
  serviceAccounts,
  roles,
  builder,
  signingKey,
  armorTemplate,
];

const PARTS = {
  firestore: "Replace the project's Firestore rules, and add the indexes",
  functions: 'Deploy the functions, of which only the HTTPS ones are public',
  hosting: "Replace the project's Hosting site with the dashboard",
} as const;
const PART_NAMES = Object.keys(PARTS) as (keyof typeof PARTS)[];

/** Everything that `deploy` does to an empty project. It needs no credentials and no network. */
export function planDeployment(project: string, fleet: string): { name: string; does: string[] }[] {
  checkName('The fleet', FleetName, fleet);
  return [
    ...REQUIREMENTS.map(({ name, plan }) => ({ name, does: plan(project) })),
    ...PART_NAMES.map((name) => ({
      name,
      does: [PARTS[name], `firebase ${deployArguments(name, project).join(' ')}`],
    })),
    { name: 'first fleet', does: [`Create the fleet ${fleet} and its operator key, unless it exists`] },
  ];
}

/** Looks before each step, so that a second run changes only the code. */
export async function deploy(options: DeployOptions): Promise<Deployment> {
  const { project, fleet, tell, firebaseCli = runFirebase } = options;
  checkName('The fleet', FleetName, fleet);
  const google = await Google.open(project);
  const fixed: string[] = [];
  for (const requirement of REQUIREMENTS) {
    const gaps = await requirement.unmet(google);
    tell(`${requirement.name}: ${gaps.length === 0 ? 'in place' : 'setting up'}`);
    for (const { problem, close } of gaps) {
      await close();
      fixed.push(problem);
    }
    if (requirement === database && !options.sharedProject) await refuseSharedDatabase();
  }
  for (const part of PART_NAMES) {
    tell(`${part}: deploying`);
    await firebaseCli(deployArguments(part, project));
  }
  const dashboardUrl = (await siteUrl(google)) ?? `https://${project}.web.app`;
  // Last, so that no later failure can lose the key before it is shown.
  const first = (await read(fleetRef(fleet))) ? { fleet } : await addFleet(project, fleet);
  return {
    url: deployedUrl(project),
    dashboardUrl,
    armorTemplate: armorTemplateName(project),
    ...first,
    fixed,
  };
}

async function refuseSharedDatabase(): Promise<void> {
  const others = (await firestore().listCollections())
    .map(({ id }) => id)
    .filter((id) => !OWN_COLLECTIONS.includes(id));
  if (others.length === 0) return;
  throw new PalinodeError(
    'wrong_state',
    `Firestore holds other data (${others.slice(0, 5).join(', ')}), and deploying would replace its rules. ` +
      'Use a project of its own, or merge your rules into firestore.rules and pass --shared-project.',
  );
}

/**
 * In two deployments. Every function learns the new public key before any signs with it: one that
 * met a signature of an unknown key would take it for tampering. Returns the new key's id.
 */
export async function rotateSigningKey(options: Omit<DeployOptions, 'fleet'>): Promise<string> {
  const { project, tell, firebaseCli = runFirebase } = options;
  const google = await Google.open(project);
  const current = await accessSecret(google, SIGNING_KEYS);
  if (!current)
    throw new PalinodeError('wrong_state', `${project} has no signing key. Run \`palinode deploy\` first.`);
  const rotated = rotateSigningKeys(current);
  const { d: _private, ...announced } = JSON.parse(rotated).keys[0];
  const earlier = JSON.parse(current);
  for (const [doing, secret] of [
    ['Announcing the new key', JSON.stringify({ ...earlier, keys: [...earlier.keys, announced] })],
    ['Signing with it', rotated],
  ] as const) {
    tell(doing);
    await storeSecret(google, SIGNING_KEYS, secret);
    await firebaseCli(deployArguments('functions', project));
  }
  return announced.kid;
}
