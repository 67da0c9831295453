import { isObject } from '../../functions/src/protocol/json.ts';

/** Throw from a tool that may or may not have had its effect. */
export class OutcomeUnknown extends Error {
  override readonly name = 'OutcomeUnknown';
}

/** Throw from a tool or an undo that did nothing, because the resource no longer holds what was expected. */
export class Conflict extends Error {
  override readonly name = 'Conflict';
}

/** How Node, `fetch`, gRPC and the common HTTP clients tell of a request that got no answer. */
const LOST_REPLY =
  /OutcomeUnknown|Abort(ed|Error)|ERR_CANCELED|time(d ?)?out|deadline.exceeded|^14 UNAVAILABLE|ECONNRESET|EPIPE|UND_ERR_SOCKET|hang up|premature.close|ConnectionError|connection (was )?(closed|terminated|lost|reset)/i;
/** A 5xx that is told only in words, as by `new Error('HTTP 503')`. */
const SERVER_FAULT =
  /\b(HTTP|status|code|error|failed|returned|responded)( with)?\W{1,3}5\d\d\b|^5\d\d\b|internal server error|bad gateway|service unavailable/i;

/**
 * A throw, or an error's text, means that the tool had no effect, unless it or one of its causes tells of a
 * request that went out and was not answered: a timeout, an abort, a broken connection or a 5xx.
 */
export function outcomeOfThrow(error: unknown, depth = 8): 'failed' | 'unknown' {
  if (typeof error === 'string')
    return LOST_REPLY.test(error) || SERVER_FAULT.test(error) ? 'unknown' : 'failed';
  if (!isObject(error) || depth === 0 || error instanceof Conflict) return 'failed';
  const { name, message, code, response, $metadata, cause, errors } = error;
  const statuses = [error, response, $metadata].flatMap((part) =>
    isObject(part) ? [part.status, part.statusCode, part.httpStatusCode] : [],
  );
  const told = [
    name,
    message,
    code,
    error.constructor?.name,
    cause,
    ...(Array.isArray(errors) ? errors : []),
  ];
  const lost =
    statuses.some((status) => typeof status === 'number' && status >= 500) ||
    told.some((part) => outcomeOfThrow(part, depth - 1) === 'unknown');
  return lost ? 'unknown' : 'failed';
}

export function messageOf(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).slice(0, 10_000);
}
