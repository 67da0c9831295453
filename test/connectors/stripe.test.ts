// Loaded as in an instance that also has a webhook. It takes over the dispatcher of Node's own fetch.
import 'undici';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { stripe as type } from '../../functions/src/connectors/stripe/index.ts';
import { DAY } from '../../functions/src/protocol/limits.ts';
import { FakeStripe } from '../../scenarios/servers/stripe.ts';
import { answering, type Direct, open, wireTo } from './direct.ts';

const CHARGE = { customer: 'cus_1', paymentMethod: 'pm_card_visa', amount: 100, currency: 'USD' };
const trace = (actionId = 'action') => ({ actionId, since: Date.now() });
let fake: FakeStripe;
let stripe: Direct;

beforeEach(async () => {
  fake = await FakeStripe.start();
  stripe = await open(fake.settings, fake.secrets);
});
afterEach(() => fake.stop());

const charged = async (more = {}) => ({
  paymentIntent: (await stripe.must('charge', { ...CHARGE, ...more })).id,
});
const money = async (payment) => (await stripe.must('money_of', payment)).money;

it.each(['sk_live_1', 'rk_live_1'])('refuses to be a sandbox with the key %s', async (STRIPE_KEY) => {
  await expect(open({ ...fake.settings, sandbox: true }, { STRIPE_KEY })).rejects.toThrow(
    'STRIPE_KEY is a live key',
  );
  const sandbox = await open({ ...fake.settings, sandbox: true }, fake.secrets);
  expect((await sandbox.must('charge', CHARGE)).status).toBe('succeeded');
});

describe('a charge', () => {
  it('is made once for one key, of any length, and keeps the client secret out of its result', async () => {
    const once = { idempotencyKey: 'k'.repeat(300) };
    const first = await stripe.must('charge', CHARGE, once);
    expect(await stripe.must('charge', CHARGE, once)).toEqual(first);
    expect(first).toEqual({ id: fake.payments[0].id, status: 'succeeded', amount: 100, currency: 'USD' });
    expect(fake.payments).toHaveLength(1);
  });

  it('counts on a key for less than the 24 hours that Stripe keeps it', () => {
    expect(type.deduplicatesMs({}, 'charge')).toBeLessThan(DAY);
  });

  it('is unknown after a 500, which its key replays, and is then found by its metadata', async () => {
    fake.breakNext = true;
    const send = () => stripe.call('charge', CHARGE, { idempotencyKey: 'k' });
    expect([(await send()).kind, (await send()).kind]).toEqual(['unknown', 'unknown']);
    expect(fake.requests).toHaveLength(2);
    expect(await stripe.must('find_charge', { customer: 'cus_1', ...trace() })).toMatchObject({
      status: 'succeeded',
    });
  });

  it('is unknown, not failed, where its key was used with other parameters or is still in use', async () => {
    await stripe.must('charge', CHARGE, { idempotencyKey: 'k' });
    expect(await stripe.call('charge', { ...CHARGE, amount: 1 }, { idempotencyKey: 'k' })).toMatchObject({
      kind: 'unknown',
    });
    const { url } = await answering(() => [409, { error: { code: 'idempotency_key_in_use', message: '' } }]);
    expect(await (await open({ type: 'stripe', url }, fake.secrets)).call('charge', CHARGE)).toMatchObject({
      kind: 'unknown',
    });
  });

  it('is not sent again by the client when the connection is reset', async () => {
    const wire = await wireTo(fake.settings.url, () => true);
    const wired = await open({ type: 'stripe', url: wire.reroute(fake.settings.url) }, fake.secrets);
    wire.next = 'reply lost';
    expect(await wired.call('charge', CHARGE)).toMatchObject({ kind: 'unknown' });
    expect(wire.sentAt).toHaveLength(1);
  });

  it('is unknown after silence, and not sent after a refused connection', async () => {
    const { url } = await answering(() => undefined);
    const silent = await open({ type: 'stripe', url }, fake.secrets);
    expect(await silent.call('charge', CHARGE, { withinMs: 1000 })).toMatchObject({ kind: 'unknown' });
    await fake.stop();
    expect(await stripe.call('charge', CHARGE)).toMatchObject({ kind: 'retry' });
  });

  it('leaves no trace when the card is declined', async () => {
    const outcome = await stripe.call('charge', { ...CHARGE, paymentMethod: 'pm_card_chargeDeclined' });
    expect(outcome).toEqual({ kind: 'failed', error: expect.stringContaining('card_declined') });
    expect(await stripe.must('find_charge', { customer: 'cus_1', ...trace() })).toBeNull();
  });

  it("is found on a later page, by listing, and never taken for another fleet's", async () => {
    fake.pageSize = 2;
    const { id } = await stripe.must('charge', CHARGE);
    for (const n of [1, 2, 3, 4]) await stripe.must('charge', CHARGE, { actionId: `later-${n}` });
    const find = (connector) => connector.must('find_charge', { customer: 'cus_1', ...trace() });
    expect(await find(stripe)).toMatchObject({ id });
    expect(await find(await open(fake.settings, fake.secrets, 'other'))).toBeNull();
  });

  it.each([
    ['USD', 1050, 1050],
    ['JPY', 500, 500],
    ['KWD', 1250, 1250],
    ['ISK', 500, 50_000],
    ['UGX', 500, 50_000],
    ['MGA', 50_000, 500],
  ])('in %s of %i minor units reaches Stripe as %i', async (currency, amount, sent) => {
    expect(await stripe.must('charge', { ...CHARGE, currency, amount })).toMatchObject({ amount, currency });
    expect(fake.payments[0]).toMatchObject({ amount: sent, currency: currency.toLowerCase() });
  });

  it('is refused, never rounded, where Stripe has no unit so fine', async () => {
    expect(await stripe.call('charge', { ...CHARGE, currency: 'MGA', amount: 150 })).toMatchObject({
      kind: 'failed',
    });
    expect(fake.requests).toEqual([]);
  });
});

