import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { CREATE_JOURNAL, type PostgresServer, startPostgres } from '../../scenarios/servers/postgres.ts';
import { waitFor } from '../../scripts/stack/wait.ts';
import { type Direct, open } from './direct.ts';

let pg: PostgresServer;
let db: Direct;
const key = { id: 1 };
const TABLES = ['kinds', 'people', 'billing.lines', 'loose', 'parents', 'guarded'];

beforeAll(async () => {
  pg = await startPostgres();
  await pg.query(`
    ${CREATE_JOURNAL};
    ALTER DATABASE postgres SET DateStyle = 'SQL, DMY'; ALTER DATABASE postgres SET extra_float_digits = -3;
    ALTER DATABASE postgres SET TimeZone = 'Asia/Kathmandu'; ALTER DATABASE postgres SET bytea_output = 'escape';
    CREATE TYPE mood AS ENUM ('glad', 'sad');
    CREATE TABLE kinds (
      id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, money numeric, big bigint, ratio float8, at timestamptz,
      local timestamp, span interval, doc json, docb jsonb, json_null jsonb, grid int[][], words text[], raw bytea,
      nothing text, empty text, padded char(5), yes boolean, mood mood, doubled numeric GENERATED ALWAYS AS (money * 2) STORED);
    CREATE TABLE people (id serial PRIMARY KEY, name text UNIQUE, price numeric(8, 2), tags jsonb, "we""ird" text, updated_at timestamptz);
    CREATE SCHEMA billing; CREATE TABLE billing.lines (invoice int, line int, note text, PRIMARY KEY (invoice, line));
    CREATE TABLE loose (note text);
    CREATE TABLE parents (id int PRIMARY KEY, code text UNIQUE, note text);
    CREATE TABLE cascading (parent int REFERENCES parents ON DELETE CASCADE);
    CREATE TABLE nulling (parent int REFERENCES parents ON DELETE SET NULL);
    CREATE TABLE following (code text REFERENCES parents (code) ON UPDATE CASCADE);
    CREATE TABLE guarded (id int PRIMARY KEY);
    CREATE TABLE hidden (parent int REFERENCES guarded ON DELETE CASCADE); ALTER TABLE hidden ENABLE ROW LEVEL SECURITY;
    CREATE ROLE least LOGIN PASSWORD 'least'; GRANT SELECT, INSERT, UPDATE, DELETE ON guarded TO least;
    GRANT SELECT ON hidden TO least; GRANT SELECT, INSERT ON palinode_calls TO least`);
  db = await open({ type: 'postgres', tables: TABLES, journal: 'palinode_calls' }, { POSTGRES_URL: pg.url });
});
afterAll(() => pg?.stop());

const newPerson = async (fields = {}) =>
  (await db.must('people.insert', { fields: { name: crypto.randomUUID(), ...fields } })).key;

describe('a snapshot', () => {
  const stored = async () =>
    (await pg.query("SELECT encode(record_send(kinds), 'hex') AS bytes FROM kinds"))[0]?.bytes;
  beforeAll(() =>
    pg.query(`INSERT INTO kinds VALUES (DEFAULT, 12345678901234567890.1234567890100, 9007199254740993, 0.1::float8 + 0.2,
      '2027-01-02 03:04:05.678901+05:45', 'infinity', '1 mon -2 days 00:00:03.000004', '{"b": 1,  "a": 1e400, "b": 2}',
      '{"n": 9007199254740993}', 'null', '[0:1][1:2]={{1,NULL},{3,4}}', '{"a,b",NULL,"NULL",""}', '\\x00ff5c',
      NULL, '', 'ab', false, 'sad')`),
  );

  it('brings a deleted row back byte for byte, whatever the database formats by default', async () => {
    const [first, record] = [await stored(), await db.must('kinds.get', { key })];
    await db.must('kinds.delete', { key }, { before: record });
    expect(await stored()).toBeUndefined();
    await db.must('kinds.reinsert', { key, record: JSON.parse(JSON.stringify(record)) });
    expect(await stored()).toBe(first);
  });

  it('brings overwritten columns back byte for byte', async () => {
    const [first, before] = [await stored(), await db.must('kinds.get', { key })];
    const { id: _key, doubled: _generated, ...fields } = before;
    const cleared = {
      ...Object.fromEntries(Object.keys(fields).map((name) => [name, null])),
      nothing: 'something',
    };
    const { written } = await db.must('kinds.update', { key, fields: cleared }, { before });
    expect(await stored()).not.toBe(first);
    await db.must('kinds.restore', { key, fields }, { expected: written });
    expect(await stored()).toBe(first);
  });
});

