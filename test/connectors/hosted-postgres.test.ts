import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { type Authority, newAuthority } from '../../scenarios/servers/certificates.ts';
import { startCloudSql } from '../../scenarios/servers/cloud-sql.ts';
import { type PostgresServer, startPostgres } from '../../scenarios/servers/postgres.ts';
import { open } from './direct.ts';

let authority: Authority;
let pg: PostgresServer;
beforeAll(async () => {
  authority = await newAuthority();
  pg = await startPostgres(authority.issue('localhost'));
  await pg.query('CREATE TABLE people (id int PRIMARY KEY); INSERT INTO people VALUES (1)');
});
afterAll(async () => {
  await pg?.stop();
  authority?.stop();
});

async function read(url, parameters, CA?) {
  const POSTGRES_URL = `${url}?${new URLSearchParams(parameters)}`;
  const db = await open({ type: 'postgres', tables: ['people'], caSecret: CA && 'CA' }, { POSTGRES_URL, CA });
  onTestFinished(db.close);
  return db.call('people.get', { key: { id: 1 } });
}
const found = { kind: 'succeeded', result: { id: 1 } };
const byName = () => pg.url.replace('127.0.0.1', 'localhost');

describe('a server with an authority of its own', () => {
  it('is out of reach without that authority', async () => {
    expect(await read(byName(), { sslmode: 'verify-full' })).toMatchObject({ kind: 'retry' });
  });

  it.each([{}, { sslmode: 'verify-full' }, { sslmode: 'disable' }])(
    'is reached over TLS with it, where the URL has %j',
    async (parameters) => {
      expect(await read(byName(), { ...parameters, application_name: 'secure' }, authority.ca)).toEqual(
        found,
      );
      expect(
        await pg.query(
          "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'secure'",
        ),
      ).toEqual([{ ssl: true }]);
    },
  );

  it('is out of reach with another authority', async () => {
    const other = await newAuthority();
    onTestFinished(other.stop);
    expect(await read(byName(), {}, other.ca)).toMatchObject({ kind: 'retry' });
  });

  it('must have the name in its certificate, unless the URL says verify-ca', async () => {
    expect(await read(pg.url, {}, authority.ca)).toMatchObject({ kind: 'retry' });
    expect(await read(pg.url, { sslmode: 'verify-ca' }, authority.ca)).toEqual(found);
  });

  it('is not tried with a secret that holds no certificate', async () => {
    await expect(read(byName(), {}, '/etc/ssl/ca.pem')).rejects.toThrow(
      'The secret CA must hold a certificate',
    );
  });
});

describe('Cloud SQL', () => {
  let cloud: Awaited<ReturnType<typeof startCloudSql>>;
  beforeAll(async () => {
    cloud = await startCloudSql(pg.port, authority);
  });
  afterAll(() => cloud?.stop());
  const hostless = () => pg.url.replace(/@[^/]+/, '@');

  it("is reached through Google's connector", async () => {
    expect(await read(hostless(), cloud.parameters)).toEqual(found);
  });

  it.each([
    [{ cloudSqlInstance: 'shop:us-central1:other' }, 'answered 403 for shop:us-central1:other'],
    [{ cloudSqlInstance: 'shop:europe-west1:db' }, 'EBADSQLADMINREGION'],
    [{ cloudSqlInstance: 'db' }, 'PROJECT:REGION:INSTANCE'],
    [{ cloudSqlIp: 'any' }, 'public, private or psc'],
  ])('with %j is refused by name', async (change, words) => {
    await expect(read(hostless(), { ...cloud.parameters, ...change })).rejects.toThrow(words);
  });
});
