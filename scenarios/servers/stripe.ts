// A stand-in for Stripe, which has no server that runs locally and keeps state. It speaks the v1 wire
// protocol to the official client: payments, refunds, payouts, idempotency keys and paging.
import type { IncomingMessage } from 'node:http';
import Stripe from 'stripe';
import { type LoopbackServer, listen, sendJson } from '../../scripts/stack/loopback.ts';

const KEY = 'sk_test_palinode';

interface Item {
  id: string;
  status: string;
  amount: number;
  currency: string;
  created: number;
  metadata: Record<string, string>;
  [field: string]: unknown;
}
type Answer = [status: number, body: unknown];
type Form = Record<string, string>;

const refusal = (status: number, code: string, type = 'invalid_request_error'): Answer => [
  status,
  { error: { type, code, message: `Refused: ${code}.` } },
];

export class FakeStripe {
  readonly payments: Item[] = [];
  readonly refunds: Item[] = [];
  readonly payouts: Item[] = [];
  readonly requests: { line: string; form: Form }[] = [];
  /** What a new refund begins as. A test moves it on by setting its `status`. */
  refundStatus = 'succeeded';
  /** The next write has its effect and is answered 500, which its key then replays. */
  breakNext = false;
  /** The next write is answered 500, and has its effect only at `reconcile`. */
  stallNext = false;
  /** What a new payment is left as, where its method does not say. */
  paymentStatus?: string;
  /** Lists are cut to this, whatever limit was asked for. */
  pageSize = 100;
  readonly secrets = { STRIPE_KEY: KEY };
  readonly #keys = new Map<string, { request: string; answer: Answer }>();
  readonly #stalled: (() => unknown)[] = [];
  #server?: LoopbackServer;

  static async start(): Promise<FakeStripe> {
    const fake = new FakeStripe();
    fake.#server = await listen((request, body, response) =>
      sendJson(response, ...fake.#answer(request, String(body))),
    );
    return fake;
  }

  /** For a `stripe` connector. */
  get settings() {
    return { type: 'stripe', url: this.#server?.url ?? '' };
  }

  /** The official client, for what a person does and sees. */
  get client(): Stripe {
    return new Stripe(KEY, {
      host: '127.0.0.1',
      port: this.#server?.port,
      protocol: 'http',
      telemetry: false,
    });
  }

  /** As after 24 hours. */
  forgetKeys(): void {
    this.#keys.clear();
  }

  /** As Stripe's engineers do after an outage. The key still replays the 500. */
  reconcile(): void {
    for (const write of this.#stalled.splice(0)) write();
  }

  async stop(): Promise<void> {
    await this.#server?.close();
  }

  #answer({ method, url = '', headers }: IncomingMessage, body: string): Answer {
    const { pathname, search } = new URL(url, 'http://stripe.invalid');
    const form = Object.fromEntries(new URLSearchParams(method === 'GET' ? search : body));
    const line = `${method} ${pathname}`;
    this.requests.push({ line, form });
    if (headers.authorization !== `Bearer ${KEY}`) {
      return [
        401,
        {
          error: {
            type: 'invalid_request_error',
            message: `Invalid API Key provided: ${headers.authorization}`,
          },
        },
      ];
    }
    if (method === 'GET') return this.#read(pathname, form);

    const key = String(headers['idempotency-key'] ?? crypto.randomUUID());
    if (key.length > 255) return refusal(400, 'idempotency_key_too_long');
    const first = this.#keys.get(key);
    if (first) return first.request === line + body ? first.answer : refusal(400, '', 'idempotency_error');
    const write = (): Answer => structuredClone(this.#write(pathname, form));
    if (this.stallNext) this.#stalled.push(write);
    const written = this.stallNext ? undefined : write();
    const answer = written && !this.breakNext ? written : refusal(500, '', 'api_error');
    this.breakNext = this.stallNext = false;
    this.#keys.set(key, { request: line + body, answer });
    return answer;
  }

  #read(path: string, form: Form): Answer {
    const [, , kind = '', id] = path.split('/');
    const all = { payment_intents: this.payments, refunds: this.refunds, payouts: this.payouts }[kind];
    const one = all?.find((item) => item.id === id);
    if (one && form['expand[0]'] === 'latest_charge')
      return [200, { ...one, latest_charge: { object: 'charge', disputed: Boolean(one.disputed) } }];
    if (!all || id) return one ? [200, one] : refusal(404, 'resource_missing');
    const matching = all
      .filter((item) =>
        ['customer', 'payment_intent'].every((field) => !form[field] || item[field] === form[field]),
      )
      .filter(({ created }) => created >= Number(form['created[gte]'] ?? 0))
      .reverse();
    const from = matching.findIndex((item) => item.id === form.starting_after) + 1;
    const to = from + Math.min(Number(form.limit ?? 10), this.pageSize);
    return [
      200,
      { object: 'list', url: path, data: matching.slice(from, to), has_more: to < matching.length },
    ];
  }

  #write(path: string, form: Form): Answer {
    if (path === '/v1/payment_intents') return this.#charge(form);
    if (path === '/v1/payouts') return [200, add(this.payouts, 'po', form, { status: 'pending' })];
    const id = /^\/v1\/payment_intents\/(\w+)\/cancel$/.exec(path)?.[1] ?? form.payment_intent;
    const payment = this.payments.find((one) => one.id === id);
    if (!payment) return refusal(404, 'resource_missing');
    if (path === '/v1/refunds') return this.#refund(payment, form);
    if (!payment.status.startsWith('requires_')) return refusal(400, 'payment_intent_unexpected_state');
    return [200, Object.assign(payment, { status: 'canceled' })];
  }

