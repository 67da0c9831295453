// Every route, tried with no key, with each role, and with another fleet's key.
import { beforeAll, expect, it } from 'vitest';
import { ROUTES } from '../../functions/src/protocol/routes.ts';
import { CHARGE, openShop, price, undo } from '../shop.ts';
import { Caller, type Fleet, useStack } from '../stack/index.ts';

const stack = useStack();
const ROLES = ['agent', 'auditor', 'approver', 'operator'];
const [AGENT, OPERATOR, APPROVERS, PEOPLE] = [['agent'], ['operator'], ROLES.slice(2), ROLES.slice(1)];

// Who may call it, and, where its path or body names something of a fleet's own, what that is.
const TABLE = {
  'POST classify': [['agent', 'operator']],
  'POST intercept': [AGENT],
  'POST receipt': [AGENT],
  'POST execute': [AGENT],
  'POST screen': [['agent', 'operator']],
  'POST a2a': [AGENT],
  'GET api/status': [ROLES],
  'GET api/registry': [ROLES],
  'GET api/openapi.json': ['public'],
  'GET api/config.schema.json': ['public'],
  'GET api/jwks.json': ['public'],
  'GET api/config': [OPERATOR],
  'PUT api/config': [OPERATOR],
  'GET api/keys': [OPERATOR],
  'POST api/keys': [OPERATOR],
  'DELETE api/keys/{id}': [OPERATOR, 'key'],
  'GET api/members': [OPERATOR],
  'PUT api/members/{id}': [OPERATOR],
  'DELETE api/members/{id}': [OPERATOR, 'member'],
  'POST api/pause': [OPERATOR],
  'POST api/resume': [OPERATOR],
  'POST api/agents/{id}/mode': [OPERATOR, 'agent', { mode: 'shadow' }],
  'POST api/simulate': [PEOPLE],
  'POST api/drill': [OPERATOR],
  'GET api/runs': [PEOPLE],
  'GET api/runs/{id}': [ROLES, 'run'],
  'GET api/runs/{id}/entries': [PEOPLE, 'run'],
  'POST api/runs/{id}/context': [AGENT],
  'GET api/runs/{id}/verify': [PEOPLE, 'run'],
  'GET api/runs/{id}/sentinel': [PEOPLE, 'run'],
  'POST api/runs/{id}/watch': [OPERATOR, 'run'],
  'POST api/runs/{id}/release': [OPERATOR, 'run'],
  'POST api/runs/{id}/close': [OPERATOR, 'run'],
  'GET api/export': [PEOPLE],
  'POST api/erase': [OPERATOR, 'run', { runId: 'theirs' }],
  'GET api/actions': [PEOPLE],
  'GET api/actions/{id}': [ROLES, 'action'],
  'GET api/actions/{id}/blast-radius': [PEOPLE, 'action'],
  'POST api/actions/{id}/cancel': [OPERATOR, 'action'],
  'POST api/actions/{id}/resolve': [OPERATOR, 'action', { outcome: 'retry' }],
  'POST api/undo': [OPERATOR, 'run', { runId: 'theirs' }],
  'GET api/reversals': [PEOPLE],
  'GET api/reversals/{id}': [PEOPLE, 'reversal'],
  'POST api/reversals/{id}/resume': [OPERATOR, 'reversal'],
  'GET api/exposure': [PEOPLE],
  'GET api/intel': [PEOPLE],
  'POST api/intel': [OPERATOR],
  'DELETE api/intel/{id}': [OPERATOR, 'flag'],
  'POST api/parties': [OPERATOR],
  'POST api/sweep': [OPERATOR],
  'GET api/approvals': [PEOPLE],
  'GET api/approvals/{id}': [PEOPLE, 'approval'],
  'POST api/approvals/{id}': [APPROVERS, 'approval', { decision: 'approve' }],
  'GET api/incidents': [PEOPLE],
  'GET api/incidents/{id}': [PEOPLE, 'incident'],
  'POST api/incidents/{id}': [OPERATOR, 'incident', { status: 'resolved' }],
  'GET api/notices': [PEOPLE],
  'GET api/cases': [PEOPLE],
  'GET api/cases/{id}': [PEOPLE, 'run'],
  'POST api/cases/{id}/close': [OPERATOR, 'run', { outcome: 'dismissed' }],
  'GET api/jobs': [AGENT],
  'POST api/jobs/{id}/claim': [AGENT],
  'POST api/jobs/{id}/answer': [AGENT],
};

