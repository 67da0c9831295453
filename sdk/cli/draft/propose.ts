import type { JsonObject } from '../../../functions/src/protocol/json.ts';
import type { Manifest, UndoCall } from '../../../functions/src/protocol/manifest.ts';
import { pairTools } from '../../../functions/src/warden/classifier/pairing.ts';
import { classifyByRules, type ToolFacts } from '../../../functions/src/warden/classifier/rules.ts';

/** What is known of a tool: from its server's list, or from calls that were seen. */
export interface SeenTool extends ToolFacts {
  fields: string[];
  /** Those that every call has. */
  required: string[];
  /** Undefined where no result is known. */
  resultFields?: string[];
}

export interface Proposal {
  tool: string;
  manifest: Manifest;
  /** Why, and what a person has to check. */
  notes: string[];
}

type Undoing = Pick<Manifest, 'resource' | 'observe'> & { undo: UndoCall };

const PARTY = /^(to|recipients?|customer(_?id)?|vendor|payee|account(_?number)?|iban|destination_?account)$/i;
const MINOR_UNITS = /cents$|minor(_?units)?$/i;
const AMOUNT = /^(amount|price|total|dollars)$/i;
const SECRET = /password|secret|^(access_?|auth_?)?token$|api_?key|^cv[cv]$|card_?number/i;
const ID = /(^|_)id$|[a-z]Id$/;

/** A manifest for each tool. One whose undo cannot be worked out is irreversible until someone states it. */
export function proposeManifests(tools: SeenTool[], connector: string): Proposal[] {
  const byName = new Map(tools.map((tool) => [tool.tool, tool]));
  const pairings = pairTools(tools);
  return tools.map((tool, i): Proposal => {
    const { tier, reason } = classifyByRules(tool);
    const notes = [`${reason}.`];
    const redact = tool.fields.filter((field) => SECRET.test(field));
    const base = { connector, ...(redact.length > 0 && { redact }) };
    if (tier === 'read') return { tool: tool.tool, manifest: { tier, ...base }, notes };

    const usable = { ...tool, fields: tool.fields.filter((field) => !redact.includes(field)) };
    const [inverse, reader] = [pairings[i]?.inverse, pairings[i]?.reader].map((name) =>
      byName.get(name ?? ''),
    );
    const undoing = tier === 'T3' || !inverse ? undefined : undoingOf(usable, inverse, reader);
    const facts = { ...base, ...moneyOf(usable, notes) };
    if (undoing) {
      notes.push('CHECK: the undo is guessed from names. Undo a trial run before you rely on it.');
      return { tool: tool.tool, manifest: { tier, ...facts, ...undoing }, notes };
    }
    if (tier === 'T2') return { tool: tool.tool, manifest: { tier, ...facts, undo: 'none' }, notes };
    if (tier !== 'T3') {
      notes.push(
        `It looks like ${tier}, and is T3 until you state its undo${inverse ? `: perhaps ${inverse.tool}` : ''}.`,
      );
    }
    return { tool: tool.tool, manifest: { tier: 'T3', ...facts }, notes };
  });
}

function undoingOf(tool: SeenTool, inverse: SeenTool, reader: SeenTool | undefined): Undoing | undefined {
  const always = (field: string): boolean => tool.required.includes(field) && tool.fields.includes(field);
  const keys = reader?.required.every(always) ? reader.required : [];
  const keyArgs = argsFrom(keys, (key) => fieldOf('args', key));
  const observed = reader &&
    keys.length > 0 && {
      resource: [reader.tool, ...Object.values(keyArgs)],
      observe: { tool: reader.tool, args: keyArgs },
    };
  if (inverse.tool === tool.tool) {
    const undo = observed && writingBack(tool, reader, keyArgs);
    return undo ? { ...observed, undo } : undefined;
  }
  const sources = inverse.required.map((field) => {
    if (always(field)) return fieldOf('args', field);
    if (tool.resultFields?.includes(field)) return fieldOf('result', field);
    if (!ID.test(field)) return observed && mayGive(reader, field) && fieldOf('before', field);
    return mayGive(tool, 'id') && fieldOf('result', 'id');
  });
  if (sources.length === 0 || !sources.every(Boolean)) return undefined;
  const args = argsFrom(inverse.required, (_field, i) => String(sources[i]));
  return { ...observed, undo: { tool: inverse.tool, args } };
}

/** The same tool again, with the earlier values of only those fields that the call gave. */
function writingBack(
  { tool, fields, required }: SeenTool,
  reader: SeenTool,
  keyArgs: JsonObject,
): UndoCall | undefined {
  const written = fields.filter((field) => !Object.hasOwn(keyArgs, field));
  if (written.join() === 'fields') return { tool, args: keyArgs, restore: 'fields' };
  if (written.length === 0 || !required.every((field) => fields.includes(field))) return undefined;
  if (!written.every((field) => mayGive(reader, field))) return undefined;
  const earlier = argsFrom(written, (field) =>
    required.includes(field)
      ? fieldOf('before', field)
      : `${JSON.stringify(field)} in args ? optional.of(${fieldOf('before', field)}) : optional.none()`,
  );
  return { tool, args: { ...keyArgs, ...earlier } };
}

function mayGive({ resultFields }: SeenTool, field: string): boolean {
  return resultFields?.includes(field) ?? true;
}

/** Whether `amount` is dollars or cents is never guessed: a budget would be out a hundredfold. */
function moneyOf({ fields, required }: SeenTool, notes: string[]): Pick<Manifest, 'party' | 'amount'> {
  const [party, minor] = [PARTY, MINOR_UNITS].map((pattern) =>
    fields.find((field) => pattern.test(field) && required.includes(field)),
  );
  const amount = minor &&
    required.includes('currency') && { minor: `\${${fieldOf('args', minor)}}`, currency: '${args.currency}' };
  const unclear = fields.find((field) => AMOUNT.test(field) || MINOR_UNITS.test(field));
  if (!amount && unclear)
    notes.push(`CHECK: if ${unclear} is money, add amount, with its unit and currency.`);
  return { ...(party && { party: `\${${fieldOf('args', party)}}` }), ...(amount && { amount }) };
}

function argsFrom(fields: string[], expression: (field: string, i: number) => string): JsonObject {
  return Object.fromEntries(fields.map((field, i) => [field, `\${${expression(field, i)}}`]));
}

/** A server chooses its fields' names, so one that is not a plain word is quoted, and stays a name. */
function fieldOf(variable: string, field: string): string {
  const isWord = /^[A-Za-z_]\w*$/.test(field) && !/^(in|true|false|null)$/.test(field);
  return isWord ? `${variable}.${field}` : `${variable}[${JSON.stringify(field)}]`;
}
