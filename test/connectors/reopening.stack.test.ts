// An instance opens each connector afresh now and then, and reads its secret again.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { sendThrough } from '../../functions/src/executor/send.ts';
import { checkConfig } from '../../functions/src/registry/check-config.ts';
import { waitFor } from '../../scripts/stack/wait.ts';
import { answering, open } from './direct.ts';

const secretManager = vi.hoisted(() => ({ url: '' }));
// The real client, with a worthless token and a loopback address.
vi.mock('google-auth-library', async (original) => {
  const library = await original();
  class GoogleAuth extends library.OAuth2Client {
    credentials = { access_token: 'stand-in' };
    request = (options) => super.request({ ...options, url: secretManager.url });
  }
  return { ...library, GoogleAuth };
});

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

const send = (fleet, connector, tool, args) =>
  sendThrough(fleet, connector, {
    purpose: 'undo',
    tool,
    args,
    actionId: 'action',
    idempotencyKey: crypto.randomUUID(),
    // Too short to wait and try again.
    deadline: Date.now() + (tool === 'payout' ? 1900 : 20_000),
  });
const connectorOf = (settings) => checkConfig({ connectors: { one: settings } }).connectors.get('one');

/** The emulator, behind a relay that knows which connections are open. */
async function relayedFirestore() {
  const [host, port] = process.env.FIRESTORE_EMULATOR_HOST.split(':');
  const sockets = [];
  const relay = createServer((socket) => {
    sockets.push(socket);
    const onward = connect(Number(port), host).on('error', () => socket.destroy());
    socket.on('error', () => {}).on('close', () => onward.destroy());
    socket.pipe(onward).pipe(socket);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    relay.close();
    for (const socket of sockets) socket.destroy();
  });
  const emulatorHost = `127.0.0.1:${relay.address().port}`;
  return { sockets, settings: { type: 'firestore', collections: ['things'], emulatorHost } };
}

it('finishes the calls under way before it closes, and then leaves no connection', async () => {
  const { sockets, settings } = await relayedFirestore();
  const { call, close } = await open(settings, { FIRESTORE_ALLOW: 'things' });
  const creating = call('things.create', { key: 'late', fields: { n: 1 } });
  await close();
  expect(await creating).toMatchObject({ kind: 'succeeded' });
  expect(sockets).toHaveLength(1);
  await waitFor(() => sockets[0].destroyed);
});

it('closes the client that a fresh one replaces', async () => {
  const connector = connectorOf((await relayedFirestore()).settings);
  vi.stubEnv('PALINODE_SECRET_SHOP__FIRESTORE_ALLOW', 'things');
  const { v1 } = await import('@google-cloud/firestore-api');
  const closes = vi.spyOn(v1.FirestoreClient.prototype, 'close');
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  for (const round of [0, 1, 2]) {
    const create = (key) => send('shop', connector, 'things.create', { key, fields: { n: 1 } });
    const outcomes = await Promise.all([create(`a${round}`), create(`b${round}`)]);
    expect(outcomes.map(({ kind }) => kind)).toEqual(['succeeded', 'succeeded']);
    expect(closes).toHaveBeenCalledTimes(round);
    vi.setSystemTime(Date.now() + 11 * 60_000);
  }
});

it("uses a secret's new value within 15 minutes", async () => {
  const github = await answering(() => [200, { number: 1 }]);
  const connector = connectorOf({ type: 'github', url: github.url, repos: ['acme/shop'] });
  let value = 'old';
  secretManager.url = (await answering(() => [200, { payload: { data: btoa(value) } }])).url;
  vi.stubEnv('FIRESTORE_EMULATOR_HOST', '');
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  const clock = vi.spyOn(performance, 'now');
  onTestFinished(() => clock.mockRestore());
  const start = performance.now();
  const tokenAfter = async (minutes) => {
    vi.setSystemTime(Date.now() + minutes * 60_000);
    clock.mockReturnValue(start + minutes * 60_000);
    await send('rotating', connector, 'issue', { repo: 'acme/shop', number: 1 });
    return github.requests.at(-1).headers.authorization;
  };
  expect(await tokenAfter(0)).toBe('token old');
  value = 'new';
  expect(await tokenAfter(15)).toBe('token new');
});

it.each([
  [503, 'retry', 'Secret Manager could not be reached'],
  [429, 'retry', 'Secret Manager could not be reached'],
  [404, 'failed', 'STRIPE_KEY cannot be read'],
  [403, 'failed', 'STRIPE_KEY cannot be read'],
])("takes Secret Manager's %i for %s", async (status, kind, error) => {
  const stripe = await answering(() => [500, {}]);
  const connector = connectorOf({ type: 'stripe', url: stripe.url });
  secretManager.url = (await answering(() => [status, { error: { code: status } }])).url;
  vi.stubEnv('FIRESTORE_EMULATOR_HOST', '');
  expect(await send(`fleet-${status}`, connector, 'payout', { amount: 1, currency: 'USD' })).toMatchObject({
    kind,
    error: expect.stringContaining(error),
  });
  expect(stripe.requests).toEqual([]);
});
