import { isErrorReply } from '../../functions/src/executor/reply.ts';
import { isObject, type Json } from '../../functions/src/protocol/json.ts';
import { notFoundIn, unwrapped } from '../tools/not-found.ts';

/** Many servers return a writer's error as its result, without `isError`. It may have had its effect all the same. */
export function tellsOfError(result: unknown): boolean {
  const told = unwrapped(result);
  const admits = isObject(told) && (told.error === true || told.success === false || told.ok === false);
  return admits || notFoundIn(told) !== undefined || isErrorReply(told as Json);
}
