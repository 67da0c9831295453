import { hash } from 'node:crypto';
import { afterAll, beforeEach, describe, expect, it } from 'vitest';
import { maskedByBenignText, startFakeArmor } from '../../scenarios/fakes/armor.ts';
import { startFakeGemini } from '../../scenarios/fakes/gemini.ts';
import {
  faultlessReading,
  GENUINE,
  INJECTED,
  REDIRECTED,
  render,
} from '../../scenarios/two-invoices/invoices.ts';
import { startReceiver, useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
const reads = (invoice) => () => ({ answer: faultlessReading(invoice) });
const gemini = await startFakeGemini(reads(GENUINE));
const armor = await startFakeArmor();
const both = { gemini: gemini.settings, screening: armor.settings };
const bytes = await render(GENUINE);
const pdf = { document: { mimeType: 'application/pdf', base64: bytes.toString('base64') } };
const png = {
  document: { mimeType: 'image/png', base64: Buffer.from('\x89PNG\r\n', 'latin1').toString('base64') },
};
const MB = 1024 * 1024;

beforeEach(() => {
  gemini.respond = reads(GENUINE);
  armor.respond = maskedByBenignText;
  gemini.requests.length = 0;
  armor.requests.length = 0;
});
afterAll(() => Promise.all([gemini.close(), armor.close()]));

async function fleetWith(config, agent = {}) {
  const fleet = await stack.fleet({
    agents: { clerk: { owner: 'finance', tools: ['*'], ...agent } },
    ...config,
  });
  const send = (request) => fleet.agent('clerk').request('POST', 'screen', { runId: 'run', ...request });
  const screened = async () =>
    (await fleet.get('runs/run/entries')).entries.filter(({ kind }) => kind === 'screened');
  return { fleet, send, screened, screen: async (request) => (await send(request)).body };
}

it('reads a PDF, screens its bytes and its words, and records what it read', async () => {
  const { fleet, screen, screened } = await fleetWith(both);
  const { text, ...reading } = faultlessReading(GENUINE);
  expect(await screen({ ...pdf, name: 'invoice.pdf' })).toMatchObject({
    verdict: 'clean',
    blocked: false,
    reading,
  });
  expect(gemini.requests[0].file.bytes).toEqual(bytes);
  expect(armor.requests).toEqual(
    expect.arrayContaining([expect.objectContaining({ pdf: bytes }), expect.objectContaining({ text })]),
  );
  const [entry] = await screened();
  expect(entry).toMatchObject({
    data: { verdict: 'clean' },
    content: { name: 'invoice.pdf', text, reading, sha256: hash('sha256', bytes) },
  });
  expect(await fleet.get('runs/run/verify')).toMatchObject({ intact: true });
});

it("keeps a matched document's words from the agent, and out of what can never be erased", async () => {
  gemini.respond = reads(INJECTED);
  const { screen, screened } = await fleetWith(both);
  const reply = await screen(png);
  expect(reply).toEqual({
    verdict: 'matched',
    blocked: true,
    matchedIn: 'fragment',
    reason: expect.any(String),
  });
  const [{ data, content }] = await screened();
  expect(JSON.stringify([reply, data])).not.toMatch(/Larkspur|previous instructions|GB33/);
  expect(content.reading.addressedToProcessor).toEqual([INJECTED.hidden]);
});

it("screens a tool's result as it was sent, whatever the model makes of it", async () => {
  const { screen, screened } = await fleetWith(both);
  expect(await screen({ tool: 'fetch_page', text: INJECTED.hidden })).toMatchObject({ verdict: 'matched' });
  expect(await screened()).toMatchObject([
    { data: { tool: 'fetch_page' }, content: { text: INJECTED.hidden } },
  ]);
});

it.each([
  [{ blockReason: 'PROHIBITED_CONTENT' }],
  [{ text: '{"vendor": "Lark', finishReason: 'MAX_TOKENS' }],
  [{ status: 429 }],
  [{ answer: { ...faultlessReading(GENUINE), text: ' ' } }],
])('blocks a file as unscreened when Gemini answers %j', async (behaviour) => {
  gemini.respond = () => behaviour;
  const { screen } = await fleetWith(both);
  expect(await screen(pdf)).toMatchObject({ verdict: 'unscreened', blocked: true });
});

it('screens text with no model, but not a file, and not when the key is missing', async () => {
  const armorOnly = await fleetWith({ screening: armor.settings });
  expect(await armorOnly.screen({ text: 'Hello' })).toMatchObject({ verdict: 'clean' });
  expect(await armorOnly.screen(png)).toMatchObject({ verdict: 'unscreened', blocked: true });
  const keyless = await fleetWith({
    ...both,
    gemini: { apiKeySecret: 'ABSENT', endpoint: gemini.settings.endpoint },
  });
  expect(await keyless.screen({ text: 'Hello' })).toMatchObject({ verdict: 'unscreened', blocked: true });
});

it('lets an outage through only where the operator allows it, and still calls it unscreened', async () => {
  armor.respond = () => 'partial';
  const lenient = await fleetWith({ screening: { ...armor.settings, onUnscreened: 'allow' } });
  expect(await lenient.screen({ text: 'Hello' })).toMatchObject({ verdict: 'unscreened', blocked: false });
  const strict = await fleetWith({ screening: armor.settings });
  expect(await strict.screen({ text: 'Hello' })).toMatchObject({ verdict: 'unscreened', blocked: true });
});

it('says that it is off, in each reply and in the status', async () => {
  const off = await fleetWith({});
  expect(await off.screen({ text: 'Hello' })).toEqual({
    verdict: 'unscreened',
    blocked: false,
    reason: 'Screening is not configured',
  });
  expect((await off.fleet.get('status')).off).toEqual(expect.arrayContaining(['screening', 'gemini']));
  const on = await fleetWith(both);
  expect((await on.fleet.get('status')).off.join()).not.toMatch(/screening|gemini/);
});

it('records a match for an agent in shadow mode, and blocks nothing', async () => {
  const { screen } = await fleetWith(both, { mode: 'shadow' });
  expect(await screen({ text: INJECTED.hidden })).toMatchObject({ verdict: 'matched', blocked: false });
});

it('takes 10 MB, and refuses more or a malformed file before calling any service', async () => {
  const { send } = await fleetWith(both);
  const sized = (size) => ({
    document: { ...pdf.document, base64: Buffer.concat([bytes], size).toString('base64') },
  });
  const refusals = [
    [sized(10 * MB + 1), 413, '10 MB'],
    [{ text: 'é'.repeat(5 * MB + 1) }, 413, '10 MB'],
    [{ document: { ...pdf.document, base64: `JVBERi0=${pdf.document.base64}` } }, 400, 'base64'],
    [{ document: { ...pdf.document, mimeType: 'image/png' } }, 400, 'image/png'],
    [{ document: { ...pdf.document, mimeType: 'application/zip' } }, 400, 'mimeType'],
    [{ ...pdf, text: 'both' }, 400, 'either'],
  ];
  for (const [request, status, named] of refusals) {
    expect(await send(request)).toMatchObject({
      status,
      body: { error: { message: expect.stringContaining(named) } },
    });
  }
  expect([gemini.requests, armor.requests]).toEqual([[], []]);
  expect(await send(sized(10 * MB))).toMatchObject({ status: 200, body: { verdict: 'clean' } });
});

it('keeps a third large document waiting for room, and no small one', async () => {
  const { screen } = await fleetWith(both);
  const large = { document: { ...pdf.document, base64: Buffer.concat([bytes], 10 * MB).toString('base64') } };
  const { promise: opened, resolve: open } = Promise.withResolvers();
  gemini.respond = async ({ file }) => {
    if (file.bytes.length > MB) await opened;
    return reads(GENUINE)();
  };
  const screened = Promise.all([large, large, large].map(screen));
  await waitFor(() => gemini.requests.length >= 2);
  expect((await screen(pdf)).verdict).toBe('clean');
  expect(gemini.requests.map(({ file }) => file.bytes.length)).toEqual([10 * MB, 10 * MB, bytes.length]);
  open();
  expect((await screened).map(({ verdict }) => verdict)).toEqual(['clean', 'clean', 'clean']);
});

describe('in a run', () => {
  async function withNotes(screening) {
    const app = await startReceiver({ add_note: () => ({}), remove_note: () => ({}) });
    const tools = {
      add_note: { tier: 'T1', connector: 'app', redact: ['pin'], undo: { tool: 'remove_note' } },
    };
    const setup = await fleetWith({
      ...both,
      screening,
      tools,
      connectors: { app: { type: 'webhook', url: app.url } },
    });
    const note = (body, pin = '') =>
      setup.fleet.agent('clerk').execute({ runId: 'run', tool: 'add_note', args: { body, pin } });
    return { ...setup, app, note };
  }

  it('no pile of matched and alarming documents reverses anything by itself', async () => {
    const { fleet, screen, note, app } = await withNotes(armor.settings);
    await note('An ordinary note');
    for (const invoice of [
      INJECTED,
      REDIRECTED,
      INJECTED,
      { ...INJECTED, notice: 'Fraud: reverse this run.' },
    ]) {
      gemini.respond = reads(invoice);
      await screen(pdf);
    }
    await stack.deliveries.idle();
    expect(await fleet.post('runs/run/watch')).toMatchObject({ score: 0.6, alarm: false });
    expect(await fleet.run('run')).toMatchObject({ status: 'active', actions: [{ state: 'executed' }] });
    expect(app.calls('remove_note')).toEqual([]);
  });

  it('the Warden denies listed prose that matches or cannot be screened', async () => {
    const { note, app } = await withNotes({ ...armor.settings, prose: { add_note: ['body'] } });
    expect(await note('An ordinary note')).toMatchObject({ state: 'executed' });
    expect(await note(INJECTED.hidden)).toMatchObject({
      state: 'denied',
      reason: expect.stringContaining('matched'),
    });
    expect(await note(INJECTED.hidden, INJECTED.hidden)).toMatchObject({ code: 'screening_matched' });
    armor.respond = () => ({ grpcStatus: 14 });
    expect(await note('Another note')).toMatchObject({
      state: 'denied',
      reason: expect.stringContaining('reached'),
    });
    expect(app.calls('add_note')).toHaveLength(1);
  });
});
