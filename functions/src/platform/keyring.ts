import {
  createHmac,
  createPrivateKey,
  generateKeyPairSync,
  type KeyObject,
  randomBytes,
  sign,
} from 'node:crypto';
import type { Jwks, Signed } from '../protocol/entry.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { sha256 } from './digest.ts';
import { isLocal } from './environment.ts';
import { hashPieces } from './pieces.ts';
import { type PublicKeys, publicKeysOf } from './signatures.ts';

type Jwk = Jwks['keys'][number] & { d?: string };

/** The secret PALINODE_SIGNING_KEYS. The first key signs; the others are retired and only verify. */
interface SigningKeys {
  development: boolean;
  /** Keys the digests of arguments, so that a short argument cannot be guessed from its digest. */
  pepper: string;
  keys: [Jwk, ...Jwk[]];
}

export interface Keyring {
  keyId: string;
  privateKey: KeyObject;
  publicKeys: PublicKeys;
  jwks: Jwks;
  pepper: Buffer;
  /** The pepper and the private key, as the secret spells them. */
  secrets: string[];
}

export function generateSigningKeys({ development }: { development: boolean }): string {
  const keys: SigningKeys = { development, pepper: randomBytes(32).toString('base64url'), keys: [newKey()] };
  return JSON.stringify(keys);
}

/** A new key signs from now on. The old one loses its private half, and still verifies what it signed. */
export function rotateSigningKeys(secret: string): string {
  const earlier: SigningKeys = JSON.parse(secret);
  return JSON.stringify({ ...earlier, keys: [newKey(), ...earlier.keys.map(publicHalf)] });
}

function newKey(): Jwk {
  const { x = '', d } = generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' });
  return { kty: 'OKP', crv: 'Ed25519', x, d, kid: sha256(x).slice(0, 16), alg: 'EdDSA', use: 'sig' };
}

function publicHalf({ d: _private, ...jwk }: Jwk): Jwk {
  return jwk;
}

let loaded: { secret: string; keyring: Keyring } | undefined;

export function keyring(): Keyring {
  const secret = process.env.PALINODE_SIGNING_KEYS;
  if (!secret) throw new PalinodeError('misconfigured', 'The secret PALINODE_SIGNING_KEYS is not set.');
  if (loaded?.secret !== secret) loaded = { secret, keyring: open(secret) };
  return loaded.keyring;
}

/** None while the signing keys are unusable, so that a reply can still say so. */
export function signingSecrets(): readonly string[] {
  // This is asked for every text, and reading the environment is slow.
  if (loaded) return loaded.keyring.secrets;
  try {
    return keyring().secrets;
  } catch {
    return [];
  }
}

function open(secret: string): Keyring {
  let stored: SigningKeys;
  try {
    stored = JSON.parse(secret);
  } catch {
    throw new PalinodeError('misconfigured', 'The secret PALINODE_SIGNING_KEYS is not valid JSON.');
  }
  if (stored.development && !isLocal()) {
    throw new PalinodeError('misconfigured', 'A deployed function refuses a development signing key.');
  }
  const jwks = { keys: stored.keys.map(publicHalf) };
  return {
    keyId: stored.keys[0].kid,
    privateKey: createPrivateKey({ key: stored.keys[0], format: 'jwk' }),
    publicKeys: publicKeysOf(jwks),
    jwks,
    pepper: Buffer.from(stored.pepper, 'base64url'),
    secrets: [stored.pepper, ...stored.keys.flatMap(({ d }) => d ?? [])],
  };
}

/** The signature is over the hash's 64 hexadecimal characters. */
export function signBody(body: string): Signed {
  const { keyId, privateKey } = keyring();
  const hash = sha256(body);
  return { body, hash, sig: sign(null, Buffer.from(hash), privateKey).toString('base64url'), keyId };
}

export function keyedDigest(text: string): string {
  return hashPieces(createHmac('sha256', keyring().pepper), text);
}
