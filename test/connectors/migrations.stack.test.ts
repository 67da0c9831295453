// No migration that leaves the values alone blocks an undo, and none hides a person's edit.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Attempt, configOf } from '../../scenarios/conformance/attempt.ts';
import { type PostgresServer, startPostgres } from '../../scenarios/servers/postgres.ts';
import { useStack } from '../stack/index.ts';

const stack = useStack();
let pg: PostgresServer;
beforeAll(async () => {
  pg = await startPostgres();
});
afterAll(() => pg?.stop());

const FIELDS = { name: 'Agent', stock: 9, price: 19.9, at: '2027-02-02 10:00:00', doc: '{"b": 1,  "a": 2}' };
const CALLS = {
  update: { key: { id: 1 }, fields: FIELDS },
  delete: { key: { id: 2 } },
  insert: { key: { id: 3 }, fields: FIELDS },
};

/** Two equal tables. The agent changes one, and then both are migrated. `T` stands for each. */
async function actThenMigrate(migration) {
  const table = `t_${crypto.randomUUID().slice(0, 8)}`;
  const onBoth = (sql) =>
    pg.query([table, `${table}_twin`].map((name) => sql.replaceAll(/\bT(?=\b|_)/g, name)).join(';'));
  await onBoth(`CREATE TABLE T (id int PRIMARY KEY, name varchar(20), stock int, price numeric(8, 2), at timestamp, doc json,
      unused text, twice int GENERATED ALWAYS AS (stock * 2) STORED);
    INSERT INTO T SELECT id, 'First', 1, 1.5, '2027-01-01 09:00:00', '{"z":  1}' FROM generate_series(1, 2) AS id`);
  const config = { connectors: { db: { type: 'postgres', tables: [table] } } };
  const fleet = await stack.fleet(configOf({ config }), { secrets: { POSTGRES_URL: pg.url } });
  const attempts = Object.entries(CALLS).map(
    ([verb, args]) => new Attempt(fleet, { tool: `db.${table}.${verb}`, args }),
  );
  for (const attempt of attempts) await attempt.execute('executed');
  await onBoth(migration);
  return {
    table,
    fleet,
    undoAll: () => Promise.all(attempts.map(async (attempt) => (await attempt.undo()).state)),
    dump: (name) => pg.query(`SELECT to_jsonb(one) - 'random' AS row FROM ${name} AS one ORDER BY 1`),
  };
}
const ALL_BACK = ['reversed', 'reversed', 'reversed'];

it.each([
  'ALTER TABLE T DROP unused, DROP twice',
  `ALTER TABLE T ADD note text, ADD tags text[] DEFAULT '{a}', ADD plan varchar(9) NOT NULL DEFAULT 'free';
   ALTER TABLE T ALTER plan DROP DEFAULT`,
  "ALTER TABLE T ADD random uuid DEFAULT gen_random_uuid(), ADD rank numeric(4, 1) DEFAULT 0, ADD plan text DEFAULT 'f(x)'",
  'ALTER TABLE T RENAME name TO title; ALTER TABLE T RENAME id TO code; ALTER TABLE T RENAME twice TO doubled',
  'ALTER TABLE T RENAME name TO swap; ALTER TABLE T RENAME unused TO name; ALTER TABLE T RENAME swap TO unused',
  `ALTER TABLE T DROP twice, ALTER id TYPE bigint, ALTER stock TYPE bigint, ALTER price TYPE numeric(12, 4),
     ALTER name TYPE text, ALTER at TYPE timestamptz USING at AT TIME ZONE 'UTC', ALTER doc TYPE jsonb`,
  `CREATE TABLE T_new (price numeric(8, 2), name text, id int PRIMARY KEY, stock int, at timestamp, doc json);
   INSERT INTO T_new SELECT price, name, id, stock, at, doc FROM T; ALTER TABLE T RENAME TO T_old; ALTER TABLE T_new RENAME TO T`,
])('undoes an update, a delete and an insert after %s', async (migration) => {
  const { table, undoAll, dump } = await actThenMigrate(migration);
  expect(await undoAll()).toEqual(ALL_BACK);
  expect(await dump(table)).toEqual(await dump(`${table}_twin`));
});

