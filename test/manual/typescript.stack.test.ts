// Every TypeScript block is compiled against the SDK's source, and those that do something are run.
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import { startFakeArmor } from '../../scenarios/fakes/armor.ts';
import { startFakeGemini } from '../../scenarios/fakes/gemini.ts';
import { root } from '../../scripts/bootstrap/setup.js';
import { freePorts } from '../../scripts/stack/loopback.ts';
import { Palinode } from '../../sdk/index.ts';
import { startReceiver, useStack } from '../stack/index.ts';
import { allBlocks, block } from './blocks.js';
import { openDesk } from './desk.ts';
import { shell } from './shell.js';

const stack = useStack();
const agentEnv = async (fleet, agent) => ({ PALINODE_AGENT_KEY: await fleet.agent(agent).key() });
const clientOf = async (fleet, agent) =>
  new Palinode({ url: fleet.url, key: await fleet.agent(agent).key() });
const READING = {
  ...{ vendor: 'Alder Paper', amount: '400.00', currency: 'USD', account: null },
  ...{ bankDetailsChanged: false, addressedToProcessor: [], text: 'Alder Paper: $400.00 is due.' },
};
const PRICING = { pricing: { owner: 'shop', tools: ['*'] } };

it('compiles each block', async () => {
  const desk = openDesk();
  // harness.stack.test.ts runs the one that is a test, and tests have no types.
  const test = block('docs/local.md', 'useStack()');
  const blocks = allBlocks().filter(({ language, text }) => language === 'ts' && text !== test);
  expect(blocks.length).toBeGreaterThan(10);
  for (const { page, line, text } of blocks) desk.save(text, {}, `${page.replaceAll('/', '-')}-${line}.ts`);
  desk.write(
    'tsconfig.json',
    JSON.stringify({ extends: join(root, 'functions/tsconfig.json'), include: ['*.ts'] }),
  );
  expect(await shell(`node_modules/.bin/tsc -p "${desk.cwd}"`)).toBe('');
});

it('gets from the first commands to a recorded run, and lists it', async () => {
  const fleet = await stack.fleet();
  const desk = openDesk(fleet);
  desk.save(block('docs/sdk.md', 'order-1001'));
  const [printed] = await desk.run(block('docs/sdk.md', 'agents add'), [
    async (run) => run(`unset PALINODE_KEY\n${await run()}node snippet.ts 2>&1`),
  ]);
  expect(printed).toBe('Sent to ada@example.com\n');
  expect((await fleet.run('order-1001')).actions).toMatchObject([
    { tool: 'email', state: 'executed', shadow: true },
  ]);

  desk.save(block('docs/sdk.md', 'createApi('), { 'https://HOST': fleet.url });
  expect(await shell('node snippet.ts', desk)).toBe('1\n');
});

it('undoes the own tool through a worker', async () => {
  const { config, prices, start } = await import(openDesk().save(block('docs/sdk.md', 'defineTools(')));
  const fleet = await stack.fleet({ ...config, agents: PRICING });
  const worker = await start(await clientOf(fleet, 'pricing'));
  onTestFinished(() => worker.stop());
  expect(prices.get('tea')).toBe(80);
  await fleet.post('undo', { runId: 'sale' });
  await fleet.waitForStates('sale', ['reversed']);
  expect(prices.get('tea')).toBe(100);
});

it('serves the own tool as a webhook receiver', async () => {
  const { port } = await freePorts(['port']);
  const url = `http://127.0.0.1:${port}/palinode`;
  const { tools, prices } = await import(openDesk().save(block('docs/sdk.md', 'defineTools(')));
  const fill = { 'https://shop.example.com/palinode': url, 8080: `${port}, '127.0.0.1'` };
  const { serve } = await import(openDesk().save(block('docs/sdk.md', 'createReceiver('), fill));
  const fleet = await stack.fleet({ ...tools.config({ url }), agents: PRICING }, { name: 'acme' });
  vi.stubEnv('PALINODE_URL', fleet.url);
  const server = serve(tools);
  onTestFinished(() => void server.close(vi.unstubAllEnvs).closeAllConnections());
  await once(server, 'listening');
  await fleet.agent('pricing').execute({ tool: 'set_price', args: { id: 'tea', price: 70 } });
  expect(prices.get('tea')).toBe(70);
});

it('proposes a call over A2A, and finds its task again', async () => {
  const shop = await startReceiver({ set_price: () => ({}) });
  const fleet = await stack.fleet({
    connectors: { shop: { type: 'webhook', url: shop.url } },
    agents: PRICING,
    tools: { set_price: { tier: 'T1', connector: 'shop', undo: { tool: 'reset_price' } } },
  });
  const desk = openDesk(fleet, await agentEnv(fleet, 'pricing'));
  desk.save(`${block('docs/repair.md', '@a2a-js/sdk')}console.log(later.id, later.metadata.state);`);
  const printed = await shell('node snippet.ts', desk);
  expect(printed).toBe(`${(await fleet.run('reprice')).actions[0].id} executed\n`);
  expect(shop.effects('set_price')).toMatchObject([{ args: { sku: 'kettle', fields: { cents: 5400 } } }]);
});

it('screens a PDF under the configuration shown', async () => {
  const gemini = await startFakeGemini(() => ({ answer: READING }));
  const armor = await startFakeArmor(() => 'clean');
  onTestFinished(() => Promise.all([gemini.close(), armor.close()]));
  const config = parse(block('docs/judgement.md', 'apiKeySecret'));
  config.gemini.endpoint = gemini.settings.endpoint;
  config.screening.endpoint = armor.settings.endpoint;
  const fleet = await stack.fleet({ ...config, agents: PRICING }, { secrets: { GEMINI_KEY: 'key' } });
  const { readInvoice } = await import(openDesk().save(block('docs/judgement.md', 'run.screen(')));

  const pdf = Buffer.from('%PDF-1.7\n%%EOF\n');
  const run = (await clientOf(fleet, 'pricing')).open({ id: 'r' });
  expect(await readInvoice(run, pdf.toString('base64'))).toMatchObject({ vendor: 'Alder Paper' });
  expect(gemini.requests).toMatchObject([{ headers: { 'x-goog-api-key': 'key' }, file: { bytes: pdf } }]);
  expect(armor.requests).toContainEqual({ template: config.screening.template, pdf });
});
