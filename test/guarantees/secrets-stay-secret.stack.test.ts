// Secrets stay secret, with no manifest. After this file, test/stack/secrets.ts looks for Palinode's keys in every document.
import { describe, expect, it } from 'vitest';
import { payloadDigest } from '../../functions/src/ledger/chain.ts';
import { fleetAct } from '../../functions/src/ledger/fleet-acts.ts';
import { openPayload } from '../../functions/src/ledger/payloads.ts';
import { sealKeys } from '../../functions/src/platform/sealed-keys.ts';
import { operatorOf } from '../cli/palinode.ts';
import { openDesk } from '../manual/desk.ts';
import { openShop } from '../shop.ts';
import { startReceiver, useStack, waitFor } from '../stack/index.ts';
import { expectNoSecrets } from '../stack/secrets.ts';

const stack = useStack();
const [OLD, NEW] = ['0ld-s3cret!', 'n3w-s3cret!'];
const GITHUB = `ghp_${'aB3dE6'.repeat(6)}`;

const putBack = {
  tier: 'T0',
  connector: 'box',
  observe: { tool: 'read' },
  undo: { tool: 'write', restore: 'fields', args: { fields: '${args.fields}' } },
};

/** One record at the far end, which `write` changes. */
async function openBox(record = {}, config = {}) {
  const write = ({ fields }) => ({ ...Object.assign(record, fields) });
  const far = await startReceiver({
    ...{ read: () => ({ ...record }), write, write_later: write, write_asked: write },
    ...{ echo: (args) => args, mail: () => ({}), 'palinode.notice': () => ({}) },
  });
  const fleet = await stack.fleet({
    connectors: { box: { type: 'webhook', url: far.url } },
    agents: { coder: { owner: 'dev', tools: ['*'] }, watched: { owner: 'dev', mode: 'shadow' } },
    tools: {
      write: putBack,
      write_later: { ...putBack, holdSeconds: 1 },
      write_asked: putBack,
      echo: { tier: 'read', connector: 'box' },
      mail: { tier: 'T2', connector: 'box', holdSeconds: 0, party: '${args.to}', undo: 'none' },
    },
    policy: { rules: [{ name: 'ask', tools: ['write_asked'], verdict: 'approval' }] },
    notify: [{ url: far.url }],
    ...config,
  });
  return { fleet, far, record, coder: fleet.agent('coder') };
}

async function undo(fleet, states) {
  await fleet.post('undo', { runId: 'r' });
  await fleet.waitForStates('r', states);
}

/** Everything that the API shows of the run `r`, to each role. */
async function allViews(fleet) {
  const ids = (await fleet.run('r')).actions.map(({ id }) => id);
  const { incidents } = await fleet.get('incidents');
  const paths = [
    ...['runs', 'runs/r', 'runs/r/entries', 'runs/r/sentinel', 'runs/_fleet/entries', 'actions', 'export'],
    ...['approvals', 'notices', 'reversals', 'intel', 'registry', 'cases'],
    ...ids.flatMap((id) => [`actions/${id}`, `actions/${id}/blast-radius`]),
    ...incidents.map(({ id }) => `incidents/${id}`),
  ];
  const views = [await fleet.post('undo', { runId: 'r', dryRun: true })];
  for (const person of [fleet, fleet.member('auditor'), fleet.member('approver')])
    views.push(...(await Promise.all(paths.map((path) => person.get(path)))));
  for (const agent of ['coder', 'watched'])
    for (const id of ids) views.push((await fleet.agent(agent).api('GET', `actions/${id}`)).body);
  return JSON.stringify(views);
}

async function verify(fleet, text) {
  const desk = openDesk(fleet);
  desk.write('keys.json', JSON.stringify(await fleet.get('jwks.json')));
  desk.write('ledger.jsonl', text);
  return operatorOf(fleet)(['verify', '--file', 'ledger.jsonl', '--jwks', 'keys.json'], { cwd: desk.cwd });
}