describe('giving a charge back', () => {
  it('refunds once although Stripe has forgotten the key, and gives no reason that block-lists the payer', async () => {
    const payment = await charged();
    const first = await stripe.must('give_back', payment, { idempotencyKey: 'undo' });
    fake.forgetKeys();
    expect(await stripe.must('give_back', payment, { idempotencyKey: 'undo' })).toEqual(first);
    const sent = fake.requests.filter(({ line }) => line === 'POST /v1/refunds');
    expect(sent.map(({ form }) => Object.keys(form))).toEqual([
      ['payment_intent', 'metadata[palinode_undo]'],
    ]);
  });

  it.each([
    ['pending', 'moving'],
    ['requires_action', 'moving'],
    ['succeeded', 'returned'],
    ['failed', 'kept'],
    ['canceled', 'kept'],
  ])('reads a refund that is %s as money %s', async (status, wanted) => {
    const payment = await charged();
    await stripe.must('give_back', payment);
    fake.refunds[0].status = status;
    expect(await money(payment)).toBe(wanted);
  });

  it('adds up partial refunds across pages', async () => {
    fake.pageSize = 2;
    const payment = await charged();
    const refund = () => fake.client.refunds.create({ payment_intent: payment.paymentIntent, amount: 20 });
    for (let n = 0; n < 4; n++) await refund();
    expect(await money(payment)).toBe('kept');
    await refund();
    expect(await money(payment)).toBe('returned');
  });

  it.each([
    ['charge_disputed', 'conflict'],
    ['refund_disputed_payment', 'conflict'],
    ['charge_already_refunded', 'conflict'],
    ['payment_intent_unexpected_state', 'conflict'],
    ['charge_not_refundable', 'failed'],
    ['rate_limit', 'retry'],
  ])('takes %s for %s', async (code, kind) => {
    const { url } = await answering(({ line }) =>
      line.startsWith('GET')
        ? [200, { status: 'succeeded', data: [] }]
        : [400, { error: { code, message: '' } }],
    );
    const { call } = await open({ type: 'stripe', url }, fake.secrets);
    expect(await call('give_back', { paymentIntent: 'pi_1' })).toMatchObject({ kind });
  });

  it('waits for a payment that is still processing', async () => {
    expect(await money(await charged({ paymentMethod: 'pm_usBankAccount_processing' }))).toBe('moving');
  });
});

describe('a refund by an agent', () => {
  const REFUND = { customer: 'cus_1', amount: 30, currency: 'USD' };

  it('is told from an equal one by its metadata', async () => {
    const payment = await charged();
    const { id } = await stripe.must('refund', { ...payment, ...REFUND }, { actionId: 'first' });
    await stripe.must('refund', { ...payment, ...REFUND }, { actionId: 'second' });
    expect(await stripe.must('find_refund', { ...payment, ...trace('first') })).toMatchObject({
      id,
      amount: 30,
    });
    expect(await stripe.must('find_refund', { ...payment, ...trace('third') })).toBeNull();
  });

  it.each([{ currency: 'JPY' }, { customer: 'cus_2' }, { customer: undefined }, { reason: 'fraudulent' }])(
    'is refused with %o, which would mislead the budget or the flags',
    async (more) => {
      expect(await stripe.call('refund', { ...(await charged()), ...REFUND, ...more })).toMatchObject({
        kind: 'failed',
      });
      expect(fake.refunds).toEqual([]);
    },
  );
});

it.each([409, 424, 500])('does not know the outcome after a %i', async (status) => {
  const { url } = await answering(() => [status, { error: { message: '' } }]);
  const { call } = await open({ type: 'stripe', url }, { STRIPE_KEY: 'key' });
  expect(await call('payout', { amount: 1, currency: 'USD' })).toMatchObject({ kind: 'unknown' });
});

it('finds a payout by its metadata', async () => {
  const { id } = await stripe.must('payout', { amount: 5000, currency: 'usd' });
  expect(await stripe.must('find_payout', trace())).toEqual({
    id,
    status: 'pending',
    amount: 5000,
    currency: 'USD',
  });
});
