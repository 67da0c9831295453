// Masks secrets in what is shown, sent to a model or exported. What is stored stays whole, for the undo.
import { type Json, parseJson } from '../../protocol/json.ts';
import { REDACTED, scrubberOf } from '../scrubber.ts';
import { hideKeys } from '../sealed-keys.ts';
import { DEEPEST, mapChildren, TOO_DEEP } from '../texts.ts';
import { nameBefore, nameWithin } from './beside.ts';
import { type Header, headerOf, headerWithin, isHeading, nameOfCell } from './columns.ts';
import { passwordsAmong } from './commands.ts';
import { isHarmless, isSecretName } from './names.ts';
import { secretSpansIn } from './text.ts';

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
  /^(?:(?:old|new|parameter|option|setting|config|meta)?_?value|stdout|output|old|new|from|to|before|after|now|restoreTo|found|expected|result|observed|left)$/i;

/** A row is an item of a list, or lies under one of these. BigQuery's is `f`. */
const ROW = /^(?:row|f)$/;

/** The secrets that are also looked for where nothing names them. */
const MOST_ECHOES = 256;
const LONGEST_ECHO = 512;

interface Place {
  depth: number;
  inData: boolean;
  /** The name of a secret, if this lies under one. */
  under?: string;
  /** The columns of the table that this is part of. */
  header?: Header;
  isRow?: boolean;
  /** The program that this is a list of arguments for. */
  program?: unknown;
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
    if (Array.isArray(node)) return this.#list(node, place);
    const beside = nameWithin(node);
    const header = headerWithin(node) ?? place.header;
    const { command, cmd, program = command ?? cmd } = node as Record<string, unknown>;
    return mapChildren(
      node,
      (child, field) => {
        const key = String(field);
        if (!inData && EXACT.has(key)) return child;
        const name = isSecretName(key) ? key : (under ?? (beside && NAMED.test(key) ? beside : undefined));
        return this.#visit(child, {
          depth: depth + 1,
          inData: inData || DATA.has(key),
          under: name,
          header,
          isRow: ROW.test(key),
          program,
        });
      },
      (name) => (inData && name.length >= 20 ? this.#text(name, DEEPEST) : name),
    );
  }

  #list(list: unknown[], { depth, inData, under, header, isRow, program }: Place): unknown[] {
    const [first] = list;
    const heading = !header && Array.isArray(first) && isHeading(first) ? headerOf(first) : undefined;
    const passwords = passwordsAmong([program, ...list]);
    return mapChildren(
      list,
      (item, key) => {
        const i = Number(key);
        const from = passwords.get(i + 1);
        if (from !== undefined && !under)
          return String(item).slice(0, from) + this.#withhold(String(item).slice(from));
        const name = under ?? (isRow ? nameOfCell(list, i, header) : undefined) ?? nameBefore(list, i);
        const columns = isRow && header ? undefined : i > 0 ? (heading ?? header) : header;
        return this.#visit(item, { depth: depth + 1, inData, under: name, header: columns, isRow: true });
      },
      (name) => name,
    );
  }

  #text(text: string, depth: number): string {
    if (text.length < 6 || /^(?:[0-9a-f]*|[a-z_]{0,19})$/.test(text)) return text;
    const json = depth < DEEPEST ? jsonIn(text) : undefined;
    if (json !== undefined) {
      const masked = this.#visit(hideKeys(json), { depth: depth + 1, inData: true });
      return masked === json ? text : JSON.stringify(masked);
    }
    let [kept, at] = ['', 0];
    for (const span of secretSpansIn(text)) {
      kept += text.slice(at, span[0]) + this.#withhold(text.slice(...span));
      at = span[1];
    }
    return kept + text.slice(at);
  }

  #withhold(text: string): string {
    const secret = text.trim();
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

function jsonIn(text: string): Json | undefined {
  if (!/^\s*(?:\{\s*"|\[\s*["[{])/.test(text)) return undefined;
  try {
    return parseJson(text, 'keep');
  } catch {
    return undefined;
  }
}
