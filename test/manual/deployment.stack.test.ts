// The commands that act with Google credentials, against the stand-in for Google's administrative APIs.
import { expect, it, onTestFinished } from 'vitest';
import { secretId } from '../../functions/src/platform/secrets.ts';
import { ServedStack } from '../../scripts/stack/served.ts';
import { secretsEnv } from '../../scripts/stack/stack.ts';
import { cliEnv, db, google, project, run } from '../cli/empty-project.ts';
import { Fleet } from '../stack/index.ts';
import { block, read } from './blocks.js';
import { openDesk } from './desk.ts';

const fill = { PROJECT: project };

it('prints the plan of a deployment', async () => {
  const plan = new RegExp(`^Deploying to ${project}.*nothing was read or changed`, 's');
  await openDesk().run(block('docs/deployment.md', '--dry-run'), [plan], { fill });
});

it('takes a new deployment to one in which doctor finds nothing wrong', async () => {
  const { key } = await run();
  google.things.set(google.job, { state: 'ENABLED', lastAttemptTime: new Date().toISOString(), status: {} });
  google.things.set(`identitytoolkit/admin/v2/projects/${project}/config`, {
    signIn: { email: { enabled: true } },
  });
  const { FIRESTORE_EMULATOR_HOST: firestoreHost, PALINODE_SIGNING_KEYS } = process.env;
  const stack = await new ServedStack().start({
    firestoreHost,
    project,
    env: { PALINODE_SIGNING_KEYS },
    auth: true,
  });
  onTestFinished(() => stack.stop());
  const fleet = new Fleet(stack.url, { fleet: 'main', key });
  const desk = openDesk(fleet, cliEnv());
  desk.write('palinode.yaml', read('template/palinode.yaml'));
  desk.write('key.txt', 'sk_test_value\n');

  await desk.run(
    block('docs/deployment.md', 'palinode doctor'),
    [/pricing/, /^Stored/, /is now an operator/, /Nothing was found wrong/],
    { fill },
  );
  expect(google.secrets.get(secretId('main', 'STRIPE_KEY'))).toEqual(['sk_test_value']);

  await desk.run(block('docs/connectors.md', 'FIRESTORE_ALLOW'), [/^Stored/]);
  const [FIRESTORE_ALLOW] = google.secrets.get(secretId('main', 'FIRESTORE_ALLOW'));
  await stack.setEnv(secretsEnv('main', { FIRESTORE_ALLOW }));
  await fleet.configure({
    connectors: { docs: { type: 'firestore', collections: ['users'], journal: 'palinodeCalls' } },
    agents: { support: { owner: 'care', tools: ['*'] } },
  });
  await fleet
    .agent('support')
    .execute({ tool: 'docs.users.create', args: { key: 'ann', fields: { plan: 'free' } } });
  expect((await db.doc('users/ann').get()).data()).toEqual({ plan: 'free' });
});
