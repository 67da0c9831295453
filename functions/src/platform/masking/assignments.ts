// Finds the values that a text gives to the names of secrets: in .env, YAML, JSON, code, headers, queries and commands.
import { isHarmless, isSecretName } from './names.ts';
import type { Span } from './shapes.ts';

/** A name, and what joins it to its value. */
const NAMED = new RegExp(
  [
    String.raw`(?<![\w.-])(?<name>[\w.-]+)(?:(?<quote>\\{0,15}["'\x60])\]?)?(?<sign>[ \t]{0,40}(?:=>|(?::|\?|\|\||\?\?)=|: ?&?\w{1,20} ?=(?= ?["'])|\*\*:|:\*\*|:(?!:|//)|=(?!=))[ \t]{0,40})`,
    String.raw`(?<![\w.-])--(?<flag>[\w-]+) {1,3}(?!-)`,
    String.raw`\b(?<word>[Pp]ass(?:word|phrase|code)) (?:is|was|to):? `,
  ].join('|'),
  'g',
);

/** A name that is itself a value, as in Kubernetes' `- name: DB_PASSWORD`, with `value:` on the next line. */
const NAMED_BESIDE =
  /\b(?:parameter)?(?:name|key|field)\\{0,15}["']? {0,9}[:=] ?\\{0,15}["']?(?<name>[\w./-]{1,100})\\{0,15}["']?(?:,?[\s+-]{1,80}(?:type|description): [^\r\n]{0,100})?,?[\s+-]{0,80}\\{0,15}["']?(?:parameter)?value\\{0,15}["']? {0,9}(?<sign>[:=] ?)/gi;

/** In a diff, the new value follows the old. */
const NEW_VALUE = /["']?,?[\r\n]{1,4}\+\s{0,80}["']?value["']? {0,9}[:=] ?/iy;

const OPENING_QUOTE = /(\\{0,15})("""|'''|["'`])/y;
const LINE = /[^\r\n]*/y;
const WORD = /[^\s"'`]*/y;
const UNBROKEN = /\S*/y;
const PARAMETER = /[^\s"'`&#]*/y;
const LITERAL = /[^\s,}\]]*/y;
const HEADER = /[^\r\n"'`]*/y;
const BLOCK_MARK = /^(?:[|>][+-]?)?\s*$/;

/** What may stand before a name that begins a line, in a file, a list, a comment or a diff. */
const LINE_START =
  /(^|[\r\n])((?:[\w./-]{1,60}:\d+:| {0,6}\d+[\t:→])?[ \t]*(?:[-+#<>][ \t]*){0,2}(?:(?:export|ENV|set) )?)$/;

export function assignmentsIn(text: string): Span[] {
  return [NAMED, NAMED_BESIDE].flatMap((pattern) => {
    const spans: Span[] = [];
    pattern.lastIndex = 0;
    for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
      const { name, flag, word } = match.groups ?? {};
      const given = name ?? flag ?? word ?? '';
      if (!isSecretName(given)) continue;
      const value = valueAfter(text, match);
      NEW_VALUE.lastIndex = value?.[1] ?? 0;
      const replaced = value && pattern === NAMED_BESIDE ? NEW_VALUE.exec(text) : null;
      const newValue =
        replaced && (quotedAt(text, NEW_VALUE.lastIndex) ?? lineFrom(text, NEW_VALUE.lastIndex));
      if (newValue) spans.push(newValue);
      // What has been read is not read again, so the time taken grows only with the length of the text.
      pattern.lastIndex = Math.max(pattern.lastIndex, value?.[1] ?? 0);
      if (value && !isHarmless(given, text.slice(...value).trim())) spans.push(value);
    }
    return spans;
  });
}

/** Where a value ends depends on what kind of text this is. No more is taken than that, since approvers read the rest. */
function valueAfter(text: string, match: RegExpExecArray): Span | undefined {
  const { name = '', quote, sign = '', flag } = match.groups ?? {};
  const from = match.index + match[0].length;
  const take = (pattern: RegExp): Span => [from, endOf(pattern, text, from)];
  const quoted = quotedAt(text, from);
  if (quoted) return quoted;
  if (flag) return take(WORD);
  if (quote) return /[[{]/.test(text[from] ?? '') ? bracketedAt(text, from) : take(LITERAL);

  const [, newline, margin] = LINE_START.exec(text.slice(Math.max(0, match.index - 100), match.index)) ?? [];
  if (name && margin !== undefined && !name.startsWith('--')) {
    const line = take(LINE);
    if (sign.includes(':') && BLOCK_MARK.test(text.slice(...line)))
      return blockAt(text, line[1], margin.length);
    // `TOKEN=abc ./deploy` is a command, and `PASSWORD=two words` a line of a file.
    const isInFile =
      (newline !== '' || line[1] < text.length) && /^\S*[\p{L}\p{N} ]*$/u.test(head(text, line));
    return sign !== '=' || isInFile ? line : take(UNBROKEN);
  }
  if (sign === '=') return take(/[?&]/.test(text[match.index - 1] ?? '') ? PARAMETER : WORD);
  if (/(?:authorization|cookie)$/i.test(name)) return take(HEADER);
  if (/value\W*$/i.test(match[0]) && !/value$/i.test(name)) return take(LITERAL);
  // In a sentence or in code, a plain word, a link or a call follows such a name more often than a secret does.
  const next = take(WORD);
  return /^(?:[A-Z]?[a-z]+[.,;:!?)]*|https?:.*|[A-Za-z_.]+[([].*|[A-Za-z_]+\.[\w.]+[,;]?)$/.test(
    head(text, next),
  )
    ? undefined
    : next;
}

function lineFrom(text: string, from: number): Span {
  return [from, endOf(LINE, text, from)];
}

function endOf(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : from;
}

function head(text: string, [from, to]: Span): string {
  return text.slice(from, Math.min(to, from + 200));
}

/** What lies between the quotes, or all the rest where the text was cut. The quotes may themselves be escaped. */
function quotedAt(text: string, at: number): Span | undefined {
  OPENING_QUOTE.lastIndex = at;
  const [opening, escapes = '', quote = ''] = OPENING_QUOTE.exec(text) ?? [];
  if (!opening) return undefined;
  const from = at + opening.length;
  for (let end = text.indexOf(quote, from); end >= 0; end = text.indexOf(quote, end + 1)) {
    let slashes = 0;
    while (text[end - slashes - 1] === '\\') slashes++;
    if (slashes % (2 * escapes.length + 2) === escapes.length) return [from, end - escapes.length];
  }
  return [from, text.length];
}

function bracketedAt(text: string, from: number): Span {
  let depth = 0;
  for (let at = from; at < text.length; at++) {
    if (text[at] === '{' || text[at] === '[') depth++;
    else if ((text[at] === '}' || text[at] === ']') && --depth === 0) return [from, at + 1];
  }
  return [from, text.length];
}

/** The lines that YAML indents under a name. */
function blockAt(text: string, lineEnd: number, margin: number): Span | undefined {
  const next = /[\r\n]+([ \t]*)[^\r\n]*/y;
  let [from, to] = [0, 0];
  next.lastIndex = lineEnd;
  for (let line = next.exec(text); line && (line[1] ?? '').length > margin; line = next.exec(text)) {
    from ||= line.index + line[0].search(/\S|$/);
    to = next.lastIndex;
  }
  return to > 0 ? [from, to] : undefined;
}
