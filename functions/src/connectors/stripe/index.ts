import { z } from 'zod';
import { DAY, HOUR, SECOND } from '../../protocol/limits.ts';
import type { Manifest } from '../../protocol/manifest.ts';
import { SecretName } from '../../protocol/words.ts';
import type { ConnectorType } from '../connector.ts';
import { equals, schemaOf, TRACE_ARGS } from '../tools.ts';
import { WebhookUrl } from '../webhook.ts';

const Settings = z.strictObject({
  keySecret: SecretName.default('STRIPE_KEY'),
  url: WebhookUrl.default('https://api.stripe.com').describe('Only its origin is used.'),
});
export type Settings = z.infer<typeof Settings>;

const id = (prefixes: string) =>
  z.string().regex(new RegExp(`^(${prefixes})_\\w{1,200}$`), `must begin ${prefixes}_`);
export const PaymentId = id('pi');

const Sum = z.strictObject({
  amount: z.int().positive().describe("In the currency's ISO 4217 minor unit, such as cents."),
  currency: z.string().regex(/^[A-Za-z]{3}$/),
});
export const Charge = Sum.extend({
  customer: id('cus'),
  paymentMethod: id('pm|card|src'),
  description: z.string().max(1000).optional(),
  capture: z.boolean().optional().describe('False only places a hold on the card.'),
});
export const Refund = Sum.extend({
  paymentIntent: PaymentId,
  customer: id('cus').optional().describe("The payment's own, if it has one."),
});
export const Payout = Sum.extend({ destination: id('ba|card').optional() });

const moves = {
  amount: { minor: '${args.amount}', currency: '${args.currency}' },
  produces: ['${result.id}'],
} satisfies Partial<Manifest>;

/** Stripe gives no limit for when it reconciles a request that it answered 500. */
const LANDS_WITHIN = 7 * DAY;
/** A bank debit can take weeks to fail, and a payout can fail after it has been paid. */
const RECHECKS = [HOUR, DAY, 3 * DAY, 7 * DAY, 14 * DAY, 30 * DAY];

/** `stalled` are the statuses in which the money is not on its way. */
function effectOf(stalled: string[], rechecks: number[]): Manifest['effect'] {
  return {
    expect: equals('/amount', '${args.amount}'),
    forbid: stalled.flatMap((status) => equals('/status', status)),
    landsWithinSeconds: LANDS_WITHIN / SECOND,
    recheckSeconds: rechecks.map((wait) => wait / SECOND),
  };
}
const UNPAID = ['requires_payment_method', 'requires_confirmation', 'requires_action', 'canceled'];
const payment = { paymentIntent: '${result.id}' };

const MANIFESTS: Record<string, Manifest> = {
  charge: {
    ...moves,
    tier: 'T1',
    description: "Charge a customer's saved payment method.",
    schema: schemaOf(Charge),
    party: '${args.customer}',
    resource: ['payment', '${action.id}'],
    observe: { tool: 'find_charge', args: { customer: '${args.customer}', ...TRACE_ARGS } },
    effect: effectOf(UNPAID, RECHECKS),
    // A hold is there to be captured or let go.
    cases: [{ when: '${!args.?capture.orValue(true)}', effect: effectOf(UNPAID, []) }],
    undo: {
      tool: 'give_back',
      args: payment,
      // A payment's status moves on by itself, and `give_back` acts on whichever it finds.
      require: [],
      observe: { tool: 'money_of', args: payment },
      expect: equals('/money', 'returned'),
      pending: equals('/money', 'moving'),
    },
  },
  refund: {
    ...moves,
    tier: 'T3',
    description: 'Refund part or all of a payment.',
    schema: schemaOf(Refund),
    party: '${args.?customer.orValue(args.paymentIntent)}',
    // With too low a balance it can stay pending for 45 days, and then fail.
    effect: effectOf(['requires_action', 'failed', 'canceled'], [...RECHECKS, 46 * DAY]),
    observe: { tool: 'find_refund', args: { paymentIntent: '${args.paymentIntent}', ...TRACE_ARGS } },
  },
  payout: {
    ...moves,
    tier: 'T3',
    description: "Pay out from the balance to one of the business's own accounts.",
    schema: schemaOf(Payout),
    party: '${has(args.destination) ? [args.destination] : []}',
    effect: effectOf(['failed', 'canceled'], RECHECKS),
    observe: { tool: 'find_payout', args: TRACE_ARGS },
  },
};

export const stripe: ConnectorType<Settings> = {
  settings: Settings,
  concurrency: 8,
  manifests: () => MANIFESTS,
  // Stripe may forget a key after 24 hours.
  deduplicatesMs: () => 23 * HOUR,
  rehearses: true,
  open: async (settings, home) => (await import('./client.ts')).openStripe(settings, home),
};