  /** The payment method chooses the outcome, as Stripe's own test methods do. */
  #charge(form: Form): Answer {
    const byMethod = {
      pm_card_chargeDeclined: 'requires_payment_method',
      pm_usBankAccount_processing: 'processing',
    };
    const unusual = Object.entries(byMethod).find(([method]) => method === form.payment_method)?.[1];
    const status =
      unusual ?? this.paymentStatus ?? (form.capture_method === 'manual' ? 'requires_capture' : 'succeeded');
    const payment = add(this.payments, 'pi', form, {
      status,
      customer: form.customer ?? null,
      amount_received: status === 'succeeded' ? Number(form.amount) : 0,
      client_secret: `pi_secret_${crypto.randomUUID()}`,
    });
    return status === 'requires_payment_method'
      ? refusal(402, 'card_declined', 'card_error')
      : [200, payment];
  }

  #refund(payment: Item, form: Form): Answer {
    if (payment.status !== 'succeeded') return refusal(400, 'payment_intent_unexpected_state');
    if (payment.disputed) return refusal(400, 'charge_disputed');
    const left = this.refunds
      .filter(
        ({ payment_intent, status }) =>
          payment_intent === payment.id && !['failed', 'canceled'].includes(status),
      )
      .reduce((rest, { amount }) => rest - amount, payment.amount);
    const amount = Number(form.amount ?? left);
    if (left === 0) return refusal(400, 'charge_already_refunded');
    if (amount > left) return refusal(400, 'amount_too_large');
    const fields = {
      status: this.refundStatus,
      amount,
      currency: payment.currency,
      payment_intent: payment.id,
    };
    return [200, add(this.refunds, 're', form, fields)];
  }
}

function add(
  items: Item[],
  prefix: string,
  form: Form,
  fields: { status: string; [field: string]: unknown },
): Item {
  const tags = Object.entries(form).flatMap(([name, value]) => {
    const key = /^metadata\[(.+)\]$/.exec(name)?.[1];
    return key ? [[key, value]] : [];
  });
  const item = {
    id: `${prefix}_${crypto.randomUUID().replaceAll('-', '')}`,
    amount: Number(form.amount),
    currency: form.currency ?? '',
    created: Math.floor(Date.now() / 1000),
    metadata: Object.fromEntries(tags),
    ...fields,
  };
  items.push(item);
  return item;
}
