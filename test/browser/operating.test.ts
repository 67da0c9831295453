import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { openCompany } from '../../scenarios/company/company.ts';
import { playLive } from '../../scenarios/live.ts';
import { waitFor } from '../stack/index.ts';
import { button, card } from './screens.ts';
import { useSite } from './site.ts';
import {
  conflict,
  heldWire,
  openIncident,
  paidInvoice,
  pausedReversal,
  pendingApproval,
  repairCase,
  unknownOutcome,
} from './troubles.ts';

const { stack, stage, visitAs } = useSite();

const PHONE = { viewport: { width: 375, height: 720 }, hasTouch: true };
const node = (page, tool) => card(page, 'Actions').getByRole('button', { name: tool });

it('shows forged-invoice unwind without a reload', async () => {
  let page: Page;
  let loads = 0;
  async function onFleet(fleet) {
    page = await visitAs('operator', fleet, '/runs/INV-2041');
    await page.getByText('There is no such run').waitFor();
    page.on('load', () => loads++);
  }
  await playLive('forged-invoice', {
    stack,
    onFleet,
    print: () => {},
    defer: (cleanUp) => stage.defer(cleanUp),
  });

  await page.getByRole('heading', { name: 'This run was taken back.' }).waitFor();
  await node(page, 'update_record').getByText('Reversed').waitFor();
  await node(page, 'charge_card').getByText('Compensated').waitFor();
  await node(page, 'charge_card').getByText('Verified').waitFor();
  await node(page, 'wire_funds')
    .getByText(/Cancelled|Denied/)
    .waitFor();
  await card(page, 'What Sentinel noticed').getByText('$4,200.00 is far above').waitFor();
  await card(page, 'Summary').getByText('Chain verifies').waitFor();
  await page.getByRole('tab', { name: 'Timeline' }).click();
  await page.getByText('Alarm raised').waitFor();
  expect(loads).toBe(0);
});

it('lights up a blast radius, previews an undo, refuses a plan that has changed, and discloses the wire', async () => {
  const company = await openCompany(stage);
  const { fleet, books } = company;
  // Every character that an address treats specially.
  const runId = 'INV/1 100% %41?#&é';
  await paidInvoice(company, runId);
  const page = await visitAs('operator', fleet, `/runs/${encodeURIComponent(runId)}`);

  await node(page, 'charge_card').click();
  await node(page, 'wire_funds').getByText('follows').waitFor();
  expect(await node(page, 'update_record').innerText()).not.toContain('follows');
  const arrows = card(page, 'Actions').getByLabel(/was declared to follow/);
  await expect.poll(() => arrows.count()).toBe(2);

  await page.getByRole('link', { name: 'Undo this run' }).click();
  await card(page, 'What will not come back').getByText('wire_funds of $950.00').waitFor();
  await page.getByRole('row', { name: /status.*"approved".*"received"/ }).waitFor();
  expect(books.records.get(runId).status).toBe('approved');

  const late = {
    runId: runId,
    tool: 'renew_subscription',
    args: { vendor: 'Birch Freight', dollars: 10 },
  };
  await fleet.agent('sourcing').execute(late);
  await button(page, 'Undo 2 actions').click();
  await page.getByText('Nothing was undone').waitFor();
  expect((await fleet.get('reversals')).reversals).toEqual([]);

  await button(page, 'Show the new plan').click();
  await button(page, 'Undo 3 actions').click();
  await page.getByText('4 of 4').waitFor();
  await card(page, 'Disclosure').getByText('$950.00', { exact: true }).waitFor();
  expect(books.records.get(runId).status).toBe('received');
  expect(books.charges.about(runId).map(({ status }) => status)).toEqual(['refunded']);
});

it('lets an approver decide from a phone, and never by Enter in the note', async () => {
  const company = await openCompany(stage);
  const page = await visitAs(
    'approver',
    company.fleet,
    `/approvals/${await pendingApproval(company)}`,
    PHONE,
  );
  await page.getByText('"cents": 5400').first().waitFor();
  await page.getByLabel('Note').press('Enter');
  await button(page, 'Approve').tap();
  await page.getByText(/Approved by approver-/).waitFor();
  await waitFor(() => company.books.products.get('kettle').cents === 5400);
  expect(company.webhook.calls('set_price')).toHaveLength(1);
});

