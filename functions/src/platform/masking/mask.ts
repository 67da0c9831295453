// Masks secrets in what is shown, sent to a model or exported. What is stored stays whole, for the undo.
import { isObject, type Json, parseJson } from '../../protocol/json.ts';
import { REDACTED, scrubberOf } from '../scrubber.ts';
import { hideKeys } from '../sealed-keys.ts';
import { DEEPEST, mapChildren, TOO_DEEP } from '../texts.ts';
import { assignmentsIn } from './assignments.ts';
import { isHarmless, isSecretName, secretNamedIn } from './names.ts';
import { type Span, shapesIn } from './shapes.ts';

/** In Palinode's own records, these fields hold what agents and tools said. */
// biome-ignore format: a list of words
const DATA = new Set([
  'args', 'before', 'after', 'result', 'error', 'observed', 'left', 'found', 'value', 'expected', 'now', 'restoreTo', 'task',
  'resource', 'fields',
]);

/** And these hold what has to stay exact: ids to ask by, signed statements, and schemas. */
// biome-ignore format: a list of words
const EXACT = new Set([
  'id', 'runId', 'callId', 'causeRuns', 'link', 'attestation', 'schema', 'argsSchema',
]);

/** In `{field: "password", now, restoreTo}` or `{name: "API_KEY", value}`, one field names the others. */
const NAMED =
  /^(?:(?:old|new)?_?value|old|new|from|to|before|after|now|restoreTo|found|expected|result|observed|left)$/i;

/** The secrets that are also looked for where nothing names them. */
const MOST_ECHOES = 256;
const LONGEST_ECHO = 512;

interface Place {
  depth: number;
  inData: boolean;
  /** The name of a secret, if this lies under one. */
  under?: string;
}

/** For a record of Palinode's own, such as a reply. Returns the very same value if it holds no secret. */
export function mask<T>(record: T): T {
  return new Masker().mask(record);
}

/** For what an agent or a tool said, in which no name means anything to Palinode. */
export function maskData<T>(value: T): T {
  return mask({ value }).value;
}

/** For what is made from these sources, and may hold a secret of theirs under another name. */
export function maskMadeFrom<T>(sources: unknown, record: T): T {
  return mask([{ value: sources }, record] as const)[1];
}

/** Remembers the secrets that it has met, and masks them where later records repeat them. */
export class Masker {
  readonly #met = new Set<string>();

  mask<T>(record: T): T {
    const masked = this.#visit(hideKeys(record), { depth: 0, inData: false });
    if (this.#met.size === 0) return masked as T;
    const scrub = scrubberOf(new Set([...this.#met].filter(isDistinct)));
    return withoutEchoes(masked, (text) => (this.#met.has(text) ? REDACTED : scrub(text)), false) as T;
  }

  #visit(node: unknown, place: Place): unknown {
    const { depth, inData, under } = place;
    if (typeof node === 'string' || typeof node === 'number') {
      if (under === undefined) return typeof node === 'string' ? this.#text(node, depth) : node;
      return isHarmless(under, String(node)) ? node : this.#withhold(String(node));
    }
    if (typeof node !== 'object' || node === null) return node;
    if (depth > DEEPEST) return TOO_DEEP;
    const beside = nameWithin(node);
    return mapChildren(
      node,
      (child, key) => {
        if (typeof key === 'number') {
          const name = under ?? nameBefore(node as unknown[], key);
          return this.#visit(child, { depth: depth + 1, inData, under: name });
        }
        if (!inData && EXACT.has(key)) return child;
        const name = isSecretName(key) ? key : (under ?? (beside && NAMED.test(key) ? beside : undefined));
        return this.#visit(child, { depth: depth + 1, inData: inData || DATA.has(key), under: name });
      },
      (name) => (inData && name.length >= 20 ? this.#text(name, DEEPEST) : name),
    );
  }

  #text(text: string, depth: number): string {
    if (text.length < 6 || /^(?:[0-9a-f]*|[a-z_]{0,19})$/.test(text)) return text;
    const json = depth < DEEPEST ? jsonIn(text) : undefined;
    if (json !== undefined) {
      const masked = this.#visit(hideKeys(json), { depth: depth + 1, inData: true });
      return masked === json ? text : JSON.stringify(masked);
    }
    // A text that quotes another has its line breaks as escapes. Each becomes a break of the same length.
    const spans = [text, ...(/\\[nrt]/.test(text) ? [unescapeBreaks(text)] : [])].flatMap(
      (form, i, forms) => [...(i === forms.length - 1 ? shapesIn(form) : []), ...assignmentsIn(form)],
    );
    let [kept, at] = ['', 0];
    for (const span of merged(spans)) {
      kept += text.slice(at, span[0]) + this.#withhold(text.slice(...span));
      at = span[1];
    }
    return kept + text.slice(at);
  }

  #withhold(secret: string): string {
    if (secret.length >= 6 && secret.length <= LONGEST_ECHO && !secret.includes(REDACTED)) {
      this.#met.delete(secret);
      this.#met.add(secret);
      if (this.#met.size > MOST_ECHOES) this.#met.delete(this.#met.values().next().value as string);
    }
    return REDACTED;
  }
}

/** A plain word or a short number would be found inside other text by chance. */
function isDistinct(secret: string): boolean {
  return secret.length >= 16 || !/^(?:[A-Z]?[a-z]+|\d+)$/.test(secret);
}

/** Only data is searched, so that no agent can hide a party or a state by calling it a password. */
function withoutEchoes(node: unknown, scrub: (text: string) => string, inData: boolean): unknown {
  if (typeof node === 'string') return inData ? scrub(node) : node;
  if (typeof node !== 'object' || node === null) return node;
  return mapChildren(
    node,
    (child, key) => withoutEchoes(child, scrub, inData || DATA.has(String(key))),
    (name) => name,
  );
}

/** The name of a secret that an object gives in one of its values. A finding gives it in its predicate, and a call in its arguments. */
function nameWithin(node: object): string | undefined {
  if (!isObject(node)) return undefined;
  return secretNamedIn(node) ?? secretNamedIn(node.predicate) ?? secretNamedIn(node.args);
}

/** As in `["--password", "x"]`, or a header given as a pair. */
function nameBefore(list: readonly unknown[], index: number): string | undefined {
  const name = list[index - 1];
  if (typeof name !== 'string') return undefined;
  const isName = /^--[\w-]+$/.test(name) || (list.length === 2 && /^[A-Z][\w-]*$|^authorization$/.test(name));
  return isName && isSecretName(name) ? name : undefined;
}

function jsonIn(text: string): Json | undefined {
  if (!/^\s*(?:\{\s*"|\[\s*["[{])/.test(text)) return undefined;
  try {
    return parseJson(text, 'keep');
  } catch {
    return undefined;
  }
}

function unescapeBreaks(text: string): string {
  return text.replace(/\\[nr]/g, '\r\n').replaceAll('\\t', '  ');
}

/** In order, and with none that overlap. */
function merged(spans: Span[]): Span[] {
  const apart: [number, number][] = [];
  for (const [from, to] of spans.sort(([a], [b]) => a - b)) {
    const last = apart.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else if (to > from) apart.push([from, to]);
  }
  return apart;
}
