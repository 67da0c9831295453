// A certificate authority for one test, on the openssl that comes with PostgreSQL.
import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { toolchainPath } from '../../scripts/bootstrap/toolchain.js';

export type Authority = Awaited<ReturnType<typeof newAuthority>>;

export async function newAuthority() {
  const env = { PATH: await toolchainPath(['postgresql']) };
  const cwd = mkdtempSync(join(tmpdir(), 'palinode-authority-'));
  const openssl = (args: string): string =>
    execFileSync('openssl', args.split(' '), { cwd, env, stdio: 'pipe', encoding: 'utf8' });
  openssl(
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=authority -keyout key -out cert',
  );

  const sign = (name: string, publicKey: string): string => {
    writeFileSync(join(cwd, 'public'), publicKey);
    return openssl(`x509 -new -subj /CN=${name} -force_pubkey public -CA cert -CAkey key -days 1`);
  };
  return {
    ca: readFileSync(join(cwd, 'cert'), 'utf8'),
    sign,
    issue(name: string): { key: string; cert: string } {
      const { publicKey, privateKey: key } = generateKeyPairSync('ec', {
        namedCurve: 'P-256',
        publicKeyEncoding: { type: 'spki', format: 'pem' },
        privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
      });
      return { key, cert: sign(name, publicKey) };
    },
    stop: () => rmSync(cwd, { recursive: true, force: true }),
  };
}
