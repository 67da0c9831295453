// A stand-in for what Cloud SQL puts before PostgreSQL: two methods of its Admin API, and its proxy.
import { once } from 'node:events';
import { connect } from 'node:net';
import { createServer } from 'node:tls';
import { LOOPBACK, listen, sendJson } from '../../scripts/stack/loopback.ts';
import type { Authority } from './certificates.ts';

/** Google's connector knows no other. */
const PROXY_PORT = 3307;
const INSTANCE = '/sql/v1beta4/projects/shop/instances/db';

export async function startCloudSql(postgresPort: number, { ca, sign, issue }: Authority) {
  const proxy = createServer({ ...issue('shop:db'), ca, requestCert: true }, (client) => {
    const server = connect(postgresPort, LOOPBACK);
    client
      .on('error', () => server.destroy())
      .pipe(server.on('error', () => client.destroy()))
      .pipe(client);
  });
  await once(proxy.listen(PROXY_PORT, LOOPBACK), 'listening');
  const api = await listen(({ method, url }, body, response) => {
    if (method === 'POST' && url === `${INSTANCE}:generateEphemeralCert`)
      return sendJson(response, 200, {
        ephemeralCert: { cert: sign('client', JSON.parse(String(body)).public_key) },
      });
    if (url !== `${INSTANCE}/connectSettings`)
      return sendJson(response, 403, { error: { code: 403, message: 'Not authorized.' } });
    sendJson(response, 200, {
      region: 'us-central1',
      databaseVersion: 'POSTGRES_18',
      ipAddresses: [{ type: 'PRIMARY', ipAddress: LOOPBACK }],
      serverCaCert: { cert: ca, expirationTime: new Date(Date.now() + 86_400_000).toISOString() },
    });
  });
  return {
    /** For the query of a connector's URL. */
    parameters: { cloudSqlInstance: 'shop:us-central1:db', cloudSqlApi: api.url },
    async stop(): Promise<void> {
      proxy.close();
      await api.close();
    },
  };
}
