import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { context, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { afterAll, expect, it, onTestFinished, vi } from 'vitest';
import { startFakeArmor } from '../../scenarios/fakes/armor.ts';
import { startFakeGemini } from '../../scenarios/fakes/gemini.ts';
import { Palinode } from '../../sdk/index.ts';
import { block } from '../manual/blocks.js';
import { CHARGE, openShop, undo, WIRE } from '../shop.ts';
import { useStack, waitFor } from '../stack/index.ts';
import { change, openPipeline } from '../triage/pipeline.ts';
import { startCollector } from './collector.ts';

const collector = await startCollector();
afterAll(() => collector.close());
const stack = useStack({ env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url } });

const newTrace = () => randomBytes(16).toString('hex');
const traceparentOf = (traceId) => `00-${traceId}-00f067aa0ba902b7-01`;
const spansOf = (traceId) => collector.spans.filter((span) => span.traceId === traceId);
const namesIn = (traceId) => spansOf(traceId).map(({ name }) => name);
const reaches = (traceId, name) => waitFor(() => spansOf(traceId).find((span) => span.name === name));
const metric = (fleet, name, labels = {}) =>
  collector.points.findLast(
    (point) =>
      point.fleet === fleet.name &&
      point.name === `palinode.${name}` &&
      Object.entries(labels).every(([label, value]) => point[label] === value),
  )?.value;

function pathTo(span) {
  const parent = collector.spans.find(({ spanId }) => spanId === span.parentSpanId);
  return [...(parent ? pathTo(parent) : []), span.name];
}

/** Makes this the active span, as a traced agent's context manager would. */
function inAgentSpan() {
  const span = { traceId: newTrace(), spanId: '00f067aa0ba902b7', traceFlags: 1 };
  const active = vi.spyOn(context, 'active').mockReturnValue(trace.setSpanContext(ROOT_CONTEXT, span));
  onTestFinished(() => active.mockRestore());
  return span;
}

const clientOf = async ({ fleet, clerk }) => new Palinode({ url: fleet.url, key: await clerk.key() });
const book = (callId = 'c') => ({ runId: 'r', callId, tool: 'book', args: { what: 'room' } });

async function undoOnAlarm() {
  const shop = await openShop(stack);
  const run = (await clientOf(shop)).open({ id: 'r' });
  const lift = stack.deliveries.interfere(({ kind }) => kind === 'trigger' && 'hold');
  await run.execute('charge', CHARGE);
  await shop.fleet.post('intel', { party: CHARGE.customer, source: 'bank' });
  await stack.deliveries.idle();
  lift();
  // Sentinel meets the flag as it scores the call, before recall can.
  stack.deliveries.held.sort((a, b) => b.function.localeCompare(a.function));
  await stack.deliveries.release();
  return shop;
}

it("follows one trace from the agent's call through Sentinel's alarm to the compensation", async () => {
  const { traceId, spanId } = inAgentSpan();
  const shop = await undoOnAlarm();
  await reaches(traceId, 'regret');
  expect(shop.far.effects('refund')).toHaveLength(1);
  expect(await reaches(traceId, 'execute')).toMatchObject({ parentSpanId: spanId });
  expect(pathTo(await reaches(traceId, 'connector act'))).toEqual(['execute', 'connector act']);
  expect(pathTo(await reaches(traceId, 'connector undo'))).toEqual([
    ...['execute', 'decide', 'sentinel', 'regret', 'undo', 'connector undo'],
  ]);
  expect((await reaches(traceId, 'undo')).attributes).toMatchObject({ tool: 'charge', state: 'compensated' });
  expect(metric(shop.fleet, 'undos', { state: 'compensated' })).toBe(1);
  expect(metric(shop.fleet, 'lag', { stage: 'sentinel' })).toBeGreaterThan(0);
  expect(metric(shop.fleet, 'lag', { stage: 'regret' })).toBe(1);
});

