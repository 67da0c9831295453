// At most once, for an action and for its undo alike: one record before a send, and one rule for sending again.
import { derivedId } from '../platform/digest.ts';
import { type Action, type Contract, type Intent, intentOf } from '../protocol/action.ts';
import { isObject } from '../protocol/json.ts';
import { HOUR, SECOND } from '../protocol/limits.ts';
import type { ConnectorSetup, Setup } from '../registry/setup.ts';

export const DEFAULT_DEADLINE = 30 * SECOND;
export const MOST_SENDS = 3;

/** Where a call goes under one configuration. */
export interface Route extends Pick<Intent, 'connector' | 'deduplicatesMs'> {
  /** How long a send may take. */
  deadlineMs: number;
}

const digests = new WeakMap<ConnectorSetup, string>();

/** Where a connector leads: its address and its credentials' names, and not which tools it has or how it is tuned. */
export function connectorDigest({ connectors }: Setup, name = ''): string {
  const connector = connectors.get(name);
  if (!connector) return 'none';
  if (!digests.has(connector)) {
    const settings = Object.entries(isObject(connector.settings) ? connector.settings : {});
    const place = settings.filter(([key, value]) => typeof value === 'string' || key === 'port');
    digests.set(connector, derivedId(connector.typeName, Object.fromEntries(place)));
  }
  return digests.get(connector) as string;
}

export function routeOf(
  setup: Setup,
  { connector: name, tool }: { connector?: string; tool: string },
  { manifest }: Pick<Contract, 'manifest'>,
  usualDeadline: number = DEFAULT_DEADLINE,
): Route {
  const connector = setup.connectors.get(name ?? '');
  return {
    connector: connectorDigest(setup, name),
    deduplicatesMs: connector?.type.deduplicatesMs?.(connector.settings, tool) ?? 0,
    deadlineMs: manifest?.deadlineSeconds ? manifest.deadlineSeconds * SECOND : usualDeadline,
  };
}

/** A later send keeps all that the first was made under. */
export function intend(
  { connector, deduplicatesMs, deadlineMs }: Route,
  { key, invocation, now }: { key: string; invocation: string; now: number },
  earlier?: Intent | null,
): Intent {
  const first = earlier ?? { connector, deduplicatesMs, firstAt: now, sends: 0 };
  return { ...first, key, invocation, deadline: now + deadlineMs, sends: first.sends + 1 };
}

/** The connector may now lead elsewhere, where the key means nothing and no trace could be. */
export function hasMoved(intent: Intent, connector: string): boolean {
  return intent.connector !== '' && intent.connector !== connector;
}

export interface Resending {
  now: number;
  /** It writes only if the resource is as expected, so landing twice does no harm. */
  conditional?: boolean;
  /** A read that would show it has just shown that it has not landed. */
  seenMissing?: boolean;
}

/** A call that may have landed is sent again only where landing twice does no harm, or it is known not to have. */
export function mayResend(
  intent: Intent,
  route: Route,
  { now, conditional, seenMissing }: Resending,
): boolean {
  if (hasMoved(intent, route.connector)) return false;
  if (conditional) return true;
  const remembered = Math.min(intent.deduplicatesMs, route.deduplicatesMs);
  if (remembered === 0) return false;
  if (now + route.deadlineMs < intent.firstAt + remembered) return true;
  return Boolean(seenMissing) && now > intent.deadline + Math.min(remembered, HOUR);
}

/** Whether the action's connector has been pointed somewhere else since it ran. */
export function isElsewhere(setup: Setup, action: Action): boolean {
  return hasMoved(intentOf(action), connectorDigest(setup, action.connector));
}
