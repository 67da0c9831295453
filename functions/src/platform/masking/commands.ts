// Finds the passwords that programs take under an option whose name says nothing, such as `mysql -p`.
import { isHarmless } from './names.ts';
import type { Span } from './shapes.ts';
import { unquoted, type Word, wordsAfter } from './shell.ts';

/** Each pattern is tried on an argument and the next, joined by a space. It matches all that comes before the secret. */
const PROGRAMS: [names: string, before: RegExp][] = [
  [String.raw`(?:mysql|mariadb)[\w-]{0,10}|7z[ar]?|unrar|rar`, /^-p(?! |\d+:\d+ )/],
  ['sshpass|mongo(?:sh|dump|restore|export|import)?|(?:docker|podman|oc|az|cf|registry) login', /^-p ?/],
  ['(?:redis|valkey)-cli', /^(?:-a|auth) /i],
  ['curl|https?', /^(?:-[A-Za-z]{0,6}[uU] ?|-a |--(?:proxy-)?user[ =]|--auth[ =])[^\s:]*:/],
  ['smbclient|rpcclient', /^(?:-U ?|--user[ =])[^\s%]*%/],
  ['sqlcmd|bcp|zip|unzip|ipmitool|mosquitto_[ps]ub', /^-P ?/],
  ['ldap(?:search|add|modify|delete|passwd|whoami)', /^-w ?/],
  ['ssh-keygen', /^-[NP] ?/],
  ['keytool|jarsigner', /^-\w*(?:store|key)pass /],
  ['openssl', /^(?:-k |-\w+ pass:)/],
  ['sqlplus', /^\w+\/(?=[^\s/]+@)/],
];

const NAMES = String.raw`(?:${PROGRAMS.map(([names]) => `(${names})`).join('|')})(?:\.exe)?`;
const PROGRAM = new RegExp(String.raw`(?<![\w.-])${NAMES}(?= )`, 'g');
const WHOLE_NAME = new RegExp(String.raw`^(?:\S{0,100}/)?${NAMES}$`);

export function commandsIn(text: string): Span[] {
  const spans: Span[] = [];
  const next = new RegExp(PROGRAM);
  for (let match = next.exec(text); match; match = next.exec(text)) {
    const words = [unquoted(match[0], match.index), ...wordsAfter(text, next.lastIndex)];
    next.lastIndex = words.at(-1)?.span[1] as number;
    for (const [index, skip] of passwordsAmong(words.map((word) => word.text))) {
      const word = words[index] as Word;
      spans.push(unquoted(word.text.slice(skip), word.span[0] + skip).span);
    }
    // As in `docker exec mysql sh -c "mysql -p…"`. Quotes nest only so far.
    for (const { text: inner, span } of words.slice(1))
      if (inner.includes(' ') && /["']/.test(text[span[0] - 1] ?? ''))
        for (const [from, to] of commandsIn(inner)) spans.push([span[0] + from, span[0] + to]);
  }
  return spans;
}

/** Which arguments hold a password, and how far into each it starts. One program may run another. */
export function passwordsAmong(words: readonly unknown[]): Map<number, number> {
  const found = new Map<number, number>();
  let before: RegExp | undefined;
  for (const [i, word] of words.entries()) {
    if (typeof word !== 'string' || found.has(i)) continue;
    const [next = ''] = words.slice(i + 1, i + 2).filter((one) => typeof one === 'string');
    const skip = before?.exec(`${word} ${next}`)?.[0].length;
    if (skip === undefined) {
      // What `ssh` takes under `-p` is a port, though `sshpass` runs it.
      before = /^(?:ssh|scp|sftp|rsync)$/.test(word)
        ? undefined
        : (optionOf(word) ??
          (word === 'login' && typeof words[i - 1] === 'string'
            ? optionOf(`${words[i - 1]} login`)
            : undefined) ??
          before);
      continue;
    }
    const [index, from] = skip > word.length ? [i + 1, skip - word.length - 1] : [i, skip];
    if (!isHarmless('', unquoted((index === i ? word : next).slice(from), 0).text)) found.set(index, from);
  }
  return found;
}

function optionOf(program: string): RegExp | undefined {
  const groups = WHOLE_NAME.exec(program)?.slice(1);
  return groups && PROGRAMS[groups.findIndex(Boolean)]?.[1];
}
