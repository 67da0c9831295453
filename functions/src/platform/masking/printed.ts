// Which commands print a secret and nothing that names it, as `printenv DB_PASSWORD` does.
import { isObject } from '../../protocol/json.ts';
import { isSecretName, mayNameSecret } from './names.ts';
import { wordsAfter } from './shell.ts';

const COMMAND = /^(?:cmd|command|command_?line|script|shell|code|input|argv|args)$/i;

/** Each of these prints what one of its arguments names. */
const PRINTS =
  /(?<![\w.-])(?:(?<echo>echo|printf|Write-(?:Host|Output))|printenv|cat|jq|yq|(?:config|configure|redis-cli|kv|dotenv)[ :](?:--)?get|(?:op|vault) read|(?:gh|gcloud) auth|(?<store>secrets versions access|get-secret-value|get-login-password|pass show))(?= |$)/g;

/** Output that goes to a file, or to a program that does more than reshape it, is not in the result. */
const SENT_ON = / *\|(?!\|)(?! *(?:base64|cat|cut|head|tail|tee|tr|xargs)\b)/y;

/** The name of the secret that a call with these arguments prints. */
export function secretPrintedBy(args: unknown): string | undefined {
  const parts = isObject(args)
    ? Object.keys(args).flatMap((key) => (COMMAND.test(key) ? args[key] : []))
    : [args];
  const command = parts
    .flat()
    .filter((part) => typeof part === 'string')
    .join(' ');
  return mayNameSecret(command) ? printedIn(command) : undefined;
}

function printedIn(command: string): string | undefined {
  const next = new RegExp(PRINTS);
  for (let match = next.exec(command); match; match = next.exec(command)) {
    if (match.groups?.store) return 'secret';
    const words = wordsAfter(command, next.lastIndex);
    next.lastIndex = SENT_ON.lastIndex = words.at(-1)?.span[1] ?? next.lastIndex;
    if (/["']/.test(command[SENT_ON.lastIndex] ?? '')) SENT_ON.lastIndex++;
    if (SENT_ON.test(command) || words.some(({ text }) => /^1?>(?!&)/.test(text))) continue;
    const names = words.flatMap(({ text }) =>
      match.groups?.echo
        ? Array.from(text.matchAll(/(?:\$(?:\{|env:)?|%)(\w+)/g), ([, name = '']) => name)
        : (/[\w.-]*$/.exec(text.slice(-200))?.[0] ?? ''),
    );
    // A file of several secrets has names in it, and is searched like any text.
    const name = names.find((one) => isSecretName(one) && !/^--|(?:secrets|credentials|\.env)$/.test(one));
    if (name) return name;
  }
  return undefined;
}
