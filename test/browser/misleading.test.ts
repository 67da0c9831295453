// What a page says is so, and a control does what it said, also when things change behind it.
import { expect, it } from 'vitest';
import { openCompany } from '../../scenarios/company/company.ts';
import { openShop, undo } from '../shop.ts';
import { button, card, go, settled } from './screens.ts';
import { useSite } from './site.ts';
import { conflict, paidInvoice, pausedReversal } from './troubles.ts';

const { stack, stage, visitAs } = useSite();

it('closes "Stop every agent?" when someone else pauses first, and never turns it into a resume', async () => {
  const fleet = await stack.fleet();
  const page = await visitAs('operator', fleet, '/');
  await page.getByRole('switch').click();
  await page.getByLabel('Reason').fill('The agents are misbehaving');
  await fleet.post('pause');
  await page.getByText('The fleet is paused').waitFor();
  expect(await page.getByRole('dialog').count()).toBe(0);

  await fleet.post('resume');
  await page.getByText('The fleet is paused').waitFor({ state: 'detached' });
  expect(await page.getByRole('dialog').count()).toBe(0);
});

it('does not say that nothing happened when only the reply was lost', async () => {
  const company = await openCompany(stage);
  await paidInvoice(company, 'INV-1');
  const page = await visitAs('operator', company.fleet, '/undo?runId=INV-1');
  await button(page, 'Undo 2 actions').waitFor();
  await page.route('**/api/undo', (route) => route.fetch().then(() => route.abort()));
  await button(page, 'Undo 2 actions').click();
  await company.fleet.waitForStates('INV-1', ['reversed', 'compensated', 'unrecoverable']);
  expect(await page.getByRole('alert').innerText()).toContain('It is not known whether that went through');
});

it('does not count a conflict among the actions that it will undo', async () => {
  const company = await openCompany(stage);
  await paidInvoice(company, 'INV-1');
  company.books.records.get('INV-1').status = 'disputed';
  const page = await visitAs('operator', company.fleet, '/undo?runId=INV-1');
  expect(await button(page, /^Undo \d/).innerText()).toBe('Undo 1 action');
});

it('says that something stayed, even if it has no amount and is on a later page', async () => {
  const { fleet, act } = await openShop(stack, { tools: { wire: { amount: undefined } } });
  await Promise.all(Array.from({ length: 40 }, (_, what) => act('book', { what })));
  await act('wire', { account: 'DE89' });
  await fleet.waitForStates('r', Array(41).fill('executed'));
  await undo(fleet);
  const page = await visitAs('auditor', fleet, '/runs/r');
  await card(page, 'Summary').getByText('40 compensated').waitFor();
  const headline = card(page, 'Summary').getByRole('heading', { name: 'taken back' });
  expect(await headline.innerText()).toBe('This run was taken back, except for what cannot be.');
});

it('shows a conflict behind fifty unknown outcomes, and gives no count that it has not made', async () => {
  const company = await openCompany(stage);
  const { actionId } = await conflict(company);
  // Copies of a real action, under ids that sort before any other.
  const actions = stack.db.collection(`fleets/${company.fleet.name}/actions`);
  const real = (await actions.doc(actionId).get()).data();
  const batch = stack.db.batch();
  for (let n = 0; n < 51; n++) batch.set(actions.doc(`-${n}`), { ...real, id: `-${n}`, state: 'unknown' });
  await batch.commit();

  const page = await visitAs('auditor', company.fleet, '/queues');
  expect(await page.getByRole('tab', { name: 'Unknown outcomes' }).innerText()).toMatch(/\s50\+$/);
  await page.getByRole('tab', { name: 'Conflicts' }).click();
  expect(await page.getByRole('tabpanel').innerText()).toContain('Conflict: update_record');
});