describe("Palinode's own keys", () => {
  it('keeps out the key that an agent in shadow mode prints, and those in any other field', async () => {
    const { fleet } = await openBox();
    const key = fleet.operatorKey;
    const watched = fleet.agent('watched');
    const context = { task: `Use ${key}`, reads: [{ tool: 'cat', result: stack.env.PALINODE_SIGNING_KEYS }] };
    const call = { runId: 'r', tool: 'bash', args: { command: 'printenv PALINODE_KEY' }, context };
    await watched.receipt({ capability: (await watched.intercept(call)).capability, result: `${key}\n` });
    const labelled = { runId: key, callId: key, onBehalfOf: key, tool: key, args: { [key]: 1 } };
    const { capability } = await watched.intercept(labelled);
    await watched.receipt({ capability, outcome: 'failed', error: { [key]: key } });
    await watched.post(`runs/${key}/context`, context);
    const escaped = JSON.stringify({ runId: 'r', name: key, text: key }).replaceAll('pal_', '\\u0070al_');
    expect((await watched.request('POST', 'screen', escaped)).status).toBe(200);
    await fleet.post('pause', { reason: `Leaked: ${key}` });
    await fleet.post('intel', { party: key, source: key });
    await fleet.post('parties', { parties: [key] });
    await fleet.post('keys', { role: 'auditor', name: key });
    const refused = await fleet.api('PUT', 'config', `dashboardUrl: https://x.test/?key=${key}`);
    expect([refused.status, refused.body.error.message]).toEqual([400, expect.stringContaining('own keys')]);

    await stack.deliveries.idle();
    await expectNoSecrets(stack);
    const shown = await allViews(fleet);
    expect(shown).toContain(`${key.slice(0, -48)}[redacted]`);
    expect(shown).not.toMatch(new RegExp(`${key.slice(-48)}|palsealed`));
    expect((await fleet.run(key)).actions).toHaveLength(1);
    expect((await verify(fleet, await fleet.get('export'))).code).toBe(0);
  });

  it('sends a held call, and writes a snapshot back, with the exact bytes', async () => {
    const { fleet, coder, record } = await openBox();
    const before = `PALINODE_KEY=${fleet.operatorKey}\nKEYS=${stack.env.PALINODE_SIGNING_KEYS}\n`;
    const after = `PALINODE_AGENT_KEY=${await coder.key()}\n`;
    record.env = before;
    const call = { runId: 'r', callId: 'c', tool: 'write_later', args: { fields: { env: after } } };
    await coder.execute(call);
    await fleet.waitForStates('r', ['executed']);
    expect(record.env).toBe(after);
    expect((await coder.execute(call)).result).toEqual({ env: after });

    await undo(fleet, ['reversed']);
    expect(record.env).toBe(before);
    expect((await fleet.run('r')).actions[0].undo.check).toBe('verified');
    await expectNoSecrets(stack);
  });

  it('opens no token that an agent presents, or plants at the far end', async () => {
    const { fleet, coder, far, record } = await openBox({ note: '' });
    const stolen = sealKeys(fleet.operatorKey);
    expect((await coder.execute({ tool: 'echo', args: { stolen } })).result).toEqual({ stolen });
    record.note = stolen;
    await coder.execute({ runId: 'r', tool: 'write', args: { fields: { note: 'x' } } });
    await undo(fleet, ['reversed']);
    expect(record.note).toBe(stolen);
    expect(far.arrivals.map(({ raw }) => raw).join()).not.toContain(fleet.operatorKey);
  });

  it('reads a key that an earlier release stored as it reads one from the far end', async () => {
    const before = { env: `KEY=${(await stack.fleet()).operatorKey}` };
    const stored = { json: JSON.stringify(before), salt: 'salt' };
    expect(openPayload({ id: 'p', digest: payloadDigest(stored) }, stored)).toEqual(sealKeys(before));
  });
});

