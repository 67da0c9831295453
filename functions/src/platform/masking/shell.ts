// Reads as much of a shell's syntax as it takes to tell one argument, and one command, from the next.
import type { Span } from './shapes.ts';

export interface Word {
  /** Without the quotes around it. */
  text: string;
  span: Span;
}

const WORD =
  /(?:[ \t]|\\\r?\n){1,200}((?:\\"[^"\r\n]{0,1000}\\"|"[^"\r\n]{0,1000}"|'[^'\r\n]{0,1000}'|\\[^\r\n]|[^\s;|&"'`\\]|&(?=\w)){1,5000})/y;

/** The words from here to the end of the command. */
export function wordsAfter(text: string, from: number): Word[] {
  const words: Word[] = [];
  WORD.lastIndex = from;
  for (let match = WORD.exec(text); match; match = WORD.exec(text)) {
    const word = match[1] as string;
    words.push(unquoted(word, WORD.lastIndex - word.length));
  }
  return words;
}

export function unquoted(word: string, at: number): Word {
  const quote = /^(\\?["']).*\1$/s.exec(word)?.[1]?.length ?? 0;
  return { text: word.slice(quote, word.length - quote), span: [at + quote, at + word.length - quote] };
}
