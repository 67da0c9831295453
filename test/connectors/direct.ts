// Calls one connector with nothing in between, for what it alone must get right.
import { onTestFinished, vi } from 'vitest';
import { CATALOG } from '../../functions/src/connectors/catalog.ts';
import { PalinodeError } from '../../functions/src/protocol/errors.ts';
import { httpWire } from '../../scenarios/conformance/wires.ts';
import { listen, sendJson } from '../../scripts/stack/loopback.ts';

export type Direct = Awaited<ReturnType<typeof open>>;

export async function open({ type, sandbox = false, ...settings }, secrets = {}, fleet = 'shop') {
  // Loopback addresses are accepted only under the emulator. A unit test never connects to this one.
  if (!process.env.FIRESTORE_EMULATOR_HOST) vi.stubEnv('FIRESTORE_EMULATOR_HOST', 'unused.invalid');
  const secret = async (name) =>
    secrets[name] ?? Promise.reject(new PalinodeError('misconfigured', `No ${name}.`));
  const connector = await CATALOG[type].open(CATALOG[type].settings.parse(settings), {
    fleet,
    name: type,
    sandbox,
    secret,
  });

  const call = (tool, args, { withinMs = 20_000, ...rest } = {}) =>
    connector.call({
      purpose: 'act',
      tool,
      args,
      actionId: 'action',
      idempotencyKey: crypto.randomUUID(),
      deadline: Date.now() + withinMs,
      signal: AbortSignal.timeout(withinMs),
      ...rest,
    });
  /** The result of a call that has to succeed. */
  const must = async (tool, args, rest) => {
    const outcome = await call(tool, args, rest);
    if (outcome.kind !== 'succeeded') throw new Error(`${tool} ${outcome.kind}: ${outcome.error}`);
    return outcome.result;
  };
  return { call, must, close: () => connector.close() };
}

export async function wireTo(url, hasEffect) {
  const wire = await httpWire({ to: url, hasEffect });
  onTestFinished(wire.close);
  return wire;
}

/** A server with one answer, for replies that no local service gives. `answer` returns [status, body, headers]. */
export async function answering(answer) {
  const requests = [];
  const server = await listen((request, body, response) => {
    requests.push({ line: `${request.method} ${request.url}`, headers: request.headers, body: String(body) });
    const reply = answer(requests.at(-1));
    if (reply) sendJson(response, ...reply);
  });
  onTestFinished(server.close);
  return { url: server.url, requests };
}
