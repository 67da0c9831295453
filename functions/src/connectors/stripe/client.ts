import Stripe from 'stripe';
import { z } from 'zod';
import { derivedId } from '../../platform/digest.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import { retryAfterMs } from '../../protocol/retry-after.ts';
import { type Connector, type ConnectorHome, rateLimited } from '../connector.ts';
import {
  conflict,
  connectorOf,
  fail,
  fetchWithin,
  firstOf,
  type Mishap,
  rehearse,
  type Tool,
  type ToolCall,
  Trace,
  tool,
  traceOf,
} from '../tools.ts';
import { fromStripe, toStripe } from './amounts.ts';
import { Charge, PaymentId, Payout, Refund, type Settings } from './index.ts';

type Movement = Stripe.PaymentIntent | Stripe.Refund | Stripe.Payout;

const Payment = z.object({ paymentIntent: PaymentId });

export async function openStripe({ keySecret, url }: Settings, home: ConnectorHome): Promise<Connector> {
  const key = await home.secret(keySecret);
  if (home.sandbox && /^\s*[rs]k_live_/.test(key))
    throw new PalinodeError('misconfigured', `It is marked as a sandbox, but ${keySecret} is a live key.`);
  const { hostname: host, port, protocol } = new URL(url);
  // Its default HTTP client resends after a reset connection even with retries off. The fetch one does not.
  const api = (call: ToolCall): Stripe =>
    new Stripe(key, {
      host,
      port: port || (protocol === 'http:' ? 80 : 443),
      protocol: protocol === 'http:' ? 'http' : 'https',
      httpClient: Stripe.createFetchHttpClient(fetchWithin(call)),
      maxNetworkRetries: 0,
      telemetry: false,
    });

  const tag = ({ actionId }: { actionId: string }) => ({ palinode: traceOf(home, actionId) });
  const find = (list: AsyncIterable<Movement>, trace: { actionId: string }) =>
    firstOf(list, ({ metadata }) => metadata?.palinode === tag(trace).palinode);
  const since = (trace: { since: number }) => ({
    created: { gte: Math.floor(trace.since / 1000) },
    limit: 100,
  });
  const keyOf = (call: ToolCall, step: string): string =>
    `palinode-${derivedId(home.fleet, call.idempotencyKey, step)}`;
  const once = (call: ToolCall, step: string): Stripe.RequestOptions => {
    call.commit();
    return { idempotencyKey: keyOf(call, step) };
  };

  const tools = {
    charge: tool(Charge, async (args, call) => {
      const charge: Stripe.PaymentIntentCreateParams = {
        ...sumOf(args),
        customer: args.customer,
        payment_method: args.paymentMethod,
        description: args.description,
        capture_method: args.capture === false ? 'manual' : 'automatic',
        confirm: true,
        off_session: true,
        automatic_payment_methods: { enabled: true, allow_redirects: 'never' },
        metadata: tag(call),
      };
      return summary(await api(call).paymentIntents.create(charge, once(call, 'charge')));
    }),
    // Lists show a new object at once, where search lags by up to an hour.
    find_charge: tool(Trace.extend({ customer: z.string() }), async (args, call) => {
      const found = await find(
        api(call).paymentIntents.list({ customer: args.customer, ...since(args) }),
        args,
      );
      // A declined card leaves its PaymentIntent behind, and moved no money.
      return found?.status === 'requires_payment_method' ? null : summary(found);
    }),

    refund: tool(Refund, async (args, call) => {
      const stripe = api(call);
      // The budget and the flags were checked against these two, so they have to be true.
      const { currency, customer } = await stripe.paymentIntents.retrieve(args.paymentIntent);
      if (currency !== args.currency.toLowerCase()) fail(`That payment is in ${currency.toUpperCase()}.`);
      if (customer !== (args.customer ?? null)) fail("args.customer must be that payment's customer.");
      const refund = { payment_intent: args.paymentIntent, amount: toStripe(args), metadata: tag(call) };
      return summary(await stripe.refunds.create(refund, once(call, 'refund')));
    }),
    find_refund: tool(Trace.extend(Payment.shape), async (args, call) =>
      summary(await find(refundsOf(api(call), args.paymentIntent), args)),
    ),

    payout: tool(Payout, async (args, call) => {
      const payout = { ...sumOf(args), destination: args.destination, metadata: tag(call) };
      return summary(await api(call).payouts.create(payout, once(call, 'payout')));
    }),
    find_payout: tool(Trace, async (args, call) =>
      summary(await find(api(call).payouts.list(since(args)), args)),
    ),

    money_of: tool(Payment, ({ paymentIntent }, call) => moneyOf(api(call), paymentIntent)),
    give_back: tool(Payment, async ({ paymentIntent }, call) => {
      const stripe = api(call);
      const payment = await stripe.paymentIntents.retrieve(paymentIntent);
      if (payment.status === 'canceled') return summary(payment);
      if (payment.status !== 'succeeded') {
        return summary(await stripe.paymentIntents.cancel(paymentIntent, {}, once(call, 'cancel')));
      }
      // Metadata outlives the idempotency key.
      const metadata = { palinode_undo: keyOf(call, 'undo') };
      const earlier = await firstOf(
        refundsOf(stripe, paymentIntent),
        (refund) => refund.metadata?.palinode_undo === metadata.palinode_undo,
      );
      // With no amount, Stripe refunds what is left, so the total never passes the charge.
      return summary(
        earlier ??
          (await stripe.refunds.create({ payment_intent: paymentIntent, metadata }, once(call, 'undo'))),
      );
    }),
  };

  const refuseDisputed = tool(Payment, async ({ paymentIntent }, call) => {
    const payment = await api(call)
      .paymentIntents.retrieve(paymentIntent, { expand: ['latest_charge'] })
      .catch((error) => {
        // A key that may not read charges can still refund.
        if (!(error instanceof Stripe.errors.StripePermissionError)) throw error;
      });
    if ((payment?.latest_charge as Stripe.Charge | null)?.disputed) conflict('The charge is disputed.');
    return null;
  });
  const rehearseAll: Tool = (rehearsal) => rehearse(rehearsal, interpret, refuseDisputed);
  return connectorOf({
    name: 'Stripe',
    tools: { ...tools, rehearse: rehearseAll },
    interpret,
    secrets: [key],
  });
}

