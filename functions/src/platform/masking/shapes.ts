// Secrets that are known by their look, whatever they are called.
import { createRequire } from 'node:module';

/** Where a secret starts and ends in a text. */
export type Span = readonly [from: number, to: number];

/**
 * What secretlint leaves to a person's judgement, or needs whole to be sure of. The secret is the first group.
 * Each pattern is anchored or bounded, so the time taken grows only with the length of the text.
 */
const SHAPES = [
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----([\s\S]*?)(?:-----END |$)/dg,
  /:\/\/[^\s/:"']{0,200}:(?!\d+[/?]|\$\{)([^\s"]{1,200}?)@(?![^\s/@"]{0,200}@)/dg,
  /\b(?:Bearer|Basic) {1,3}(?![A-Z]?[a-z-]+(?![\w+/=]|\.\w))([\w.~+/=-]{8,})/dg,
  /(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*)/dg,
  /(?<![\w-])((?:[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|ya29\.|GOCSPX-)[\w-]{8,})/dg,
  /(?<![\w-])(sk-(?=[\w-]{0,40}[A-Z\d])[\w-]{20,}|A[KS]IA[A-Z\d]{16}\b)/dg,
  // SQL, and a line of .pgpass.
  /\b(?:password|identified(?: with \w{1,40})? (?:by|as))(?:\s{1,20}[EN]?|\()'((?:[^'\n]|''){1,200})'/dgi,
  /\bidentified(?: with \w{1,40})? by\s{1,20}\\?"([^"\n]{1,200}?)\\?"/dgi,
  /\b(?:create|alter) user\s{1,20}\S{1,100}\s{1,20}identified by\s{1,20}(?!password\b|random\b)([\w$#]{1,200})(?!')/dgi,
  /^[ +#-]?(?:[\w./-]{1,200}|\*):(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,62}|\*):(?:[A-Za-z_][\w.@-]{0,62}|\*):(?![\da-f]{0,4}:[\da-f:]*$)(\S+)$/dgm,
  /[?&](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{16,})/dg,
  // A private JWK, a pepper and a registry's login.
  /"(?:d|pepper|auth)\\{0,15}": ?\\{0,15}"([\w+/=-]{20,})/dg,
];

/** Unlike a sentence or the name of a tool. */
const MAY_BE_TOKEN = /[a-z]{20}|[A-Z\d][\w+/-]{15}|[\w+/-]{15}[A-Z\d]/;

export function shapesIn(text: string): Span[] {
  const own = SHAPES.flatMap((shape) =>
    text.search(shape) < 0 ? [] : Array.from(text.matchAll(shape), ({ indices }) => indices?.[1] as Span),
  );
  return MAY_BE_TOKEN.test(text) ? own.concat(lint(text)) : own;
}

interface Scanner {
  file(source: { content: string; ext: string }): void;
}

interface Rule {
  meta: { id: string };
  create(context: object, options: object): Scanner;
}

/** Two report a whole URL, and would hide where a call goes. The third lets a comment turn the rest off. */
const LEFT_OUT = /-(?:basicauth|database-connection-string|filter-comments)$/;

let scanners: Scanner[] | undefined;
let reported: Span[] = [];

/** Runs secretlint's recommended rules. Its own runner is asynchronous, and keeps a record of every run. */
function lint(content: string): Span[] {
  scanners ??= loadScanners();
  reported = [];
  for (const scanner of scanners) scanner.file({ content, ext: '' });
  return reported;
}

/** At the first need, and so not on a cold start. */
function loadScanners(): Scanner[] {
  const { rules }: { rules: Rule[] } = createRequire(import.meta.url)(
    '@secretlint/secretlint-rule-preset-recommend',
  );
  const context = {
    createTranslator: () => () => undefined,
    report: ({ range }: { range: Span }) => reported.push(range),
  };
  return rules.filter(({ meta }) => !LEFT_OUT.test(meta.id)).map((rule) => rule.create(context, {}));
}
