// Which cells of a table hold secrets, whether the table is a text or a list of lists.
import { isObject } from '../../protocol/json.ts';
import { isNaming, isSecretName, looksChosen } from './names.ts';

export interface Header {
  width: number;
  /** The names of the columns that hold secrets, by their place. */
  secret: Map<number, string>;
  /** In a table of settings, the columns of their names and of their values. */
  naming: number;
  value: number;
}

export function headerOf(names: readonly string[]): Header {
  // "Password reset" is a heading of something else.
  const isSecret = (name: string) =>
    isSecretName(name) && (!name.includes(' ') || /(?:word|phrase|secret|token|key|hash|pin)$/i.test(name));
  return {
    width: names.length,
    secret: new Map([...names.entries()].filter(([, name]) => isSecret(name))),
    naming: names.findIndex(isNaming),
    value: names.findIndex((name) => /^(?:\w+_)?(?:value|setting)$/i.test(name)),
  };
}

export function isLoginColumn(name: string): boolean {
  return /^(?:\w{1,30}[_ ])?(?:user|(?:user|rol|use)?name|login|e?mail|account|host|id)$/i.test(name);
}

/** Whether a first row is one of names. `password, swordfish` is a name and its value. */
export function isHeading(row: readonly unknown[]): row is string[] {
  if (
    row.length === 2 &&
    typeof row[0] === 'string' &&
    isSecretName(row[0]) &&
    typeof row[1] === 'string' &&
    !isLoginColumn(row[1])
  )
    return false;
  return row.every(
    (cell) =>
      typeof cell === 'string' &&
      /^(?:[\p{L}_#][\p{L}\p{N}_.()/#-]{0,60}(?: [\p{L}\p{N}_()/#-]{1,30}){0,3})?$/u.test(cell),
  );
}

/** The name of the secret in this cell. */
export function nameOfCell(
  row: readonly unknown[],
  index: number,
  header: Header | undefined,
): string | undefined {
  const column = header?.secret.get(index);
  if (column) return column;
  const isValue = header && header.naming >= 0 && index === header.value;
  const isPair = row.length === 2 && index === 1 && typeof row[1] === 'string' && looksChosen(row[1]);
  const name = isValue ? row[header.naming] : isPair ? row[0] : undefined;
  return typeof name === 'string' && !/\s/.test(name) && isSecretName(name) ? name : undefined;
}

const COLUMNS =
  /^(?:col(?:umn)?s|column_?(?:names|headers|metadata)|fields|headers?|keys|meta(?:data)?|description)$/i;

/** The columns that an object gives for the rows beside them, as database drivers do. */
export function headerWithin(node: unknown): Header | undefined {
  if (!isObject(node)) return undefined;
  const fields = Object.entries(node).concat(isObject(node.schema) ? Object.entries(node.schema) : []);
  for (const [key, columns] of fields) {
    if (!Array.isArray(columns) || !COLUMNS.test(key)) continue;
    const names = columns.map((one) =>
      isObject(one)
        ? (one.name ?? one.Name ?? one.text)
        : key === 'description' && Array.isArray(one)
          ? one[0]
          : one,
    );
    if (names.length > 0 && names.every((name) => typeof name === 'string')) return headerOf(names);
  }
  return undefined;
}
