// What is particular to each connector, through the whole stack.
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { stripe as stripeType } from '../../functions/src/connectors/stripe/index.ts';
import { Attempt, configOf } from '../../scenarios/conformance/attempt.ts';
import { playScenario } from '../../scenarios/scenario.ts';
import { type GithubServer, startGithub } from '../../scenarios/servers/github.ts';
import { type MailServer, startMailpit } from '../../scenarios/servers/mailpit.ts';
import { CREATE_JOURNAL, type PostgresServer, startPostgres } from '../../scenarios/servers/postgres.ts';
import { type SlackServer, startSlack } from '../../scenarios/servers/slack.ts';
import { FakeStripe } from '../../scenarios/servers/stripe.ts';
import { Stage } from '../../scenarios/stage.ts';
import { useStack, waitFor } from '../stack/index.ts';
import { wireTo } from './direct.ts';

const stack = useStack();
const shared = new Stage(stack);
let pg: PostgresServer;
let github: GithubServer;
let mail: MailServer;
let slack: SlackServer;

beforeAll(async () => {
  [pg, github, mail, slack] = await Promise.all(
    [startPostgres(), startGithub(), startMailpit(), startSlack()].map((one) => shared.own(one)),
  );
});
afterAll(() => shared.clear());

const fleetOf = (config, secrets) => stack.fleet(configOf({ config }), { secrets });

async function ran(fleet, tool, args) {
  const attempt = new Attempt(fleet, { tool, args });
  await attempt.execute('executed');
  return attempt;
}

const until = (attempt, test) => waitFor(async () => test(await attempt.action()), { what: String(test) });

/** Undoes a run, and gives what its dry run said of each action and how each ended, in the run's order. */
async function foreseeAndUndo(fleet, runId) {
  const { steps } = await fleet.post('undo', { runId, dryRun: true });
  const { reversalId } = await fleet.post('undo', { runId });
  await waitFor(async () =>
    ['done', 'needs_attention'].includes((await fleet.get(`reversals/${reversalId}`)).status),
  );
  const { actions } = await fleet.run(runId);
  return actions.map(({ id, state }) => `${steps.find(({ actionId }) => actionId === id).will} ${state}`);
}

async function ranAll(fleet, ...calls) {
  const runId = crypto.randomUUID();
  for (const [at, [tool, args]] of calls.entries()) {
    const call = { runId, callId: `${at}`, tool, args, context: { task: JSON.stringify(calls) } };
    await waitFor(async () => (await fleet.agent('tester').execute(call)).state === 'executed', {
      what: tool,
    });
  }
  return runId;
}

it('plays real-systems', async () => {
  expect(await playScenario('real-systems', stack)).toContain('Stripe has refunded the $250, once');
});