it("shows a hidden or reordering character as its code, in a run's id, a tool's name and whom it is for", async () => {
  const HIDDEN = '\u202e\u3164';
  const { fleet, act } = await openShop(stack, { policy: { preset: 'supervised' } });
  const runId = `run${HIDDEN}`;
  const onBehalfOf = `ann${HIDDEN}`;
  const { actionId } = await act('email', { to: `bob${HIDDEN}` }, { runId, onBehalfOf });
  await act(`tool${HIDDEN}`, {}, { runId });
  const { id } = (await fleet.get('approvals')).approvals.find((one) => one.actionId === actionId);
  const page = await visitAs('operator', fleet, '/');
  const run = encodeURIComponent(runId);
  const paths = ['/', '/runs', `/approvals/${id}`, `/actions/${actionId}`, `/undo?runId=${run}`];
  for (const path of [...paths, `/runs/${run}?action=${actionId}`]) {
    await go(page, fleet, path);
    if (path.includes('?action'))
      await page.getByRole('tab', { name: 'Timeline' }).dispatchEvent('mousedown');
    await settled(page);
    const text = await page.getByRole('main').textContent();
    expect(text, path).toContain('run\\u{202e}\\u{3164}');
    expect(text, path).not.toMatch(/[\u202e\u3164]/);
  }
});

it("changes an agent's mode, pauses it, and undoes its work since a time", async () => {
  const company = await openCompany(stage);
  const { fleet } = company;
  await paidInvoice(company, 'INV-1');
  const agent = async () => (await fleet.get('registry')).agents.find(({ name }) => name === 'invoice');
  const page = await visitAs('operator', fleet, '/agents/invoice');
  await button(page, 'Change mode').click();
  await page.getByLabel('Propose only').check();
  await button(page.getByRole('dialog'), 'Change mode').click();
  await button(page, 'Pause').click();
  await button(page.getByRole('dialog'), 'Pause').click();
  await button(page, 'Resume').waitFor();
  expect(await agent()).toMatchObject({ mode: 'propose_only', paused: true });
  expect((await fleet.get('status')).paused).toBe(false);

  await page.getByLabel('Everything since').fill('2020-01-02T03:04');
  await button(page, 'See the dry run').click();
  await page.getByText(/Since Jan 2, 2020/).waitFor();
  await button(page, 'Undo 1 action').click();
  await fleet.waitForStates('INV-1', ['executed', 'compensated', 'unrecoverable']);
  await page.getByText(/The work of invoice. Since Jan 2, 2020/).waitFor();

  await go(page, fleet, '/undo?runId=INV-1&until=2020-06-15');
  await page.getByText(/Until Jun 1\d, 2020/).waitFor();
  await page.getByText('There is nothing to undo').waitFor();
});

it('lifts a flag, and releases its run without undoing it', async () => {
  const company = await openCompany(stage);
  const { fleet } = company;
  await pausedReversal(company);
  const page = await visitAs('operator', fleet, '/intel');
  await button(page, 'Lift').click();
  await button(page.getByRole('dialog'), 'Lift').click();
  await page.getByText('No flags').waitFor();

  await go(page, fleet, '/runs/renew-quill');
  await button(page, 'Release as a false alarm').click();
  await button(page.getByRole('dialog'), 'Release as a false alarm').click();
  await page.getByText('This run is not frozen').waitFor();
  expect(await fleet.run('renew-quill')).toMatchObject({
    status: 'active',
    actions: [{ state: 'executed' }],
  });
});

it('offers to try a reversal again when its one failure is on a later page', async () => {
  const { fleet, act, far } = await openShop(stack, {
    tools: { book: { resource: ['booking', '${args.what}'] } },
  });
  await act('email', { to: 'ann@client.example' });
  await fleet.waitForStates('r', ['executed']);
  await Promise.all(Array.from({ length: 100 }, (_, what) => act('book', { what })));
  far.fail('retract', { before: 400 });
  const { id, steps } = await undo(fleet);
  expect(steps.slice(0, 100).map(({ state }) => state)).toEqual(Array(100).fill('compensated'));
  const page = await visitAs('operator', fleet, `/reversals/${id}`);
  await page.getByRole('button', { name: 'Try again' }).waitFor();
});
