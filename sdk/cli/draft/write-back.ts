// The undo of an update: the same tool again, with the earlier values.
import { isBookkeeping } from '../../../functions/src/executor/footprint.ts';
import { own, sameJson } from '../../../functions/src/protocol/json.ts';
import type { Manifest } from '../../../functions/src/protocol/manifest.ts';
import { ID, observeWith, partnersOf, sourcesFor } from './partners.ts';
import { fieldOf, mayAgree, recordIn, type SeenTool, templatesOf, valueIn } from './seen.ts';

export type Undoing = Partial<Pick<Manifest, 'tier' | 'observe' | 'undo' | 'cases'>> & { notes: string[] };

/** Servers put any text under these names, such as a file's size and dates. */
const PROSE = /^(content|text|result|output|message|data|body|value|response)$/i;

export function writingBack(tool: SeenTool, tools: SeenTool[], secret: RegExp): Undoing | undefined {
  for (const reader of partnersOf(tool, 'reader', tools)) {
    const keys = sourcesFor(reader, tool);
    const shown = fieldsShown(reader, tool).filter((field) => !keys?.has(field) && !secret.test(field));
    if (!keys || shown.length === 0) continue;
    const observe = observeWith(reader, keys);
    const written = [...tool.fields.keys()].filter((field) => !keys.has(field));
    if (written.join() === 'fields' && !shown.includes('fields')) {
      const undo = { tool: tool.tool, args: templatesOf(keys), restore: 'fields' } as const;
      return {
        observe,
        undo,
        cases: [{ when: '${type(before) != map}', tier: 'T3', undo: 'none' }],
        notes: [],
      };
    }
    // Shadow mode sees only the fields that were used, so any that the read shows may be written one day.
    const restored = shown.filter(
      (field) => tool.fields.has(field) || !(tool.listed || isBookkeeping([field])),
    );
    const covers = (field: string): boolean => keys.has(field) || restored.includes(field);
    if (!tool.required.every(covers) || !written.some(covers)) continue;
    const earlier = restored.map((field): [string, string] => [field, earlierValue(tool, field)]);
    const left = written.filter((field) => !covers(field));
    return {
      observe,
      undo: { tool: tool.tool, args: templatesOf([...keys, ...earlier]) },
      cases: [{ when: beyondTheRead(tool, [...keys.keys()], restored), tier: 'T3', undo: 'none' }],
      notes: [`A call is T3 if it writes ${[...left, `what ${reader.tool} does not show`].join(', or ')}.`],
    };
  }
  return undefined;
}

/** The fields of a read's record that are shown to be what the tool writes under the same name. */
export function fieldsShown(reader: SeenTool, tool: SeenTool): string[] {
  if (!reader.result) return [];
  const { record, path } = recordIn(reader.result);
  const isRecord = [...record.fields.keys()].some(
    (field) => !PROSE.test(field) && !/^(ok|success|error)$/.test(field),
  );
  const wasReadBack = (field: string): boolean =>
    tool.calls.some(({ args }) => {
      const value = own(args, field);
      return value && reader.calls.some(({ result }) => sameJson(valueIn(result, [...path, field]), value));
    });
  return [...record.fields]
    .filter(([field, shape]) => mayAgree(shape, tool.fields.get(field)) && (isRecord || wasReadBack(field)))
    .map(([field]) => field);
}

/** A tool may empty a field that a call leaves out, so each is offered. Palinode sends those that changed. */
function earlierValue(tool: SeenTool, field: string): string {
  const value = fieldOf('before', field, true);
  const isOffered = tool.fields.has(field) && !ID.test(field) && !isBookkeeping([field]);
  return isOffered ? value : `${JSON.stringify(field)} in args ? ${value} : optional.none()`;
}

/** True where no record was read, and for a call that writes a field whose earlier value was not read, or could not be sent. */
function beyondTheRead(tool: SeenTool, keys: string[], restored: string[]): string {
  const neverNull = restored.filter((field) => {
    const { types = [] } = tool.fields.get(field) ?? {};
    return tool.listed && types.length > 0 && !types.includes('null');
  });
  const empty = neverNull.length > 0 ? ` || (before[f] == null && f in ${JSON.stringify(neverNull)})` : '';
  const unread = `!(f in ${JSON.stringify(restored)}) || !(f in before)${empty}`;
  return `\${type(before) != map || args.exists(f, !(f in ${JSON.stringify(keys)}) && (${unread}))}`;
}
