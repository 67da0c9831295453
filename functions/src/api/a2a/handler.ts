import type { ServerResponse } from 'node:http';
import { A2A_VERSION_HEADER, AGENT_CARD_PATH } from '@a2a-js/sdk';
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import { toJsonRpcError, VersionNotSupportedError } from '@a2a-js/sdk/errors';
import { JsonRpcTransportHandler, ServerCallContext } from '@a2a-js/sdk/server';
import { agentCardHandler } from '@a2a-js/sdk/server/express';
import type { Request, Response } from 'express';
import { bodyJson, type HttpHandler, type HttpRequest, servePost } from '../../platform/http.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import { deeperThan, isObject } from '../../protocol/json.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { authenticate } from '../../registry/authenticate.ts';
import { cardFor, VERSIONS } from './card.ts';
import { wardenAgent } from './warden-agent.ts';

/** The levels of JSON-RPC and A2A that lie around a call's arguments, and some to spare. */
const ENVELOPE_DEPTH = 16;

export const a2a: HttpHandler = (request, response) =>
  request.method === 'GET' && request.url?.split('?')[0]?.endsWith(`/${AGENT_CARD_PATH}`)
    ? sendCard(request, response)
    : rpc(request, response);

/** The SDK words the card for the version that the client speaks. The Functions runtime is Express. */
function sendCard(request: HttpRequest, response: ServerResponse): Promise<void> {
  const card = cardFor(request);
  const send = agentCardHandler({ agentCardProvider: async () => card, legacyCompat: { enabled: true } });
  request.url = '/';
  return new Promise((resolve, reject) => {
    response.once('close', resolve);
    send(request as Request, response as Response, reject);
  });
}

/** The body is parsed here and not by the SDK, so that limits hold and no number is rounded. */
const rpc = servePost('a2a', async (request) => {
  const caller = await authenticate(request, ['agent']);
  const body = await bodyJson(request);
  if (!isObject(body)) throw new PalinodeError('invalid_request', 'The body must be one JSON-RPC request.');
  if (deeperThan(body, LIMITS.depth + ENVELOPE_DEPTH)) {
    throw new PalinodeError('too_deep', `args: nested more than the limit of ${LIMITS.depth} levels`);
  }
  // A client that names no version speaks 0.3.
  const requestedVersion = request.headers[A2A_VERSION_HEADER.toLowerCase()]?.toString() || '0.3';
  if (!VERSIONS.includes(requestedVersion)) {
    const error = toJsonRpcError(new VersionNotSupportedError(`The versions are ${VERSIONS.join(' and ')}.`));
    return { jsonrpc: '2.0', id: body.id ?? null, error };
  }

  const failures: unknown[] = [];
  const agent = wardenAgent(caller, cardFor(request), (error) => failures.push(error));
  const Transport = requestedVersion === '0.3' ? LegacyJsonRpcTransportHandler : JsonRpcTransportHandler;
  const reply = await new Transport(agent).handle(body, new ServerCallContext({ requestedVersion }));
  if (failures.length > 0) throw failures[0];
  return reply;
});
