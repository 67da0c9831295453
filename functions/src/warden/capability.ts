import { createCipheriv, createDecipheriv } from 'node:crypto';
import { keyedDigest } from '../platform/keyring.ts';
import { claimsOf, signToken } from '../platform/tokens.ts';
import type { Action } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { SECOND } from '../protocol/limits.ts';

const TYPE = 'palinode-capability+jwt';

/** How long an agent has to start the call. A receipt is taken however late it comes. */
export const START_WITHIN = 60 * SECOND;

export interface Capability {
  fleet: string;
  runId: string;
  /** The agent. */
  sub: string;
  /** The action. */
  jti: string;
  argsDigest: string;
  resource?: string;
  connector?: string;
  configDigest: string;
  /** The contract's payload, so that a receipt needs only one read. */
  contractId: string;
  /** The redacted values, encrypted. The ledger has none, and a result may echo them. */
  sealed?: string;
}

export function issueCapability(fleet: string, action: Action, secrets: readonly string[]): string {
  const { id, runId, agent, argsDigest, resourceKey, connector, configDigest, startedAt = 0 } = action;
  const capability: Capability = {
    fleet,
    runId,
    sub: agent,
    jti: id,
    argsDigest,
    resource: resourceKey,
    connector,
    configDigest,
    contractId: action.contract.id,
    sealed: secrets.length > 0 ? seal(id, secrets) : undefined,
  };
  const iat = Math.floor(startedAt / SECOND);
  return signToken(TYPE, { ...capability, iat, exp: iat + (action.ran ? 0 : START_WITHIN / SECOND) });
}

export function readCapability(token: string): Capability & { secrets: string[] } {
  const capability = claimsOf<Capability>(TYPE, token);
  if (!capability)
    throw new PalinodeError('invalid_capability', 'The capability was not issued by this Palinode.');
  return { ...capability, secrets: capability.sealed ? unseal(capability.sealed) : [] };
}

const sealingKey = (): Buffer => Buffer.from(keyedDigest('capability'), 'hex');

/** The nonce is derived from the content, so that a network retry gets the very same capability. */
function seal(actionId: string, secrets: readonly string[]): string {
  const text = JSON.stringify(secrets.toSorted().sort((a, b) => b.length - a.length));
  const nonce = Buffer.from(keyedDigest(`nonce:${actionId}:${text}`), 'hex').subarray(0, 12);
  const cipher = createCipheriv('aes-256-gcm', sealingKey(), nonce);
  const sealed = Buffer.concat([cipher.update(text), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), sealed]).toString('base64url');
}

function unseal(sealed: string): string[] {
  const bytes = Buffer.from(sealed, 'base64url');
  const decipher = createDecipheriv('aes-256-gcm', sealingKey(), bytes.subarray(0, 12)).setAuthTag(
    bytes.subarray(12, 28),
  );
  return JSON.parse(Buffer.concat([decipher.update(bytes.subarray(28)), decipher.final()]).toString());
}