describe('GitHub', () => {
  async function merged() {
    const repo = await github.newRepo({ 'src/price.txt': '100', 'src/name.txt': 'Kettle', 'old.txt': 'old' });
    const fleet = await fleetOf(
      { connectors: { github: { ...github.settings, repos: [repo.name] } } },
      github.secrets,
    );
    const number = await repo.openPull({
      'src/price.txt': '120',
      'src/new/feed.txt': 'feed',
      'old.txt': null,
    });
    return { repo, attempt: await ran(fleet, 'github.merge_pull_request', { repo: repo.name, number }) };
  }

  it("takes back only a merge's own changes when two unrelated commits follow it", async () => {
    const { repo, attempt } = await merged();
    await repo.push({ 'src/name.txt': 'Steel kettle' });
    await repo.push({ 'src/new/notes.txt': 'notes' });
    const head = await repo.head();

    expect(await attempt.undo()).toMatchObject({ state: 'compensated', undo: { check: 'verified' } });
    expect(await repo.files()).toEqual({
      'src/price.txt': '100',
      'src/name.txt': 'Steel kettle',
      'src/new/notes.txt': 'notes',
      'old.txt': 'old',
    });
    expect((await repo.api('GET', `/git/commits/${await repo.head()}`)).parents).toMatchObject([
      { sha: head },
    ]);
  });

  it('foresees that commits to one file go back in turn, and that a renamed file does not', async () => {
    const repo = await github.newRepo({ 'price.txt': '100' });
    const fleet = await fleetOf(
      { connectors: { github: { ...github.settings, repos: [repo.name] } } },
      github.secrets,
    );
    const commit = (path, content) => [
      'github.commit_files',
      { repo: repo.name, branch: 'main', message: 'Change', files: [{ path, content }] },
    ];
    const runId = await ranAll(
      fleet,
      commit('new.txt', 'new'),
      commit('price.txt', '110'),
      commit('price.txt', '120'),
    );
    await repo.push({ 'new.txt': null, 'moved.txt': 'new' });
    expect(await foreseeAndUndo(fleet, runId)).toEqual([
      'conflict conflict',
      'undo compensated',
      'undo compensated',
    ]);
    expect(await repo.files()).toEqual({ 'price.txt': '100', 'moved.txt': 'new' });
  });

  it('does not call an issue closed that has been transferred out of sight', async () => {
    const repo = await github.newRepo({ 'a.txt': 'a' });
    const fleet = await fleetOf(
      { connectors: { github: { ...github.settings, repos: [repo.name] } } },
      github.secrets,
    );
    const runId = await ranAll(
      fleet,
      ['github.open_issue', { repo: repo.name, title: 'Unpaid' }],
      ['github.comment', { repo: repo.name, number: 1, body: 'Paid' }],
    );
    await github.takeIssueAway(repo, 1, 'transferred out of sight');
    expect(await foreseeAndUndo(fleet, runId)).toEqual(['conflict conflict', 'conflict conflict']);
  });

  it('stays pending on a protected branch until a person merges the revert', async () => {
    const { repo, attempt } = await merged();
    await repo.protect();
    await attempt.requestUndo();
    await until(attempt, ({ state, undo }) => state === 'reversing' && undo.acceptedAt);
    const pulls = await repo.api('GET', '/pulls');
    expect(pulls).toMatchObject([{ title: expect.stringMatching(/^Revert/) }]);
    expect(await repo.files()).toMatchObject({ 'src/price.txt': '120' });

    await repo.api('PUT', `/pulls/${pulls[0].number}/merge`, { merge_method: 'squash' });
    await until(attempt, ({ state }) => state === 'compensated');
    expect(await repo.files()).toMatchObject({ 'src/price.txt': '100' });
  });
});

