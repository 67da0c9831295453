// Adds to a configuration file that a person keeps, and leaves the rest as they wrote it.
import { isMap, isScalar, isSeq, parseDocument } from 'yaml';
import { isObject, type Json, type JsonObject, own, sameJson } from '../../functions/src/protocol/json.ts';
import { checkConfig } from '../../functions/src/registry/check-config.ts';
import { parseConfigText } from '../../functions/src/registry/config-text.ts';
import type { Setup } from '../../functions/src/registry/setup.ts';
import { CliError } from './exit.ts';

/** As a function checks it. Only `production` refuses what is for the emulators, such as a loopback URL. */
export function checkOffline(document: JsonObject, { production = false } = {}): Setup {
  // The checks go by this variable, as they do in a function. Nothing connects to it.
  process.env.FIRESTORE_EMULATOR_HOST = production ? '' : 'unused';
  return checkConfig(document);
}

/** `text` with what it lacks of `addition`, which is YAML. Lists grow, and no value changes. */
export function withAddition(text: string, addition: string): { text: string; document: JsonObject } {
  const lines = text.replace(/\r\n?/g, '\n');
  const document = united(parseConfigText(lines), parseConfigText(addition)) as JsonObject;
  checkOffline(document);
  const edited = lines.trimStart().startsWith('{')
    ? `${JSON.stringify(document, null, 2)}\n`
    : grafted(lines, addition);
  if (!sameJson(parseConfigText(edited), document)) {
    throw new CliError(
      'input',
      'Nothing was changed: the part to add to is shared through a YAML anchor. Add to it by hand.',
    );
  }
  return { text: text.includes('\r\n') ? edited.replaceAll('\n', '\r\n') : edited, document };
}

function united(kept: Json | undefined, added: Json): Json {
  if (Array.isArray(kept) && Array.isArray(added)) {
    return [...kept, ...added.filter((item) => !kept.includes(item))];
  }
  if (!isObject(kept) || !isObject(added)) return kept ?? added;
  const grown = Object.entries(added).map(([key, child]) => [key, united(own(kept, key), child)]);
  return { ...kept, ...Object.fromEntries(grown) };
}

function grafted(text: string, addition: string): string {
  // Every scalar stays text, so that 007 is written back as 007.
  const [kept, added] = [text, addition].map((one) => parseDocument(one, { schema: 'failsafe' }));
  graft(kept?.contents, added?.contents);
  const lines = kept?.toString({ lineWidth: 0, flowCollectionPadding: false }).split('\n') ?? [];
  // The library respaces every line, which would bury the addition in a diff.
  const asWritten = new Map(text.split('\n').map((line) => [unspaced(line), line]));
  const untouched = new Set(text.split('\n'));
  return lines
    .map((line) => (untouched.has(line) ? line : (asWritten.get(unspaced(line)) ?? line)))
    .join('\n');
}

function unspaced(line: string): string {
  return line.replace(/(?<=[[{]) +|(?<=\S) +(?=[\]}#])/g, '');
}

function graft(kept: unknown, added: unknown): void {
  if (isSeq(kept) && isSeq(added)) {
    const had = kept.toJSON();
    kept.items.push(...added.items.filter((item) => !(isScalar(item) && had.includes(item.value))));
  }
  if (!isMap(kept) || !isMap(added)) return;
  // A comment above a map's first key is parsed as the map's.
  const [first] = added.items;
  if (isScalar(first?.key)) first.key.commentBefore ??= added.commentBefore;
  for (const pair of added.items) {
    const there = kept.get(pair.key, true);
    if (!there) kept.add(pair);
    else if (isScalar(there) && there.value === '') kept.set(pair.key, pair.value);
    else graft(there, pair.value);
  }
  if (kept.items.some(({ value }) => isMap(value) && !value.flow)) kept.flow = false;
}