it('resolves an incident by keyboard alone, with expected beside observed', async () => {
  const company = await openCompany(stage);
  const id = await openIncident(company);
  const page = await visitAs('operator', company.fleet, '/');
  async function tabTo(target) {
    await target.waitFor();
    for (let presses = 0; presses < 40; presses++) {
      await page.keyboard.press('Tab');
      if (await target.evaluate((element) => element === document.activeElement)) return;
    }
    throw new Error(`Tab never reached ${target}`);
  }

  await tabTo(page.getByRole('link', { name: 'The effect is not what was expected' }));
  await page.keyboard.press('Enter');
  await page.getByRole('row', { name: 'cents 4500 45 Mismatch' }).waitFor();
  await tabTo(button(page, 'Resolve'));
  await page.keyboard.press('Enter');
  await page.getByText(/Resolved by operator-/).waitFor();
  expect((await company.fleet.get(`incidents/${id}`)).status).toBe('resolved');
});

it('finishes a conflict, an unknown outcome, a paused reversal and a repair case from the queues', async () => {
  const company = await openCompany(stage);
  const { fleet, books } = company;
  await conflict(company, 'INV-1');
  await unknownOutcome(company);
  await pausedReversal(company);
  const caseId = await repairCase(company, stage);
  const page = await visitAs('operator', fleet, '/queues');
  const openItem = async (name) => {
    await page.getByRole('navigation').getByRole('link', { name: 'Queues' }).click();
    await page.getByRole('link', { name }).click();
  };

  await openItem('Conflict: update_record');
  await page.getByRole('row', { name: /status.*"disputed".*"received"/ }).waitFor();
  await page.getByLabel('Leave it as it is').check();
  await button(page, 'Settle').click();
  await fleet.waitForStates('INV-1', ['unrecoverable', 'compensated', 'unrecoverable']);
  expect(books.records.get('INV-1').status).toBe('disputed');

  await openItem('Outcome unknown: book_courier');
  await page.getByLabel('It did not happen').check();
  await button(page, 'Settle').click();
  await fleet.waitForStates('ship-samples', ['failed']);

  await openItem('Undoing renew-quill is paused');
  await card(page, 'What it would do if resumed').getByText('renew_subscription of $240.00').waitFor();
  await button(page, 'Resume').click();
  await button(page.getByRole('dialog'), 'Resume').click();
  await fleet.waitForStates('renew-quill', ['compensated']);

  await openItem('A failure in nightly-import');
  await card(page, 'Round 3').getByText('Nothing in the report shows').waitFor();
  await button(page, 'Close the case').click();
  await page.getByLabel('It needs no repair').check();
  await button(page.getByRole('dialog'), 'Close the case').click();
  await card(page, 'The failure').getByText('Closed by').waitFor();
  expect((await fleet.get(`cases/${caseId}`)).code).toBe('dismissed');

  await page.getByRole('navigation').getByRole('link', { name: 'Queues' }).click();
  await page.getByText('Nothing is waiting').waitFor();
});

it('finds a run by party, cancels its hold, and pauses the fleet', async () => {
  const company = await openCompany(stage);
  const { fleet, books } = company;
  await pendingApproval(company);
  const runId = await heldWire(company);
  const page = await visitAs('operator', fleet, '/runs');
  await page.getByRole('link', { name: 'reprice-kitchen' }).waitFor();
  await page.getByRole('textbox', { name: 'Party' }).fill('nl91 abna 0417 1643 00');
  await button(page, 'Search').click();
  await page.getByRole('link', { name: 'reprice-kitchen' }).waitFor({ state: 'detached' });
  await page.getByRole('link', { name: runId }).click();

  await page.getByText(/Leaves in \d+ min/).waitFor();
  await button(page, 'Cancel wire_funds of $640.00').click();
  await node(page, 'wire_funds').getByText('Cancelled').waitFor();
  expect(books.wires.about(runId)).toEqual([]);

  await page.getByRole('link', { name: 'Overview' }).click();
  await page.getByRole('switch', { name: 'Pause all agents' }).click();
  await button(page, 'Pause the fleet').click();
  await page.getByText('The fleet is paused').waitFor();
  expect((await fleet.get('status')).paused).toBe(true);
});

it('shows what flagging a payee would reverse before it flags', async () => {
  const company = await openCompany(stage);
  const { fleet } = company;
  await paidInvoice(company, 'INV-1');
  const page = await visitAs('operator', fleet, '/intel');
  await page.getByRole('textbox', { name: 'Party' }).fill('Birch Freight');
  await page.getByLabel('Who says so').fill('the bank');
  await button(page, 'See what it would reverse').click();
  await page.getByText('charge_card of $1,180.00').waitFor();
  expect((await fleet.get('intel')).intel).toEqual([]);

  await button(page, 'Flag it, and take these back').click();
  await card(page, 'Flagged parties')
    .getByText(/Birch Freight/i)
    .waitFor();
  await fleet.waitForStates('INV-1', ['reversed', 'compensated', 'unrecoverable']);
});