describe('a write', () => {
  it('reports values as they were stored', async () => {
    const fields = { price: 19.9, tags: ['a', { b: null }] };
    expect(await db.must('people.update', { key: await newPerson(), fields })).toHaveProperty('written', {
      price: '19.90',
      tags: '["a", {"b": null}]',
    });
  });

  it('misses if a column that it writes has changed since the snapshot, and only then', async () => {
    const key = await newPerson({ price: 1 });
    const before = await db.must('people.get', { key });
    await pg.query('UPDATE people SET price = 2 WHERE id = $1', [key.id]);
    expect(await db.call('people.update', { key, fields: { price: 3 } }, { before })).toMatchObject({
      kind: 'conflict',
    });
    expect(await db.call('people.update', { key, fields: { tags: [] } }, { before })).toMatchObject({
      kind: 'succeeded',
    });
    expect(await db.call('people.delete', { key }, { before })).toMatchObject({ kind: 'conflict' });
  });

  it("waits for a person's open transaction, and then leaves their value", async () => {
    const key = await newPerson({ price: 120 });
    const holder = await pg.connect();
    await holder.query(`BEGIN; UPDATE people SET price = 130 WHERE id = ${key.id}`);
    const restoring = db.call(
      'people.restore',
      { key, fields: { price: '100.00' } },
      { expected: { price: '120.00' } },
    );
    await waitFor(async () => (await pg.query('SELECT FROM pg_locks WHERE NOT granted')).length > 0);
    await holder.query('COMMIT').finally(() => holder.release());
    expect(await restoring).toMatchObject({ kind: 'conflict' });
    expect(await db.must('people.get', { key })).toMatchObject({ price: '130.00' });
  });

  it('upserts by what the snapshot saw', async () => {
    const args = { key: { invoice: 7, line: 1 }, fields: { note: 'first' } };
    await db.must('billing.lines.upsert', args, { before: null });
    expect(await db.call('billing.lines.upsert', args, { before: null })).toMatchObject({ kind: 'failed' });
    const before = await db.must('billing.lines.get', args);
    await db.must('billing.lines.upsert', { ...args, fields: { note: 'second' } }, { before });
    expect(await pg.query('SELECT * FROM billing.lines')).toEqual([{ invoice: 7, line: 1, note: 'second' }]);
  });

  it('happens once for one key, however many sends race', async () => {
    const send = () => db.must('people.insert', { fields: { price: 77 } }, { idempotencyKey: 'once' });
    const results = await Promise.all([send(), send(), send(), send()]);
    expect(new Set(results.map(({ id }) => id)).size).toBe(1);
    expect(await pg.query('SELECT FROM people WHERE price = 77')).toHaveLength(1);
  });

  it('removes a new row although its updated_at has moved', async () => {
    const { key, record } = await db.must('people.insert', { fields: { price: 5 } });
    await pg.query('UPDATE people SET updated_at = now() WHERE id = $1', [key.id]);
    expect(await db.must('people.remove', { key }, { expected: record })).toEqual({ removed: true });
  });
});