describe('PostgreSQL', () => {
  const dump = async (...tables) =>
    Promise.all(tables.map((table) => pg.query(`SELECT * FROM ${table} ORDER BY 1`)));

  it('undoes a run of rows that constrain each other, in an order that the database accepts', async () => {
    await pg.query(`CREATE TABLE teams (name text PRIMARY KEY);
      CREATE TABLE staff (name text PRIMARY KEY, team text REFERENCES teams, desk int UNIQUE);
      INSERT INTO teams VALUES ('red'); INSERT INTO staff VALUES ('a', 'red', 1), ('b', 'red', 2), ('c', 'red', 3)`);
    const first = await dump('teams', 'staff');
    const fleet = await fleetOf(
      { connectors: { db: { type: 'postgres', tables: ['teams', 'staff'] } } },
      { POSTGRES_URL: pg.url },
    );
    const steps = [
      ['teams.upsert', 'blue', { name: 'blue' }],
      ['staff.update', 'a', { team: 'blue', desk: 9 }],
      ['staff.upsert', 'b', { team: 'blue', desk: 1 }],
      ['staff.delete', 'c'],
      ['staff.insert', 'd', { team: 'blue', desk: 3 }],
      ['teams.delete', 'red'],
    ];
    for (const [tool, name, fields] of steps) {
      const reply = await fleet
        .agent('tester')
        .execute({ runId: 'move', tool: `db.${tool}`, args: { key: { name }, fields } });
      expect(reply).toMatchObject({ state: 'executed', check: 'verified' });
    }
    await fleet.post('undo', { runId: 'move' });
    await fleet.waitForStates(
      'move',
      steps.map(() => 'reversed'),
    );
    expect(await dump('teams', 'staff')).toEqual(first);
  });

  it("undoes with a new row what refers to it, and not another table's row of the same number", async () => {
    await pg.query(`CREATE TABLE companies (id serial PRIMARY KEY, name text);
      CREATE TABLE products (id serial PRIMARY KEY, name text); INSERT INTO products (name) VALUES ('Kettle');
      CREATE TABLE orders (id serial PRIMARY KEY, company_id int REFERENCES companies, product_id int)`);
    const fleet = await fleetOf(
      { connectors: { db: { type: 'postgres', tables: ['companies', 'products', 'orders'] } } },
      { POSTGRES_URL: pg.url },
    );
    const act = (tool, args) => fleet.agent('tester').execute({ runId: 'ones', tool: `db.${tool}`, args });
    const { actionId } = await act('companies.insert', { fields: { name: 'Acme' } });
    await act('products.update', { key: { id: 1 }, fields: { name: 'Steel kettle' } });
    await act('orders.insert', { fields: { product_id: 1 } });
    await act('orders.insert', { fields: { company_id: 1 } });
    await act('companies.update', { key: { id: 1 }, fields: { name: 'Acme Ltd' } });
    await fleet.post('undo', { actionId });
    await fleet.waitForStates('ones', ['reversed', 'executed', 'executed', 'reversed', 'reversed']);
    expect(await pg.query('SELECT name FROM products')).toEqual([{ name: 'Steel kettle' }]);
  });

  it.each([
    ["the run's own", '', 'undo reversed'],
    ["a person's", "INSERT INTO $lines VALUES ('theirs', 'order')", 'conflict conflict'],
  ])('foresees the undo of an insert whose child rows are %s', async (_, later, end) => {
    const [orders, lines] = ['orders', 'lines'].map((name) => `${name}_${crypto.randomUUID().slice(0, 8)}`);
    await pg.query(`CREATE TABLE ${orders} (name text PRIMARY KEY, note text);
      CREATE TABLE ${lines} (name text PRIMARY KEY, of text REFERENCES ${orders})`);
    const fleet = await fleetOf(
      { connectors: { db: { type: 'postgres', tables: [orders, lines] } } },
      { POSTGRES_URL: pg.url },
    );
    const runId = await ranAll(
      fleet,
      [`db.${orders}.insert`, { fields: { name: 'order' } }],
      [`db.${orders}.update`, { key: { name: 'order' }, fields: { note: 'Soon' } }],
      [`db.${lines}.insert`, { fields: { name: 'ours', of: 'order' } }],
    );
    await pg.query(later.replace('$lines', lines));
    expect(await foreseeAndUndo(fleet, runId)).toEqual([end, 'undo reversed', 'undo reversed']);
  });

  it('removes a row under row security, and does not call one removed that a policy now hides', async () => {
    await pg.query(`CREATE TABLE notes (name text PRIMARY KEY, owner text); CREATE ROLE tenant LOGIN PASSWORD 'tenant';
      ALTER TABLE notes ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON notes USING (owner = 'agent');
      GRANT SELECT, INSERT, UPDATE, DELETE ON notes TO tenant; INSERT INTO notes VALUES ('old', 'agent')`);
    const POSTGRES_URL = Object.assign(new URL(pg.url), { username: 'tenant', password: 'tenant' }).href;
    const fleet = await fleetOf(
      { connectors: { db: { type: 'postgres', tables: ['notes'] } } },
      { POSTGRES_URL },
    );
    const insert = (name) => ['db.notes.insert', { fields: { name, owner: 'agent' } }];
    const runId = await ranAll(fleet, insert('taken'), insert('left'), [
      'db.notes.delete',
      { key: { name: 'old' } },
    ]);
    await pg.query("UPDATE notes SET owner = 'person' WHERE name = 'taken'");
    expect(await foreseeAndUndo(fleet, runId)).toEqual([
      'conflict conflict',
      'undo reversed',
      'undo reversed',
    ]);
    expect(await pg.query('SELECT name FROM notes ORDER BY 1')).toEqual([{ name: 'old' }, { name: 'taken' }]);
  });

  it("erases a run's values from the journal, and says so if it may not", async () => {
    await pg.query(`${CREATE_JOURNAL}; CREATE TABLE patients (name text PRIMARY KEY); CREATE ROLE clerk LOGIN PASSWORD 'clerk';
      GRANT SELECT, INSERT ON patients, palinode_calls TO clerk`);
    const POSTGRES_URL = Object.assign(new URL(pg.url), { username: 'clerk', password: 'clerk' }).href;
    const db = { type: 'postgres', tables: ['patients'], journal: 'palinode_calls' };
    const fleet = await fleetOf({ connectors: { db } }, { POSTGRES_URL });
    const runId = await ranAll(fleet, ['db.patients.insert', { fields: { name: 'Erased' } }]);
    await ranAll(fleet, ['db.patients.insert', { fields: { name: 'Kept' } }]);
    await fleet.configure(configOf({ config: {} }));
    await expect(fleet.post('erase', { runId })).rejects.toThrow(
      /journal still holds values.*permission denied/,
    );
    await pg.query('GRANT DELETE ON palinode_calls TO clerk');
    await fleet.post('erase', { runId });
    expect(await pg.query('SELECT result FROM palinode_calls')).toEqual([
      { result: expect.stringContaining('Kept') },
    ]);
  });

  it('undoes values that the database normalised, and a row whose key it chose', async () => {
    await pg.query(`CREATE TABLE prices (id bigserial PRIMARY KEY, price numeric(8, 2), at timestamptz, tags jsonb);
      INSERT INTO prices (price) VALUES (1)`);
    const first = await dump('prices');
    const fleet = await fleetOf(
      { connectors: { db: { type: 'postgres', tables: ['prices'] } } },
      { POSTGRES_URL: pg.url },
    );
    const fields = { price: 19.9, at: '2027-01-01T10:00:00+02:00', tags: { b: [1], a: null } };
    const attempts = [
      await ran(fleet, 'db.prices.update', { key: { id: 1 }, fields }),
      await ran(fleet, 'db.prices.insert', { fields }),
    ];
    for (const attempt of attempts)
      expect(await attempt.undo()).toMatchObject({ state: 'reversed', check: 'verified' });
    expect(await dump('prices')).toEqual(first);

    const missing = await fleet
      .agent('tester')
      .execute({ tool: 'db.prices.update', args: { key: { id: 404 }, fields } });
    expect(missing).toMatchObject({ state: 'denied', code: expect.stringContaining('precondition') });
  });
});

