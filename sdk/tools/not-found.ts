// "Customer 7 not found" is a state. "API key not found" is a read that failed, and shows nothing.
import { opened } from '../../functions/src/executor/reply.ts';
import { isObject, type Json, type JsonObject } from '../../functions/src/protocol/json.ts';
import { singular, vocabulary, wordsOf } from '../../functions/src/warden/classifier/words.ts';

const PHRASE =
  /(?<![a-z])(?:(not[ _]?found|not registered|does(?:n't| not) exist)|no such|(?:could not|cannot|can't) find)\b/i;
const CLAUSE_END = /[:;,.]\s|\n/;
/** Words that name nothing in particular. */
const FILLER =
  vocabulary(`a an the this that with by or is was has been error id name named key number path given
  requested specified 404 record resource item object entity entry row file directory open stat lstat`);
const ABOUT_THE_WAY = vocabulary(`tool method route session host endpoint token credential api table column
  module command workspace tenant database`);
const ENVELOPE = vocabulary('error message success ok code status statusCode isError');
const LONGEST = 2000;
const SENTENCE =
  /^(error: )?([^:;,\n]{1,200} (not found|does(n't| not) exist)(: \S{1,200})?|no such [^;,\n]{1,200})\.?$/i;

/** Python's MCP SDK puts a text under `result`, and the text is often JSON. */
export function unwrapped(result: unknown): unknown {
  const isWrapped = isObject(result) && Object.keys(result).join() === 'result';
  const inner = isWrapped ? result.result : result;
  return typeof inner === 'string' ? opened(inner as Json) : result;
}

/** A result that is nothing but a sentence such as "Task not found". A text that only mentions one is content. */
export function notFoundIn(result: unknown): string | undefined {
  const text = unwrapped(result);
  return typeof text === 'string' && SENTENCE.test(text.trim()) ? text.trim() : undefined;
}

/** The error of a tool that returns its errors. A record with a field called `error` is no such thing. */
export function errorIn(reply: unknown): string | undefined {
  const result = unwrapped(reply);
  if (!isObject(result) || !Object.keys(result).every((name) => ENVELOPE.has(name))) return undefined;
  const { error, message, success, status } = result;
  const isRecord = typeof status === 'string' && status !== 'error' && success !== false;
  const told = isRecord ? undefined : error || (success === false && message);
  if (!told) return undefined;
  return (
    [isObject(told) ? told.message : told, message].find((text) => typeof text === 'string') ??
    JSON.stringify(told)
  );
}

/** Whether what an error says is missing is the very thing that was asked for: by its id, or as the tool's subject. */
export function saysAbsent(error: string, tool: string, args: JsonObject): boolean {
  const subject = termsOf(tool);
  const given = Object.entries(args).filter(([, value]) => typeof value !== 'object' && value !== '');
  // Any other argument says where to look, and that may be what is missing.
  const ids = given.filter(
    ([name]) =>
      given.length === 1 || termsOf(name).every((word) => FILLER.has(word) || subject.includes(word)),
  );
  const nouns = [...subject, ...ids.flatMap(([name]) => termsOf(name)).filter((word) => !FILLER.has(word))];
  const missing = missingIn(error.slice(0, LONGEST));
  const rest = ids.reduce((text, [, id]) => text.replace(mentionOf(String(id)), ' '), missing);
  const words = termsOf(rest);
  const others = words.filter((word) => !FILLER.has(word) && !nouns.includes(word));
  if (rest === missing) return others.length === 0 && words.some((word) => nouns.includes(word));
  // One other word can be the service's own name for the thing.
  return others.length <= 1 && !others.some((word) => ABOUT_THE_WAY.has(word));
}

/** "Could not get order 7: API key not found" gives "API key". */
function missingIn(text: string): string {
  const found = PHRASE.exec(text);
  if (!found) return '';
  const [after = ''] = text.slice(found.index + found[0].length).split(/\.\s|\n/);
  if (!found[1]) return after;
  const before = text.slice(0, found.index).split(CLAUSE_END).at(-1);
  return `${before} ${after.startsWith(':') ? after : ''}`;
}

/** The id as a whole word, or as the end of a path. */
function mentionOf(id: string): RegExp {
  const literal = id.slice(0, LONGEST).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return new RegExp(`(?<![\\w./-])(?:/(?:\\S*/)?)?${literal}(?![\\w/-]|\\.\\w)`, 'g');
}

function termsOf(text: string): string[] {
  return wordsOf(text).map(singular);
}
