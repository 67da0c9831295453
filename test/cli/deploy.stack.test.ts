import { beforeEach, describe, expect, it, vi } from 'vitest';
import { verifyRun } from '../../functions/src/ledger/verify.ts';
import { accountEmail } from '../../functions/src/platform/accounts.ts';
import { secretId } from '../../functions/src/platform/secrets.ts';
import { endpoints } from '../../scripts/cloud/deployed.ts';
import { addFleet, addOperatorKey, examine } from '../../scripts/cloud/index.ts';
import { cliEnv, db, google, PROJECT_POLICY, project, run } from './empty-project.ts';
import { palinode } from './palinode.ts';

const [GATE, WORKER] = ['gate', 'worker'].map(
  (account) => `serviceAccount:${accountEmail(account, project)}`,
);
const signingKeys = () => google.secrets.get('PALINODE_SIGNING_KEYS');
const rolesOf = (member) =>
  google.policies
    .get(PROJECT_POLICY)
    .bindings.flatMap(({ role, members }) => (members.includes(member) ? role : []));

describe('the functions', () => {
  it('scale to zero, and only the HTTPS ones are public', async () => {
    const all = await endpoints();
    expect(all.map(([name]) => name)).toEqual(expect.arrayContaining(['api', 'timer', 'sweeper', 'regret']));
    for (const [name, { minInstances, httpsTrigger, serviceAccountEmail }] of all) {
      expect(Number(JSON.stringify(minInstances ?? null)) || 0, name).toBe(0);
      expect(serviceAccountEmail, name).toBe(accountEmail(httpsTrigger ? 'gate' : 'worker', project));
    }
    const { timer, sweeper } = Object.fromEntries(all);
    expect(timer.taskQueueTrigger.invoker).toEqual([
      accountEmail('gate', project),
      accountEmail('worker', project),
    ]);
    expect([timer.httpsTrigger, sweeper.httpsTrigger]).toEqual([undefined, undefined]);
  });

  it('retry each event on which a guarantee rests', async () => {
    const all = Object.fromEntries(await endpoints());
    for (const name of ['sentinel', 'regret', 'herald', 'recall', 'tripwire'])
      expect(all[name].eventTrigger.retry, name).toBe(true);
  });
});