it("puts an operator's undo in the trace of the call that it takes back, linked to the reversal", async () => {
  const shop = await openShop(stack);
  const palinode = await clientOf(shop);
  await palinode.run({ id: 'r' }, (run) => run.call('book', { what: 'room' }, () => 'booked'));
  const [action] = (await shop.docs('actions').get()).docs.map((one) => one.data());
  const [, traceId] = action.trace.split('-');
  expect(namesIn(traceId)).toEqual(expect.arrayContaining(['intercept', 'decide', 'receipt']));

  await undo(shop.fleet);
  const [link] = (await reaches(traceId, 'undo')).links;
  expect(pathTo(await reaches(link.traceId, 'regret'))).toEqual(['api', 'regret']);
  expect((await shop.fleet.get('runs/r/verify')).intact).toBe(true);
});

it('keeps the trace through a hold, and counts the exposure of what then left', async () => {
  const shop = await openShop(stack, { policy: { holdSeconds: { T3: 0.2 } } });
  const { traceId } = inAgentSpan();
  await (await clientOf(shop)).open({ id: 'r' }).execute('wire', WIRE);
  await reaches(traceId, 'timer');
  await waitFor(() => metric(shop.fleet, 'exposure', { currency: 'USD', agent: 'clerk' }) === 40_000);
  expect(namesIn(traceId)).toContain('connector act');
  expect(metric(shop.fleet, 'decisions', { state: 'held', tier: 'T3' })).toBe(1);
});

it('joins the debate of a failure to the trace that reported it', async () => {
  const gemini = await startFakeGemini(() => ({ status: 400 }));
  const armor = await startFakeArmor(() => 'clean');
  onTestFinished(() => Promise.all([gemini.close(), armor.close()]));
  const { fleet } = await openShop(stack, {
    gemini: gemini.settings,
    screening: armor.settings,
    repair: { agent: 'clerk', sources: ['*'] },
    agent: { tools: ['book'] },
  });
  const traceId = newTrace();
  const attributes = { fleet: fleet.name, source: 'loader', traceparent: traceparentOf(traceId) };
  stack.publish('palinode-failures', { message: 'The table is gone.' }, { attributes });
  await reaches(traceId, 'triage');
  expect(pathTo(await reaches(traceId, 'debate detect'))).toEqual(['triage', 'debate detect']);
});

it('makes every path of spans that the manual draws', async () => {
  const { fleet, act } = await openShop(stack, { policy: { holdSeconds: { T3: 0.2 } } });
  await act('wire', WIRE, { runId: 'held' });
  await fleet.waitForStates('held', ['executed']);
  (await openPipeline(stack, [change('tune', 'batch', 50)])).report();

  const above = [];
  const drawn = block('docs/observability.md', 'connector undo')
    .trimEnd()
    .split('\n')
    .flatMap((line) => {
      const [, branches, names] = /^([│├└─ ]*)(.*?)(?: {2}.*)?$/.exec(line);
      above.splice(branches.length / 3, Infinity, names);
      return names.split(', ').map((name) => [...above.slice(0, -1), name].join(' > '));
    });
  await undoOnAlarm();
  await waitFor(() => {
    const made = new Set(collector.spans.map((span) => pathTo(span).join(' > ')));
    expect(drawn.filter((path) => !made.has(path))).toEqual([]);
    return true;
  });
});

it('has sent its spans and metrics before it replies, and counts a repeated call once', async () => {
  const { fleet, clerk } = await openShop(stack);
  const traceId = newTrace();
  await clerk.request('POST', 'execute', book(), { traceparent: traceparentOf(traceId) });
  expect(namesIn(traceId)).toEqual(expect.arrayContaining(['decide', 'connector act', 'execute']));
  expect(metric(fleet, 'decisions')).toBe(1);
  await clerk.execute(book());
  await clerk.execute(book('next'));
  expect(metric(fleet, 'decisions')).toBe(2);
});

