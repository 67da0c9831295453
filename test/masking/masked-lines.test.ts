// Release 0.1.0 took a key as a run's id, and signed it into checkpoints.
import { expect, it, vi } from 'vitest';
import { copyFault } from '../../functions/src/ledger/chain.ts';
import { maskCheckpoint } from '../../functions/src/ledger/masked-lines.ts';
import { generateSigningKeys, keyring, signBody } from '../../functions/src/platform/keyring.ts';

vi.stubEnv('PALINODE_SIGNING_KEYS', generateSigningKeys({ development: false }));
const SECRET = '2'.repeat(48);
const body = JSON.stringify({ heads: [{ runId: `pal_main_${'1'.repeat(24)}_${SECRET}`, seq: 3 }] });
const line = { type: 'checkpoint', ...signBody(body) };

it('signs the masked copy of a checkpoint that holds a key', () => {
  const copy = maskCheckpoint(line);
  expect(copy.body).not.toContain(SECRET);
  expect(copyFault(copy, keyring().publicKeys)).toBeUndefined();
});

it('does not sign the copy of an altered checkpoint', () => {
  const copy = maskCheckpoint({ ...line, body: body.replace('"seq":3', '"seq":1') });
  expect(copy.body).not.toContain(SECRET);
  expect(copyFault(copy, keyring().publicKeys)).toBe('does not match its hash');
});