it('takes a Firestore field away again where the agent had added it', async () => {
  const document = stack.db.doc('users/alice');
  await document.set({ name: 'Alice', plan: null });
  const fleet = await fleetOf(
    { connectors: { docs: { type: 'firestore', collections: ['users'] } } },
    { FIRESTORE_ALLOW: 'users' },
  );
  const fields = { plan: 'gold', since: { $timestamp: '2027-01-01T00:00:00+01:00' } };
  const attempt = await ran(fleet, 'docs.users.update', { key: 'alice', fields });
  expect(await attempt.undo()).toMatchObject({ state: 'reversed', check: 'verified' });
  expect((await document.get()).data()).toEqual({ name: 'Alice', plan: null });
});

it.each([
  ["the run's own", 'undo reversed'],
  ["a person's", 'conflict conflict'],
])('foresees the undo of a Firestore document whose subcollection is %s', async (_, end) => {
  const fleet = await fleetOf(
    { connectors: { docs: { type: 'firestore', collections: ['users'] } } },
    { FIRESTORE_ALLOW: 'users' },
  );
  const key = crypto.randomUUID();
  const create = (path) => ['docs.users.create', { key: path, fields: { n: 1 } }];
  const runId = await ranAll(fleet, create(key), create(`${key}/orders/1`));
  const stays = end.includes('conflict');
  if (stays) await stack.db.doc(`users/${key}/orders/2`).set({ n: 2 });
  expect(await foreseeAndUndo(fleet, runId)).toEqual([end, 'undo reversed']);
  expect((await stack.db.doc(`users/${key}`).get()).exists).toBe(stays);
});