it('exports no argument, party, key or name that an agent chose', async () => {
  const { fleet, clerk } = await openShop(stack);
  const mark = 'xyzzy';
  const named = { runId: `run-${mark}`, callId: `call-${mark}`, context: { task: mark } };
  await clerk.execute({ ...named, tool: 'charge', args: { ...CHARGE, customer: `${mark}@client.example` } });
  await clerk.execute({ tool: `tool_${mark}` });
  const headers = { traceparent: `00-${mark}`, tracestate: `a=${mark}` };
  expect((await clerk.request('POST', 'execute', { ...book(), [mark]: 1 }, headers)).status).toBeLessThan(
    500,
  );
  await undo(fleet, { party: `${mark}@client.example`, reason: mark });
  await stack.deliveries.idle();

  const exported = collector.requests.map(({ text }) => text).join();
  expect(metric(fleet, 'undos')).toBe(1);
  for (const secret of [mark, await clerk.key(), fleet.operatorKey]) expect(exported).not.toContain(secret);
});

it('names the trace in a log line, and marks the span of a failure', async () => {
  const { clerk, docs } = await openShop(stack);
  for (const config of await docs('configs').listDocuments()) await config.update({ json: '{}' });
  await clerk.key();
  const fresh = await stack.spawn({ background: false });
  const traceId = newTrace();
  await clerk.at(fresh).request('POST', 'execute', book(), { traceparent: traceparentOf(traceId) });

  const span = await reaches(traceId, 'execute');
  expect(span).toMatchObject({ status: { code: 2 }, attributes: { 'error.type': 'misconfigured' } });
  expect(JSON.parse(await waitFor(() => stack.logs.find((line) => line.includes(traceId))))).toMatchObject({
    severity: 'ERROR',
    'logging.googleapis.com/trace': `projects/${stack.project}/traces/${traceId}`,
    'logging.googleapis.com/spanId': span.spanId,
  });
});

it("sends Google's endpoint a token and the project", async () => {
  const google = await startCollector();
  onTestFinished(() => google.close());
  const env = { PALINODE_TELEMETRY: 'google', OTEL_EXPORTER_OTLP_ENDPOINT: google.url };
  const { clerk } = await openShop(stack);
  await clerk.at(await stack.spawn({ env, background: false })).execute(book());
  expect(google.requests.map(({ url }) => url).sort()).toEqual(['/v1/metrics', '/v1/traces']);
  for (const { headers, text } of google.requests) {
    expect(headers.authorization).toBe('Bearer stand-in');
    expect(text).toContain(`"gcp.project_id","value":{"stringValue":"${stack.project}"}`);
  }
});

it('serves calls when the collector is silent or a setting is wrong', async () => {
  const silent = Object.assign(await startCollector(), { silent: true });
  onTestFinished(() => silent.close());
  const { clerk } = await openShop(stack);
  for (const [env, complaint] of [
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: silent.url }, 'not delivered in time'],
    [{ OTEL_TRACES_SAMPLER_ARG: 'half' }, 'OTEL_TRACES_SAMPLER_ARG must be from 0 to 1'],
  ]) {
    const instance = await stack.spawn({ env, background: false });
    expect((await clerk.at(instance).execute(book(complaint))).state).toBe('executed');
    await waitFor(() => stack.log.includes(complaint));
  }
});

it('loads no OpenTelemetry and stores no trace while it is off', async () => {
  const { clerk, docs } = await openShop(stack);
  const nodeArgs = ['--import', join(import.meta.dirname, 'list-imports.ts')];
  const spawn = (env) => stack.spawn({ env, nodeArgs, background: false });
  const off = await spawn({ OTEL_EXPORTER_OTLP_ENDPOINT: '' });
  await clerk.at(off).request('POST', 'execute', book(), { traceparent: traceparentOf(newTrace()) });
  expect(stack.log).not.toContain('imported @opentelemetry');
  expect((await docs('actions').get()).docs.map((one) => one.get('trace'))).toEqual([undefined]);

  await clerk.at(await spawn({})).execute(book('on'));
  await waitFor(() => stack.log.includes('imported @opentelemetry'));
});
