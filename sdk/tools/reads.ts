// Two tools that every worker adds to its own, for `observe`. They turn "there is no such thing" into a state.
import { z } from 'zod';
import { describeIssues } from '../../functions/src/protocol/errors.ts';
import { isObject, JsonObject } from '../../functions/src/protocol/json.ts';
import { messageOf, NoEffect } from '../client/failure.ts';
import { errorIn, notFoundIn, saysAbsent } from './not-found.ts';

export type CallTool = (tool: string, args: JsonObject) => Promise<unknown>;

/** `absent` is how the error begins when there is no such thing. */
const Look = z.object({ tool: z.string(), absent: z.string().min(1).optional() });
const Read = Look.extend({
  args: JsonObject,
  checkText: z.boolean().optional(),
  id: z.string().optional(),
  orError: z.boolean().optional(),
});
const Exists = Look.extend({ each: z.record(z.string(), JsonObject) });

export function isAddedRead(tool: string): boolean {
  return tool === 'palinode.read' || tool === 'palinode.exists';
}

/** Makes a call with `call`, whether it names one of the source's own tools or one of these. */
export async function callWithReads(call: CallTool, tool: string, args: JsonObject): Promise<unknown> {
  if (tool === 'palinode.read') {
    const read = argumentsOf(Read, args);
    const state = await readOrNull(call, read, read.args).catch((error) => {
      if (!read.orError) throw error;
      return { unread: true };
    });
    if (!read.checkText || !isObject(state)) return state;
    // A decoder puts this character in place of bytes that are not UTF-8.
    const isText = !Object.values(state).some((text) => String(text).includes('\ufffd'));
    return { ...state, isText, id: read.id };
  }
  if (tool !== 'palinode.exists') return call(tool, args);
  const look = argumentsOf(Exists, args);
  const found = Object.entries(look.each).map(async ([name, given]) => [
    name,
    (await readOrNull(call, look, given)) !== null,
  ]);
  return Object.fromEntries(await Promise.all(found));
}

export function argumentsOf<T>(schema: z.ZodType<T>, args: unknown): T {
  const parsed = schema.safeParse(args);
  if (parsed.error) throw new NoEffect(describeIssues(parsed.error.issues, ['args']).join('; '));
  return parsed.data;
}

async function readOrNull(call: CallTool, { tool, absent }: z.infer<typeof Look>, args: JsonObject) {
  const meansAbsent = (error: string): boolean => {
    const text = error.replace(/^Error: /, '');
    // Only at the start, since the rest of an error may quote a name that the agent chose.
    return absent ? text.startsWith(absent) : saysAbsent(text, tool, args);
  };
  try {
    const state = (await call(tool, args)) ?? null;
    const told = errorIn(state);
    if (told !== undefined) throw new Error(told);
    const sentence = notFoundIn(state);
    return sentence !== undefined && meansAbsent(sentence) ? null : state;
  } catch (error) {
    if (meansAbsent(messageOf(error))) return null;
    throw error;
  }
}
