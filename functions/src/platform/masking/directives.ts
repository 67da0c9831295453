// Finds a value that follows the name of a secret with no sign between them: in Dockerfiles, .netrc, calls and the like.
import { isHarmless, isSecretName, looksChosen } from './names.ts';
import type { Span } from './shapes.ts';
import { unquoted } from './shell.ts';

const NAME = String.raw`(?<name>[\w.:/-]{1,100})`;
const QUOTED = String.raw`\\?"(?:[^"\\\r\n]|\\[^"\r\n]|\\"(?![,)]|\s|$)){0,5000}\\?"|'(?:[^'\\\r\n]|\\.){0,5000}'`;
const VALUE = String.raw`(?<value>${QUOTED}|\S+)`;
const GAP = String.raw`[ \t]{1,40}`;
/** Indentation, or the mark of a diff, a comment or a numbered line. */
const MARGIN = String.raw`^[ \t\d:+#<>-]{0,40}`;

type Test = (name: string, value: string, callee: string) => boolean;

const isVariable = (name: string): boolean => /^[A-Z][A-Z\d]*_[A-Z\d_]+$/.test(name);
const always: Test = () => true;

const FORMS: [pattern: string, flags: string, test: Test][] = [
  [
    String.raw`${MARGIN}(?:ONBUILD )?ENV${GAP}${NAME}${GAP}(?:\\\r?\n\s{0,40})?(?<value>[^\s=][^\r\n]*)`,
    'm',
    always,
  ],
  [
    String.raw`\b(?:setenv|setx|fastcgi_param|(?:config|configure|dotenv) set|set -[a-z]{1,3})${GAP}${NAME}${GAP}(?![=-])${VALUE}`,
    'i',
    always,
  ],
  [`${MARGIN}(?<name>requirepass|masterauth|rootpw|bindpw)${GAP}${VALUE}`, 'm', always],
  // The record of a terminal.
  [
    String.raw`[$#+>] (?:printenv |echo "?\$\{?)(?<name>\w{1,100})\}?"?[\r\n]{1,4}(?<value>[^\s$#+>]\S*)$`,
    'm',
    always,
  ],
  // .netrc, whose words may be on one line or on many.
  [
    String.raw`(?:\bmachine\s{1,40}\S{1,200}|${MARGIN}default)(?:[\s+-]{1,40}(?:login|account|port)\s{1,40}\S{1,200}){1,3}[\s+-]{1,40}(?<name>password)\s{1,40}${VALUE}`,
    'm',
    always,
  ],
  // Anywhere else these could be two words of a sentence, so the value has to look like none.
  [
    String.raw`${MARGIN}(?<name>[A-Za-z][\w.-]{0,100})${GAP}(?<value>${QUOTED}|[^\s=:][^\s]{0,500}?);?[ \t]{0,40}$`,
    'm',
    (_name, value) => looksChosen(value),
  ],
  [
    String.raw`\b(?<name>password|passwd)${GAP}(?![EN]')(?<value>[^\s"'=:]\S{0,500}?)[.,;]?(?!\S)`,
    'i',
    (_name, value) => looksChosen(value),
  ],
  // `define('DB_PASSWORD', '…')`, but not `pick('password', 'email')`.
  [
    String.raw`(?<![\w])(?<callee>\w{0,60})[( ]\s{0,40}\\?["']${NAME}\\?["']\s{0,40},\s{0,40}(?:default ?= ?)?(?<value>${QUOTED})`,
    '',
    (name, value, callee) =>
      !isVariable(value) &&
      (/^(?:define|set|put|add|append|getenv|env$|with)|(?:set|header|property)$/i.test(callee) ||
        isVariable(name) ||
        looksChosen(value)),
  ],
];

const PATTERNS = FORMS.map(([pattern, flags, test]) => [new RegExp(pattern, `dg${flags}`), test] as const);

export function directivesIn(text: string): Span[] {
  const spans: Span[] = [];
  for (const [pattern, test] of PATTERNS)
    for (const { groups = {}, indices } of text.matchAll(pattern)) {
      const { name = '', value = '', callee = '' } = groups;
      if (!isSecretName(name)) continue;
      const secret = unquoted(value, indices?.groups?.value?.[0] as number);
      if (!isHarmless(name, secret.text) && test(name, secret.text, callee)) spans.push(secret.span);
    }
  return spans;
}
