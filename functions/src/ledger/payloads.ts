import { readSoon } from '../platform/firestore.ts';
import { keyring } from '../platform/keyring.ts';
import { sealStoredKeys } from '../platform/sealed-keys.ts';
import type { PayloadRef } from '../protocol/action.ts';
import type { StoredPayload } from '../protocol/entry.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { payloadFault } from './chain.ts';
import { ref } from './documents.ts';
import type { Draft } from './draft.ts';

/** A payload's content, or undefined once it is erased. Throws unless it is what the entry recorded. */
export function openPayload<T>(payload: PayloadRef, stored: StoredPayload | undefined): T | undefined {
  const fault = payloadFault(payload, stored, keyring().publicKeys);
  if (fault) throw new PalinodeError('record_altered', `Payload ${payload.id} ${fault}.`);
  return stored && 'json' in stored ? JSON.parse(sealStoredKeys(stored.json)) : undefined;
}

/** With a place in the answer for each that was asked. */
export function readPayloads<T extends unknown[] = unknown[]>(
  fleet: string,
  payloads: readonly (PayloadRef | undefined)[],
): Promise<{ [K in keyof T]: T[K] | undefined }> {
  const opened = payloads.map(
    async (payload) => payload && openPayload(payload, await readSoon(ref(fleet, 'payloads', payload.id))),
  );
  return Promise.all(opened) as Promise<T>;
}

export function payloadIn<T>(draft: Draft, payload: PayloadRef | undefined): T | undefined {
  return payload && openPayload<T>(payload, draft.get(ref(draft.fleet, 'payloads', payload.id)));
}
