// Finds secrets and personal data by shape and by the name of their field. Every pattern is anchored or
// bounded, so the time taken grows only with the length of the text.
import { maskData } from '../platform/masking/mask.ts';
import { REDACTED } from '../policy/redaction.ts';
import type { Json } from '../protocol/json.ts';
import { visibleForm } from '../protocol/unicode.ts';

// biome-ignore format: a list of words
const PRIVATE_FIELDS = [
  'pass(?:word|wd|phrase)', '(?<![a-z])pass(?![a-z])', 'pwd', 'secret', 'token', 'credential',
  '(?:api|access|private|secret|account)[_-]?key', 'authorization', 'cookie', 'signature', 'ssn', 'birth',
  'phone', 'e-?mail', 'address', 'iban', 'card[_-]?number', 'cvv',
  '(?:first|last|full|given|family|sur|user|customer|display)[_-]?name',
];
const VALUE = String.raw`\\"[^"\n]*"|"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|[^\n,;&]+`;

const SHAPES: [RegExp, string][] = [
  [/-----BEGIN [A-Z ]{0,40}KEY[A-Z ]{0,10}-----[\s\S]*?(?:-----END [A-Z ]{1,60}-----|$)/g, REDACTED],
  [/(:\/\/)[^\s/:@]{0,200}:\S{1,500}@/g, `$1${REDACTED}@`],
  [/\b(Bearer|Basic) +[\w.~+/=-]{8,}/gi, `$1 ${REDACTED}`],
  [/(?<![\w-])eyJ[\w-]+\.[\w-]+\.[\w-]*/g, REDACTED],
  [
    /\b(?:[sr]k_(?:live|test)_|sk-|whsec_|gh[pousr]_|github_pat_|xox[a-z]-|AIza|AKIA|ASIA|ya29\.)[\w.-]{8,}/g,
    REDACTED,
  ],
  // A command line and a statement give a secret with no = or : before it.
  [
    /(--[\w-]{0,30}(?:password|secret|token|key)["']?,? {1,3})(?:'[^'\n]*'?|"[^"\n]*"?|\S+)/gi,
    `$1${REDACTED}`,
  ],
  [/\b(PASSWORD {1,3})'.*/gi, `$1${REDACTED}`],
  // PostgreSQL and SQLAlchemy quote the row that was refused.
  [/(Failing row contains |\)=|\[parameters: )[([{].*/g, `$1${REDACTED}`],
  [/(?<![^\s@"<>()[\],;:\\])[^\s@"<>()[\],;:\\]+(?:@|%40)[\p{L}\p{N}-]+(?:\.[\p{L}\p{N}-]+)+/gu, REDACTED],
  [/\b[A-Z]{2}\d{2}(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b/g, REDACTED],
  [
    /\b\d{13,19}\b|(?<![\w-])\d{4}([ -])\d{4,6}\1\d{4,5}(?:\1\d{1,7})?(?![\w-])|\b\d{3}-\d{2}-\d{4}\b/g,
    REDACTED,
  ],
  [/(?<![\w:])\+\d[\d ().-]{6,18}\d|(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b/g, REDACTED],
  [
    /\b(?:\d{1,3}\.){3}\d{1,3}\b|\b(?:[\da-f]{1,4}:){7}[\da-f]{1,4}\b|\b[\da-f]{4}(?::[\da-f]{1,4}){0,5}::[\da-f:]{1,30}\b/gi,
    REDACTED,
  ],
];

/** Colours, controls and invisible characters can split a secret or hide an instruction. */
const UNSEEN = /\p{Cc}\[[\d;]{0,20}m|[^\P{Cc}\n\t]|\p{Cf}/gu;

/** `fields` are the operator's own names of private fields. */
export function redactText(text: string, fields: readonly string[] = []): string {
  const named = new RegExp(
    String.raw`((?:${namesOf(fields)})[\w-]{0,30}\\?["']?[ \t]{0,3}[:=][ \t]{0,3})(?:${VALUE})`,
    'gi',
  );
  const plain = maskData(visibleForm(text.toWellFormed().replace(UNSEEN, '')));
  return SHAPES.reduce((rest, [shape, left]) => rest.replace(shape, left), plain)
    .replace(named, `$1${REDACTED}`)
    .replace(/[\w+/-]{24,}={0,2}/g, (word) => (looksRandom(word) ? REDACTED : word));
}

/** One `path: value` line for each leaf. What lies under a private field is left out whole. */
export function redactFields(value: Json, fields: readonly string[] = []): string {
  const isPrivate = new RegExp(namesOf(fields), 'i');
  const lines = (node: Json, path: string[]): string[] => {
    const name = path.join('.').slice(-200);
    if (isPrivate.test(path.at(-1) ?? '')) return [`${name}: ${REDACTED}`];
    if (typeof node !== 'object' || node === null) return [name ? `${name}: ${node}` : String(node)];
    return Object.entries(node).flatMap(([key, child]) => lines(child, [...path, key]));
  };
  return redactText(lines(maskData(value), []).join('\n'), fields);
}

function namesOf(fields: readonly string[]): string {
  return [...PRIVATE_FIELDS, ...fields.map((field) => field.replaceAll('.', '\\.'))].join('|');
}

/** Names and paths are words with separators. A key is a long unbroken mix, or keeps changing case. */
function looksRandom(word: string): boolean {
  const unbroken = word.split(/[_+/-]/).some((part) => part.length >= 24 && /\d/.test(part));
  const turns = word.match(/[a-z][A-Z\d]|\d[A-Za-z]/g)?.length ?? 0;
  return unbroken || (/[A-Z]/.test(word) && turns >= word.length / 6);
}