function refundsOf(stripe: Stripe, paymentIntent: string): AsyncIterable<Stripe.Refund> {
  return stripe.refunds.list({ payment_intent: paymentIntent, limit: 100 });
}

/** Whether the customer has their money back, whoever refunded it. */
async function moneyOf(stripe: Stripe, paymentIntent: string): Promise<Json> {
  const { status, amount_received: received } = await stripe.paymentIntents.retrieve(paymentIntent);
  let [settled, underWay] = [0, 0];
  for await (const refund of refundsOf(stripe, paymentIntent)) {
    if (refund.status === 'succeeded') settled += refund.amount;
    if (refund.status === 'pending' || refund.status === 'requires_action') underWay += refund.amount;
  }
  const covers = (sum: number): boolean => status === 'succeeded' && sum >= received;
  if (status === 'canceled' || covers(settled)) return { money: 'returned', status };
  // A payment that is still processing can be neither cancelled nor refunded yet.
  return { money: status === 'processing' || covers(settled + underWay) ? 'moving' : 'kept', status };
}

function sumOf(args: { amount: number; currency: string }): { amount: number; currency: string } {
  return { amount: toStripe(args), currency: args.currency.toLowerCase() };
}

/** The whole object holds a client secret, which must not reach the ledger. */
function summary(movement: Movement | undefined): Json {
  if (!movement) return null;
  const { id, status, currency } = movement;
  return { id, status, amount: fromStripe(movement), currency: currency.toUpperCase() };
}

/** https://docs.stripe.com/error-low-level */
function interpret(thrown: unknown): Mishap | undefined {
  if (!(thrown instanceof Stripe.errors.StripeError) || !thrown.statusCode) return undefined;
  const { statusCode: status, code = '', headers } = thrown;
  if (status === 401) return { kind: 'failed', error: 'Stripe answered 401: it does not accept the key.' };
  const error = `Stripe answered ${status}${code && ` ${code}`}: ${thrown.message.replace(/\b[rs]k_[\w*]+/g, '[secret]')}`;
  if (thrown instanceof Stripe.errors.StripeRateLimitError) {
    return rateLimited(error, retryAfterMs(headers?.['retry-after'], Date.now()));
  }
  // 424 is a failure beyond Stripe. The last two mean that an earlier request with this key got there.
  if (
    status >= 500 ||
    status === 424 ||
    status === 409 ||
    thrown instanceof Stripe.errors.StripeIdempotencyError
  ) {
    return { kind: 'unknown', error };
  }
  const overtaken =
    /^(charge_(disputed|already_refunded)|refund_disputed_payment|payment_intent_unexpected_state)$/;
  return { kind: overtaken.test(code) ? 'conflict' : 'failed', error };
}
