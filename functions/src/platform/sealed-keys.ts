// Inside the server, one of Palinode's own keys exists only as a sealed token. Keys are sealed as requests and
// replies come in, and opened only in a call that leaves, or in an agent's own result.
import { createCipheriv } from 'node:crypto';
import { isObject } from '../protocol/json.ts';
import { API_KEY } from '../protocol/own-keys.ts';
import { keyedDigest, signingSecrets } from './keyring.ts';
import { REDACTED } from './scrubber.ts';
import { mapTexts } from './texts.ts';

/** The mark, 1 and 128 hexadecimal digits are a token. The mark and 0 are the mark itself, as someone wrote it. */
const MARK = 'palsealed';
const SEALED = new RegExp(`${MARK}(?:0|1([0-9a-f]{32})([0-9a-f]{96}))`, 'g');
const SEALED_OR_CUT = new RegExp(`${MARK}(?:0|(1)[0-9a-f]{0,128})`, 'g');
const API_KEYS = new RegExp(API_KEY, 'g');
const SECRET_LENGTH = 48;

/** The fields of a request that are stored where members can read them, and that no call is made from. */
// biome-ignore format: a list of words
const LABELS = new Set([
  'runId', 'callId', 'causedBy', 'tool', 'onBehalfOf', 'name', 'party', 'source', 'reason', 'note', 'ticket',
]);

/**
 * A key always gives the same token, so states that hold one can still be compared. A token that comes from
 * outside is only text: it is escaped here, and `openKeys` gives back that token, never its key.
 */
export function sealKeys<T>(value: T): T {
  return mapTexts(value, (text) => sealStoredKeys(text.replaceAll(MARK, `${MARK}0`)));
}

/** As `sealKeys`, but a key in an id, a label or a note is removed for good. */
export function sealRequest<T>(body: T): T {
  const sealed = sealKeys(body);
  if (sealed === body || !isObject(sealed)) return sealed;
  const fields = Object.entries(sealed).map(([name, value]) => [
    name,
    LABELS.has(name) ? sealKeys(hideKeys(value)) : value,
  ]);
  return Object.fromEntries(fields);
}

/** For text that is already inside. An earlier release stored keys as they came. */
export function sealStoredKeys(text: string): string {
  return replaceKeys(text, tokenOf);
}

/** The exact inverse of `sealKeys`. */
export function openKeys<T>(value: T): T {
  return mapTexts(value, (text) =>
    text.replace(SEALED, (token, iv?: string, sealed = '') => (iv ? (secretOf(iv, sealed) ?? token) : MARK)),
  );
}

/** Removes keys, sealed or not. An API key keeps its id, which says what to revoke. */
export function hideKeys<T>(value: T): T {
  return mapTexts(value, (text) =>
    replaceKeys(
      text.replace(SEALED_OR_CUT, (_token, isToken) => (isToken ? REDACTED : MARK)),
      () => REDACTED,
    ),
  );
}

function replaceKeys(text: string, standIn: (secret: string) => string): string {
  return signingSecrets().reduce(
    (rest, secret) => rest.replaceAll(secret, standIn),
    text.replace(API_KEYS, (_key, fleet, id, secret) => `pal_${fleet}_${id}_${standIn(secret)}`),
  );
}

/** Deterministic encryption with a synthetic IV, which also authenticates the token (as in RFC 5297). */
function tokenOf(secret: string): string {
  const iv = ivOf(secret);
  return `${MARK}1${iv}${crypt(iv, Buffer.from(secret.padEnd(SECRET_LENGTH))).toString('hex')}`;
}

function secretOf(iv: string, sealed: string): string | undefined {
  const secret = crypt(iv, Buffer.from(sealed, 'hex')).toString().trimEnd();
  return ivOf(secret) === iv ? secret : undefined;
}

function ivOf(secret: string): string {
  return keyedDigest(`sealed key:${secret}`).slice(0, 32);
}

function crypt(iv: string, bytes: Buffer): Buffer {
  const key = Buffer.from(keyedDigest('sealing keys'), 'hex');
  return createCipheriv('aes-256-ctr', key, Buffer.from(iv, 'hex')).update(bytes);
}