describe("an agent's text", () => {
  it('stays a value, and a column is only ever one that the table has', async () => {
    const text = `'); DELETE FROM people; -- $1 "`;
    const key = await newPerson();
    expect(await db.must('people.update', { key, fields: { 'we"ird': text } })).toHaveProperty('written', {
      'we"ird': text,
    });
    const { kind, error } = await db.call('people.update', { key, fields: { 'name" = NULL --': 1 } });
    expect([kind, error]).toEqual([
      'failed',
      expect.stringContaining('does not exist. Its columns are id, name'),
    ]);
  });

  it.each([
    ['a part of the key', 'billing.lines.delete', { key: { invoice: 7 } }, 'exactly invoice and line'],
    ['a column that is not the key', 'people.delete', { key: { name: 'x' } }, 'exactly id'],
    ['a new key', 'kinds.update', { key, fields: { id: 2 } }, 'primary key cannot be changed'],
    ['a key of the wrong type', 'people.get', { key: { id: '1 OR true' } }, '22P02'],
    ['a table with no key', 'loose.insert', { fields: { note: 'x' } }, 'no primary key'],
    ['a table that is not listed', 'cascading.delete', { key }, 'no tool'],
  ])('is refused where it names %s', async (_, tool, args, words) => {
    expect(await db.call(tool, args)).toEqual({ kind: 'failed', error: expect.stringContaining(words) });
  });
});

describe('a change that would reach other rows', () => {
  it.each([
    [1, 'cascading', '1', 'delete', {}],
    [2, 'nulling', '2', 'delete', {}],
    [3, 'cascading', '3', 'remove', {}],
    [4, 'following', "'c4'", 'update', { fields: { code: 'new' } }],
  ])('is refused: row %i, which %s refers to', async (id, child, value, verb, rest) => {
    await pg.query(`INSERT INTO parents VALUES (${id}, 'c${id}'); INSERT INTO ${child} VALUES (${value})`);
    expect(await db.call(`parents.${verb}`, { key: { id }, ...rest })).toEqual({
      kind: 'conflict',
      error: `This would cascade to rows of ${child}, so it is refused.`,
    });
    await db.must('parents.update', { key: { id }, fields: { note: 'Another column is free.' } });
    await pg.query(`DELETE FROM ${child}`);
    await db.must(`parents.${verb}`, { key: { id }, ...rest });
  });

  it('is refused where row security hides whether it would', async () => {
    const url = Object.assign(new URL(pg.url), { username: 'least', password: 'least' }).href;
    const least = await open(
      { type: 'postgres', tables: ['guarded'], journal: 'palinode_calls' },
      { POSTGRES_URL: url },
    );
    await least.must('guarded.insert', { fields: key });
    await pg.query('INSERT INTO hidden VALUES (1)');
    expect(await least.call('guarded.delete', { key })).toMatchObject({ kind: 'conflict' });
    expect(await pg.query('SELECT FROM hidden')).toHaveLength(1);
  });
});

describe('a table that others inherit from', () => {
  it("changes only its own row, where a child's has the same key", async () => {
    await pg.query(`CREATE TABLE cities (id int PRIMARY KEY, name text); CREATE TABLE capitals () INHERITS (cities);
      INSERT INTO cities VALUES (1, 'Lyon'); INSERT INTO capitals VALUES (1, 'Paris'), (2, 'Rome')`);
    const { must } = await open({ type: 'postgres', tables: ['cities'] }, { POSTGRES_URL: pg.url });
    expect(await must('cities.get', { key: { id: 2 } })).toBeNull();
    await must('cities.update', { key, fields: { name: 'Nice' } });
    expect(await must('cities.get', { key })).toEqual({ id: 1, name: 'Nice' });
    await must('cities.delete', { key });
    expect(await pg.query('SELECT name FROM cities ORDER BY id')).toEqual([
      { name: 'Paris' },
      { name: 'Rome' },
    ]);
  });

  it('reaches the rows of its partitions', async () => {
    await pg.query(`CREATE TABLE events (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
      CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10)`);
    const { must } = await open({ type: 'postgres', tables: ['events'] }, { POSTGRES_URL: pg.url });
    const { record } = await must('events.insert', { key, fields: { name: 'Launch' } });
    expect(await must('events.get', { key })).toEqual(record);
    expect(await must('events.remove', { key }, { expected: record })).toEqual({ removed: true });
  });
});

