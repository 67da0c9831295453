import { foldedForm } from './unicode.ts';

/** One spelling for a counterparty, whatever its case, Unicode form, display name or spacing. */
export function normaliseParty(party: string): string {
  const text = trimmed(foldedForm(party).replace(/\s+/g, ' '));
  const bracketed = /<([^<>]+)>$/.exec(text);
  const inner = trimmed(bracketed?.[1] ?? '');
  // "Acme <UK>" and "Beta <UK>" are two parties.
  const isAddress = bracketed?.index === 0 || inner.includes('@') || accountNumberIn(inner);
  const bare = isAddress ? inner : text;
  return accountNumberIn(bare) ?? bare;
}

/** Without what a mail header puts round an address: a scheme, a comment, a separator. */
function trimmed(spaced: string): string {
  const text = spaced.trim().replace(/^(mailto: ?)+/, '');
  if (!text.includes('@')) return text;
  return text
    .replace(/^([ ,;]|mailto:)+|(?<![ ,;])[ ,;]+$/g, '')
    .replace(/ (?<=@[^ ]*[^ ,;] )\([^()@]*\)$/, '');
}

/** An IBAN, or a number of six digits or more. Spaces and hyphens in these mean nothing. */
function accountNumberIn(text: string): string | undefined {
  const compact = text.replace(/[ \p{Pd}]/gu, '');
  return /^(\+?\d{6,}|[a-z]{2}\d{2}[a-z\d]{6,30})$/.test(compact) ? compact : undefined;
}

/** The parties that one value names: a mail header can list several, and mailers do not insist on commas. */
export function splitParties(value: string): string[] {
  if (value.indexOf('@') === value.lastIndexOf('@')) return [value];
  const parts = value.match(/(?:"[^"]*"|[^,;])+/g) ?? [];
  return parts
    .filter((part) => part.includes('@'))
    .flatMap((part) => {
      const words = part.replace(/"[^"]*"/g, ' ').split(/[\s<>()]+/);
      const addresses = words.filter((word) => /.@./.test(word));
      return new Set(addresses.map(normaliseParty)).size > 1 ? addresses : [part.trim()];
    });
}