describe('a table that has been renamed', () => {
  it.each([
    ['its old name', '', ALL_BACK],
    ['its new name', '_new', ALL_BACK],
    ['neither', '_twin_new', ['undo_failed', 'undo_failed', 'undo_failed']],
  ])('is followed only if it is listed: %s', async (_, suffix, states) => {
    const { table, fleet, undoAll } = await actThenMigrate('ALTER TABLE T RENAME TO T_new');
    await fleet.configure(
      configOf({ config: { connectors: { db: { type: 'postgres', tables: [table + suffix] } } } }),
    );
    expect(await undoAll()).toEqual(states);
  });
});

it.each([
  ['ALTER TABLE T ADD note text', "note = 'Mine'", ['reversed', 'reversed', 'conflict']],
  [
    'ALTER TABLE T ADD random uuid DEFAULT gen_random_uuid()',
    'random = gen_random_uuid()',
    ['reversed', 'reversed', 'conflict'],
  ],
  ['ALTER TABLE T ALTER price TYPE numeric(12, 4)', 'price = 19.9001', ['conflict', 'reversed', 'conflict']],
  ['ALTER TABLE T RENAME name TO title', "title = 'Mine'", ['conflict', 'reversed', 'conflict']],
])("keeps a person's edit after %s", async (migration, edit, states) => {
  const { table, undoAll } = await actThenMigrate(migration);
  const [column] = edit.split(' ');
  const edited = await pg.query(`UPDATE ${table} SET ${edit} RETURNING id, ${column}`);
  expect(await undoAll()).toEqual(states);
  expect(await pg.query(`SELECT id, ${column} FROM ${table}`)).toEqual(expect.arrayContaining(edited));
});

it('does not call a value restored that went with its column', async () => {
  const { table, undoAll } = await actThenMigrate('ALTER TABLE T DROP name');
  expect(await undoAll()).toEqual(['conflict', 'conflict', 'reversed']);
  expect(await pg.query(`SELECT id, stock FROM ${table}`)).toEqual([{ id: 1, stock: 1 }]);
});

it('does not restore a value in units that a migration has left behind', async () => {
  const { table, undoAll } = await actThenMigrate('ALTER TABLE T ALTER price TYPE int USING price * 100');
  expect(await undoAll()).toEqual(['conflict', 'conflict', 'conflict']);
  expect(await pg.query(`SELECT price FROM ${table}`)).toEqual([{ price: 1990 }, { price: 1990 }]);
});

it('verifies a row that is back under a renamed label, with its own key and its count', async () => {
  await pg.query(`CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('glad');
    CREATE TABLE users (email citext PRIMARY KEY, mood mood); INSERT INTO users VALUES ('Bob@Example.com', 'glad');
    CREATE TABLE totals AS SELECT 1 AS n;
    CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS
      $$ BEGIN UPDATE totals SET n = (SELECT count(*) FROM users); RETURN NULL; END $$;
    CREATE TRIGGER tally AFTER INSERT OR DELETE ON users EXECUTE FUNCTION tally()`);
  const config = { connectors: { db: { type: 'postgres', tables: ['users'] } } };
  const fleet = await stack.fleet(configOf({ config }), { secrets: { POSTGRES_URL: pg.url } });
  const attempt = new Attempt(fleet, {
    tool: 'db.users.delete',
    args: { key: { email: 'bob@example.com' } },
  });
  await attempt.execute('executed');
  await pg.query("ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'");
  expect((await attempt.undo()).state).toBe('reversed');
  expect(await pg.query('SELECT * FROM users, totals')).toEqual([
    { email: 'Bob@Example.com', mood: 'happy', n: 1 },
  ]);
});
