// An undo harms no other row through a trigger, and writes back no value that has lost its meaning.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type PostgresServer, startPostgres } from '../../scenarios/servers/postgres.ts';
import { open } from './direct.ts';

let pg: PostgresServer;
beforeAll(async () => {
  pg = await startPostgres();
});
afterAll(() => pg?.stop());

/** `T` stands for a new name. `act` makes a call, and gives its undo as the manifests word it. */
async function tableOf(setup) {
  const name = `t_${crypto.randomUUID().slice(0, 8)}`;
  const sql = (text) => pg.query(text.replaceAll(/\bT(?=\b|_)/g, name));
  await sql(setup);
  const db = await open({ type: 'postgres', tables: [name] }, { POSTGRES_URL: pg.url });
  async function act(verb, key, fields?) {
    const before = await db.must(`${name}.get`, { key });
    const result = await db.must(`${name}.${verb}`, { key, fields }, { before });
    const earlier = Object.fromEntries(Object.keys(fields ?? {}).map((field) => [field, before?.[field]]));
    const [undoing, more, expected] = {
      insert: ['remove', {}, result.record],
      update: ['restore', { fields: earlier }, result.written],
      delete: ['reinsert', { record: before }],
    }[verb];
    const [tool, args] = [`${name}.${undoing}`, { key, layout: result.layout, ...more }];
    return {
      before,
      read: () => db.must(`${name}.get`, { key }, { about: { before, result } }),
      /** The rehearsal has to foresee it. */
      async undo() {
        const [foreseen] = await db.must('rehearse', { calls: [{ tool, args, expected }] });
        const { kind, error } = await db.call(tool, args, { expected });
        expect(foreseen).toEqual(kind === 'succeeded' ? null : { kind, error });
        return error ? `${kind}: ${error}` : kind;
      },
    };
  }
  return { sql, act };
}

const trigger = (when, body, how = '') => `
  CREATE FUNCTION T_f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body}; RETURN coalesce(NEW, OLD); END $$;
  CREATE ${how && 'CONSTRAINT'} TRIGGER f ${when} ON T ${how} FOR EACH ROW EXECUTE FUNCTION T_f()`;
const FAMILY = 'CREATE TABLE T (id int PRIMARY KEY, v text); CREATE TABLE T_kid (parent int, v text);';
const CASCADE = 'DELETE FROM T_kid WHERE parent = OLD.id';
const WITH_KID = trigger(
  'AFTER INSERT OR DELETE',
  `${CASCADE}; IF NEW.id > 0 THEN INSERT INTO T_kid VALUES (NEW.id, 'default'); END IF`,
);

describe('a trigger', () => {
  it.each([
    ['deletes it', trigger('BEFORE DELETE', CASCADE)],
    ['deletes it at commit', trigger('AFTER DELETE', CASCADE, 'INITIALLY DEFERRED')],
    ['orphans it', trigger('AFTER DELETE', 'UPDATE T_kid SET parent = NULL WHERE parent = OLD.id')],
    ['deletes it with one of its own', WITH_KID],
    ['is a rule', `CREATE RULE r AS ON DELETE TO T DO ALSO ${CASCADE}`],
  ])("leaves a person's row, where it %s", async (_, setup) => {
    const { sql, act } = await tableOf(FAMILY + setup);
    const { undo } = await act('insert', { id: 1 }, { v: 'a' });
    await sql("INSERT INTO T_kid VALUES (1, 'person')");
    expect(await undo()).toMatch(/^conflict: .* rows of t_\w+_kid/);
    expect(await sql("SELECT FROM T JOIN T_kid k ON parent = id AND k.v = 'person'")).toHaveLength(1);
    await sql("DELETE FROM T_kid WHERE v = 'person'");
    expect(await undo()).toBe('succeeded');
  });

  it("leaves a person's edit of a row that the action's trigger made", async () => {
    const { sql, act } = await tableOf(FAMILY + WITH_KID);
    const { undo } = await act('insert', { id: 1 }, { v: 'a' });
    await sql("UPDATE T_kid SET v = 'person'");
    expect(await undo()).toMatch(/^conflict: .* written since/);
    expect(await sql('SELECT v FROM T_kid')).toEqual([{ v: 'person' }]);
  });

  it("leaves a person's row of the same table", async () => {
    const { sql, act } = await tableOf(
      FAMILY + trigger('AFTER DELETE', 'DELETE FROM T WHERE v = OLD.id::text'),
    );
    const { undo } = await act('insert', { id: 1 }, { v: 'a' });
    await sql("INSERT INTO T VALUES (2, '1')");
    expect(await undo()).toMatch(/^conflict/);
    expect(await sql('SELECT FROM T')).toHaveLength(2);
  });

  const ALWAYS = 'AFTER INSERT OR UPDATE OR DELETE';
  it.each([
    ['a log', trigger(ALWAYS, 'INSERT INTO T_kid VALUES (0, TG_OP)')],
    ['a counter', trigger(ALWAYS, 'UPDATE T_kid SET v = (SELECT count(*) FROM T) WHERE parent = 0')],
    ['an index', trigger(ALWAYS, `${CASCADE}; INSERT INTO T_kid SELECT NEW.id, NEW.v WHERE NEW.id > 0`)],
    ['its own row', trigger('AFTER INSERT', 'UPDATE T SET v = lower(v) WHERE id = NEW.id')],
  ])('blocks nothing where it keeps %s', async (_, setup) => {
    const { sql, act } = await tableOf(`${FAMILY} INSERT INTO T_kid VALUES (0); ${setup}`);
    const key = { id: 1 };
    const made = [
      await act('insert', key, { v: 'a' }),
      await act('update', key, { v: 'b' }),
      await act('delete', key),
    ];
    for (const { undo } of made.reverse()) expect(await undo()).toBe('succeeded');
    expect(await sql('SELECT FROM T')).toEqual([]);
  });

  it('does not take the row in its partition for another', async () => {
    const { act } = await tableOf(`CREATE TABLE T (id int PRIMARY KEY, v text) PARTITION BY HASH (id);
      CREATE TABLE T_all PARTITION OF T FOR VALUES WITH (MODULUS 1, REMAINDER 0); ${trigger(ALWAYS, 'NULL')}`);
    expect(await (await act('insert', { id: 1 }, { v: 'a' })).undo()).toBe('succeeded');
  });
});

