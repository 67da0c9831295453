import type { CallBody } from '../../functions/src/protocol/signed-call.ts';

/** As against a read, or a call that Palinode executes for an agent. Only its key says so. */
export function isUndo({ actionId, idempotencyKey }: CallBody): boolean {
  return idempotencyKey.startsWith(`${actionId}-undo-`);
}