let ours: Fleet;
let callers: Record<string, Caller>;
beforeAll(async () => {
  ours = await stack.fleet({ agents: { stranger: { owner: 'elsewhere' } } });
  callers = Object.fromEntries(
    ROLES.map((role) => [role, role === 'agent' ? ours.agent('stranger') : ours.member(role)]),
  );
});

it('has a row for every route, and describes each in OpenAPI', async () => {
  const routes = Object.values(ROUTES).map(({ method, path }) => `${method} api/${path}`);
  const functions = await import('../../functions/src/index.ts');
  const doors = Object.keys(functions).filter(
    (name) => functions[name].__endpoint.httpsTrigger && name !== 'api',
  );
  expect(Object.keys(TABLE).sort()).toEqual([...routes, ...doors.map((name) => `POST ${name}`)].sort());

  const { paths } = await (await fetch(`${stack.url}/api/openapi.json`)).json();
  const described = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path.slice(1)}`),
  );
  expect(described.sort()).toEqual(
    Object.keys(TABLE)
      .filter((line) => line !== 'POST a2a')
      .sort(),
  );
});

it.each(Object.entries(TABLE))('%s admits only its roles', async (line, [allowed]) => {
  const [method, path] = line.replace('{id}', 'x').split(' ');
  // A body that nothing takes, so that those who are let in change nothing either.
  const body = method === 'GET' || method === 'DELETE' ? undefined : '{"unheardOf":1}';
  const keyless = await fetch(`${stack.url}/${path}`, {
    method,
    body,
    headers: { 'content-type': 'application/json' },
  });
  expect(keyless.status).toBe(allowed === 'public' ? 200 : 401);
  expect((await new Caller(stack.url, async () => 'pal_nonsense').request(method, path, body)).status).toBe(
    keyless.status,
  );
  for (const role of ROLES) {
    const { status } = await callers[role].request(method, path, body);
    if (allowed === 'public' || allowed.includes(role)) expect([200, 400, 404], role).toContain(status);
    else expect(status, role).toBe(403);
  }
});

it("shows another fleet's key nothing, and lets it change nothing", async () => {
  const { fleet, act, products, docs } = await openShop(stack, {
    policy: { rules: [{ name: 'ask', tools: ['book'], verdict: 'approval' }] },
  });
  const action = (await act('set_product', price(120), { runId: 'theirs' })).actionId;
  await act('charge', CHARGE, { runId: 'theirs' });
  products.p1.price = 130;
  const ids = {
    run: 'theirs',
    agent: 'clerk',
    action,
    reversal: (await undo(fleet, { runId: 'theirs' })).id,
    approval: (await act('book', { what: 'room' }, { runId: 'theirs-too' })).actionId,
    incident: (await fleet.get('incidents')).incidents[0].id,
    key: (await fleet.post('keys', { agent: 'other' })).id,
    member: (await fleet.api('PUT', 'members/dana@shop.example', { role: 'auditor' })).body.email,
    flag: (await fleet.post('intel', { party: 'crook.example', source: 'bank' })).party,
  };
  await stack.deliveries.idle();
  const heads = async () => (await docs('runs').get()).docs.map((run) => run.get('hash'));
  const before = await heads();

  for (const [line, [allowed, names, body = {}]] of Object.entries(TABLE)) {
    const [method, path] = line.replace('{id}', ids[names]).split(' ');
    if (!allowed.includes('operator') || (!names && method !== 'GET')) continue;
    const reply = await ours.request(method, path, method === 'POST' ? body : undefined);
    expect(reply.status, line).toBe(names ? 404 : 200);
    if (!names)
      for (const id of Object.values(ids)) expect(JSON.stringify(reply.body), line).not.toContain(id);

    // The fleet's own operator gets an answer, in the shape that the route promises.
    const route = Object.values(ROUTES).find((one) => `${one.method} api/${one.path}` === line);
    if (method === 'GET' && !line.includes('cases/'))
      expect(route.reply.safeParse((await fleet.request(method, path)).body).error, line).toBeUndefined();
  }
  expect(await heads()).toEqual(before);
});

it("shows an agent its own actions, and not another's", async () => {
  const { fleet, clerk, act } = await openShop(stack);
  const { actionId } = await act('set_product', price(120));
  await fleet.agent('other').execute({ runId: 'r', tool: 'book', args: { what: 'room' } });
  expect((await clerk.run('r')).actions.map(({ id }) => id)).toEqual([actionId]);
  expect((await clerk.get(`actions/${actionId}`)).detail).toEqual({ args: price(120), result: { ok: true } });
  expect((await fleet.agent('other').api('GET', `actions/${actionId}`)).status).toBe(403);
});
