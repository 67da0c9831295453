import { hash, randomBytes } from 'node:crypto';
import canonicalize from 'canonicalize';
import { SHARDS } from '../protocol/addresses.ts';
import { normaliseParty } from '../protocol/party.ts';

/** RFC 8785. */
export function canonical(value: unknown): string {
  return canonicalize(value) as string;
}

export function sha256(text: string): string {
  return hash('sha256', text, 'hex');
}

/** A document id that is the same wherever these parts are. */
export function derivedId(...parts: unknown[]): string {
  return sha256(canonical(parts)).slice(0, 24);
}

export function randomId(): string {
  return randomBytes(12).toString('hex');
}

/** Stands for a party or a payee wherever its name must not stay for ever. */
export function partyKey(party: string): string {
  return derivedId('party', normaliseParty(party).toWellFormed());
}

/**
 * A query names at most 30 shards. What changes several times an action (a run's `changedAt`, an action's
 * `dueAt` and `state`) needs more, so it is indexed behind a lane as well, and read a lane at a time.
 */
export const LANES: readonly number[] = [0, 1, 2, 3];

export function laneOf(id: string): number {
  return Number.parseInt(sha256(id).slice(6, 8), 16) % LANES.length;
}

export function shardOf(id: string): number {
  return Number.parseInt(sha256(id).slice(0, 6), 16) % SHARDS.length;
}
