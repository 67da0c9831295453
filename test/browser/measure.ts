// `node scripts/bootstrap.js test/browser/measure.ts`: how long a long run and a large fleet take to open.

import { chunks } from '../../functions/src/platform/firestore.ts';
import { SHARDS } from '../../functions/src/protocol/addresses.ts';
import { admitLocalOperator, LOCAL_OPERATOR, serveDashboard } from '../../scripts/launcher/dashboard.ts';
import { runCommand } from '../../scripts/launcher/lifetime.ts';
import { Receiver } from '../../scripts/stack/receiver.ts';
import { ServedStack } from '../../scripts/stack/served.ts';
import { launchChromium } from './chromium.ts';
import { settled } from './screens.ts';

const [ACTIONS, RUNS, LOADS] = [2000, 20_000, 3];
const numbers = (length: number) => [...Array(length).keys()];
const median = (values: number[]) => Math.round(values.toSorted((a, b) => a - b)[values.length >> 1]);

await runCommand(async ({ own, defer }) => {
  const stack = await own(new ServedStack().start({ auth: true }));
  const { url } = await own(serveDashboard(stack, { signInAs: LOCAL_OPERATOR }));
  const receiver = await own(Receiver.start({ add_row: () => ({}) }));
  const fleet = await stack.fleet({
    connectors: { app: { type: 'webhook', url: receiver.url } },
    agents: { importer: { owner: 'data', tools: ['add_row'] } },
    tools: {
      add_row: { tier: 'T1', connector: 'app', undo: { tool: 'remove_row', args: { row: '${args.row}' } } },
    },
  });
  await admitLocalOperator(fleet);
  const browser = await launchChromium();
  defer(() => browser.close());
  const page = await browser.newPage();
  const network = await page.context().newCDPSession(page);
  await network.send('Network.enable');
  const fromBackend = new Set();
  let bytes = 0;
  network.on('Network.requestWillBeSent', ({ requestId, request }) => {
    if (/\/api\/|Firestore/.test(request.url)) fromBackend.add(requestId);
  });
  network.on('Network.dataReceived', ({ requestId, dataLength }) => {
    if (fromBackend.has(requestId)) bytes += dataLength;
  });

  /** From the start of a full page load, already signed in. The first load only warms the stack. */
  async function measure(what: string, path: string, content: string) {
    const loads = [];
    for (const _ of numbers(LOADS + 1)) {
      await page.goto('about:blank');
      bytes = 0;
      await page.goto(`${url}/fleets/${fleet.name}${path}`, { waitUntil: 'commit' });
      const shown = await page.waitForFunction(
        (found) => document.querySelector(found) && performance.now(),
        content,
      );
      await settled(page);
      loads.push({
        shown: await shown.jsonValue(),
        whole: await page.evaluate(() => performance.now()),
        bytes,
      });
    }
    // An open listener would slow the writes that follow.
    await page.goto('about:blank');
    const of = (name: string) => median(loads.slice(1).map((load) => load[name]));
    console.log(
      `${what}: shown in ${of('shown')} ms, whole in ${of('whole')} ms, ${of('bytes') >> 10} KB read`,
    );
  }

  const act = (runId: string, row: number) =>
    fleet.agent('importer').execute({ runId, tool: 'add_row', args: { row } });
  await Promise.all(numbers(5).map((row) => act('short', row)));
  await stack.deliveries.idle();
  await measure('A run of 5 actions', '/runs/short', '.node');

  await stack.withoutTriggers(async () => {
    for (const rows of chunks(numbers(ACTIONS), 200)) await Promise.all(rows.map((row) => act('long', row)));
  });
  await fleet.post('runs/long/watch');
  await measure(`A run of ${ACTIONS} actions`, '/runs/long', '.node');

  // The list reads only runs' own documents, so these are copies of one.
  const runs = stack.db.collection(`fleets/${fleet.name}/runs`);
  const model = (await runs.doc('short').get()).data();
  for (const some of chunks(numbers(RUNS), 500)) {
    const batch = stack.db.batch();
    for (const n of some) {
      const id = `run-${n}`;
      batch.create(runs.doc(id), {
        ...model,
        id,
        shard: n % SHARDS.length,
        createdAt: model.createdAt - n * 1000,
      });
    }
    await batch.commit();
  }
  await measure(`A fleet of ${RUNS} runs`, '/runs', 'tbody tr');

  return 0;
});
