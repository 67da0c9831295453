import { SetupError } from '../bootstrap/setup.js';
import { ServedStack } from '../stack/served.ts';
import { localSettings } from '../stack/settings.ts';
import type { Stack } from '../stack/stack.ts';
import { Suite } from '../stack/suite.ts';

/** A stack with no data: the Firebase suite, unless PALINODE_STACK asks for the served stack. */
export async function startFreshStack({ pubsub = false } = {}): Promise<Stack> {
  const kind = process.env.PALINODE_STACK || 'suite';
  if (kind !== 'suite' && kind !== 'served') {
    throw new SetupError(`PALINODE_STACK is "${kind}". It must be "suite" or "served".`);
  }
  console.error('Starting the emulators...');
  if (kind === 'suite') return new Suite().start();
  // The stack has signing keys of its own.
  const { PALINODE_SIGNING_KEYS: _keys, ...env } = localSettings();
  return new ServedStack().start({ firestoreHost: process.env.PALINODE_TEST_FIRESTORE, pubsub, env });
}