it.each([
  { status: 'error', message: 'Card declined' },
  { isError: true },
  { result: null },
  { status: 'queued', result: null },
  { data: { n: 0 } },
  {},
])('takes the Firestore document %j for a document, and not for a reply about one', async (first) => {
  const fleet = await fleetOf(
    { connectors: { docs: { type: 'firestore', collections: ['jobs'] } } },
    { FIRESTORE_ALLOW: 'jobs' },
  );
  const [updated, deleted] = [stack.db.collection('jobs').doc(), stack.db.collection('jobs').doc()];
  await Promise.all([updated.set(first), deleted.set(first)]);
  const runId = await ranAll(
    fleet,
    ['docs.jobs.update', { key: updated.id, fields: { n: 1, status: 'retrying' } }],
    ['docs.jobs.delete', { key: deleted.id }],
  );
  expect(await foreseeAndUndo(fleet, runId)).toEqual(['undo reversed', 'undo reversed']);
  expect([(await updated.get()).data(), (await deleted.get()).data()]).toEqual([first, first]);
});

describe('Slack', () => {
  async function setUp() {
    const wire = await wireTo(slack.settings.url, ({ line }) => line.includes('/chat.'));
    const connectors = { slack: { type: 'slack', url: wire.reroute(slack.settings.url) } };
    return { wire, channel: await slack.newChannel(), fleet: await fleetOf({ connectors }, slack.secrets) };
  }

  it('gives a rich message its blocks back, through two updates', async () => {
    const { fleet, channel } = await setUp();
    const item = {
      type: 'rich_text_section',
      elements: [{ type: 'text', text: 'Due', style: { bold: true } }],
    };
    const blocks = [
      { type: 'rich_text', elements: [{ type: 'rich_text_list', style: 'bullet', elements: [item] }] },
    ];
    const { ts } = await slack.bot.chat.postMessage({ channel, text: 'Due', blocks });
    const runId = await ranAll(
      fleet,
      ...['Late', 'Paid'].map((text) => ['slack.update', { channel, ts, text }]),
    );
    expect(await foreseeAndUndo(fleet, runId)).toEqual(['undo compensated', 'undo compensated']);
    expect((await slack.person.conversations.history({ channel })).messages).toMatchObject([
      { text: 'Due', blocks },
    ]);
  });

  it('leaves a post whose reply was lost, once it has been edited', async () => {
    const { fleet, wire, channel } = await setUp();
    wire.next = 'reply lost';
    const attempt = new Attempt(fleet, { tool: 'slack.post', args: { channel, text: 'Paid' } });
    await attempt.execute('executed');
    const [{ ts }] = (await slack.bot.conversations.history({ channel })).messages;
    await slack.bot.chat.update({ channel, ts, text: 'Paid in part' });
    expect(await foreseeAndUndo(fleet, attempt.runId)).toEqual(['conflict conflict']);
    expect(await slack.texts(channel)).toEqual(['Paid in part']);
  });
});

