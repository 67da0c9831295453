// docs/repair.md, step by step. PostgreSQL is real; Gemini and Model Armor are the scripted stand-ins.
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { startFakeArmor } from '../../scenarios/fakes/armor.ts';
import { debaters, stepOf } from '../../scenarios/fakes/debaters.ts';
import { startFakeGemini } from '../../scenarios/fakes/gemini.ts';
import { startPostgres } from '../../scenarios/servers/postgres.ts';
import { useStack, waitFor } from '../stack/index.ts';
import { agreeing, TOPIC } from '../triage/pipeline.ts';
import { block } from './blocks.js';
import { openDesk } from './desk.ts';
import { shell } from './shell.js';

const stack = useStack();

it('goes from a logged failure to an approved repair, and takes a report of its own form', async () => {
  const remap = { key: { target: 'amount' }, fields: { source: 'order_total' } };
  const step = stepOf('db.column_map.update', remap, { '/source': 'order_total' });
  const [db, gemini, armor] = await Promise.all([
    startPostgres(),
    startFakeGemini(debaters(agreeing([step]))),
    startFakeArmor(),
  ]);
  onTestFinished(() => Promise.all([db.stop(), gemini.close(), armor.close()]));
  await db.query(`CREATE TABLE column_map (target text PRIMARY KEY, source text);
    INSERT INTO column_map VALUES ('amount', 'total')`);
  const config = parse(block('docs/repair.md', 'runbook:'));
  config.gemini.endpoint = gemini.settings.endpoint;
  config.screening.endpoint = armor.settings.endpoint;
  const fleet = await stack.fleet(config, { name: 'acme', secrets: { POSTGRES_URL: db.url } });
  const caseThatIs = (status) => waitFor(async () => (await fleet.get(`cases?status=${status}`)).cases[0]);

  // As Cloud Run makes a log entry of a line, and a sink publishes it.
  const { severity, ...jsonPayload } = JSON.parse(block('docs/repair.md', 'upstreamColumns'));
  stack.publish(TOPIC, {
    logName: 'projects/acme-data/logs/run.googleapis.com%2Fstderr',
    severity,
    jsonPayload,
  });
  const { id, approvalId } = await caseThatIs('awaiting_approval');
  expect(gemini.requests[0].material).toContain('id, order_total');
  const desk = openDesk(fleet);
  await desk.run(
    block('docs/repair.md', 'palinode cases'),
    [new RegExp(`${id} .* ${approvalId}`), /order_total/, /is approved/],
    {
      fill: { CASE: id, APPROVAL: approvalId },
      input: 'yes\n',
    },
  );
  expect(await caseThatIs('repaired')).toMatchObject({ code: 'verified' });
  expect(await db.query('SELECT source FROM column_map')).toEqual([{ source: 'order_total' }]);

  const report = JSON.parse(block('docs/repair.md', 'nightly-load'));
  await fleet.configure({ ...config, repair: { ...config.repair, sources: [report.source] } });
  stack.publish(TOPIC, report);
  expect(await caseThatIs('awaiting_approval')).toMatchObject({ source: report.source });

  await fleet.configure({ ...config, repair: { ...config.repair, sources: ['other'], casesPerHour: 1 } });
  stack.publish(TOPIC, { ...report, source: 'other' });
  const left = await caseThatIs('needs_person');
  expect(await shell(`palinode cases close ${left.id} dismissed`, desk)).toContain('is closed');
});
