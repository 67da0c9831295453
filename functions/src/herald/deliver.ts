import { webhook } from '../connectors/webhook.ts';
import { DEFAULT_DEADLINE } from '../executor/intent.ts';
import { sendThrough } from '../executor/send.ts';
import { change } from '../ledger/change.ts';
import { ref } from '../ledger/documents.ts';
import { openIncident } from '../ledger/incidents.ts';
import { setTimer } from '../ledger/timers.ts';
import { derivedId } from '../platform/digest.ts';
import { isContention } from '../platform/firestore.ts';
import { log } from '../platform/log.ts';
import { mask } from '../platform/masking/mask.ts';
import { goOnWithoutTask } from '../platform/tasks.ts';
import type { NotifyRoute } from '../protocol/config.ts';
import { DAY, HOUR, SECOND } from '../protocol/limits.ts';
import type { Notice } from '../protocol/records.ts';
import { FLEET_RUN } from '../protocol/words.ts';
import { currentSetup, type FleetSetup } from '../registry/configs.ts';
import type { ConnectorSetup } from '../registry/setup.ts';

/** This many tries take over eight minutes. */
const PATIENCE = 10;

/** Sends a notice to each route that has not had it, and tries again until all have. It may arrive twice. */
export async function deliver(fleet: string, id: string): Promise<void> {
  const document = ref(fleet, 'notices', id);
  const [snapshot, setup] = await Promise.all([document.get(), currentSetup(fleet)]);
  const notice = snapshot.data();
  if (!notice || notice.dueAt === null || (notice.attempts > 0 && notice.dueAt > Date.now())) return;
  const routes = setup.config.notify.filter(
    (route) => (route.on?.includes(notice.kind) ?? true) && !notice.deliveredTo.includes(routeId(route)),
  );
  const deadline = Date.now() + DEFAULT_DEADLINE;
  const attempts = notice.attempts + 1;
  const claim =
    routes.length > 0
      ? { attempts, dueAt: deadline + SECOND }
      : { status: 'delivered' as const, dueAt: null };
  try {
    await document.update(claim, { lastUpdateTime: snapshot.updateTime });
  } catch (error) {
    if (isContention(error)) return;
    throw error;
  }
  if (claim.dueAt === null) return;
  await setTimer(fleet, 'notices', id, claim.dueAt).catch(goOnWithoutTask);

  const reached = await Promise.all(
    routes.map(async (route) => ((await sendTo(setup, route, notice, deadline)) ? [routeId(route)] : [])),
  );
  const deliveredTo = [...notice.deliveredTo, ...reached.flat()];
  if (reached.flat().length === routes.length)
    return void (await document.update({ deliveredTo, status: 'delivered', dueAt: null }));
  const dueAt = Date.now() + Math.min(HOUR, 2 ** (attempts - 1) * SECOND);
  log('WARNING', 'A notice was not delivered', { fleet, noticeId: id, attempts });
  await document.update({ deliveredTo, dueAt });
  await setTimer(fleet, 'notices', id, dueAt).catch(goOnWithoutTask);
  if (attempts < PATIENCE) return;
  for (const route of routes.filter((one) => !deliveredTo.includes(routeId(one))))
    await reportDead(setup, route);
}

/** One incident a day for a route, however many notices wait for it. Its own notice is one of them. */
function reportDead({ fleet, config }: FleetSetup, route: NotifyRoute): Promise<unknown> {
  const summary = `Route ${config.notify.indexOf(route) + 1} under notify keeps refusing notices. They are still being tried.`;
  return change(
    { fleet, runId: FLEET_RUN },
    {
      apply(draft) {
        const id = derivedId('route', routeId(route), Math.floor(draft.now / DAY));
        openIncident(draft, { id, kind: 'stuck', summary, by: 'herald' });
      },
    },
  );
}

/** A route's URL can hold a secret, and members read notices. */
function routeId({ url, connector, to }: NotifyRoute): string {
  return derivedId(url ?? null, connector ?? null, to ?? null);
}

async function sendTo(
  setup: FleetSetup,
  route: NotifyRoute,
  notice: Notice,
  deadline: number,
): Promise<boolean> {
  const connector =
    route.url === undefined ? setup.connectors.get(route.connector ?? '') : webhookAt(route.url);
  const { id, kind, text, link, runId, actionId, parties, tool, amount } = notice;
  const base = setup.config.dashboardUrl?.replace(/\/$/, '');
  const message = { id, kind, text, url: base && `${base}/${link}`, runId, actionId, parties, tool, amount };
  const call = connector?.type.notice?.(mask(message), route.to, connector.settings);
  if (!connector || !call) return false;
  const idempotencyKey = `${id}-${routeId(route)}`;
  const outcome = await sendThrough(setup.fleet, connector, {
    ...call,
    purpose: 'notice',
    actionId: id,
    idempotencyKey,
    deadline,
  });
  return outcome.kind === 'succeeded';
}

function webhookAt(url: string): ConnectorSetup {
  const settings = webhook.settings.parse({ url });
  return {
    name: 'notify',
    typeName: 'webhook',
    type: webhook,
    settings,
    sandbox: false,
    concurrency: webhook.concurrency,
  };
}
