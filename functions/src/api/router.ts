import type { ServerResponse } from 'node:http';
import { bodyJson, bodyText, type HttpHandler, type HttpRequest, serve } from '../platform/http.ts';
import { keyring } from '../platform/keyring.ts';
import { hideKeys, sealRequest } from '../platform/sealed-keys.ts';
import { annotate } from '../platform/telemetry.ts';
import { mapTexts } from '../platform/texts.ts';
import { PalinodeError, parseOrRefuse } from '../protocol/errors.ts';
import { parseJson } from '../protocol/json.ts';
import { LIMITS } from '../protocol/limits.ts';
import { ROUTES, type Route, type RouteName } from '../protocol/routes.ts';
import { Label } from '../protocol/words.ts';
import { authenticate } from '../registry/authenticate.ts';
import { parseConfigText } from '../registry/config-text.ts';
import type { ApiCall, Handlers } from './handlers.ts';
import { configSchema, openapi } from './openapi.ts';
import { actionRoutes } from './routes/actions.ts';
import { caseRoutes } from './routes/cases.ts';
import { drillRoutes } from './routes/drill.ts';
import { evidenceRoutes } from './routes/evidence.ts';
import { fleetRoutes } from './routes/fleet.ts';
import { queueRoutes } from './routes/queues.ts';
import { reversalRoutes } from './routes/reversals.ts';
import { runRoutes } from './routes/runs.ts';
import { sentinelRoutes } from './routes/sentinel.ts';
import { statusRoutes } from './routes/status.ts';
import { workerRoutes } from './routes/worker.ts';
import { viewOf, withMaskedNotes } from './views.ts';

const PUBLIC = { openapi, configSchema, jwks: () => keyring().jwks };
type PublicName = keyof typeof PUBLIC;

/** A route with no handler does not compile. */
const HANDLERS: Required<Omit<Handlers, PublicName>> = {
  ...statusRoutes,
  ...fleetRoutes,
  ...runRoutes,
  ...actionRoutes,
  ...evidenceRoutes,
  ...reversalRoutes,
  ...drillRoutes,
  ...queueRoutes,
  ...sentinelRoutes,
  ...caseRoutes,
  ...workerRoutes,
};

const TABLE = (Object.entries(ROUTES) as [RouteName, Route][]).map(([name, route]) => ({
  name,
  route,
  parts: route.path.split('/'),
}));

export const api: HttpHandler = serve('api', async (request, response) => {
  const [path = '', ...query] = (request.url ?? '').split('?');
  const { name, route, id } = match(request.method, path, response);
  annotate({ route: name });
  if (route.roles === 'public') return PUBLIC[name as PublicName]();
  const caller = await authenticate(request, route.roles);
  const input = parseOrRefuse(route.input, await inputOf(name, route, request, query.join('?')));
  const handle = HANDLERS[name as Exclude<RouteName, PublicName>] as (
    call: Omit<ApiCall<RouteName>, 'input'> & { input: unknown },
  ) => Promise<unknown>;
  const reply = await handle({ caller, fleet: caller.fleet, id, input: withMaskedNotes(input), response });
  return viewOf(reply, name, route, caller.role);
});

function match(
  method: string | undefined,
  path: string,
  response: ServerResponse,
): { name: RouteName; route: Route; id: string } {
  // Behind a Hosting rewrite the function's own name is still in the path.
  const given = path.replace(/^\/(api\/)?|\/$/g, '').split('/');
  const fitting = TABLE.filter(
    ({ parts }) =>
      parts.length === given.length && parts.every((part, i) => part === '{id}' || part === given[i]),
  );
  const found = fitting.find(({ route }) => route.method === method);
  if (found) return { ...found, id: idOf(given[found.parts.indexOf('{id}')]) };
  if (fitting.length === 0)
    throw new PalinodeError('not_found', 'There is no such route. GET api/openapi.json lists them.');
  const allowed = fitting.map(({ route }) => route.method).join(', ');
  response.setHeader('Allow', allowed);
  throw new PalinodeError('method_not_allowed', `This route takes ${allowed}.`);
}

function idOf(segment: string | undefined): string {
  if (segment === undefined) return '';
  try {
    return sealRequest({ runId: Label.parse(decodeURIComponent(segment)) }).runId;
  } catch {
    throw new PalinodeError(
      'invalid_request',
      'The id in the path must be percent-encoded text of 1 to 256 characters.',
    );
  }
}

async function inputOf(
  name: RouteName,
  { method }: Route,
  request: HttpRequest,
  query: string,
): Promise<unknown> {
  if (method === 'GET' || method === 'DELETE')
    return sealRequest(Object.fromEntries(new URLSearchParams(query)));
  if (name !== 'putConfig') return bodyJson(request);
  const text = await bodyText(request, 2 * LIMITS.storedBytes);
  // JSON is YAML too, but its own parser is a hundred times faster.
  const config = /^\s*\{\s*["}]/.test(text) ? parseJson(text) : parseConfigText(text);
  mapTexts(config, refuseOwnKey);
  return config;
}

/** A configuration is kept for ever, and read back as it was written. */
function refuseOwnKey(text: string): string {
  if (hideKeys(text) === text) return text;
  throw new PalinodeError(
    'invalid_config',
    "The configuration holds one of Palinode's own keys. Store it with `palinode secrets set`, and give its name.",
  );
}
