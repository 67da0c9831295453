// One export for each function. A handler is imported when it is first called, so each function loads only its own.
import { onDocumentCreated, onDocumentDeleted, onDocumentUpdated } from 'firebase-functions/firestore';
import { type HttpsFunction, type HttpsOptions, onRequest } from 'firebase-functions/https';
import { onMessagePublished } from 'firebase-functions/pubsub';
import { onSchedule } from 'firebase-functions/scheduler';
import { onTaskDispatched } from 'firebase-functions/tasks';
import { accountEmail } from './platform/accounts.ts';
import { REGION } from './platform/environment.ts';
import type { HttpHandler } from './platform/http.ts';
import { leaveBodiesRaw, READS_RAW_BODY } from './platform/raw-body.ts';
import type { Batch } from './platform/tasks.ts';
import type { StoredEntry } from './protocol/entry.ts';

const ENTRY = 'fleets/{fleet}/runs/{run}/ledger/{seq}';

// One large input can take most of the default 256 MiB, and an instance serves up to 80 at once.
const common = { region: REGION, memory: '512MiB' as const, secrets: ['PALINODE_SIGNING_KEYS'] };
const background = { ...common, serviceAccount: accountEmail('worker'), timeoutSeconds: 540 };
const retried = { ...background, retry: true };

if (READS_RAW_BODY.includes(process.env.FUNCTION_TARGET ?? '')) leaveBodiesRaw();

function http(load: () => Promise<HttpHandler>, options: HttpsOptions = {}): HttpsFunction {
  let handler: HttpHandler | undefined;
  return onRequest(
    { ...common, serviceAccount: accountEmail('gate'), invoker: 'public', timeoutSeconds: 120, ...options },
    async (request, response) => {
      handler ??= await load();
      await handler(request, response);
    },
  );
}

export const classify = http(async () => (await import('./warden/classifier/handler.ts')).classify);
export const intercept = http(async () => (await import('./warden/handlers.ts')).intercept);
export const receipt = http(async () => (await import('./warden/handlers.ts')).receipt);
export const execute = http(async () => (await import('./warden/handlers.ts')).execute, {
  timeoutSeconds: 540,
});
export const screen = http(async () => (await import('./screening/handler.ts')).screen);
export const api = http(async () => (await import('./api/router.ts')).api, { timeoutSeconds: 3600 });
export const a2a = http(async () => (await import('./api/a2a/handler.ts')).a2a, { timeoutSeconds: 540 });

export const sentinel = onDocumentCreated({ ...retried, document: ENTRY }, async ({ params, data }) => {
  const { onEntryCreated } = await import('./sentinel/trigger.ts');
  if (data) await onEntryCreated(params.fleet, data.data() as StoredEntry);
});

export const regret = onDocumentCreated(
  { ...retried, document: 'fleets/{fleet}/reversals/{id}' },
  async ({ params }) => {
    await (await import('./regret/reverse.ts')).reverse(params.fleet, params.id);
  },
);

export const herald = onDocumentCreated(
  { ...retried, document: 'fleets/{fleet}/notices/{id}' },
  async ({ params }) => {
    await (await import('./herald/deliver.ts')).deliver(params.fleet, params.id);
  },
);

export const recall = onDocumentCreated(
  { ...retried, document: 'fleets/{fleet}/intel/{key}' },
  async ({ params }) => {
    await (await import('./sentinel/recall.ts')).recall(params.fleet, params.key);
  },
);

export const consult = onDocumentCreated(
  { ...background, document: 'fleets/{fleet}/questions/{id}' },
  async ({ params }) => {
    await (await import('./warden/classifier/model.ts')).consult(params.fleet, params.id);
  },
);

export const triage = onMessagePublished(
  { ...retried, topic: 'palinode-failures' },
  async ({ id, time, data: { message } }) => {
    const { takeReport } = await import('./triage/intake.ts');
    await takeReport({
      id,
      data: message.data ?? '',
      attributes: message.attributes,
      publishedAt: Date.parse(time),
    });
  },
);

// One trigger for every write would also wake on each new entry, and double the cost of the ledger.
export const tripwire = onDocumentUpdated({ ...retried, document: ENTRY }, async ({ params, data }) => {
  await (await import('./ledger/tripwire.ts')).trip(params, 'changed', data?.before.data());
});
export const tripwireOnDelete = onDocumentDeleted(
  { ...retried, document: ENTRY },
  async ({ params, data }) => {
    await (await import('./ledger/tripwire.ts')).trip(params, 'deleted', data?.data());
  },
);

export const timer = onTaskDispatched<{ path?: unknown; batch?: Batch }>(
  {
    ...background,
    invoker: [accountEmail('gate'), accountEmail('worker')],
    retryConfig: { maxAttempts: 10, minBackoffSeconds: 1, maxBackoffSeconds: 300 },
    // One task can carry fifty actions or five hundred runs, so an instance is full at fewer than 80.
    concurrency: 16,
    rateLimits: { maxConcurrentDispatches: 5000 },
  },
  async ({ data }) => (await import('./sweeper/timer.ts')).onTimer(data?.path, data?.batch),
);

export const sweeper = onSchedule(
  { ...background, schedule: '0 * * * *', timeoutSeconds: 1800, retryCount: 2 },
  async () => {
    await (await import('./sweeper/sweep.ts')).sweepAll();
  },
);