describe('deploy', () => {
  it('prints its plan on a dry run, and asks nothing of Google', async () => {
    const asked = [];
    google.before = (_method, path) => asked.push(path);
    // Started as a user does, so it first hands over to the project's toolchain.
    const env = { ...cliEnv(), PALINODE_IN_PROJECT: '' };
    const { code, out } = await palinode(['deploy', '--dry-run', '--project', 'demo-acme'], { env });
    expect(code).toBe(0);
    for (const part of [
      'secretmanager',
      'palinode-gate@demo-acme',
      'PALINODE_SIGNING_KEYS',
      'rules',
      'indexes',
      'Hosting',
      'templates/palinode',
      'operator key',
    ]) {
      expect(out).toContain(part);
    }
    expect(asked).toEqual([]);
  });

  it('changes nothing unless the answer is yes, or if the project is misspelt', async () => {
    expect((await palinode(['deploy'], { env: cliEnv(), input: 'no\n' })).code).toBe(1);
    const misspelt = await palinode(['deploy', '--yes', '--project', '../other'], { env: cliEnv() });
    expect([misspelt.code, misspelt.err]).toEqual([2, expect.stringContaining('--project must be')]);
    expect(google.writes).toEqual([]);
  });

  it('refuses a shell that points at the emulators', async () => {
    vi.stubEnv('PALINODE_GOOGLE_STAND_IN', '');
    await expect(run()).rejects.toThrow('FIRESTORE_EMULATOR_HOST is set');
  });

  it('sets up an empty project, and signs the first fleet with the stored key', async () => {
    const { key, url } = await run();
    expect(key).toMatch(/^pal_main_/);
    expect(url).toBe(`https://us-central1-${project}.cloudfunctions.net`);
    expect(JSON.parse(signingKeys()[0]).development).toBe(false);
    expect(process.env.PALINODE_SIGNING_KEYS).toBe(signingKeys()[0]);
    expect(await verifyRun({ fleet: 'main', runId: '_fleet' })).toMatchObject({ intact: true, length: 1 });
    expect(google.things.get(google.database).deleteProtectionState).toBe('DELETE_PROTECTION_ENABLED');
    expect(google.things.get(`modelarmor/v1/${google.where}/templates/palinode`).filterConfig).toHaveProperty(
      'piAndJailbreakFilterSettings',
    );
    expect(rolesOf(GATE)).toContain('roles/datastore.user');
    expect([...rolesOf(GATE), ...rolesOf(WORKER)].join()).not.toMatch(
      /admin|editor|owner|secretmanager|serviceAccount|cloudtasks|cloudbuild/i,
    );
    expect(google.writes.filter((write) => write.includes('--force'))).toEqual([
      expect.stringContaining('functions:palinode'),
    ]);
  });

  it('only deploys the code the second time', async () => {
    await run();
    google.writes = [];
    expect(await run()).toEqual(expect.not.objectContaining({ key: expect.anything() }));
    expect(google.writes.map((write) => write.split(' ')[0])).toEqual(['firebase', 'firebase', 'firebase']);
    expect(signingKeys()).toHaveLength(1);
  });

  it('finishes, with one signing key, however often it is cut short', async () => {
    const seen = new Set();
    google.before = (method, path) => {
      const first = method === 'POST' && !seen.has(path) && seen.add(path);
      if (first) throw google.refusal(403, 'Not yet.');
    };
    let deployment: { key?: string } | undefined;
    for (let tries = 0; !deployment && tries < 30; tries++) deployment = await run().catch(() => undefined);
    expect(seen.size).toBeGreaterThan(10);
    expect(deployment.key).toBeDefined();
    expect(signingKeys()).toHaveLength(1);
    expect((await examine(project)).passed).toEqual(
      expect.arrayContaining(['roles', 'signing key', 'database']),
    );
  });

  it("keeps other people's grants, also one made while it works", async () => {
    const timed = {
      role: 'roles/datastore.user',
      members: ['user:a@example.com'],
      condition: { expression: 'false' },
    };
    const late = { role: 'roles/viewer', members: ['user:b@example.com'] };
    google.policies.set(PROJECT_POLICY, { etag: '1', version: 3, bindings: [timed] });
    google.before = (_method, path) => {
      if (path !== `${PROJECT_POLICY}:setIamPolicy`) return;
      google.policies.set(PROJECT_POLICY, { etag: '2', version: 3, bindings: [timed, late] });
      google.before = () => {};
    };
    await run();
    expect(google.policies.get(PROJECT_POLICY).bindings.slice(0, 2)).toEqual([timed, late]);
    expect(rolesOf(WORKER)).toContain('roles/datastore.user');
  });

  it("does not replace another application's rules unasked", async () => {
    await db.doc('orders/1').set({ total: 5 });
    await expect(run()).rejects.toThrow(/other data \(orders\).*--shared-project/);
    expect(google.writes.join()).not.toContain('firebase deploy');
    expect((await run({ sharedProject: true })).key).toBeDefined();
  });

  it("does not take Palinode's own refused reports for another application's data", async () => {
    await run();
    await db.doc('refusedReports/1').set({ reason: 'no fleet' });
    expect((await run()).fixed).toEqual([]);
  });

  it('gives a restored database its safeguards and its backups again', async () => {
    await run();
    google.things.set(google.database, { deleteProtectionState: 'DELETE_PROTECTION_DISABLED' });
    google.things.delete(`${google.database}/backupSchedules`);
    await run();
    expect(google.things.get(google.database)).toEqual({
      deleteProtectionState: 'DELETE_PROTECTION_ENABLED',
      pointInTimeRecoveryEnablement: 'POINT_IN_TIME_RECOVERY_ENABLED',
    });
    expect(google.things.get(`${google.database}/backupSchedules`)).toEqual([
      { retention: '1209600s', dailyRecurrence: {} },
    ]);
  });

  it("gives the address of a Hosting site that has another name than the project's", async () => {
    google.things.set(google.sites, [{ type: 'DEFAULT_SITE', defaultUrl: 'https://acme-1f2e.web.app' }]);
    expect((await run()).dashboardUrl).toBe('https://acme-1f2e.web.app');
  });

  it('stops before it deploys where no account could build the functions', async () => {
    google.things.set(google.builder, {});
    await expect(run()).rejects.toThrow('Cloud Build has no default service account');
    expect(google.writes.join()).not.toContain('firebase deploy');
  });
});

describe('with a deployment', () => {
  beforeEach(() => run());

  it('fleet create prints a key once, and refuses a name that is taken or malformed', async () => {
    const made = await palinode(['fleet', 'create', 'second'], { env: cliEnv() });
    expect(made.out).toMatch(/^pal_second_\w+\n$/);
    expect((await verifyRun({ fleet: 'second', runId: '_fleet' })).intact).toBe(true);
    await expect(addFleet(project, 'second')).rejects.toThrow('already exists');
    await expect(addFleet(project, 'a/b')).rejects.toThrow('The fleet must be');
    await expect(addOperatorKey(project, 'third')).rejects.toThrow('There is no fleet third');
  });

  it("secrets set stores a value for one fleet, and it is in no output, even a failure's", async () => {
    const set = () =>
      palinode(['secrets', 'set', 'STRIPE_KEY'], { env: cliEnv(), input: 'sk_test_value\r\n' });
    expect((await set()).out).toBe('Stored PALINODE_SECRET_MAIN__STRIPE_KEY.\n');
    expect(google.secrets.get(secretId('main', 'STRIPE_KEY'))).toEqual(['sk_test_value']);
    google.enabled.delete('secretmanager');
    const { code, out, err } = await set();
    expect([code, out, err]).toEqual([
      3,
      '',
      expect.stringMatching(/^secretmanager.googleapis.com answered 403[^\n]*\n$/),
    ]);
  });
});
