import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { applyConfig } from '../../functions/src/registry/apply-config.ts';
import { examine, setFleetSecret } from '../../scripts/cloud/index.ts';
import { listen, sendJson } from '../stack/index.ts';
import { cliEnv, db, google, PROJECT_POLICY, project, run } from './empty-project.ts';
import { palinode } from './palinode.ts';

const HOUR = 3_600_000;

describe('doctor', () => {
  const functionNamed = (name) =>
    google.things
      .get(`cloudfunctions/v2/${google.where}/functions`)
      .find((one) => one.name.endsWith(`/${name}`));
  const indexes = () => google.things.get(`${google.database}/collectionGroups/-/indexes`);
  const setJob = (changes) => google.things.set(google.job, { ...google.things.get(google.job), ...changes });
  const revoke = (resource, role) =>
    google.policies
      .get(resource)
      .bindings.find((one) => one.role === role)
      .members.shift();
  const configure = (config) => applyConfig('main', config, 'test');
  const signIn = `identitytoolkit/admin/v2/projects/${project}/config`;
  const keyed = { gemini: { apiKeySecret: 'GEMINI_KEY' } };
  const webhookAt = ({ url }) => configure({ connectors: { crm: { type: 'webhook', url } } });
  const put = (path, fields) =>
    db.doc(`fleets/main/${path}`).set({ shard: 3, lane: 2, createdAt: 1, ...fields });

  async function answering(status) {
    const server = await listen((_request, _body, response) => sendJson(response, status, {}));
    onTestFinished(server.close);
    return server;
  }

  async function stopped() {
    const server = await listen(() => {});
    await server.close();
    return server;
  }

  beforeEach(async () => {
    await run();
    await configure({});
    setJob({ lastAttemptTime: new Date().toISOString(), status: {} });
    google.things.set(signIn, { signIn: { email: { enabled: true } } });
  });

  it('finds nothing wrong with a sound deployment, and changes nothing', async () => {
    const { url, port } = await answering(401);
    const mail = { type: 'email', host: '127.0.0.1', port, from: 'a@example.com' };
    await configure({ connectors: { crm: { type: 'webhook', url }, mail } });
    await put('actions/a', { state: 'held', dueAt: Date.now() - 1000 });
    google.writes = [];
    const { code, out } = await palinode(['doctor'], { env: cliEnv() });
    expect([code, out]).toEqual([
      0,
      expect.stringMatching(/ok +sweep job\n.*ok +main: backlog\nNothing was found wrong/s),
    ]);
    expect(google.writes).toEqual([]);
  });

  // biome-ignore format: a table reads best with one row to a fault
  it.each([
    ['an API that is off', () => google.enabled.delete('eventarc'), /Not enabled: eventarc/, /palinode deploy/],
    ['a missing role', () => revoke(PROJECT_POLICY, 'roles/run.invoker'), /palinode-worker@.* lacks roles\/run.invoker/, /palinode deploy/],
    ['an account that cannot build', () => revoke(PROJECT_POLICY, 'roles/cloudbuild.builds.builder'), /7-compute@.* lacks/, /palinode deploy/],
    ['no Hosting site', () => google.things.delete(google.sites), /no Hosting site/, /palinode deploy/],
    ['an unprotected database', () => delete google.things.get(google.database).deleteProtectionState, /lacks delete protection/, /palinode deploy/],
    ['a missing queue', () => google.things.delete(google.queue), /queue timer is missing/, /palinode deploy/],
    ['a paused queue', () => google.things.set(google.queue, { state: 'PAUSED' }), /queue timer is paused/, /tasks queues resume timer/],
    ['a gate that cannot set a timer', () => revoke(google.queue, 'roles/cloudtasks.enqueuer'), /gate@.* lacks roles\/cloudtasks.enqueuer on timer/, /palinode deploy/],
    ['a gate whose tasks are refused', () => revoke(`run/v2/${google.where}/services/timer`, 'roles/run.invoker'), /gate@.* lacks roles\/run.invoker on timer/, /palinode deploy/],
    ['a missing signing key', () => google.secrets.clear(), /PALINODE_SIGNING_KEYS is missing/, /palinode deploy/],
    ['no backups', () => google.things.delete(`${google.database}/backupSchedules`), /no backup schedule/, /palinode deploy/],
    ['a missing template', () => google.things.delete(`modelarmor/v1/${google.where}/templates/palinode`), /templates\/palinode is missing/, /palinode deploy/],
    ['a missing index', () => indexes().pop(), /The index \w+ \w+ \(.+\) is missing/, /palinode deploy/],
    ['an unfinished index', () => Object.assign(indexes()[0], { state: 'CREATING' }), /still being built/, /Wait/],
    ['a missing index exemption', () => google.things.get(`${google.database}/collectionGroups/-/fields`).pop(), /index settings of/, /palinode deploy/],
    ['a failed function', () => Object.assign(functionNamed('api'), { state: 'FAILED' }), /api is FAILED/, /palinode deploy/],
    ['a function with another account', () => Object.assign(functionNamed('api').serviceConfig, { serviceAccountEmail: 'x@y' }), /api runs as x@y/, /palinode deploy/],
    ['a trigger that does not retry', () => Object.assign(functionNamed('regret'), { eventTrigger: {} }), /regret does not retry/, /palinode deploy/],
    ['a public timer', () => google.policies.get(`run/v2/${google.where}/services/timer`).bindings.push({ role: 'roles/run.invoker', members: ['allUsers'] }), /Anyone can call the function timer/, /remove-iam-policy-binding timer/],
    ['a private gate', () => google.policies.delete(`run/v2/${google.where}/services/intercept`), /intercept, which is not public/, /add-iam-policy-binding intercept/],
    ['a missing sweep job', () => google.things.delete(google.job), /sweep job is missing/, /palinode deploy/],
    ['a paused sweep job', () => setJob({ state: 'PAUSED' }), /sweep job is paused/, /scheduler jobs resume firebase-schedule-sweeper/],
    ['a sweep job that never fired', () => setJob({ lastAttemptTime: undefined }), /has never fired/, /scheduler jobs run/],
    ['a sweep job that stopped firing', () => setJob({ lastAttemptTime: new Date(Date.now() - 3 * HOUR).toISOString() }), /last fired at/, /scheduler jobs run/],
    ['a failing sweep job', () => setJob({ status: { code: 7 } }), /failed last time, with status 7/, /logs of sweeper/],
    ['no way to sign in', () => google.things.delete(signIn), /Nobody can sign in/, /Email link/],
    ['no configuration', () => db.doc('fleets/main').update({ configDigest: null }), /No configuration/, /config apply/],
    ['a pause', () => db.doc('fleets/main').update({ paused: true }), /is paused/, /palinode resume/],
    ['a missing secret', () => configure(keyed), /GEMINI_KEY is missing/, /secrets set GEMINI_KEY --fleet main/],
    ['a dead webhook', async () => webhookAt(await stopped()), /crm, at 127.0.0.1:\d+, cannot be reached/, /connectors.crm/],
    ['a failing webhook', async () => webhookAt(await answering(503)), /crm, .* answers 503/, /connectors.crm/],
    ['a backlog', () => put('reversals/r', { dueAt: Date.now() - HOUR }), /overdue in reversals: 1/, /palinode sweep/],
  ])('names %s, with its fix', async (_what, breakIt, problem, fix) => {
    await breakIt();
    expect((await examine(project)).findings).toEqual([
      { check: expect.any(String), problem: expect.stringMatching(problem), fix: expect.stringMatching(fix) },
    ]);
  });

  it('names a dead database without its password, and an absent worker', async () => {
    await setFleetSecret(
      project,
      'main',
      'POSTGRES_URL',
      `postgres://app:hunter2@${(await stopped()).host}/app`,
    );
    await configure({
      connectors: { db: { type: 'postgres', tables: ['t'] }, app: { type: 'worker', agents: ['a'] } },
    });
    await put('actions/a', { state: 'reversing', connector: 'app', undo: { note: 'waiting for worker' } });
    const { code, out } = await palinode(['doctor', '--fleet', 'main'], { env: cliEnv() });
    expect(code).toBe(1);
    expect(out).toMatch(/FAIL +main: connectors: The connector db, at .* cannot be reached/);
    expect(out).toMatch(/app has left calls unanswered: 1.\n +Fix: Start its worker/);
    expect(out).not.toContain('hunter2');
  });

  it('names a secret that the functions may not read, and a missing Vertex AI role', async () => {
    await configure(keyed);
    const id = await setFleetSecret(project, 'main', 'GEMINI_KEY', 'value');
    expect((await examine(project)).findings).toEqual([]);
    google.policies.delete(`secretmanager/v1/projects/${project}/secrets/${id}`);
    expect((await examine(project)).findings[0].problem).toContain(
      'lacks roles/secretmanager.secretAccessor',
    );
    await configure({ gemini: { vertex: { project } } });
    expect((await examine(project)).findings[0].fix).toContain('--role roles/aiplatform.user');
  });

  it('never passes a check that it could not make', async () => {
    google.enabled.delete('cloudscheduler');
    const { passed, findings } = await examine(project);
    expect(passed).not.toContain('sweep job');
    expect(findings).toContainEqual(
      expect.objectContaining({
        check: 'sweep job',
        problem: expect.stringContaining('could not be checked'),
      }),
    );
  });

  it('checks only the fleets on the emulators, and says so', async () => {
    vi.stubEnv('PALINODE_GOOGLE_STAND_IN', '');
    await configure(keyed);
    expect(await examine(project)).toMatchObject({
      findings: [{ fix: 'Put PALINODE_SECRET_MAIN__GEMINI_KEY=VALUE in functions/.secret.local.' }],
      skipped: expect.stringContaining('On the emulators'),
    });
  });
});
