// Services wrap what they answer, and report errors in a reply that looks like any other.
import {
  isObject,
  isUnset,
  type Json,
  type JsonObject,
  own,
  parseJson,
  sameJson,
  withoutUnset,
} from '../protocol/json.ts';

const WRAPPER =
  /^(results?|data|items?|records?|rows?|resource|value|body|response|payload|output|fields|attributes|properties)$/i;
const ERROR = /^(err|errors?|error_?(message|msg|code|description)|exception|fault)$/i;
const METADATA =
  /^(ok|success|is_?error|(http_?)?status(_?(code|text))?|code|message|msg|details?|reason|title|type|stack|retry\w*|_?meta(data)?|_?links|jsonrpc|(request|trace)_?id|timestamp|documentation_url|warnings?)$/i;
const ERROR_TEXT =
  /^\s*(\w*(error|exception)( executing tool \S+)?:|an error occurred|mcp error|traceback \(most recent)/i;
const TROUBLE =
  /too many requests|rate.?limit|unauthori[sz]ed|not authenticated|forbidden|internal server|bad gateway|unavailable|timed out/i;
const MCP_KEYS = ['content', 'structuredContent', 'isError', '_meta', 'resultType'];
const MOST_WRAPPERS = 4;

/** What is inside an MCP result, or inside JSON that came as text. */
export function opened(reply: Json): Json {
  if (typeof reply === 'string') return /^\s*([{[]|null\s*$)/.test(reply) ? parsed(reply) : reply;
  if (!isObject(reply) || !Object.keys(reply).every((key) => MCP_KEYS.includes(key))) return reply;
  if (reply.structuredContent != null && !isUnset(reply.structuredContent)) return reply.structuredContent;
  const parts = Array.isArray(reply.content) ? reply.content : [];
  const texts = parts.flatMap((part) => (isObject(part) && typeof part.text === 'string' ? [part.text] : []));
  return texts.length > 0 && texts.length === parts.length ? opened(texts.join('\n')) : reply;
}

function parsed(text: string): Json {
  try {
    return parseJson(text, 'keep');
  } catch {
    return text;
  }
}

/** The keys that say something of the resource, and not of the reply. */
export function substanceOf(reply: JsonObject): string[] {
  return Object.keys(withoutUnset(reply)).filter((key) => !isAboutReply(key));
}

export function isAboutReply(key: string): boolean {
  return METADATA.test(key) || ERROR.test(key);
}

/** Whether a read says that there is no such resource: null, or an envelope round null. */
export function isAbsent(reply: Json): boolean {
  const value = opened(reply);
  if (!isObject(value)) return value === null;
  const [key = '', ...others] = substanceOf(value);
  return others.length === 0 && /^(result|data)$/.test(key) && value[key] === null;
}

/** An error in place of a resource. A resource with an error of its own has other fields too. */
export function isErrorReply(reply: Json): boolean {
  if (isObject(reply) && reply.isError === true) return true;
  const value = opened(reply);
  if (typeof value === 'string') return value.length < 2000 && ERROR_TEXT.test(value);
  if (!isObject(value)) return false;
  const [key, ...others] = substanceOf(value).filter(
    (one) => value[one] !== null && !(one === 'id' && value.jsonrpc),
  );
  if (key !== undefined) return others.length === 0 && key === 'result' && isErrorReply(value[key] ?? null);
  return Object.entries(withoutUnset(value)).some(([name, said]) => {
    if (ERROR.test(name))
      return typeof said === 'object'
        ? Object.keys(said ?? {}).length > 0
        : typeof said !== 'number' && Boolean(said);
    if (/^(ok|success)$/i.test(name)) return said === false;
    if (/^(message|msg|details?)$/i.test(name))
      return Object.keys(value).length <= 2 && typeof said === 'string' && TROUBLE.test(said);
    return /status|code/i.test(name) && /^(error|[45]\d\d)$/i.test(String(said));
  });
}

/** The keys that lead through a reply's envelopes. */
export type Way = (string | number)[];

/**
 * The way to the object that holds these fields, in any reply of the read that gave `before` and `after`.
 * An envelope may have a field of the same name, so the place where one changed comes first.
 */
export function wayToFields(fields: readonly string[], before: Json, after: Json = before): Way {
  const ways = [...waysInto(before), ...waysInto(after)].sort((a, b) => a.length - b.length);
  const valuesAt = (way: Way, reply: Json): (Json | undefined)[] => {
    const found = follow(reply, way);
    return fields.map((field) => (isObject(found) ? own(found, field) : undefined));
  };
  const changed = (way: Way): boolean =>
    !sameJson(valuesAt(way, before) as Json[], valuesAt(way, after) as Json[]);
  const holds = (way: Way): boolean => valuesAt(way, before).some((value) => value !== undefined);
  const bare = (way: Way): boolean => way.every((_, i) => isEnvelope(follow(before, way.slice(0, i))));
  return (
    ways.find(changed) ??
    ways.findLast((one) => holds(one) && bare(one)) ??
    ways.find(holds) ??
    ways.findLast(bare) ??
    []
  );
}

function isEnvelope(value: Json): boolean {
  if (Array.isArray(value)) return value.length <= 1;
  return isObject(value) && substanceOf(value).length === 1;
}

function* waysInto(reply: Json, way: Way = []): Generator<Way> {
  yield way;
  const value = opened(reply);
  if (way.length === MOST_WRAPPERS) return;
  if (Array.isArray(value) && value.length <= 1) yield* waysInto(value[0] ?? null, [...way, 0]);
  if (!isObject(value)) return;
  const alone = isEnvelope(value);
  for (const key of substanceOf(value)) {
    const inner = value[key] ?? null;
    const wraps = WRAPPER.test(key)
      ? typeof inner === 'object' || key === 'result'
      : alone && isObject(inner);
    if (wraps) yield* waysInto(inner, [...way, key]);
  }
}

export function follow(reply: Json, way: Way): Json {
  return way.reduce<Json>((value, step) => opened(stepInto(value, step)), opened(reply));
}

function stepInto(value: Json, step: string | number): Json {
  return (
    (Array.isArray(value) ? value[Number(step)] : isObject(value) ? own(value, String(step)) : null) ?? null
  );
}

/** The reply as it would be with another resource in it. */
export function putInside(reply: Json, [step, ...rest]: Way, resource: Json): Json {
  if (step === undefined) return wrappedLike(reply, resource);
  const envelope = opened(reply);
  const inner = putInside(stepInto(envelope, step), rest, resource);
  return wrappedLike(reply, isObject(envelope) ? { ...envelope, [step]: inner } : [inner]);
}

function wrappedLike(reply: Json, value: Json): Json {
  if (opened(reply) === reply) return value;
  const text = JSON.stringify(value);
  if (!isObject(reply)) return text;
  return {
    ...reply,
    content: [{ type: 'text', text }],
    ...('structuredContent' in reply && { structuredContent: value }),
  };
}

/** The items of a listing. Nothing, where the reply holds no list. */
export function itemsIn(reply: Json, depth = MOST_WRAPPERS): Json[] | undefined {
  const value = opened(reply);
  if (isAbsent(value)) return [];
  if (Array.isArray(value)) return value;
  if (!isObject(value) || depth === 0) return undefined;
  const inner = substanceOf(value)
    .map((key) => value[key] ?? null)
    .filter((one) => one !== null);
  const lists = inner.map((one) => itemsIn(one, depth - 1)).filter((list) => list !== undefined);
  return lists.length > 0 ? lists.flat() : undefined;
}