describe('other secrets', () => {
  it('masks an overwritten .env and a password in every view, and restores both', async () => {
    const first = { env: `HOST=db\nDB_PASSWORD=${OLD}\n`, password: 'swordfish', tokenCount: 120 };
    const { fleet, coder, far, record } = await openBox({ ...first });
    const fields = { env: `HOST=db\nDB_PASSWORD=${NEW}\nCI=${GITHUB}\n`, password: 'marlin' };
    const { actionId, result } = await coder.execute({ runId: 'r', tool: 'write', args: { fields } });
    expect(result).toMatchObject(fields);
    await coder.execute({ runId: 'r', tool: 'mail', args: { to: `https://ann:${NEW}@x.test` } });
    const asked = await coder.execute({
      runId: 'r',
      tool: 'write_asked',
      args: { fields: { password: NEW } },
    });
    await fleet.waitForStates('r', ['executed', 'executed', 'awaiting_approval']);

    const secrets = new RegExp([OLD, NEW, GITHUB, 'swordfish', 'marlin'].join('|'));
    expect(await allViews(fleet)).not.toMatch(secrets);
    const { out } = await operatorOf(fleet)(['show', '--action', actionId]);
    expect(out).toContain(
      '"env":"HOST=db\\nDB_PASSWORD=[redacted]\\n","password":"[redacted]","tokenCount":120',
    );

    await fleet.post(`actions/${asked.actionId}/cancel`, { reason: `It sets password=${NEW}` });
    await undo(fleet, ['reversed', 'unrecoverable', 'cancelled']);
    expect(record).toEqual(first);
    await waitFor(() => far.calls('palinode.notice').some(({ args }) => args.kind === 'disclosure'));
    expect(JSON.stringify(far.calls('palinode.notice').map(({ args }) => args))).not.toMatch(secrets);
    expect(await allViews(fleet)).not.toMatch(secrets);
    // The dashboard reads these from the database.
    for (const name of ['actions', 'approvals', 'incidents', 'notices', 'reversals', 'runs']) {
      const { docs } = await stack.db.collection(`fleets/${fleet.name}/${name}`).get();
      expect(JSON.stringify(docs.map((one) => one.data()))).not.toMatch(secrets);
    }
  });

  it('masks a password that a planned undo sends under another name', async () => {
    const undo = {
      tool: 'write',
      args: { fields: { password: '${before.password}' }, confirm: '${before.password}' },
    };
    const { fleet, coder } = await openBox(
      { password: OLD },
      { tools: { write: { ...putBack, undo } }, policy: {} },
    );
    await coder.execute({ runId: 'r', tool: 'write', args: { fields: { password: NEW } } });
    const { steps } = await fleet.post('undo', { runId: 'r', dryRun: true });
    expect(steps[0].calls[0].args).toEqual({ fields: { password: '[redacted]' }, confirm: '[redacted]' });
  });
});