describe('a change of type', () => {
  const prices = (rows) =>
    tableOf(`CREATE TABLE T (id int PRIMARY KEY, cents int, at timestamp, name varchar(9), rate numeric(4, 2));
      INSERT INTO T SELECT n, 1250 * n, '2027-01-01'::timestamp + n * interval '5h', 'n' || n, n FROM generate_series(1, ${rows}) n`);
  const DOLLARS = 'cents TYPE numeric(10, 2) USING cents / 100.0; ALTER TABLE T RENAME cents TO dollars';
  const ZONE = "at TYPE timestamptz USING at AT TIME ZONE 'America/New_York'";
  const WIDER =
    'cents TYPE bigint, ALTER id TYPE bigint, ALTER name TYPE text, ALTER rate TYPE numeric(9, 4)';

  it.each([
    [1, DOLLARS],
    [9, DOLLARS],
    [1, ZONE],
    [2, ZONE],
    [9, ZONE],
    [2, 'cents TYPE bigint USING cents * 10'],
    [2, 'cents TYPE int USING cents * 10'],
    [2, 'name TYPE text USING upper(name)'],
  ])('is a conflict that names the column, among %i rows: %s', async (rows, change) => {
    const { sql, act } = await prices(rows);
    const { undo } = await act('delete', { id: rows });
    await sql(`ALTER TABLE T ALTER ${change}`);
    expect(await undo()).toMatch(`conflict: A migration changed ${change.split(' ')[0]}`);
    expect(await sql('SELECT FROM T')).toHaveLength(rows - 1);
  });

  it('is a conflict for an update to a value that the conversion keeps', async () => {
    const { sql, act } = await prices(1);
    const { undo } = await act('update', { id: 1 }, { cents: 0 });
    await sql(`ALTER TABLE T ALTER ${DOLLARS}`);
    expect(await undo()).toMatch('conflict: A migration changed cents, now dollars,');
  });

  it.each([
    [1, WIDER],
    [9, `${WIDER}; UPDATE T SET name = 'edited' WHERE id = 2`],
    [2, 'cents TYPE numeric(10, 2)'],
    [2, "at TYPE timestamptz USING at AT TIME ZONE 'UTC'"],
  ])('blocks nothing where it left the values alone, among %i rows: %s', async (rows, change) => {
    const { sql, act } = await prices(rows);
    const { undo, read, before } = await act('delete', { id: 1 });
    await sql(`ALTER TABLE T ALTER ${change}`);
    expect([await undo(), await read()]).toEqual(['succeeded', before]);
  });
});

it.each([
  ['citext', 'Bob@Example.com', 'bob@example.com'],
  ['numeric', '1.50', '1.5'],
  ['interval', '1 day', '24 hours'],
])('brings a %s key back as it was spelt', async (type, stored, asked) => {
  const { sql, act } = await tableOf(`CREATE EXTENSION IF NOT EXISTS citext;
    CREATE TABLE T (id ${type} PRIMARY KEY); INSERT INTO T VALUES ('${stored}')`);
  await (await act('delete', { id: asked })).undo();
  expect(await sql('SELECT id::text FROM T')).toEqual([{ id: stored }]);
});

it.each([
  [['a', 'a, "1"']],
  [
    ['a', 'swap'],
    ['b', 'a'],
    ['swap', 'b'],
  ],
])('follows enum labels that were renamed: %j', async (...renames) => {
  const { sql, act } = await tableOf(`CREATE TYPE T_mood AS ENUM ('a', 'b');
    CREATE TABLE T (id int, kind T_mood, mood T_mood, moods T_mood[], PRIMARY KEY (id, kind));
    INSERT INTO T SELECT n, 'a', 'a', '{a,NULL,b}' FROM generate_series(1, 2) n; CREATE TABLE T_twin AS TABLE T`);
  const made = [
    await act('update', { id: 1, kind: 'a' }, { mood: 'b', moods: ['a'] }),
    await act('delete', { id: 2, kind: 'a' }),
    await act('insert', { id: 3, kind: 'a' }, { mood: 'a' }),
  ];
  for (const [from, to] of renames) await sql(`ALTER TYPE T_mood RENAME VALUE '${from}' TO '${to}'`);
  for (const { undo, read, before } of made)
    expect([await undo(), await read()]).toEqual(['succeeded', before]);
  expect(await sql('TABLE T ORDER BY id')).toEqual(await sql('TABLE T_twin ORDER BY id'));
});
