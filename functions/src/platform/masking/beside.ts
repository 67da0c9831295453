// Finds the name of a secret where it stands beside the value, and is not the name of its field.
import { isObject } from '../../protocol/json.ts';
import { isSecretName, secretNamedIn } from './names.ts';
import { secretPrintedBy } from './printed.ts';

/** The secret that a call with these arguments reads or writes. */
export function secretAskedFor(args: unknown): string | undefined {
  return secretNamedIn(args) ?? secretPrintedBy(args);
}

/** An object may give it in one of its values. A finding gives it in its predicate, and a call in its arguments. */
export function nameWithin(node: object): string | undefined {
  if (!isObject(node)) return undefined;
  return secretAskedFor(node) ?? secretNamedIn(node.predicate) ?? secretAskedFor(node.args);
}

/** As in `["--password", "x"]`, or a header given as a pair. */
export function nameBefore(list: readonly unknown[], index: number): string | undefined {
  const name = list[index - 1];
  if (typeof name !== 'string') return undefined;
  const isName = /^--[\w-]+$/.test(name) || (list.length === 2 && /^[A-Z][\w-]*$|^authorization$/.test(name));
  return isName && isSecretName(name) ? name : undefined;
}
