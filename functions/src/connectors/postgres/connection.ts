// How to reach the server. All of that is in secrets, so that no configuration can send the password elsewhere.
import { X509Certificate } from 'node:crypto';
import type pg from 'pg';
import { parseIntoClientConfig } from 'pg-connection-string';
import { isLocal, isLoopback } from '../../platform/environment.ts';
import { standInCredentials } from '../../platform/stand-in.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import type { ConnectorHome } from '../connector.ts';
import type { Settings } from './index.ts';

/** The client's own options, and the URL's other parameters. */
type Config = pg.ClientConfig & {
  sslmode?: string;
  cloudSqlInstance?: string;
  cloudSqlIp?: string;
  cloudSqlApi?: string;
};

interface Connection {
  url: string;
  config: pg.ClientConfig;
  close(): void;
}

export async function openConnection(
  { urlSecret, caSecret }: Settings,
  home: ConnectorHome,
): Promise<Connection> {
  const url = await home.secret(urlSecret);
  const ca = caSecret && (await home.secret(caSecret));
  if (caSecret && !isCertificate(ca ?? ''))
    misconfigured(`The secret ${caSecret} must hold a certificate, as PEM.`);
  const config =
    connectionOf(url, ca) ?? misconfigured(`The secret ${urlSecret} must hold a postgres:// URL.`);
  return config.cloudSqlInstance === undefined
    ? { url, config, close() {} }
    : { url, ...(await throughCloudSql(config)) };
}

/** Verified TLS, unless the URL has an sslmode of its own or the server is on this machine. An authority always binds. */
export function connectionOf(url: string, ca?: string): Config | undefined {
  if (!/^postgres(ql)?:\/\//.test(url)) return undefined;
  try {
    // `?host=` outranks the URL's own host, and may name a socket.
    const config: Config = parseIntoClientConfig(url);
    const host = config.host || 'localhost';
    if (!ca) return { ssl: !(host.startsWith('/') || host === '::1' || isLoopback(host)), ...config };
    const anyName = config.sslmode === 'verify-ca' && { checkServerIdentity: () => undefined };
    return { ...config, ssl: { ca, ...anyName } };
  } catch {
    return undefined;
  }
}

/** Google's connector brings its own TLS, with a client certificate that the functions' account is given. */
async function throughCloudSql(config: Config): Promise<Omit<Connection, 'url'>> {
  const { cloudSqlInstance = '', cloudSqlIp = 'public', cloudSqlApi = '' } = config;
  if (!/^([\w.-]+:){2,3}[\w-]+$/.test(cloudSqlInstance))
    misconfigured("The URL's cloudSqlInstance must be PROJECT:REGION:INSTANCE.");
  if (!/^(public|private|psc)$/.test(cloudSqlIp))
    misconfigured("The URL's cloudSqlIp must be public, private or psc.");
  // Never another address in the cloud: the functions' own credentials would go there.
  if (cloudSqlApi && !(isLocal() && isLoopback(URL.parse(cloudSqlApi)?.hostname ?? '')))
    misconfigured("The URL's cloudSqlApi must be on loopback, under the emulator.");

  const { Connector, IpAddressTypes } = await import('@google-cloud/cloud-sql-connector');
  const connector = new Connector(
    cloudSqlApi ? { sqlAdminAPIEndpoint: cloudSqlApi, auth: (await standInCredentials()).authClient } : {},
  );
  const ipType = IpAddressTypes[cloudSqlIp.toUpperCase() as keyof typeof IpAddressTypes];
  try {
    const { stream } = await connector.getOptions({ instanceConnectionName: cloudSqlInstance, ipType });
    return { config: { ...config, ssl: false, stream }, close: () => connector.close() };
  } catch (error) {
    connector.close();
    const { status, code } = error as { status?: number; code?: unknown };
    const isOwn = error instanceof Error && error.name === 'CloudSQLConnectorError';
    if (isOwn) misconfigured(`Cloud SQL's connector refuses ${cloudSqlInstance} (${code}).`);
    if (status && status >= 400 && status < 500 && status !== 429)
      misconfigured(
        `Cloud SQL answered ${status} for ${cloudSqlInstance}. Check its name, and roles/cloudsql.client.`,
      );
    throw new PalinodeError('unavailable', "Cloud SQL's Admin API is out of reach.");
  }
}

function isCertificate(pem: string): boolean {
  try {
    return Boolean(new X509Certificate(pem));
  } catch {
    return false;
  }
}

function misconfigured(message: string): never {
  throw new PalinodeError('misconfigured', message);
}
