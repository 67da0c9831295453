// Finds the secrets in a table that is written as text: CSV, TSV, Markdown, and what psql, mysql and kubectl print.
import { type Header, headerOf, isHeading, isLoginColumn, nameOfCell } from './columns.ts';
import { isHarmless, isSecretName } from './names.ts';
import type { Span } from './shapes.ts';
import { unquoted, type Word } from './shell.ts';

/** A cell in quotes may hold the separator, and line breaks. */
const cellBefore = (mark: string): RegExp =>
  new RegExp(String.raw`( {0,9}"(?:[^"]|""){0,5000}"(?=[${mark}\r\n]|$)|[^${mark}\r\n]*)([${mark}])?`, 'y');

/** Each has what shows a line to be of its kind, and a pattern for one cell and the separator after it. */
const PIPES = { mark: /[|│┃]/, cell: /([^|│┃\r\n]*)([|│┃])?/y };
const ALIGNED = { mark: /\S {2}/, cell: / *((?:[^ \r\n]| (?! ))*)( {2,}(?=\S))?/y };
const COMMAS = { mark: /,/, cell: cellBefore(',') };
const STYLES = [
  PIPES,
  { mark: /\S ?\t/, cell: cellBefore('\t') },
  COMMAS,
  { mark: /;/, cell: cellBefore(';') },
  ALIGNED,
];
type Style = typeof PIPES;

const LINE = /([^\r\n]*)(?:(?:\r\n){1,2}|[\r\n])?/y;
const RULE = /^(?=.*[-=─━═]{3})[-=+|: \u2500-\u257f]+$/;
const isRule = (line: string): boolean => !/[\p{L}\p{N}]/u.test(line) && RULE.test(line);

/** As `cat -n` and an editor's view put it before a line. */
const LINE_NUMBER = / {1,6}\d+ ?\t| {0,6}\d+→/y;

interface Table {
  style: Style;
  header: Header;
}

export function tablesIn(text: string): Span[] {
  const spans: Span[] = [];
  let table: Table | undefined;
  for (let at = 0; at < text.length; ) {
    LINE_NUMBER.lastIndex = at;
    if (LINE_NUMBER.test(text)) at = LINE_NUMBER.lastIndex;
    const [line, after] = lineAt(text, at);
    const isUnderlined = isRule(lineAt(text, after)[0]);
    const style = styleOf(line, table, at === 0, isUnderlined);
    if (!style || isRule(line)) {
      if (!isRule(line)) table = undefined;
      at = after;
      continue;
    }
    const [cells, end] = cellsAt(text, at, style);
    const row = cells.map((cell) => cell.text);
    if (table?.style !== style || !isRowOf(table.header, row)) table = undefined;
    if (!table && isHeaderLine(row, line, style, isUnderlined))
      table = { style, header: headerOf(row.map(bare)) };
    else for (const span of secretsAmong(cells, table?.header)) spans.push(span);
    at = lineAt(text, end)[1];
  }
  return spans;
}

function styleOf(
  line: string,
  table: Table | undefined,
  isFirst: boolean,
  isUnderlined: boolean,
): Style | undefined {
  if (table && (table.style.mark.test(line) || line.startsWith('"'))) return table.style;
  // A single column has no separator. psql indents and underlines its name, and a CSV file begins with it.
  const isAlone = table
    ? table.header.width === 1 && /^(?: +\S|\S+$)/.test(line)
    : (isUnderlined && /^ +\S/.test(line)) || (isFirst && /^[a-z_]+$/.test(line));
  return STYLES.find(({ mark }) => mark.test(line)) ?? (isAlone ? PIPES : undefined);
}

/** A table of logins may follow straight after another. One with secrets goes on through rows of any width. */
function isRowOf({ secret, width }: Header, row: string[]): boolean {
  return (
    secret.size > 0 ||
    (width === row.length && !(row.some(isLoginColumn) && row.some(isSecretName) && isHeading(row)))
  );
}

function secretsAmong(cells: Word[], header: Header | undefined): Span[] {
  const row = cells.map((cell) => cell.text);
  // A secret that holds the separator spills into the cells after it.
  const spill = Math.max(0, row.length - (header?.width ?? row.length));
  return cells.flatMap(({ text, span }, i): Span[] => {
    const name = nameOfCell(row, i, header);
    return name && !isHarmless(name, text) ? [[span[0], (cells[i + spill]?.span ?? span)[1]]] : [];
  });
}

function lineAt(text: string, at: number): [line: string, after: number] {
  LINE.lastIndex = at;
  return [LINE.exec(text)?.[1] ?? '', LINE.lastIndex];
}

function cellsAt(text: string, at: number, style: Style): [cells: Word[], end: number] {
  const cells: Word[] = [];
  const { cell } = style;
  cell.lastIndex = at;
  for (let more = true; more; ) {
    const [, raw = '', separator = ''] = cell.exec(text) ?? [];
    const from = cell.lastIndex - separator.length - raw.trimStart().length;
    cells.push(unquoted(raw.trim(), from));
    more = separator !== '';
  }
  // A frame makes no cells.
  const isFramed =
    style === PIPES &&
    cells.length > 2 &&
    /^[+-]?$/.test(cells[0]?.text ?? '') &&
    /[|│┃]/.test(text.slice(at, at + 2));
  return [isFramed ? cells.slice(1, cells.at(-1)?.text === '' ? -1 : undefined) : cells, cell.lastIndex];
}

/** Without Markdown's emphasis, or the mark of a diff. */
function bare(name: string): string {
  return name.replace(/^[+-]|[*`"]/g, '');
}

/** Sentences and code have commas and spaces too. */
function isHeaderLine(row: string[], line: string, style: Style, isUnderlined: boolean): boolean {
  const names = row.map(bare);
  if (isUnderlined) return names.length === 1 || style === PIPES || isHeading(names);
  if (!isHeading(names) || names.at(-1) === '') return false;
  if (style === ALIGNED) return !/[a-z]/.test(line);
  return (
    style !== COMMAS ||
    !line.includes(', ') ||
    (!/^\s/.test(line) && names.every((name) => !name.includes(' ')))
  );
}
