// Keeping, restoring and rotating the key that signs the ledger.
import { beforeEach, expect, it } from 'vitest';
import { verifyRun } from '../../functions/src/ledger/verify.ts';
import { generateSigningKeys } from '../../functions/src/platform/keyring.ts';
import { addOperatorKey, examine, rotateSigningKey } from '../../scripts/cloud/index.ts';
import { db, google, project, run } from './empty-project.ts';

const SECRET = `secretmanager/v1/projects/${project}/secrets/PALINODE_SIGNING_KEYS`;
const signingKeys = () => google.secrets.get('PALINODE_SIGNING_KEYS');
const rotate = (firebaseCli = google.firebaseCli) => rotateSigningKey({ project, tell() {}, firebaseCli });

beforeEach(() => run());

it('deploy refuses a development key, and never gives an existing ledger a new key', async () => {
  signingKeys().push(generateSigningKeys({ development: true }));
  await expect(run()).rejects.toThrow('development key');
  google.secrets.clear();
  await expect(run()).rejects.toThrow('Restore that secret');
  expect(google.secrets.size).toBe(0);
});

it('a copy put back by hand is given its readers, and verifies what was signed before', async () => {
  const [copy] = signingKeys();
  google.secrets.clear();
  google.policies.delete(SECRET);
  await expect(run()).rejects.toThrow('Restore that secret');
  google.secrets.set('PALINODE_SIGNING_KEYS', [copy]);
  expect((await examine(project)).passed).not.toContain('signing key');
  await run();
  expect((await examine(project)).passed).toContain('signing key');
  expect(signingKeys()).toEqual([copy]);
  await addOperatorKey(project, 'main');
  expect(await verifyRun({ fleet: 'main', runId: '_fleet' })).toMatchObject({ intact: true, length: 2 });
});

it('rotation announces a key before anything signs with it, and old entries still verify', async () => {
  google.writes = [];
  const keyId = await rotate();
  expect(google.writes.map((write) => /addVersion|functions:palinode/.exec(write)?.[0]).join()).toBe(
    'addVersion,functions:palinode,addVersion,functions:palinode',
  );
  const [[old], announced, rotated] = signingKeys().map((secret) =>
    JSON.parse(secret).keys.map(({ kid, d }) => [kid, Boolean(d)]),
  );
  expect(announced).toEqual([old, [keyId, false]]);
  expect(rotated).toEqual([
    [keyId, true],
    [old[0], false],
  ]);

  await addOperatorKey(project, 'main');
  const { docs } = await db.collection('fleets/main/runs/_fleet/ledger').get();
  expect(docs.map((entry) => entry.get('keyId'))).toEqual([old[0], keyId]);
  expect(await verifyRun({ fleet: 'main', runId: '_fleet' })).toMatchObject({ intact: true, length: 2 });
});

it.each([1, 2])('a rotation cut short at deployment %i loses no key that has signed', async (failing) => {
  let deployments = 0;
  const cut = rotate(async () => {
    if (++deployments === failing) throw new Error('Cut short.');
  });
  await expect(cut).rejects.toThrow('Cut short.');
  await addOperatorKey(project, 'main');
  await run();
  const keyId = await rotate();
  await addOperatorKey(project, 'main');
  const { docs } = await db.collection('fleets/main/runs/_fleet/ledger').get();
  expect(docs.at(-1).get('keyId')).toBe(keyId);
  expect(await verifyRun({ fleet: 'main', runId: '_fleet' })).toMatchObject({ intact: true, length: 3 });
});
