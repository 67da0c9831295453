// An undo's approval is as exact as an action's.
import { describe, expect, it } from 'vitest';
import { CHARGE, openShop, reversalReaches } from '../shop.ts';
import { startReceiver, useStack, waitFor } from '../stack/index.ts';

const stack = useStack();
const rule = { name: 'refunds', agents: ['regret'], tools: ['charge'], verdict: 'approval' };
const pending = (fleet, other = '') =>
  waitFor(async () => (await fleet.get('approvals')).approvals.find(({ id }) => id !== other));
const decide = (who, { id }, decision = 'approve') => who.api('POST', `approvals/${id}`, { decision });

async function open(rules = [rule]) {
  const shop = await openShop(stack, { policy: { rules } });
  await shop.act('charge', CHARGE);
  const dana = shop.fleet.member('operator', 'dana');
  const ask = async () => (await dana.post('undo', { runId: 'r' })).reversalId;
  return { ...shop, dana, ask, approver: shop.fleet.member('approver') };
}

it('names who asked, and needs a second person', async () => {
  const { fleet, far, dana, ask, approver } = await open();
  const id = await ask();
  const approval = await pending(fleet);
  expect(approval).toMatchObject({ requestedBy: 'operator:dana', askedBy: ['clerk', 'dana'] });
  expect((await decide(dana, approval)).body.error.code).toBe('self_approval');
  expect(far.calls('refund')).toEqual([]);
  await decide(approver, approval);
  await reversalReaches(fleet, id, 'done');
  expect(far.calls('refund')).toHaveLength(1);
});

it('is not given by whoever set the flag that caused the undo', async () => {
  const { fleet, dana } = await open();
  await dana.post('intel', { party: CHARGE.customer, source: 'bank' });
  expect((await decide(dana, await pending(fleet))).body.error.code).toBe('self_approval');
});

it('is for one try', async () => {
  const { fleet, far, dana, ask, approver } = await open();
  far.fail('refund', { before: 400 });
  await ask();
  const first = await pending(fleet);
  await decide(approver, first);
  await fleet.waitForStates('r', ['undo_failed']);
  await dana.post(`actions/${first.actionId}/resolve`, { outcome: 'retry' });
  await pending(fleet, first.id);
  expect(far.calls('refund')).toHaveLength(1);
});

it('can be asked for again after a denial', async () => {
  const { fleet, far, ask, approver } = await open();
  const first = await ask();
  const denied = await pending(fleet);
  await decide(approver, denied, 'deny');
  expect((await reversalReaches(fleet, first)).steps).toMatchObject([{ state: 'unrecoverable' }]);
  await ask();
  await decide(approver, await pending(fleet, denied.id));
  expect(await fleet.waitForStates('r', ['compensated'])).toMatchObject({ exposure: {} });
  expect(far.calls('refund')).toHaveLength(1);
});

describe("goes stale when its connector's address changes", () => {
  async function moved({ fleet, far, config }) {
    const elsewhere = await startReceiver(far.tools);
    await fleet.configure({ ...config, connectors: { shop: { type: 'webhook', url: elsewhere.url } } });
    return elsewhere;
  }

  it('before it is given, and is asked for afresh', async () => {
    const shop = await open();
    const { fleet, ask, approver } = shop;
    await ask();
    const approval = await pending(fleet);
    const elsewhere = await moved(shop);
    expect((await fleet.get(`approvals/${approval.id}`)).stale).toBe(true);
    expect((await decide(approver, approval)).status).toBe(409);
    expect((await pending(fleet, approval.id)).stale).toBeUndefined();
    expect(elsewhere.calls('refund')).toEqual([]);
  });

  it('after it is given', async () => {
    const shop = await open();
    const { fleet, ask, approver } = shop;
    await ask();
    const approval = await pending(fleet);
    await stack.deliveries.idle();
    const lift = stack.deliveries.interfere(() => 'drop');
    await decide(approver, approval);
    const elsewhere = await moved(shop);
    lift();
    await fleet.post('sweep');
    await pending(fleet, approval.id);
    expect(elsewhere.calls('refund')).toEqual([]);
  });
});

describe('a change of configuration', () => {
  const byOwner = { ...rule, when: 'action.owner == "sales"' };

  it.each([
    [
      'renames the tool',
      ({ tools: { charge, ...tools } }) => ({ tools: { ...tools, bill: charge } }),
      { tools: ['bill'] },
    ],
    [
      'moves the agent',
      ({ agents }) => ({ agents: { ...agents, clerk: { ...agents.clerk, owner: 'web' } } }),
      {},
    ],
  ])('that %s frees no undo from its rule', async (_, move, reworded) => {
    const { fleet, far, config, ask } = await open([byOwner]);
    await fleet.configure({ ...config, ...move(config), policy: { rules: [{ ...byOwner, ...reworded }] } });
    await ask();
    expect((await pending(fleet)).code).toBe('undo_approval_required');
    expect(far.calls('refund')).toEqual([]);
  });

  it('that renames the tool frees none from a rule that came after the action', async () => {
    const { fleet, far, config, ask } = await open([]);
    const { charge, ...tools } = config.tools;
    await fleet.configure({ ...config, policy: { rules: [{ ...rule, verdict: 'deny' }] } });
    await fleet.configure({
      ...config,
      tools: { ...tools, bill: charge },
      policy: { rules: [{ ...rule, tools: ['bill'] }] },
    });
    await ask();
    expect((await pending(fleet)).reason).toContain('before its tool');
    expect(far.calls('refund')).toEqual([]);
  });

  it('that takes the rule away does', async () => {
    const { fleet, config, ask } = await open();
    await fleet.configure({ ...config, policy: {} });
    expect((await reversalReaches(fleet, await ask())).steps).toMatchObject([{ state: 'compensated' }]);
  });
});