describe('Stripe', () => {
  const CHARGE = { customer: 'cus_1', paymentMethod: 'pm_card_visa', amount: 100, currency: 'USD' };

  async function setUp(tools) {
    const stripe = await FakeStripe.start();
    onTestFinished(() => stripe.stop());
    const wire = await wireTo(stripe.settings.url, ({ line }) => line.startsWith('POST'));
    const connectors = { stripe: { type: 'stripe', url: `http://${wire.host}` } };
    return { stripe, wire, fleet: await fleetOf({ connectors, tools }, stripe.secrets) };
  }

  it('follows a pending refund until it settles, and reopens when it later fails', async () => {
    const { undo } = stripeType.manifests().charge;
    const recheckSeconds = [1, 2, 4, 8, 16, 32];
    const { stripe, fleet } = await setUp({ 'stripe.charge': { undo: { ...undo, recheckSeconds } } });
    const attempt = await ran(fleet, 'stripe.charge', CHARGE);
    stripe.refundStatus = 'pending';
    await attempt.requestUndo();
    await until(attempt, ({ state, undo }) => state === 'reversing' && undo.acceptedAt);

    stripe.refunds[0].status = 'succeeded';
    await until(attempt, ({ state, exposure }) => state === 'compensated' && exposure === 0);
    stripe.refunds[0].status = 'failed';
    await until(attempt, ({ state, exposure }) => state === 'undo_failed' && exposure === 100);
    expect(stripe.refunds).toHaveLength(1);
  });

  it('refunds a payment that was still processing, once it has succeeded', async () => {
    const { stripe, fleet } = await setUp();
    const attempt = await ran(fleet, 'stripe.charge', {
      ...CHARGE,
      paymentMethod: 'pm_usBankAccount_processing',
    });
    await attempt.requestUndo();
    await until(attempt, ({ state }) => state === 'reversing');
    Object.assign(stripe.payments[0], { status: 'succeeded', amount_received: 100 });
    await until(attempt, ({ state }) => state === 'compensated');
    expect(stripe.refunds).toMatchObject([{ amount: 100 }]);
  });

  it("makes an agent's partial refund once when its reply is lost and its key forgotten, and discloses it", async () => {
    const { stripe, wire, fleet } = await setUp();
    await ran(fleet, 'stripe.charge', CHARGE);
    const args = { paymentIntent: stripe.payments[0].id, customer: 'cus_1', amount: 30, currency: 'USD' };
    const attempt = new Attempt(fleet, { tool: 'stripe.refund', args });
    wire.next = 'reply lost';
    await attempt.execute('unknown', 'executed');
    stripe.forgetKeys();
    await attempt.execute('executed');
    expect(await attempt.undo()).toMatchObject({ tier: 'T3', state: 'unrecoverable', exposure: 30 });
    expect(stripe.refunds).toMatchObject([{ amount: 30 }]);
  });

  /** The built-in effect of a tool, with less waiting. */
  const hurried = (tool, changes) => ({
    effect: { ...stripeType.manifests()[tool].effect, windowSeconds: 0, ...changes },
  });

  it.each(['requires_action', 'canceled'])('does not verify a charge that is left as %s', async (status) => {
    const { stripe, fleet } = await setUp({ 'stripe.charge': hurried('charge') });
    stripe.paymentStatus = status;
    const attempt = await ran(fleet, 'stripe.charge', CHARGE);
    expect(await attempt.action()).toMatchObject({ check: 'mismatch' });
    expect(await attempt.undo()).toMatchObject({ state: 'compensated' });
    expect(stripe.payments).toMatchObject([{ status: 'canceled' }]);
  });

  it('keeps a charge that was answered 500 unknown, and its key held, until Stripe completes it', async () => {
    const unique = { key: ['${args.customer}'] };
    const { stripe, fleet } = await setUp({
      'stripe.charge': { ...hurried('charge'), unique, deadlineSeconds: 1 },
    });
    stripe.stallNext = true;
    const attempt = new Attempt(fleet, { tool: 'stripe.charge', args: CHARGE });
    await attempt.execute('unknown');
    const looks = () => stripe.requests.filter(({ line }) => line.startsWith('GET')).length;
    await until(attempt, ({ incidentId }) => incidentId);
    const earlier = looks();
    await waitFor(() => looks() > earlier);
    expect(await attempt.action()).toMatchObject({ state: 'unknown' });
    expect(await fleet.agent('tester').execute({ tool: 'stripe.charge', args: CHARGE })).toMatchObject({
      state: 'denied',
    });
    stripe.reconcile();
    await until(attempt, ({ state }) => state === 'executed');
    expect(stripe.payments).toHaveLength(1);
  });

  it.each(['refund', 'payout'])("opens an incident when an agent's %s fails later", async (tool) => {
    const { stripe, fleet } = await setUp({
      [`stripe.${tool}`]: hurried(tool, { recheckSeconds: [1, 2, 4, 8, 16] }),
    });
    await ran(fleet, 'stripe.charge', CHARGE);
    const of = tool === 'refund' && { paymentIntent: stripe.payments[0].id, customer: 'cus_1' };
    const attempt = await ran(fleet, `stripe.${tool}`, { ...of, amount: 30, currency: 'USD' });
    expect(await attempt.action()).toMatchObject({ check: 'verified' });
    stripe[`${tool}s`][0].status = 'failed';
    await until(attempt, ({ check, incidentId }) => check === 'mismatch' && incidentId);
  });

  it('foresees that a disputed charge cannot be refunded', async () => {
    const { stripe, fleet } = await setUp();
    const runId = await ranAll(fleet, ['stripe.charge', CHARGE], ['stripe.charge', { ...CHARGE, amount: 7 }]);
    stripe.payments[0].disputed = true;
    expect(await foreseeAndUndo(fleet, runId)).toEqual(['conflict conflict', 'undo compensated']);
  });

  it('counts a payout against the budget', async () => {
    const { stripe, fleet } = await setUp();
    await ran(fleet, 'stripe.payout', { amount: 9_000_000, currency: 'USD' });
    const second = await fleet
      .agent('tester')
      .execute({ tool: 'stripe.payout', args: { amount: 9_000_000, currency: 'USD' } });
    expect(second.code).toBe('budget_exceeded');
    expect(stripe.payouts).toHaveLength(1);
  });
});