it('undoes by names after a migration, where the result has no layout, as in the first release', async () => {
  await pg.query(`CREATE TABLE stock (id int PRIMARY KEY, count int, unused text); INSERT INTO stock VALUES (2, 5);
    ALTER TABLE stock DROP unused, ALTER count TYPE bigint, ADD place text DEFAULT 'shelf'`);
  const { must } = await open({ type: 'postgres', tables: ['stock'] }, { POSTGRES_URL: pg.url });
  const record = { id: 1, count: 7, unused: null };
  await must('stock.reinsert', { key, record });
  expect(await must('stock.get', { key }, { about: { before: record, result: { deleted: true } } })).toEqual(
    record,
  );
  await must('stock.remove', { key: { id: 2 } }, { expected: { id: 2, count: 5, unused: null } });
  expect(await pg.query('SELECT * FROM stock')).toEqual([{ id: 1, count: '7', place: 'shelf' }]);
});

describe('under row security', () => {
  let tenant: Direct;
  beforeAll(async () => {
    await pg.query(`CREATE TABLE notes (id serial PRIMARY KEY, owner text, locked boolean DEFAULT false);
      ALTER TABLE notes ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON notes USING (owner = 'agent');
      CREATE POLICY unlocked ON notes AS RESTRICTIVE FOR UPDATE USING (NOT locked);
      GRANT SELECT, INSERT, UPDATE, DELETE ON notes TO least; GRANT USAGE ON notes_id_seq TO least`);
    const POSTGRES_URL = Object.assign(new URL(pg.url), { username: 'least', password: 'least' }).href;
    tenant = await open({ type: 'postgres', tables: ['notes'] }, { POSTGRES_URL });
  });
  const insert = () => tenant.must('notes.insert', { fields: { owner: 'agent' } });
  const hidden = { kind: 'conflict', error: expect.stringContaining('Row security') };

  it('does not take a row that is hidden for removed', async () => {
    const result = await insert();
    const { key, record } = result;
    await pg.query("UPDATE notes SET owner = 'person' WHERE id = $1", [key.id]);
    expect(await tenant.must('notes.exists', { key }, { about: { result } })).toEqual({ exists: true });
    expect(await tenant.call('notes.exists', { key })).toEqual(hidden);
    expect(await tenant.call('notes.remove', { key }, { expected: record })).toEqual(hidden);
    expect(await tenant.must('notes.get', { key })).toBeNull();
  });

  it('does not take a row that it may see, and not lock, for removed', async () => {
    const { key, record } = await insert();
    await pg.query('UPDATE notes SET locked = true WHERE id = $1', [key.id]);
    expect(await tenant.call('notes.remove', { key }, { expected: record })).toEqual(hidden);
  });

  it('shows that a removed row has gone, and leaves nothing behind in doing so', async () => {
    const result = await insert();
    const { key, record } = result;
    await tenant.must('notes.remove', { key }, { expected: record });
    expect(await tenant.must('notes.exists', { key }, { about: { result } })).toEqual({ exists: false });
    expect(await tenant.must('notes.remove', { key }, { expected: record })).toEqual({ removed: false });
    expect(await pg.query('SELECT FROM notes WHERE id = $1', [key.id])).toEqual([]);
  });
});

it("takes what a trigger then writes in a new row for part of the agent's insert", async () => {
  await pg.query(`CREATE TABLE tickets (id serial PRIMARY KEY, title text, code text);
    CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql AS
      $$ BEGIN UPDATE tickets SET code = 'T-' || id WHERE id = NEW.id; RETURN NULL; END $$;
    CREATE TRIGGER number AFTER INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION number()`);
  const { must } = await open({ type: 'postgres', tables: ['tickets'] }, { POSTGRES_URL: pg.url });
  const { record } = await must('tickets.insert', { fields: { title: 'Help' } });
  expect(await must('tickets.remove', { key }, { expected: record })).toEqual({ removed: true });
});

