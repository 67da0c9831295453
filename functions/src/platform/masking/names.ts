// Which names are those of secrets. A name is read as words, so `dbPassword`, `DB_PASSWORD` and `db.password` are one.
import { isObject } from '../../protocol/json.ts';

const wordSet = (words: string): Set<string> => new Set(words.split(/\s+/));

const MAY_BE_SECRET =
  /pass|pw|secret|token|key|cred|auth|cookie|pin|otp|cv[vc]|mnemonic|pat(?!h)|psk|salt|pepper/i;

/** A secret wherever it stands in a name. Matched against one word, and against two that are joined. */
const ALWAYS =
  /(?:pass(?:word|wd|phrase|code)|secret|credential|(?:api|access|private|secret|signing|encryption|master|account|auth|session|ssh|subscription)key)s?$/;

/** A secret only as a name's last word: `tokenBudget` and `pass_rate` are not. */
const AT_THE_END =
  /(?:token|authorization|cookies?|^(?:(?:db|pg|ssh|smtp|root|admin|bind|require|store|key)?(?:pass|pwd?)|masterauth|creds|psk|pin|t?otp|cv[vc]|mnemonic))$/;

/** A secret only at the end of a variable's name: `STRIPE_KEY` and `GITHUB_PAT` are, and `issueKey` and `key` are ids. */
const IN_A_VARIABLE = wordSet('key pat auth salt pepper');

/** These say which one of several is meant, as in `GITHUB_TOKEN_OLD`. */
const VARIANTS = wordSet('value string old new prod production staging dev test live header');

/** A name that ends so says something about a secret, and does not hold it. Or it is a file's, whose text is searched. */
const ABOUT =
  wordSet(`id ids name names type kind count length size limit url uri endpoint path file dir arn ref
  at on by date time timeout days seconds ttl expiry expires expiration age changed updated enabled required policy
  status state strength version label field fields provider source store manager mode method format error prompt
  ts tsx js jsx py rb go rs java php sh sql md html css json yaml yml toml`);

/** `nextPageToken` and `PARTITION_KEY` open nothing. */
const HARMLESS =
  wordSet(`page next continuation pagination cursor sync idempotency public publishable primary foreign
  partition sort row cache object routing project issue`);

const LONGEST_NAME = 200;

/** A quick test, which most texts fail. */
export function mayNameSecret(text: string): boolean {
  return MAY_BE_SECRET.test(text);
}

export function isSecretName(whole: string): boolean {
  const end = whole.slice(-LONGEST_NAME);
  if (!MAY_BE_SECRET.test(end)) return false;
  const name = end.slice(end.lastIndexOf('/') + 1);
  const words = wordsOf(name);
  const [last = '', before = ''] = words.filter((word) => !VARIANTS.has(word)).toReversed();
  if (ABOUT.has(last)) return false;
  if (words.some((word, i) => ALWAYS.test(word) || ALWAYS.test(`${words[i - 1]}${word}`))) return true;
  if (HARMLESS.has(before)) return false;
  if (last === 'pat' && (name === 'PAT' || /^(?:(?:git)?(?:hub|lab)|gh|azure|ado|devops)$/.test(before)))
    return true;
  return AT_THE_END.test(last) || (IN_A_VARIABLE.has(last) && before !== '' && !/[a-z]/.test(name));
}

/** Whether a field or a column that is called so holds the name of another. */
export function isNaming(key: string): boolean {
  return /^(?:field|path|column|header|var|(?:variable|parameter|option|setting|config|env|meta)?_?(?:name|key)|variable|parameter)$/i.test(
    key,
  );
}

/** The secret that an object is about, as in `{name: "API_KEY", value}`. */
export function secretNamedIn(node: unknown): string | undefined {
  return Object.entries(isObject(node) ? node : {}).find(
    (field): field is [string, string] =>
      isNaming(field[0]) && typeof field[1] === 'string' && !/\s/.test(field[1]) && isSecretName(field[1]),
  )?.[1];
}

function wordsOf(name: string): string[] {
  return name.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g)?.map((word) => word.toLowerCase()) ?? [];
}

/** Unlike a word, a number, a type, a path or a piece of code. It decides where a name may be only a word of a sentence. */
export function looksChosen(value: string): boolean {
  return (
    /^[^\s()[\]{}<>]{6,500}$/.test(value) &&
    /[A-Za-z][\d!@#$%^&*]+[A-Za-z]|[A-Za-z][!@#$%^&*_-]?\d|\d[A-Za-z]{3}|[a-z][A-Z]{2}|[A-Z]{2}[a-z]+[A-Z]|(?:[A-Z][a-z]?){4}[a-z]/.test(
      value,
    ) &&
    !/^(?:(?:u?int|float|bytes|varchar|sha|utf|base|argon|pbkdf|oauth|aes)-?\d+\w{0,2},?$|[A-Z]{2,4}-\d+$|https?:|\.{0,2}\/|\d+-?[a-z]+$|[\w.+-]+@[\w-]+\.[a-z.]+$)/i.test(
      value,
    )
  );
}

/** Under the name of a secret, this still is none. */
export function isHarmless(name: string, value: string): boolean {
  return (
    /^(?:|true|false|null|none|undefined|yes|no|n\/a|-|\d\d?|\[redacted\]|\$\{[^{}]*\}|\$\{\{[^{}]*\}\})$/i.test(
      value,
    ) ||
    /^\$[A-Z_]+$/.test(value) ||
    // The working directory, and a currency that an approver has to see.
    (/^pwd$/i.test(name) && value.startsWith('/')) ||
    (name === 'token' && /^[A-Z]{3,5}$/.test(value))
  );
}
