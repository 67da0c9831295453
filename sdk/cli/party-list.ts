// Vendor lists and flag lists, as spreadsheets and people save them. Every value stays text.
import { parse } from 'csv-parse/sync';
import { CliError } from './exit.ts';

export interface ListedParty {
  party: string;
  /** Whose account it is. */
  payee?: string;
  source?: string;
}

export interface PartyList {
  parties: ListedParty[];
  /** The headers of the columns that gave parties. Empty for a bare list. */
  columns: string[];
  /** Lines that hold something, but no party: comments among them. */
  skipped: number[];
}

export interface ListOptions {
  column?: string;
  payeeColumn?: string;
  /** False: there is no header, and each whole line is one party. */
  header?: boolean;
}

interface Row {
  line: number;
  cells: string[];
}

interface Layout {
  delimiter: string;
  header: Row;
  parties: number[];
  payee: number;
  source: number;
}

const DELIMITERS = [',', ';', '\t', '|'];
const TITLE_ROWS = 30;
const OWNER = '(?:vendor|supplier|payee|beneficiary|customer|company)';
const PARTY = /^(?:counter)?party$/;
const ADDRESS = new RegExp(`^${OWNER}?(?:(?:bank)?account(?:number|no)?|iban|email(?:address)?)$`);
const NAME = new RegExp(`^(?:${OWNER}(?:name)?|name)$`);
/** Not a number, as in `#1 Plumbing`, and not a spreadsheet's empty value. */
const COMMENT = /^#(?!\d|N\/A$)/i;
const NOTHING = /^(?:[-–—?]*|#?n\/a|null|(?:grand |sub)?total:?|```\w*)$/i;

export function readPartyList(file: string, text: string, options: ListOptions = {}): PartyList {
  const refuse = (message: string, line?: number): never => {
    throw new CliError('input', `${file}${line ? `, line ${line}` : ''}: ${message}`);
  };
  const layout = options.header === false ? undefined : findLayout(text, options);
  if (!layout && (options.column || options.payeeColumn)) {
    refuse(`no header row has ${[options.column, options.payeeColumn].filter(Boolean).join(' and ')}.`);
  }
  const list = layout ? readTable(text, layout, refuse) : readLines(text, options, refuse);
  if (list.parties.length === 0) refuse('it lists no party.');
  const distinct = new Map(list.parties.map((one) => [JSON.stringify([one.party, one.payee]), one]));
  return { ...list, parties: [...distinct.values()] };
}

type Refuse = (message: string, line?: number) => never;

/** The header is the row, under any delimiter, that names the most known columns. Rows above it are titles. */
function findLayout(text: string, options: ListOptions): Layout | undefined {
  const known = ({ parties, payee }: Layout): number => parties.length + (payee < 0 ? 0 : 1);
  const width = ({ header }: Layout): number => header.cells.filter(Boolean).length;
  return DELIMITERS.flatMap((delimiter) =>
    rowsOf(text, delimiter, { to: TITLE_ROWS, skip_records_with_error: true }).flatMap(
      (header) => layoutOf(header, delimiter, options) ?? [],
    ),
  ).sort((a, b) => known(b) - known(a) || width(b) - width(a) || a.header.line - b.header.line)[0];
}

function layoutOf(header: Row, delimiter: string, { column, payeeColumn }: ListOptions): Layout | undefined {
  const names = header.cells.map(columnName);
  const where = (wanted: RegExp | string): number[] =>
    names.flatMap((name, i) =>
      (typeof wanted === 'string' ? name === columnName(wanted) : wanted.test(name)) ? [i] : [],
    );
  const owners = payeeColumn ? where(payeeColumn) : [...where('payee'), ...where(NAME)];
  const parties = column
    ? where(column)
    : [where(PARTY), where(ADDRESS), owners.slice(0, 1)].find((found) => found.length > 0);
  if (!parties?.length || (payeeColumn && owners.length === 0)) return undefined;
  const payee = owners.find((i) => !parties.includes(i)) ?? -1;
  return { delimiter, header, parties, payee, source: names.indexOf('source') };
}

function columnName(header: string): string {
  return header.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
}

function readTable(text: string, layout: Layout, refuse: Refuse): PartyList {
  const { header, delimiter } = layout;
  const list: PartyList = {
    parties: [],
    columns: layout.parties.map((i) => header.cells[i] ?? ''),
    skipped: [],
  };
  let rows: Row[];
  try {
    rows = rowsOf(text, delimiter, { from_line: header.line + 1 });
  } catch (error) {
    return refuse(`it is not well-formed CSV. ${(error as Error).message}`);
  }
  for (const { line, cells } of rows) {
    if (cells.join() === header.cells.join()) continue;
    if (COMMENT.test(cells[0] ?? '')) {
      list.skipped.push(line);
      continue;
    }
    if (cells.slice(header.cells.length).some(Boolean)) {
      refuse(
        `the row has more cells than the header. Put quotes round a value that holds "${delimiter}".`,
        line,
      );
    }
    const at = (i: number): string | undefined => cleanValue(cells[i] ?? '', line, refuse);
    const parties = layout.parties.flatMap((i) => at(i) ?? []);
    if (parties.length === 0) list.skipped.push(line);
    for (const party of parties)
      list.parties.push({ party, payee: at(layout.payee), source: at(layout.source) });
  }
  return list;
}

function readLines(text: string, options: ListOptions, refuse: Refuse): PartyList {
  const skipped: number[] = [];
  const parties = text.split(/\r\n|\r|\n/).flatMap((whole, i) => {
    const line = whole.trim();
    if (COMMENT.test(line)) skipped.push(i + 1);
    if (COMMENT.test(line) || /^[,;|]*$/.test(line)) return [];
    const quoted = /^"((?:[^"]|"")*)"$/.exec(line)?.[1]?.replaceAll('""', '"');
    if (options.header !== false && quoted === undefined && /[,;\t|]/.test(line)) {
      refuse(
        'there are several columns, and none is headed party, account, IBAN, email, vendor or name. ' +
          'Name the right one with --column, or pass --no-header if each whole line is one party.',
        i + 1,
      );
    }
    const party = cleanValue(quoted ?? line, i + 1, refuse);
    return party ? [{ party }] : [];
  });
  return { parties, columns: [], skipped };
}

function rowsOf(text: string, delimiter: string, range: object): Row[] {
  const rows: Row[] = [];
  parse(text, {
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    ltrim: true,
    ...range,
    on_record(record: string[], { lines }) {
      const cells = record.map((cell) => cell.trim());
      if (cells.some(Boolean)) rows.push({ line: lines, cells });
      return null;
    },
  });
  return rows;
}

/** Spreadsheets guard leading zeros with ="007" or '007. What they have rounded is lost, and is refused. */
function cleanValue(cell: string, line: number, refuse: Refuse): string | undefined {
  const value = /^="(.*)"$/.exec(cell)?.[1] ?? cell.replace(/^'(?=[\d+])/, '');
  if (/^\d[.,]\d+E\+\d+$|^\d{5,}[.,]0+$/i.test(value)) {
    refuse(`${value} is an account that a spreadsheet took for a number. Format its column as text.`, line);
  }
  if (value.length > 1000) refuse('a value is over the limit of 1,000 characters.', line);
  return NOTHING.test(value) ? undefined : value;
}