describe.each([
  ['at once', 'now', ''],
  ['at commit', 'late', 'DEFERRABLE INITIALLY DEFERRED'],
  ['by cascading', 'cascade', 'ON DELETE CASCADE'],
])('a rehearsal, with a foreign key that acts %s,', (_, name, how) => {
  const [firms, staff] = [`firms_${name}`, `staff_${name}`];
  let shop: Direct;
  beforeAll(async () => {
    await pg.query(`CREATE TABLE ${firms} (id int PRIMARY KEY);
      CREATE TABLE ${staff} (id int PRIMARY KEY, firm int REFERENCES ${firms} ${how}, desk int UNIQUE);
      INSERT INTO ${firms} VALUES (1); INSERT INTO ${staff} VALUES (1, 1, 1)`);
    shop = await open(
      { type: 'postgres', tables: [firms, staff], journal: 'palinode_calls' },
      { POSTGRES_URL: pg.url },
    );
  });
  const dump = () =>
    Promise.all(
      [`* FROM ${firms}`, `* FROM ${staff}`, 'key FROM palinode_calls'].map((what) =>
        pg.query(`SELECT ${what}`),
      ),
    );
  async function foreseen(...calls) {
    const first = await dump();
    const verdicts = await shop.must('rehearse', { calls }, { purpose: 'observe' });
    expect(await dump()).toEqual(first);
    return verdicts.map((verdict) => verdict?.kind ?? 'fine');
  }
  const removeFirm = { tool: `${firms}.remove`, args: { key }, expected: key };
  const removeStaff = { tool: `${staff}.remove`, args: { key }, expected: { id: 1, firm: 1, desk: 1 } };
  const reinsert = (table, record) => ({
    tool: `${table}.reinsert`,
    args: { key: { id: record.id }, record },
  });

  it('foresees that a row has gained a child, as the call then finds', async () => {
    expect(await foreseen(removeFirm, removeStaff)).toEqual(['conflict', 'fine']);
    expect((await shop.call(removeFirm.tool, removeFirm.args, { expected: key })).kind).toBe('conflict');
  });

  it('sees what earlier calls of the plan would do', async () => {
    expect(await foreseen(removeStaff, removeFirm)).toEqual(['fine', 'fine']);
    const child = reinsert(staff, { id: 2, firm: 2, desk: 2 });
    expect(await foreseen(child, reinsert(firms, { id: 2 }), child)).toEqual(['conflict', 'fine', 'fine']);
  });

  it('foresees that a unique value has been taken, and a tool that is not there', async () => {
    const taken = reinsert(staff, { id: 2, firm: 1, desk: 1 });
    const unlisted = { tool: 'people.remove', args: { key } };
    expect(await foreseen(taken, unlisted, removeStaff, taken)).toEqual([
      'conflict',
      'failed',
      'fine',
      'fine',
    ]);
  });
});

it("forgets the journal's rows of the calls that it is given, and only in its own fleet", async () => {
  const other = await open(
    { type: 'postgres', tables: ['people'], journal: 'palinode_calls' },
    { POSTGRES_URL: pg.url },
    'other',
  );
  for (const [connector, idempotencyKey] of [
    [db, 'secret'],
    [db, 'secret-kept'],
    [other, 'secret'],
  ])
    await connector.must('people.insert', { fields: { price: 1 } }, { idempotencyKey });
  await db.must('forget', { keys: ['secret'] });
  expect(await pg.query("SELECT key FROM palinode_calls WHERE key LIKE '%secret%' ORDER BY 1")).toEqual([
    { key: 'other/secret' },
    { key: 'shop/secret-kept' },
  ]);
});

it('says to try again, and not that the outcome is unknown, when a connection dies before COMMIT', async () => {
  const key = await newPerson();
  const holder = await pg.connect();
  await holder.query(`BEGIN; SELECT FROM people WHERE id = ${key.id} FOR UPDATE`);
  const updating = db.call('people.update', { key, fields: { price: 9 } });
  await waitFor(
    async () =>
      (await pg.query('SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted')).length > 0,
  );
  expect(await updating).toMatchObject({ kind: 'retry' });
  await holder.query('ROLLBACK').finally(() => holder.release());
});

it('leaves no connection behind once it is closed', async () => {
  const POSTGRES_URL = `${pg.url}${pg.url.includes('?') ? '&' : '?'}application_name=closing`;
  const { must, close } = await open({ type: 'postgres', tables: ['people'] }, { POSTGRES_URL });
  const connections = () => pg.query("SELECT FROM pg_stat_activity WHERE application_name = 'closing'");
  await must('people.exists', { key });
  expect(await connections()).toHaveLength(1);
  await close();
  await waitFor(async () => (await connections()).length === 0, { timeoutMs: 5000 });
});
