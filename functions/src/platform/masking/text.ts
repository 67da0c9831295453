// Every way in which a text can give a secret away.
import { assignmentsIn } from './assignments.ts';
import { commandsIn } from './commands.ts';
import { directivesIn } from './directives.ts';
import { markupIn } from './markup.ts';
import { mayNameSecret } from './names.ts';
import { type Span, shapesIn } from './shapes.ts';
import { tablesIn } from './tables.ts';

/** A terminal's colour or cursor code: as it is, or as JSON, a shell or `cat -v` spells it. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: ESC begins the code
const COLOUR = /(?:\x1b|\\{1,8}(?:u001[bB]|x1[bB]|033|e)|\^\[)(?:\[[\d;:?]{0,40}[A-Za-z]|\(B)/g;

/** In order, and with none that overlap. */
export function secretSpansIn(text: string): Span[] {
  const plain = text.replace(COLOUR, '');
  return plain === text ? spansIn(text) : withColours(spansIn(plain), text);
}

function spansIn(text: string): Span[] {
  // A text that quotes another has its line breaks as escapes. Each becomes a break of the same length.
  const unescaped = text.replace(/\\[nr]/g, '\r\n').replaceAll('\\t', ' \t');
  const named = mayNameSecret(text) ? [assignmentsIn, directivesIn, markupIn, tablesIn] : [];
  const forms = [...new Set([text, unescaped])];
  const spans = forms.flatMap((form) => [commandsIn, ...named].flatMap((find) => find(form)));
  return merged(spans.concat(shapesIn(unescaped)));
}

function merged(spans: Span[]): Span[] {
  const apart: [number, number][] = [];
  for (const [from, to] of spans.sort(([a], [b]) => a - b)) {
    const last = apart.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else if (to > from) apart.push([from, to]);
  }
  return apart;
}

/** Moves spans of the plain text to where they lie in the coloured one. */
function withColours(spans: Span[], text: string): Span[] {
  const codes = text.matchAll(COLOUR);
  let [code, skipped] = [codes.next().value, 0];
  const placeOf = (at: number): number => {
    for (; code && code.index <= at + skipped; code = codes.next().value) skipped += code[0].length;
    return at + skipped;
  };
  return spans.map(([from, to]) => [placeOf(from), placeOf(to - 1) + 1]);
}