it('never sends an email that is undone in its hold', async () => {
  const fleet = await fleetOf({ connectors: { mail: mail.settings }, policy: {} }, mail.secrets);
  const attempt = new Attempt(fleet, {
    tool: 'mail.send',
    args: { to: ['held@buyer.example'], subject: 'Paid', text: '' },
  });
  await attempt.execute('held');
  expect(await attempt.undo()).toMatchObject({ state: 'cancelled' });
  expect(await mail.inbox('held@buyer.example')).toEqual([]);
});

it("carries Herald's notices to Slack and by email", async () => {
  const channel = await slack.newChannel();
  const fleet = await fleetOf(
    {
      connectors: { slack: slack.settings, mail: mail.settings },
      policy: { preset: 'supervised' },
      notify: [
        { connector: 'slack', to: channel },
        { connector: 'mail', to: 'ops@shop.example, chief@shop.example' },
      ],
      dashboardUrl: 'https://palinode.example',
    },
    { ...slack.secrets, ...mail.secrets },
  );
  await new Attempt(fleet, { tool: 'slack.post', args: { channel, text: 'Paid' } }).execute(
    'awaiting_approval',
  );
  await waitFor(
    async () =>
      (await slack.texts(channel)).length > 0 && (await mail.inbox('chief@shop.example')).length > 0,
  );
  await stack.deliveries.idle();
  expect(await slack.texts(channel)).toEqual([
    expect.stringMatching(/slack\.post[\s\S]*<https:\/\/palinode\.example/),
  ]);
  expect(await mail.inbox('ops@shop.example')).toMatchObject([
    { subject: expect.stringContaining('approval'), text: expect.stringContaining('slack.post') },
  ]);
});