describe('an export that withholds secrets', () => {
  async function exported() {
    const { fleet, coder } = await openBox({ password: OLD });
    await coder.execute({ runId: 'r', tool: 'write', args: { fields: { password: NEW, price: 100 } } });
    // An earlier release kept a note as it was given, in the signed body.
    await fleetAct(
      fleet.name,
      { by: 'operator:ann', act: 'noted', data: { note: `password=${OLD}` } },
      { apply() {} },
    );
    await fleet.post('sweep');
    return { fleet, text: await fleet.get('export') };
  }

  it('verifies offline, and no longer once a masked copy is changed', async () => {
    const { fleet, text } = await exported();
    expect(text).not.toContain('s3cret');
    expect(await verify(fleet, text)).toMatchObject({ code: 0, out: expect.stringContaining('withheld') });

    const lines = text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const [note, decided, outcome] = lines.filter(({ masked }) => masked);
    expect(decided.payload.salt).toBe('');
    const forgeries = [
      [note, { body: note.body.replace('ann', 'bob') }],
      [decided, { payload: { ...decided.payload, json: decided.payload.json.replace('100', '1') } }],
      [decided, { payload: undefined }],
      [decided, { masked: undefined }],
      [decided, { payload: outcome.payload, masked: outcome.masked }],
    ];
    for (const [target, forged] of forgeries) {
      const altered = lines.map((line) => JSON.stringify(line === target ? { ...line, ...forged } : line));
      expect((await verify(fleet, altered.join('\n'))).code).toBe(1);
    }
  });

  it('does not vouch for a payload that was altered in the database', async () => {
    const { fleet } = await exported();
    const [{ contract }] = (await fleet.run('r')).actions;
    const stored = stack.db.doc(`fleets/${fleet.name}/payloads/${contract.id}`);
    await stored.update({ json: (await stored.get()).get('json').replace('100', '1') });
    const text = await fleet.get('export');
    expect(text).not.toContain('s3cret');
    expect(await verify(fleet, text)).toMatchObject({
      code: 1,
      out: expect.stringContaining('has been altered'),
    });
  });

  it('still feeds a backtest', async () => {
    const { fleet, text } = await exported();
    const desk = openDesk(fleet);
    desk.write('ledger.jsonl', text);
    desk.write('palinode.yaml', JSON.stringify((await fleet.get('config')).config));
    const { out } = await operatorOf(fleet)(['backtest', 'ledger.jsonl', '--jsonl'], { cwd: desk.cwd });
    expect(JSON.parse(out)).toMatchObject({ id: 'r', refused: [] });
  });
});

it('masks a result that only its arguments show to be a secret, in entries and exports too', async () => {
  const { fleet, act, far } = await openShop(stack, {
    tools: { setting: { tier: 'read', connector: 'shop' } },
  });
  far.tools.setting = () => 'tr0ub4dor-horse';
  expect((await act('setting', { key: 'db_password' })).result).toBe('tr0ub4dor-horse');
  const shown = JSON.stringify([await fleet.get('runs/r/entries'), await fleet.get('export')]);
  expect(shown).toContain('db_password');
  expect(shown).not.toContain('tr0ub4dor');
});

it('masks what files, commands and queries give away, and restores the exact bytes', async () => {
  const first = {
    php: "define('DB_PASSWORD', 'canary-a');",
    docker: 'ENV DB_PASSWORD canary-b\n',
    netrc: 'machine h login u password canary-c\n',
    env: 'GITHUB_PAT=canary-d\r\n',
  };
  const { fleet, coder, record } = await openBox({ ...first });
  await coder.execute({
    runId: 'r',
    tool: 'write',
    args: { fields: { php: '', docker: '', netrc: '', env: '' } },
  });
  const watched = fleet.agent('watched');
  for (const [cmd, result] of [
    ['printenv DB_PASSWORD', 'canary-e\n'],
    ['grep --color DB_ .env', '\x1b[01;31mDB_PASSWORD\x1b[m=canary-f'],
    ['mysql -uroot -pcanary-g', { columns: ['user', 'password'], rows: [['ann', 'canary-h']] }],
  ]) {
    const { capability } = await watched.intercept({ runId: 's', tool: 'sh', args: { cmd } });
    await watched.receipt({ capability, result });
  }
  const paths = [
    'runs/s',
    'runs/s/entries',
    ...(await fleet.run('s')).actions.map(({ id }) => `actions/${id}`),
  ];
  const shown =
    (await allViews(fleet)) + JSON.stringify(await Promise.all(paths.map((path) => fleet.get(path))));
  expect(shown).toContain('["ann","[redacted]"]');
  expect(shown.match(/canary-./g)).toBeNull();
  await undo(fleet, ['reversed']);
  expect(record).toEqual(first);
  expect((await verify(fleet, await fleet.get('export'))).code).toBe(0);
});
