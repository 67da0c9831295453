// LangChain and OpenAI Agents parse a tool's arguments on every call, and record them as the model wrote them.
// So an undo's `${args.x}` needs that parse, and its `${before.x}` must not have it: 500 cents would become 50,000.
import { isIdKey } from '../../functions/src/executor/ids.ts';
import { mentions } from '../../functions/src/policy/template.ts';
import { isObject, type Json, type JsonObject, own } from '../../functions/src/protocol/json.ts';
import { type Manifest, undoCalls } from '../../functions/src/protocol/manifest.ts';

/** The templates of the arguments with which these manifests' undos call a tool. */
export function undoTemplates(manifests: readonly Manifest[], tool: string): Json[] {
  return manifests
    .flatMap((manifest) => [manifest, ...(manifest.cases ?? [])].flatMap(undoCalls))
    .filter((call) => call.tool === tool)
    .flatMap(({ args = {}, restore }) => (restore ? [args, { fields: '${before}' }] : [args]));
}

/** Puts each earlier value back into the parsed arguments as it was given, unless the parse made another type of it. */
export function keepEarlierValues(parsed: unknown, given: Json | undefined, templates: Json[]): void {
  if (!isContainer(parsed) || !isContainer(given)) return;
  for (const [field, value] of Object.entries(given)) {
    const inner = templates.map((one) => (isContainer(one) ? (own(one, field) ?? null) : one));
    const isEarlier = inner.some((one) => mentions(one, 'before') || mentions(one, 'result'));
    const made = own(parsed, field);
    if (!isEarlier || isIdKey(field) || typeof made !== typeof value) continue;
    if (typeof value === 'object') keepEarlierValues(made, value, inner);
    else Reflect.set(parsed, field, value);
  }
}

function isContainer(value: unknown): value is JsonObject {
  return isObject(value) || Array.isArray(value);
}
