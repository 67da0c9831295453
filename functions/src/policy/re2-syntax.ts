import { type AST, RegExpParser, visitRegExpAST } from '@eslint-community/regexpp';
import { RE2JS } from 're2js';

/** A text fits a pattern when it passes all of that pattern's searches. */
export interface Search {
  /** In RE2's syntax. */
  source: string;
  /** RE2 can look behind and not ahead. Over the reversed text, the one is the other. */
  backwards: boolean;
  negate: boolean;
  /** How many characters it has, with every repetition written out. */
  size: number;
}

interface Mode {
  unicode: boolean;
  backwards: boolean;
  dotAll: boolean;
}

interface Piece {
  source: string;
  size: number;
  /** The greatest product of nested counts in it. */
  copies: number;
}

const MAX_SIZE = 70_000;
/** RE2's limit. A higher count is written as several. */
const MAX_COPIES = 1000;
const ANY = '\\x00-\\x{10ffff}';
/** Without the `u` flag each half of a character counts as one, so the halves move to where RE2 will not join them. */
const HALVES = 0xf0000;

/** Says in RE2's syntax what an ECMAScript pattern means. Throws where it is invalid, or RE2 cannot. */
export function toSearches(source: string, unicode: boolean): Search[] {
  const { alternatives } = new RegExpParser().parsePattern(source, 0, source.length, { unicode });
  const branches = alternatives.map(({ elements }) => elements);
  const [first, ...rest] = branches[0] ?? [];
  if (branches.length > 1 || first?.raw !== '^') return [toSearch(branches, unicode, false)];

  // A lookahead at the very start is a search of its own, which leaves the rest free to look behind.
  const searches: Search[] = [];
  for (let next = rest[0]; next?.type === 'Assertion' && next.kind === 'lookahead'; next = rest[0]) {
    const anchored = next.alternatives.map(({ elements }) => [first, ...elements]);
    searches.push(toSearch(anchored, unicode, next.negate));
    rest.shift();
  }
  return [...searches, toSearch([[first, ...rest]], unicode, false)];
}

/** The text as the searches of a pattern without the `u` flag expect it. */
export function withHalvesApart(text: string): string {
  return text.replace(/[\ud800-\udfff]/g, (half) => String.fromCodePoint(HALVES + half.charCodeAt(0)));
}

function toSearch(branches: AST.Element[][], unicode: boolean, negate: boolean): Search {
  const kinds = new Set<string>();
  for (const element of branches.flat()) {
    visitRegExpAST(element, { onAssertionEnter: ({ kind }) => kinds.add(kind) });
  }
  const backwards = kinds.has('lookahead');
  if (backwards && kinds.has('lookbehind')) {
    throw new Error('beside a lookbehind, a lookahead must come straight after the opening ^');
  }
  const { source, size } = choice(branches, { unicode, backwards, dotAll: false });
  return { source, size, backwards, negate };
}

function choice(branches: AST.Element[][], mode: Mode, opening = '(?:'): Piece {
  const rows = branches.map((elements) =>
    (mode.backwards ? [...elements].reverse() : elements).map((element) => translate(element, mode)),
  );
  const pieces = rows.flat();
  const size = checked(pieces.reduce((sum, piece) => sum + piece.size, 1));
  return {
    source: `${opening}${rows.map((row) => row.map(({ source }) => source).join('')).join('|')})`,
    size,
    copies: pieces.reduce((most, { copies }) => Math.max(most, copies), 1),
  };
}

function translate(node: AST.Element, mode: Mode): Piece {
  const single = (source: string): Piece => ({ source, size: 1, copies: 1 });
  const branches = 'alternatives' in node ? node.alternatives.map(({ elements }) => elements) : [];
  switch (node.type) {
    case 'Character':
      return single(`[${members(node, mode)}]`);
    case 'CharacterSet':
      if (node.kind !== 'any') return single(`[${members(node, mode)}]`);
      return single(mode.dotAll ? `[${ANY}]` : '[^\\n\\r\\x{2028}\\x{2029}]');
    case 'CharacterClass': {
      const listed = node.elements.map((element) => members(element, mode)).join('');
      return single(listed ? `[${node.negate ? '^' : ''}${listed}]` : `[${node.negate ? '' : '^'}${ANY}]`);
    }
    case 'CapturingGroup':
      return choice(branches, mode);
    case 'Group': {
      const { add, remove } = node.modifiers ?? {};
      if (add?.multiline) throw new Error('the m modifier is not supported');
      const dotAll = add?.dotAll || (mode.dotAll && !remove?.dotAll);
      const opening = add?.ignoreCase ? '(?i:' : remove?.ignoreCase ? '(?-i:' : '(?:';
      return choice(branches, { ...mode, dotAll }, opening);
    }
    case 'Quantifier':
      return repeat(translate(node.element, mode), node);
    case 'Assertion':
      if (node.kind === 'word') return single(node.raw);
      if ('negate' in node) return choice(branches, mode, node.negate ? '(?<!' : '(?<=');
      return single((node.kind === 'start') === mode.backwards ? '$' : '^');
    default:
      throw new Error(`the backreference ${node.raw} cannot be matched in linear time`);
  }
}

function repeat(piece: Piece, { min, max }: AST.Quantifier): Piece {
  const count = Math.max(1, Number.isFinite(max) ? max : min);
  const size = checked(piece.size * count);
  const most = Math.floor(MAX_COPIES / piece.copies);
  const times = (from: number, to: number | '' = from): string => `(?:${piece.source}){${from},${to}}`;
  const upTo = (n: number): string =>
    n <= most ? times(0, n) : `(?:${times(most)}${upTo(n - most)}|${times(0, most - 1)})`;
  const required = times(most).repeat(Math.floor(min / most)) + (min % most ? times(min % most) : '');
  const optional = Number.isFinite(max) ? upTo(max - min) : times(0, '');
  return { source: required + optional, size, copies: piece.copies * Math.min(count, most) };
}

function checked(size: number): number {
  if (size <= MAX_SIZE) return size;
  throw new Error(`with its repetitions written out, it is longer than ${MAX_SIZE} characters`);
}

/** What goes between the brackets of a class. */
function members(node: AST.CharacterClassElement, { unicode }: Mode): string {
  if (node.type === 'CharacterSet') {
    if (node.kind === 'property') return propertyMembers(node.raw);
    return RE2JS.translateRegExp(`[${node.raw}]`).slice(1, -1);
  }
  // The other kinds come only with the `v` flag.
  const { min, max } =
    node.type === 'Character' ? { min: node, max: node } : (node as AST.CharacterClassRange);
  const [low, high] = [Math.max(min.value, 0xd800), Math.min(max.value, 0xdfff)];
  return span(min.value, max.value) + (unicode || low > high ? '' : span(HALVES + low, HALVES + high));
}

function span(from: number, to: number): string {
  return `\\x{${from.toString(16)}}-\\x{${to.toString(16)}}`;
}

/** The global is another while a schema is applied. */
const NativeRegExp = RegExp;
const properties = new Map<string, string>();

/** RE2 knows few of the Unicode properties, so the runtime is asked which characters have one. */
function propertyMembers(property: string): string {
  let listed = properties.get(property) ?? '';
  if (listed) return listed;
  const has = new NativeRegExp(property, 'u');
  for (let code = 0; code <= 0x10ffff; code++) {
    const from = code;
    while (code <= 0x10ffff && has.test(String.fromCodePoint(code))) code++;
    if (code > from) listed += span(from, code - 1);
  }
  properties.set(property, listed);
  return listed;
}
