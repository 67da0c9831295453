import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Connector, ConnectorCall, Outcome } from '../connectors/connector.ts';
import { derivedId } from '../platform/digest.ts';
import { describeError, log } from '../platform/log.ts';
import { openKeys, sealKeys } from '../platform/sealed-keys.ts';
import { readSecret } from '../platform/secrets.ts';
import { annotate, span } from '../platform/telemetry.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { HOUR, MINUTE, SECOND } from '../protocol/limits.ts';
import type { FleetSetup } from '../registry/configs.ts';
import type { ConnectorSetup } from '../registry/setup.ts';

export type Call = Omit<ConnectorCall, 'signal'>;

const MOST_TRIES = 4;
/** One wild `Retry-After` must not shut a tool off for as long as the instance lives. */
const LONGEST_QUIET = HOUR;

/** One for each connector in an instance, whichever configuration names it. */
interface Line {
  limit: LimitFunction;
  client?: Promise<Connector>;
  openedAt: number;
  /** By tool, since a service that limits writes may still answer the reads that check them. */
  quietUntil: Map<string, number>;
}
const lines = new LRUCache<string, Line>({ max: 200, dispose: closeClient });
const digests = new WeakMap<ConnectorSetup, string>();

export function send(
  { fleet, connectors }: FleetSetup,
  name: string | undefined,
  call: Call,
): Promise<Outcome> {
  const connector = connectors.get(name ?? '');
  if (connector) return sendThrough(fleet, connector, call);
  return Promise.resolve({ kind: 'failed', error: `The configuration has no connector ${name}.` });
}

/**
 * Sends within the connector's limit, and again only after an answer that says nothing happened.
 * Palinode's own keys are in the clear only from here to the far end and back.
 */
export function sendThrough(fleet: string, connector: ConnectorSetup, call: Call): Promise<Outcome> {
  const attributes = { connector: connector.name, tool: call.tool };
  return span(`connector ${call.purpose}`, { attributes }, async () => {
    const outcome = sealKeys(await sendWithinLimit(fleet, connector, openKeys(call)));
    annotate({ outcome: outcome.kind });
    return outcome;
  });
}

async function sendWithinLimit(fleet: string, connector: ConnectorSetup, call: Call): Promise<Outcome> {
  const line = lineOf(fleet, connector);
  const quietMs = (): number => (line.quietUntil.get(call.tool) ?? 0) - Date.now();
  let tries = 0;
  const takeTurn = async (): Promise<Outcome> => {
    const afterMs = quietMs();
    if (afterMs > 0) return { kind: 'retry', error: 'The service has asked Palinode to wait.', afterMs };
    tries++;
    const outcome = await sendOnce(fleet, connector, line, call);
    if (outcome.kind === 'retry' && outcome.rateLimited && outcome.afterMs > quietMs())
      line.quietUntil.set(call.tool, Date.now() + Math.min(outcome.afterMs, LONGEST_QUIET));
    return outcome;
  };
  for (;;) {
    const outcome = await line.limit(takeTurn);
    if (outcome.kind !== 'retry' || tries === MOST_TRIES) return outcome;
    if (Date.now() + outcome.afterMs + SECOND > call.deadline) return outcome;
    await sleep(outcome.afterMs);
  }
}

function lineOf(fleet: string, connector: ConnectorSetup): Line {
  const { name, typeName, settings, sandbox, concurrency } = connector;
  const digest = digests.get(connector) ?? derivedId(name, typeName, settings, sandbox, concurrency);
  digests.set(connector, digest);
  const key = `${fleet}/${digest}`;
  const line = lines.get(key) ?? { limit: pLimit(concurrency), openedAt: 0, quietUntil: new Map() };
  lines.set(key, line);
  return line;
}

/** Calls that already wait for this client are ahead of this, and so begin before it closes. */
function closeClient(line: Line): void {
  line.client?.then((client) => client.close?.()).catch(() => {});
  line.client = undefined;
}

async function sendOnce(fleet: string, connector: ConnectorSetup, line: Line, call: Call): Promise<Outcome> {
  const { name, type, settings, sandbox } = connector;
  // A client is opened afresh now and then, so that a rotated secret takes hold.
  if (!line.client || Date.now() - line.openedAt > 10 * MINUTE) {
    closeClient(line);
    line.client = type.open(settings, {
      fleet,
      name,
      sandbox,
      secret: (secret) => readSecret(fleet, secret),
    });
    line.openedAt = Date.now();
  }
  let client: Connector;
  try {
    client = await line.client;
  } catch (error) {
    line.client = undefined;
    log('ERROR', 'A connector could not be opened', { fleet, connector: name, ...describeError(error) });
    const why = error instanceof PalinodeError ? ` ${error.message}` : '';
    const told = `The connector ${name} could not be opened.${why}`;
    return error instanceof PalinodeError && error.code === 'unavailable'
      ? { kind: 'retry', error: told, afterMs: SECOND }
      : { kind: 'failed', error: told };
  }

  // Past the deadline, someone else may have taken this call over.
  const left = call.deadline - Date.now();
  if (left <= 0) return { kind: 'retry', error: 'Its deadline passed before it could be sent.', afterMs: 0 };
  const abort = new AbortController();
  const silence = Promise.withResolvers<Outcome>();
  const timer = setTimeout(() => {
    silence.resolve({ kind: 'unknown', error: 'No reply came before the deadline.' });
    abort.abort();
  }, left);
  try {
    return await Promise.race([client.call({ ...call, signal: abort.signal }), silence.promise]);
  } catch (error) {
    log('ERROR', 'A connector threw', { fleet, connector: name, ...describeError(error) });
    return { kind: 'unknown', error: `The connector ${name} failed in mid-call.` };
  } finally {
    clearTimeout(timer);
  }
}
