import type { Manifest } from '../../../functions/src/protocol/manifest.ts';
import { classifyByRules } from '../../../functions/src/warden/classifier/rules.ts';
import { signOfChange } from './changes.ts';
import { partnersOf } from './partners.ts';
import { fieldOf, type SeenTool } from './seen.ts';
import { takingBack } from './take-back.ts';
import { writingBack } from './write-back.ts';

export interface Proposal {
  tool: string;
  manifest: Manifest;
  /** Why, and what a person has to check. */
  notes: string[];
}

const PARTY = /^(to|recipients?|customer(_?id)?|vendor|payee|account(_?number)?|iban|destination_?account)$/i;
const MINOR_UNITS = /cents$|minor(_?units)?$/i;
const AMOUNT = /^(amount|price|total|dollars)$/i;
const UNSHOWN = 'No result is known to hold what that needs. Calls in shadow mode can show it: add --shadow.';
const SECRET = /password|secret|^(access_?|auth_?)?token$|api_?key|^cv[cv]$|card_?number/i;

/** A manifest for each tool. One whose undo is not shown to be safe is irreversible until someone states it. */
export function proposeManifests(tools: SeenTool[], connector: string): Proposal[] {
  return tools.map((tool): Proposal => {
    const { tier, reason } = classifyByRules(tool);
    const notes = [`${reason}.`];
    const redact = [...tool.fields.keys()].filter((field) => SECRET.test(field));
    const base = { connector, ...(redact.length > 0 && { redact }) };
    if (tier === 'read') {
      const sign = signOfChange(tool);
      if (sign) notes.push(`But ${sign}, so it is T3. If it never changes anything, make it read.`);
      return { tool: tool.tool, manifest: { tier: sign ? 'T3' : tier, ...base }, notes };
    }

    const usable = {
      ...tool,
      fields: new Map([...tool.fields].filter(([field]) => !redact.includes(field))),
    };
    const inverses = tier === 'T3' ? [] : partnersOf(usable, 'inverse', tools);
    const [inverse] = inverses;
    const undoing =
      inverse === usable ? writingBack(usable, tools, SECRET) : takingBack(usable, inverses, tools);
    const facts = { ...base, ...moneyOf(usable, notes) };
    if (undoing) {
      const { notes: more, ...stated } = undoing;
      notes.push(...more, 'CHECK: the undo is guessed from names. Undo a trial run before you rely on it.');
      return { tool: tool.tool, manifest: { tier, ...facts, ...stated }, notes };
    }
    if (tier === 'T2') return { tool: tool.tool, manifest: { tier, ...facts, undo: 'none' }, notes };
    if (tier !== 'T3') {
      notes.push(
        `It looks like ${tier}, and is T3 until you state its undo${inverse ? `: perhaps ${inverse.tool}` : ''}.`,
        ...(inverse && tool.calls.length === 0 ? [UNSHOWN] : []),
      );
    }
    return { tool: tool.tool, manifest: { tier: 'T3', ...facts }, notes };
  });
}

/** Whether `amount` is dollars or cents is never guessed: a budget would be out a hundredfold. */
function moneyOf(tool: SeenTool, notes: string[]): Pick<Manifest, 'party' | 'amount'> {
  const { required } = tool;
  const fields = [...tool.fields.keys()];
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
