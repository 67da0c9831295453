import type { Failure } from '../../functions/src/protocol/outcome.ts';

export { outcomeOfThrow } from '../../functions/src/protocol/outcome.ts';

/** Throw from a tool that has changed nothing. The call is recorded as failed, and is never undone. */
export class NoEffect extends Error {
  override readonly name = 'NoEffect';
}

/** Throw from a tool that may have had its effect, whatever the error's cause says. */
export class OutcomeUnknown extends Error {
  override readonly name = 'OutcomeUnknown';
}

/** Throw from a tool or an undo that did nothing, because the resource no longer holds what was expected. */
export class Conflict extends Error {
  override readonly name = 'Conflict';
}

/** The tool itself says that it did nothing. A status or a code speaks only for the last of its requests. */
export function disownsEffect(error: unknown, depth = 8): boolean {
  const { name, cause } = Object(error);
  return name === 'NoEffect' || name === 'Conflict' || (depth > 0 && disownsEffect(cause, depth - 1));
}

/** An error that carries its outcome. */
export function errorOf(outcome: Failure, message: string): Error {
  return outcome === 'failed' ? new NoEffect(message) : new OutcomeUnknown(message);
}

export function messageOf(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).slice(0, 10_000);
}
